"""What grounding returns. All coordinates are in the upright photo's pixels: x right, y down."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from PIL import Image

from affordant.drawing.gripper import draw_hands
from affordant.drawing.overlay import Layer, draw_heat, draw_marks
from affordant.errors import UsageError
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Floats, Pixels, Point, Size, fit_within
from affordant.structures.boxes import areas
from affordant.structures.grasp import Grasp
from affordant.structures.layers import hands, object_layers, outlines, photo_layers
from affordant.structures.names import match_action
from affordant.structures.object import Affordances, Object
from affordant.structures.photo import Photo
from affordant.structures.pose import moved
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
    taught: Sequence[str] = ()  # the user's own actions, which a picture shows first


class Grounding(Affordances):
    """A photo's affordances by action name, and its objects."""

    moment: Moment | None = None  # set in a stream
    chosen: list[Object] | None = None  # the objects that were asked for; None if none were
    lost: Sequence[Object] = ()  # in a stream, chosen ones that can't be seen: where they last were, with no action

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
        scene = self._scene()
        self.photo.check_inside(x, y)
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

    def recorded(self) -> list[Affordance]:
        """What each of `records()` is of."""
        owners: Sequence[Affordances] = [self] if self.chosen is None else [*self.chosen, *self.lost]
        return [each for owner in owners for each in owner.values()]

    def whereabouts(self) -> MomentRecord:
        """What each record says of its moment in a stream, and of the frame that its 3D results are in."""
        moment = self.moment.record() if self.moment else MomentRecord()
        if (depth := self.window.depth) and depth.pose is not None:
            moment["frame_id"] = depth.frame_id
        return moment

    def records(self, objects: Iterable[Object] | None = None) -> list[Record]:
        """As `affordant ground --json` prints them: one for each action, or for each of `objects` and action.

        Args:
            objects: By default the `chosen` ones and then the `lost`, if any were asked for.
        """
        moment = self.whereabouts()
        if objects is None and self.chosen is not None:
            objects = [*self.chosen, *self.lost]
        if objects is None:
            return [cast(Record, {"image": self.photo.name, **moment, **each.record()}) for each in self.values()]
        return [
            {"image": self.photo.name, **moment, "object": each.record(), **affordance.record()}
            for each in objects
            for affordance in each.values()
        ]

    def detections(self) -> dict[str, Any]:
        """The objects as the keyword arguments of supervision's `Detections`.

        `tracker_id` has their ids. `class_id` counts the model's names from 1; an unnamed object has 0, and the
        `class_name` "".
        """
        objects, classes = self.objects, ["", *self._scene().synonyms]
        names = [each.name or "" for each in objects]
        masks = np.zeros((len(objects), *self.size[::-1]), bool)
        for mask, each in zip(masks, objects, strict=True):
            mask[:] = each.extent.bitmap()
        return {
            "xyxy": np.array([each.box for each in objects], np.float32).reshape(-1, 4),
            "mask": masks,
            "confidence": np.array([each.score for each in objects], np.float32),
            "class_id": np.array([classes.index(name) for name in names], int),
            "tracker_id": np.array([each.id for each in objects], int),
            "data": {"class_name": np.array(names, str)},
        }

    def plot(
        self,
        *actions: str,
        objects: Object | Iterable[Object] | str | None = None,
        grasps: Grasp | Sequence[Grasp] = (),
        max_side: int | None = None,
    ) -> Image.Image:
        """The photo with each object outlined, named and marked, shrunk to fit `max_side`.

        Args:
            actions: Mark these wherever they are present. By default, each object's main ones.
            objects: Draw only these, or those of a name. By default the `chosen` ones if there was a choice, else all.
            grasps: Draw the gripper at these, and each object's first with its fingertips.
        """
        size, shown = fit_within(self.size, max_side), self._shown(objects)
        picture, layers = self._canvas(size), self._layers(actions, shown, size)
        draw_heat(picture, layers)
        draw_over = None
        if grasps and (depth := self.window.depth):  # a hand takes the place of its action's point
            layers, camera = [], depth.camera.resized(depth.size, size)
            draw_over = partial(
                draw_hands, hands=hands([grasps] if isinstance(grasps, Grasp) else grasps), project=camera.project
            )
        draw_marks(picture, layers, outlines(shown or (), self.window, size), self.window.scaled(size).box, draw_over)
        return picture

    def cloud(self, *actions: str, objects: Object | Iterable[Object] | None = None) -> tuple[Floats, Pixels]:
        """Points (NaN for holes) and their colours, tinted as in `plot`: both height x width x 3.

        With a camera pose, the points are in the robot's frame.
        """
        depth = self.window.depth
        if depth is None:
            raise UsageError("a cloud needs depth: pass depth= and camera= to ground()")
        picture = self._canvas(depth.size)
        draw_heat(picture, self._layers(actions, self._shown(objects), depth.size))
        return depth.points() if depth.pose is None else moved(depth.pose, depth.points()), np.asarray(picture)

    def _canvas(self, size: Size) -> Image.Image:
        return self.photo.full().copy() if size == self.size else Image.fromarray(self.photo.resized(size))

    def _shown(self, objects: Object | Iterable[Object] | str | None) -> list[Object] | None:
        """None if the model knows no objects."""
        if isinstance(objects, str):
            return self.find(objects)
        if objects is not None:
            return [objects] if isinstance(objects, Object) else list(objects)
        return self.objects if self.scene and self.chosen is None else self.chosen

    def _layers(self, actions: Sequence[str], objects: list[Object] | None, size: Size) -> list[Layer]:
        named = list(dict.fromkeys(match_action(action, self.keys()) for action in actions))
        if objects is None:
            return photo_layers(self, named, size, is_video=bool(self.moment))
        return object_layers(objects, list(self), named, self._scene().taught, size)
