"""What grounding returns. All coordinates are in the upright photo's pixels: x right, y down."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import cast

import numpy as np
from PIL import Image

from affordant.drawing.overlay import COLOURS, Layer, draw_heat, draw_labels
from affordant.errors import InputError, UsageError
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Floats, Pixels, Point, Size, fit_within
from affordant.structures.boxes import areas
from affordant.structures.object import Affordances, Object
from affordant.structures.photo import Photo
from affordant.structures.records import MomentRecord, Record
from affordant.structures.vocabulary import names_meant
from affordant.structures.window import Window

KNOWS_NO_OBJECTS = (
    "this model knows no objects, only places in the whole photo; use accurate or fast, or a model taught from them"
)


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


@dataclass(frozen=True)
class Scene:
    """What a model that knows objects adds to a result."""

    objects: tuple[Object, ...]
    synonyms: Mapping[str, Sequence[str]]  # for each name that the model can give
    look_closer: Callable[[Point], Object | None] = lambda point: None  # for what was missed


class Grounding(Affordances):
    """A photo's affordances by action name, and its objects."""

    moment: Moment | None = None  # set in a stream

    def __init__(
        self,
        photo: Photo,
        window: Window,
        actions: Sequence[str],
        make: Callable[[str], Affordance],
        scene: Scene | None = None,
    ) -> None:
        super().__init__(actions, make)
        self.photo, self.window, self.scene = photo, window, scene

    @property
    def objects(self) -> list[Object]:
        """Best first."""
        return list(self._scene().objects)

    def find(self, name: str) -> list[Object]:
        """The objects of that name or a synonym, best first. A word that the model doesn't know is an error."""
        names = names_meant(name, self._scene().synonyms)
        return [each for each in self.objects if each.name in names]

    def at(self, x: float, y: float) -> Object | None:
        """The object under a pixel. If none was found there, the model looks again, more closely."""
        scene, (width, height) = self._scene(), self.size
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"{self.photo.name}: ({x:g}, {y:g}) is outside this {width} x {height} photo")
        # Masks of a thing and of what it stands on may overlap at their edges.
        under = [each for each in scene.objects if each.extent.level(x, y) > 0.5]
        return min(under, key=lambda each: areas(each.box).item()) if under else scene.look_closer((int(x), int(y)))

    def _scene(self) -> Scene:
        if self.scene is None:
            raise UsageError(KNOWS_NO_OBJECTS)
        return self.scene

    def __repr__(self) -> str:
        offered = ", ".join(f"{each.action} {each.score:.2f} at {each.point}" for each in self.offered)
        return f"<Grounding of {self.photo.name}: {offered or 'no action present'}>"

    @property
    def size(self) -> Size:
        """The upright photo's width and height."""
        return self.photo.size

    @property
    def depth_unit(self) -> float | None:
        """The metres that one step of the depth input was read as."""
        return self.window.depth.unit if self.window.depth else None

    def records(self, objects: Iterable[Object] | None = None) -> list[Record]:
        """As `affordant ground --json` prints them: one for each action, or for each of `objects` and action."""
        moment = self.moment.record() if self.moment else MomentRecord()
        if objects is None:
            return [cast(Record, {"image": self.photo.name, **moment, **each.record()}) for each in self.values()]
        return [
            {"image": self.photo.name, **moment, "object": each.record(), **affordance.record()}
            for each in objects
            for affordance in each.values()
        ]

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
