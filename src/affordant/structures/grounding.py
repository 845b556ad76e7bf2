"""What grounding returns. All coordinates are in the upright photo's pixels: x right, y down."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from PIL import Image

from affordant.drawing.overlay import COLOURS, Layer, draw_heat, draw_labels
from affordant.errors import UsageError
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Floats, Pixels, Size, fit_within
from affordant.structures.names import match_action
from affordant.structures.photo import Photo
from affordant.structures.records import MomentRecord, Record
from affordant.structures.window import Window


@dataclass(frozen=True)
class Moment:
    """Where in a stream a result belongs."""

    frame: int  # counted from 0, dropped frames included
    time: float | None  # seconds from the first frame
    stamp: int | None = None  # a ROS message's, in nanoseconds
    frame_id: str | None = None

    def record(self) -> MomentRecord:
        record = MomentRecord(frame=self.frame, time=self.time and round(self.time, 6))
        if self.stamp is not None:
            record |= {"stamp": {"sec": self.stamp // 10**9, "nanosec": self.stamp % 10**9}, "frame_id": self.frame_id}
        return record


class Grounding(Mapping[str, Affordance]):
    """A photo's affordances by action name."""

    moment: Moment | None = None  # set in a stream

    def __init__(self, photo: Photo, window: Window, affordances: Sequence[Affordance] = ()) -> None:
        self.photo, self.window = photo, window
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
        return self.window.depth.unit if self.window.depth else None

    def records(self) -> list[Record]:
        """One JSON-ready record for each action, as `affordant ground --json` prints them."""
        moment = self.moment.record() if self.moment else MomentRecord()
        return [{"image": self.photo.name, **moment, **affordance.record()} for affordance in self.values()]

    def plot(self, *actions: str, max_side: int | None = None) -> Image.Image:
        """The photo with the present actions (all, or those named) drawn on it, shrunk to fit `max_side`."""
        size = fit_within(self.size, max_side)
        picture, layers = self._canvas(size), self._layers(actions, size)
        draw_heat(picture, layers)
        draw_labels(picture, layers, self.window.scaled(size).box)
        return picture

    def cloud(self, *actions: str) -> tuple[Floats, Pixels]:
        """Points (NaN for holes) and their colours, tinted as in `plot`: both height x width x 3."""
        depth = self.window.depth
        if depth is None:
            raise UsageError("a cloud needs depth: pass depth= and camera= to ground()")
        picture = self._canvas(depth.size)
        draw_heat(picture, self._layers(actions, depth.size))
        return depth.points(), np.asarray(picture)

    def _canvas(self, size: Size) -> Image.Image:
        return self.photo.full().copy() if size == self.size else Image.fromarray(self.photo.resized(size))

    def _layers(self, actions: Sequence[str], size: Size) -> list[Layer]:
        scale = max(size) / max(self.size)
        shown = [each for each in [self[action] for action in actions] or self.offered if each.present]
        # The likeliest actions get the clearest colours, but in a video each must keep its own.
        colours = dict(zip(self if self.moment else (each.action for each in shown), cycle(COLOURS)))
        return [
            Layer(
                f"{each.action}{' (guess)' * each.zero_shot} {each.score:.2f}",
                colours[each.action],
                each.grid,
                each.window.scaled(size).box,
                [(region.point[0] * scale, region.point[1] * scale) for region in each.regions],
            )
            for each in shown
        ]
