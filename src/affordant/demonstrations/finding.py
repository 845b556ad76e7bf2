"""A clip's contacts, each on a frame in which nothing covers it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from affordant.errors import InputError
from affordant.interaction.footage import Footage
from affordant.interaction.hand_tracker import HAND_METRES
from affordant.interaction.observer import Interaction, Observer, Seen
from affordant.interaction.point_tracker import warp
from affordant.interaction.touch import Touch, touch_if_any
from affordant.io.annotations.clicks import Click, Excluded
from affordant.io.clips import Clip, ClipFrames, only_clip
from affordant.recognition.interactions import name_interaction
from affordant.structures.arrays import Box
from affordant.structures.boxes import ious
from affordant.structures.camera import Array, Camera
from affordant.structures.mask import Bitmap, bounds

_RADIUS = 0.015  # metres round a contact
_CLEARANCE = 3  # radii from a contact to what counts as untouched
_SAME_THING = 0.5  # the IoU of two boxes


@dataclass(frozen=True, eq=False)
class Demonstration:
    """One contact. Places are in the pixels of `photo`, which is the clip's frame number `frame`.

    Attributes:
        points: The middle of the fingers; with depth, perhaps the fingers' and the thumb's places.
        radius: About 1.5 cm there.
        during: The frame of the grasp, as seen from where `photo` was taken.
        start_frame: Of the grasp, and `end_frame` of the object's last move. `start` and `end` are a video's seconds.
        direction: A unit vector: the way that the object first moves. None if it stays.
        direction_3d: The same in the camera's frame (x right, y down, z ahead), if there is depth.
    """

    photo: Image.Image = field(repr=False)
    frame: int
    points: list[tuple[float, float]]
    radius: float
    box: Box
    outline: Bitmap | None = field(repr=False)  # of the object
    during: Image.Image = field(repr=False)
    start_frame: int
    end_frame: int
    object: str | None = None
    start: float | None = None
    end: float | None = None
    direction: tuple[float, ...] | None = None
    direction_3d: tuple[float, ...] | None = None

    @property
    def point(self) -> tuple[float, float]:
        return self.points[0]

    def shapes(self, action: str, beside: Sequence["Demonstration"] = ()) -> list[Click | Excluded]:
        """For `write_clicks`. Without the rest of the object as negative, all of a small one would be learnt.

        The places of the contacts `beside` it on the same photo are not negative either.
        """
        stated = {"direction": self.direction, "direction_3d": self.direction_3d}
        extra = {key: [round(each, 3) for each in vector] for key, vector in stated.items() if vector}
        clicks = [Click(action, x, y, radius=self.radius, extra=extra) for x, y in self.points]
        if self.outline is None:
            return [*clicks]
        rest = self.outline.astype(np.uint8)
        for x, y in (point for each in (self, *beside) for point in each.points):
            cv2.circle(rest, (round(x), round(y)), round(_CLEARANCE * self.radius), (0,), cv2.FILLED)
            rest[:, int(x)] = 0  # an outline has no holes, so one that would close round the place is cut open
        contours, _ = cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        corners = (cv2.approxPolyDP(each, self.radius / 6, closed=True)[:, 0] + 0.5 for each in contours)
        return [*clicks, *(Excluded(action, each.tolist()) for each in corners if len(each) >= 3)]


def find_demonstrations(
    clip: str | os.PathLike[str] | Clip,
    *,
    camera: Camera | None = None,
    depth_unit: float | None = None,
    observer: Observer | None = None,
) -> list[Demonstration]:
    """Where each thing in a video or an RGB-D clip is first taken, in order of time.

    Raises:
        InputError: If the clip shows none, with the cause.
    """
    footage = Footage(clip if isinstance(clip, Clip) else only_clip(Path(clip)), camera, depth_unit)
    found = demonstrations_in(footage, observer or Observer(), touch_if_any(footage.frames))
    return sorted(found, key=lambda each: each.start_frame)


def demonstrations_in(footage: Footage, observer: Observer, touch: Touch | None) -> Iterator[Demonstration]:
    """At least one, or an error. `touch` is the one that the clip's depth shows."""
    seen, touched = Seen(), touch and _by_depth(footage.frames, touch)
    is_held = has_any = False
    for interaction in observer.interactions(footage, seen):
        is_held |= not interaction.is_uncovered
        if interaction.is_uncovered and interaction.is_first:
            found, has_any = _by_sight(interaction, observer), True
            if touched and _is_same_contact(touched, found):
                measured = {name: getattr(touched, name) for name in _MEASURED}
                found, touched = replace(found, **measured), None
            yield found
    if touched:
        yield touched
    elif not has_any:
        if is_held and not seen.cuts:
            raise InputError(
                f"{footage.name}: the place is never seen uncovered; the thing is already held, or out of view"
            )
        raise seen.nothing_used(footage.name)


_MEASURED = ("photo", "frame", "points", "radius", "box", "outline", "during", "start_frame")


def _is_same_contact(touched: Demonstration, seen: Demonstration) -> bool:
    """Within a hand's length, or on one thing: that is first taken only once, and depth knows best where."""
    is_near = np.hypot(*np.subtract(touched.point, seen.point)) < seen.radius * HAND_METRES / _RADIUS
    return bool(is_near or ious(*np.array([[touched.box], [seen.box]], np.float32)).item() > _SAME_THING)


def _by_sight(interaction: Interaction, observer: Observer) -> Demonstration:
    rest, thing, grasp, movement = interaction.rest, interaction.thing, interaction.grasp, interaction.movement
    view, scale = rest.view, np.diag([*rest.view.scale, 1])
    during = cv2.warpPerspective(np.asarray(grasp.photo()), scale @ rest.from_grasp @ np.linalg.inv(scale), view.size)
    tail, head = warp(interaction.hand.grip + np.outer((0, 10), movement.direction), rest.from_grasp)
    x, y = ((thing.place + 0.5) * view.scale).tolist()
    left, top, right, bottom = np.rint(thing.box * np.tile(view.scale, 2)).astype(int).tolist()
    return Demonstration(
        photo=view.photo(),
        frame=view.frame,
        points=[(x, y)],
        radius=float(interaction.hand.size * view.scale[0] * _RADIUS / HAND_METRES),
        box=(left, top, right, bottom),
        outline=None if thing.mask is None else cv2.resize(thing.mask.view(np.uint8), view.size) > 0,
        during=Image.fromarray(during),
        start_frame=grasp.frame,
        end_frame=interaction.end_frame,
        object=name_interaction(interaction, observer.predictor.config).object,
        start=grasp.time,
        end=interaction.end_time,
        direction=_unit(head - tail),
        direction_3d=None if movement.direction_3d is None else _unit(movement.direction_3d),
    )


def _by_depth(frames: ClipFrames | None, touch: Touch) -> Demonstration | None:
    """On a table before a fixed camera, depth gives the touch to millimetres, even of a thing that does not move."""
    if frames is None or (camera := frames.camera) is None or next(iter(frames))[0] is None:
        return None
    shown = touch.clear_frame, touch.frame
    pictures = {n: colour for n, (colour, _) in enumerate(islice(frames, touch.frame + 1)) if n in shown}
    photo, during = (Image.fromarray(np.asarray(pictures[each])) for each in shown)
    points = [(x + 0.5, y + 0.5) for x, y in _inside(camera.project(touch.points), photo).tolist()]
    if not points:
        return None
    radius = _RADIUS * camera.fx / float(touch.points[0, 2])
    canvas = np.zeros(photo.size[::-1], np.uint8)
    columns, rows = _inside(camera.project(touch.surface), photo).astype(int).T
    canvas[rows, columns] = 1
    # Colour may be finer than depth.
    outline = cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((round(radius) | 1,) * 2, np.uint8)) > 0
    box = bounds(outline) or (0, 0, *photo.size)
    found = Demonstration(
        photo, shown[0], points, radius, box, outline, during, touch.frame, touch.frame + len(touch.path) - 1
    )
    if touch.shift is None:
        return found
    tail, head = camera.project(touch.points[0] + np.outer((0, 1), touch.shift))
    return replace(found, direction=_unit(head - tail), direction_3d=_unit(touch.shift))


def _inside(pixels: Array, photo: Image.Image) -> Array:
    return pixels[((pixels >= 0) & (pixels < photo.size)).all(axis=1)]


def _unit(vector: Array) -> tuple[float, ...]:
    return tuple((vector / (np.linalg.norm(vector) + 1e-12)).tolist())
