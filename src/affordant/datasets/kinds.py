"""Kinds of object: what each is called, and on which of its parts each action happens."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from affordant.errors import DatasetError
from affordant.io.tables import read_table
from affordant.structures.names import normalise

DEFAULT_TABLE = Path(__file__).with_name("kinds.csv")
BODY = "body"  # the part that is all of the object
RIM, OPENING = "rim", "opening"  # a rim needs no label: it is the edge of the opening, or of an object that has none
_DOUBTFUL = "?"


@dataclass(frozen=True)
class Kind:
    name: str  # empty for a thing of no known kind
    synonyms: tuple[str, ...]
    actions: Mapping[str, tuple[str, ...]]  # the first of these parts that is seen is the place; none if doubtful


UNNAMED = Kind("", (), {"hold": ("handle", BODY)})


@dataclass(frozen=True)
class Kinds:
    named: tuple[Kind, ...]

    @cached_property
    def actions(self) -> list[str]:
        return sorted({action for kind in self.named for action, parts in kind.actions.items() if parts})

    @cached_property
    def parts(self) -> set[str]:
        return {part for kind in self.named for parts in kind.actions.values() for part in parts}

    def find(self, label: str) -> Kind | None:
        """The kind of that name, or else the first that has it as a synonym."""
        return self._by_word.get(normalise(label))

    @cached_property
    def _by_word(self) -> dict[str, Kind]:
        synonyms = {normalise(word): kind for kind in reversed(self.named) for word in kind.synonyms}
        return synonyms | {normalise(kind.name): kind for kind in (*self.named, UNNAMED)}


def read_kinds(path: Path | None = None) -> Kinds:
    """A CSV with the columns `name`, `also` and `actions`, such as: cup, "mug; glass", "hold=handle|body; pour=?"."""
    path, kinds = path or DEFAULT_TABLE, []
    for row in read_table(path, "name", "actions"):
        actions = {}
        for entry in _items(row["actions"]):
            action, _, parts = map(str.strip, entry.partition("="))
            if not (action and parts):
                raise DatasetError(f"{path}: {row['name']}: write an action as ACTION=PART, not {entry!r}")
            actions[normalise(action)] = () if parts == _DOUBTFUL else tuple(map(normalise, parts.split("|")))
        if not (row["name"] and actions):
            raise DatasetError(f"{path}: {','.join(row.values())}: a kind needs an action and a name, as cup,hold=body")
        kinds.append(Kind(row["name"].casefold(), _items(row.get("also", "").casefold()), actions))
    if not kinds:
        raise DatasetError(f"{path}: lists no kinds")
    if twice := [name for name, count in Counter(normalise(kind.name) for kind in kinds).items() if count > 1]:
        raise DatasetError(f"{path}: {twice[0]} has two rows; join them")
    return Kinds(tuple(kinds))


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split(";"))))
