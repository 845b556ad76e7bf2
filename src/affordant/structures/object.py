"""One object in a photo, with its own places to act."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Box
from affordant.structures.mask import Bitmap, Mask
from affordant.structures.names import match_action
from affordant.structures.records import ObjectRecord


class Affordances(Mapping[str, Affordance]):
    """Affordances by action name. Each is made when it is first wanted, since most never are."""

    def __init__(
        self, actions: Sequence[str], make: Callable[[str], Affordance], possible: Sequence[str] | None = None
    ) -> None:
        """If `possible` is given, no other action is present."""
        self._made: dict[str, Affordance | None] = dict.fromkeys(actions)
        self._make, self._possible = make, actions if possible is None else possible

    def __getitem__(self, action: str) -> Affordance:
        name = match_action(action, self._made)
        made = self._made[name] = self._made[name] or self._make(name)
        return made

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def offered(self) -> list[Affordance]:
        """The actions that are present, the most likely first."""
        return sorted((self[x] for x in self._possible if self[x].present), key=lambda each: -each.score)


class Object(Affordances):
    """`mug["hold"]` is like `result["hold"]`, for this object alone.

    Attributes:
        id: Counts from 1, best first. In a stream it stays with the object.
        name: Its kind, or None if the model doesn't know one for it.
        score: From 0 to 1: how sure the model is that this is an object.
        box: (left, top, right, bottom), in the upright photo's pixels.
        lost: True only in a stream's `result.lost`. Its box is then where it was last seen, and it offers nothing.
    """

    lost = False

    def __init__(
        self,
        id: int,
        name: str | None,
        score: float,
        box: Box,
        extent: Mask,
        actions: Sequence[str],
        make: Callable[[str], Affordance],
        possible: Sequence[str] | None = None,
    ) -> None:
        super().__init__(actions, make, possible)
        self.id, self.name, self.score, self.box, self.extent = id, name, score, box, extent

    def __repr__(self) -> str:
        return f"<Object {self.id}: {self.name or 'unnamed'} {self.score:.2f} in {self.box}>"

    def __bool__(self) -> bool:
        return True

    @cached_property
    def mask(self) -> Bitmap:
        """Height x width, true on the object."""
        return self.extent.bitmap()

    def record(self) -> ObjectRecord:
        record = ObjectRecord(id=self.id, name=self.name, box=list(self.box), score=round(self.score, 4))
        return record | {"lost": True} if self.lost else record
