"""What grounding returns. All coordinates are in the upright photo's pixels: x right, y down."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.drawing.overlay import COLOURS, Layer, draw_heat, draw_overlay
from affordant.errors import UsageError
from affordant.geometry.contact import Contact
from affordant.grounding.lifting import HasContact
from affordant.grounding.regions import Point, Region, Window, find_regions
from affordant.structures.arrays import Floats, Pixels, Size
from affordant.structures.names import match_action
from affordant.structures.photo import Photo

_JUST_UNDER_ONE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True, eq=False)
class Affordance(HasContact):
    """One action in one photo. `point` and `heatmap` are the best guess even when it is not `present`."""

    action: str
    score: float
    present: bool
    point: Point
    grid: Floats = field(repr=False)  # the network's own map of `window.box`, with a peak of 1
    window: Window = field(repr=False)
    zero_shot: bool = False  # a guess from words, for an action that the model never learnt
    followed: tuple[Region, ...] = field(default=(), repr=False)  # the regions, if a stream has settled them

    @classmethod
    def from_grid(
        cls, action: str, grid: Floats, score: float, present: bool, window: Window, zero_shot: bool = False
    ) -> "Affordance":
        row, column = divmod(int(grid.argmax()), grid.shape[1])
        return cls(action, score, present, window.cell_centre(row, column, grid.shape), grid, window, zero_shot)

    @cached_property
    def heatmap(self) -> Floats:
        """Height x width, from 0 to 1, with its one peak at `point`."""
        heatmap = self.window.paint(self.grid)
        # No pixel need fall on the peak cell's exact centre, so interpolation alone could move the peak.
        np.minimum(heatmap, _JUST_UNDER_ONE, out=heatmap)
        heatmap[self.point[1], self.point[0]] = 1
        return heatmap

    def picture(self, size: Size) -> Image.Image:
        """The heatmap in 8-bit grey, at any size."""
        sized = Affordance.from_grid(self.action, self.grid, self.score, self.present, self.window.scaled(size))
        return Image.fromarray(as_grey(sized.heatmap))

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Each separate place, the strongest first. Empty when the action is not present."""
        return self.followed or (find_regions(self.grid, self.window, self.score) if self.present else ())

    @property
    def contact(self) -> Contact:
        """That of the strongest region."""
        if self.window.depth is None:
            return self.window.no_contact
        return self.regions[0].contact if self.regions else Contact(reason="the action is not present")

    def record(self) -> dict[str, Any]:
        record = {
            "action": self.action,
            "present": self.present,
            "score": round(self.score, 4),
            "point": list(self.point),
            "regions": [region.record() for region in self.regions],
        }
        if self.zero_shot:
            record["zero_shot"] = True
        return record | self.contact.record() if self.window.is_3d else record


@dataclass(frozen=True)
class Moment:
    """Where in a stream a result belongs."""

    frame: int  # counted from 0, dropped frames included
    time: float | None  # seconds from the first frame
    stamp: int | None = None  # a ROS message's, in nanoseconds
    frame_id: str | None = None

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"frame": self.frame, "time": self.time and round(self.time, 6)}
        if self.stamp is not None:  # split as ROS has it, since JSON readers round numbers this large
            record |= {"stamp": {"sec": self.stamp // 10**9, "nanosec": self.stamp % 10**9}, "frame_id": self.frame_id}
        return record


class Grounding(Mapping[str, Affordance]):
    """A photo's affordances by action name."""

    moment: Moment | None = None  # set in a stream

    def __init__(self, photo: Photo, affordances: Sequence[Affordance]) -> None:
        self.photo, self._window = photo, affordances[0].window
        self._affordances = {affordance.action: affordance for affordance in affordances}

    def __getitem__(self, action: str) -> Affordance:
        return self._affordances.get(action) or self._affordances[match_action(action, self._affordances)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._affordances)

    def __len__(self) -> int:
        return len(self._affordances)

    def __repr__(self) -> str:
        offered = ", ".join(f"{each.action} {each.score:.2f} at {each.point}" for each in self.offered)
        return f"<Grounding of {self.photo.name}: {offered or 'no action present'}>"

    @property
    def size(self) -> Size:
        """The upright photo's width and height."""
        return self.photo.size

    @property
    def offered(self) -> list[Affordance]:
        """The actions that are present, the most likely first."""
        return sorted((each for each in self.values() if each.present), key=lambda each: -each.score)

    @property
    def depth_unit(self) -> float | None:
        """The metres that one step of the depth input was read as."""
        return self._window.depth.unit if self._window.depth else None

    def records(self) -> list[dict[str, Any]]:
        """One JSON-ready record for each action, as `affordant ground --json` prints them."""
        source = {"image": self.photo.name, **(self.moment.record() if self.moment else {})}
        return [{**source, **affordance.record()} for affordance in self.values()]

    def plot(self, *actions: str, max_side: int | None = None) -> Image.Image:
        """The photo with the present actions (all, or those named) drawn on it, shrunk to fit `max_side`."""
        return draw_overlay(self.photo, self._window, self._layers(actions), max_side)

    def cloud(self, *actions: str) -> tuple[Floats, Pixels]:
        """Points (NaN for holes) and their colours, tinted as in `plot`: both height x width x 3."""
        depth = self._window.depth
        if depth is None:
            raise UsageError("a cloud needs depth: pass depth= and camera= to ground()")
        return depth.points(), np.asarray(draw_heat(self.photo, self._window, self._layers(actions), depth.size))

    def _layers(self, actions: Sequence[str]) -> list[Layer]:
        shown = [each for each in [self[action] for action in actions] or self.offered if each.present]
        # The likeliest actions get the clearest colours, but in a video each must keep its own.
        colours = dict(zip(self if self.moment else (each.action for each in shown), cycle(COLOURS)))
        return [
            Layer(
                f"{each.action}{' (guess)' * each.zero_shot} {each.score:.2f}",
                colours[each.action],
                each.grid,
                each.regions,
            )
            for each in shown
        ]


def as_grey(heatmap: Floats) -> NDArray[np.uint8]:
    """Rounding down leaves 255 to the peak alone."""
    return (heatmap * 255).astype(np.uint8)
