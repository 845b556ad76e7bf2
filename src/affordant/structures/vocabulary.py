"""The names that a model gives objects, and the other words that people use for them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches

from affordant.errors import UnknownNameError
from affordant.structures.names import normalise


def names_meant(word: str, synonyms: Mapping[str, Sequence[str]]) -> set[str]:
    """The names, among the keys of `synonyms`, that `word` or its singular stands for."""
    by_word: dict[str, set[str]] = {}
    for name, others in synonyms.items():
        for each in (name, *others):
            by_word.setdefault(normalise(each), set()).add(name)
    asked = normalise(str(word)).removeprefix("the_").removeprefix("a_")
    for form in (asked, asked.removesuffix("s"), asked.removesuffix("es"), asked.replace("ves", "fe"), f"{asked}s"):
        if form in by_word:
            return by_word[form]
    nearest = ", ".join(each.replace("_", " ") for each in get_close_matches(asked, by_word, n=5, cutoff=0))
    raise UnknownNameError(f"{word!r} is not a kind of object that this model knows. The nearest are: {nearest}")


def with_names(known: Mapping[str, Sequence[str]], added: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """New names come last. One that was a word for a known kind takes its other words: "cup" finds an added "mug"."""
    names = {name: tuple(words) for name, words in known.items()}
    for name in (each for each in added if each not in known):
        names[name] = ()
        with suppress(UnknownNameError):
            meant = sorted(names_meant(name, known))
            names[name] = tuple(dict.fromkeys(x for each in meant for x in (each, *known[each]) if x != name))
    return names
