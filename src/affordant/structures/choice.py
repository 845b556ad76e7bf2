"""Which of a photo's objects a caller asks for: by name, by a pixel, or all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from affordant.errors import UsageError
from affordant.structures.arrays import Point, split_numbers
from affordant.structures.grounding import KNOWS_NO_OBJECTS, Grounding
from affordant.structures.names import listed, normalise
from affordant.structures.object import Object
from affordant.structures.vocabulary import names_meant

EVERY_OBJECT = "all"


class Chosen(NamedTuple):
    objects: list[Object]
    missing: str | None  # in words, what was asked for and is not there


@dataclass(frozen=True)
class Choice:
    """The objects of any of `names`, and the one under the pixel `at`. It is false if nothing is asked for."""

    names: tuple[str, ...] = ()
    at: Point | None = None

    @classmethod
    def parse(cls, names: str | Iterable[str] | None, at: str | Sequence[float] | None) -> "Choice":
        words = (EVERY_OBJECT if normalise(str(each)) == EVERY_OBJECT else str(each) for each in listed(names))
        return cls(tuple(dict.fromkeys(words)), None if at is None else parse_point(at))

    def __bool__(self) -> bool:
        return bool(self.names or self.at)

    def __str__(self) -> str:
        """As it follows "no" in a message."""
        kinds = ["object" if name == EVERY_OBJECT else name for name in self.names]
        return " or ".join([*kinds, *[f"object at {self.at}"] * bool(self.at)])

    @property
    def is_everything(self) -> bool:
        return EVERY_OBJECT in self.names

    def check(self, synonyms: Mapping[str, Sequence[str]] | None) -> None:
        """Refuse what no photo could answer. `synonyms` are a model's, or None if it knows no objects."""
        if self and synonyms is None:
            raise UsageError(KNOWS_NO_OBJECTS)
        for name in self.names:
            if name != EVERY_OBJECT:
                names_meant(name, synonyms or {})

    def of(self, result: Grounding) -> Chosen:
        """The one under the pixel first, then the best first. A pixel outside the photo is an `InputError`."""
        clicked = result.at(*self.at) if self.at else None
        by_name = {name: result.objects if name == EVERY_OBJECT else result.find(name) for name in self.names}
        named = {each for found in by_name.values() for each in found}
        objects = dict.fromkeys([*filter(None, [clicked]), *(each for each in result.objects if each in named)])

        absent = [name for name, found in by_name.items() if not found]
        causes = [f"no object was found at {self.at}"] * bool(self.at and not clicked)
        if absent and result.objects:
            kinds = ", ".join(dict.fromkeys(each.name or "unnamed" for each in result.objects))
            causes.append(f"no {' or '.join(absent)} was found, only: {kinds}")
        elif absent:
            causes.append("no objects were found" + f", so no {' or '.join(absent)}" * (not self.is_everything))
        return Chosen(list(objects), "; ".join(causes) or None)

    def apply(self, result: Grounding) -> str | None:
        """Set the result's `chosen`, unless a stream has. Gives what is missing, in words."""
        if not self:
            return None
        if result.chosen is not None:
            return None if result.chosen or result.lost else f"no {self} was found"
        result.chosen, missing = self.of(result)
        return missing


def parse_point(point: str | Sequence[float]) -> Point:
    """The pixel in which a point falls. Text has two numbers, between a comma or spaces."""
    try:
        x, y = map(float, split_numbers(point))
        return math.floor(x), math.floor(y)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"a pixel is two numbers, x,y, not {point!r}") from None
