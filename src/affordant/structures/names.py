"""Action and object names. Letter case is ignored, and space, hyphen and underscore are the same."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from affordant.errors import UnknownActionError

_ACTION_SYNONYMS = dict.fromkeys(("grasp", "grab", "grip", "pick_up", "pickup", "take"), "hold") | {
    "push": "press",
    "twist": "turn",
    "drink_from": "drink_with",
    "write_with": "write",
}


def normalise(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def listed_names(cell: str) -> set[str]:
    """The names in a table's cell, between commas or semicolons."""
    return set(map(normalise, filter(str.strip, re.split("[,;]", cell))))


def match_action(name: str, known: Collection[str]) -> str:
    """The known action that `name` spells."""
    if name in known:
        return name
    wanted = normalise(str(name))
    by_spelling = {normalise(action): action for action in reversed(list(known))}
    for form in (wanted, _ACTION_SYNONYMS.get(wanted), f"{wanted}_with", f"{wanted}_on", f"{wanted}_at"):
        if form in by_spelling:
            return by_spelling[form]
    nearest = get_close_matches(wanted, known, n=1, cutoff=0)
    hint = f" The nearest is {nearest[0]!r}." if nearest else ""
    raise UnknownActionError(f"unknown action {name!r}.{hint} Known actions: {', '.join(known)}")
