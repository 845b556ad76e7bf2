"""When and where a hand first touches something on the table."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from affordant.errors import InputError
from affordant.interaction.front_end import FrontEnd, Step, Streams
from affordant.interaction.separation import HAND
from affordant.io.clips import ClipFrames
from affordant.structures.camera import Array
from affordant.structures.pose import moved

_NEAR = 0.015  # metres: a finger's back is about this far from what its pad touches
_MOVED, _FIRST_MOVE = 0.012, 0.04
_SETTLED = 0.002  # the hand has arrived once it is within this of its nearest
_PATCH = 0.02  # the radius of one contact
_FOLLOW_FRAMES = 45  # after the hand came near
_LEAST_HAND = 40  # pixels


@dataclass(frozen=True)
class Touch:
    frame: int  # of the first touch
    clear_frame: int  # an earlier one, in which no hand covers the place
    points: Array  # metres in the colour camera's frame: the main contact, and then any others, such as the thumb's
    surface: Array  # the touched thing's visible points, at rest
    path: Array  # the main contact in each frame from the touch, as far as it was followed
    tilts: Array  # the thing's, in degrees, in those frames

    @property
    def shift(self) -> Array | None:
        """Its first move, if it makes one."""
        shifts = self.path - self.path[0]
        distances = np.linalg.norm(shifts, axis=1)
        return shifts[np.argmax(distances >= min(_FIRST_MOVE, distances.max()))] if distances.max() > _MOVED else None


@dataclass(frozen=True)
class _Approach:
    frame: int
    gap: float
    near: Array  # for the hand's points near the thing: the nearest point on it, and the distance


def find_touch(frames: ClipFrames, to_the_end: bool = False) -> Touch:
    """The camera is fixed and the thing rests until it is touched, so the contact holds for all earlier frames."""
    finder = _TouchFinder(frames, front_end := FrontEnd(frames))
    for step in front_end.steps():
        finder.watch(step)
        is_enough = front_end.displacement() > _FIRST_MOVE or finder.frames_near > _FOLLOW_FRAMES
        if is_enough and front_end.has_object and not to_the_end:
            break
    return finder.touch()


def touch_if_any(frames: ClipFrames | None, to_the_end: bool = False) -> Touch | None:
    with suppress(InputError):
        return find_touch(frames, to_the_end) if frames and frames.camera else None
    return None


def streams_with_touch(frames: ClipFrames) -> tuple[Streams, Touch | None]:
    """From one pass of the front end."""
    front_end = FrontEnd(frames)
    if front_end.stage is None or not front_end.stage.islands.any():
        return front_end.streams(), None
    finder = _TouchFinder(frames, front_end)
    streams = front_end.streams(finder.watch)
    with suppress(InputError):
        return streams, finder.touch()
    return streams, None


class _TouchFinder:
    def __init__(self, frames: ClipFrames, front_end: FrontEnd) -> None:
        stage = front_end.stage
        if stage is None or not stage.islands.any():
            raise InputError(f"{frames.name}: no object stands alone on a table in its first frames")
        self._frames, self._front_end, self._stage = frames, front_end, stage
        self._resting = np.flatnonzero(stage.islands == front_end.island if front_end.island else stage.islands)
        self._surface = KDTree(stage.points(stage.rest, self._resting))
        self._approaches: list[_Approach] = []
        self._poses: list[Array] = []
        self._clear = len(frames) - front_end.count  # empty frames from the camera's start are skipped
        self._number, self._has_moved = self._clear - 1, False

    @property
    def frames_near(self) -> int:
        return sum(each.gap < _NEAR for each in self._approaches)

    def watch(self, step: Step) -> None:
        self._number += 1
        self._poses.append(self._front_end.pose())
        if self._has_moved or self.frames_near > _FOLLOW_FRAMES:
            return
        stage, number, hand = self._stage, self._number, np.flatnonzero(step.labels == HAND)
        if len(hand) < _LEAST_HAND:
            self._clear = self._clear if self._approaches else number
            return
        self._has_moved = self._front_end.displacement() > _MOVED
        if self._has_moved:
            return
        distances, nearest = self._surface.query(stage.points(step.frame.depth, hand), distance_upper_bound=0.06)
        # What is still where it rested is the thing itself, mistaken for the hand.
        is_new = ~(np.abs(step.frame.depth.flat[hand] - stage.rest.flat[hand]) < 4 * stage.noise)
        if (kept := np.isfinite(distances) & is_new).sum() >= 8:
            near = np.column_stack([self._surface.data[nearest[kept]], distances[kept]])
            self._approaches.append(_Approach(number, float(np.sort(near[:, 3])[:8].mean()), near))

    def touch(self) -> Touch:
        frames, surface, approaches = self._frames, self._surface, self._approaches
        least = min((each.gap for each in approaches), default=np.inf)
        if least > (3 * _NEAR if self._has_moved else _NEAR) or not self._front_end.has_object:
            raise InputError(f"{frames.name}: nothing is touched")
        first = next(index for index, each in enumerate(approaches) if each.gap < least + _SETTLED)
        points = _contacts(np.vstack([each.near for each in approaches[first : first + 3]]))
        islands = self._stage.islands.flat[self._resting]
        thing = surface.data[islands == islands[surface.query(points[0])[1]]]
        poses, up = self._poses[approaches[first].frame - self._number - 1 :], self._stage.plane.normal
        path = np.array([moved(pose, points[0].astype(float)) for pose in poses])
        tilts = np.degrees(np.arccos(np.clip([up @ pose[:3, :3] @ up for pose in poses], -1, 1)))
        if frames.camera and (sensor := frames.camera.depth_sensor):
            points, thing, path = map(sensor.to_colour_frame, (points, thing, path))
        return Touch(approaches[first].frame, self._clear, points, thing, path, tilts)


def _contacts(near: Array) -> Array:
    """The places on the surface that the most of the hand is closest to."""
    points, weights = near[:, :3], np.exp(-near[:, 3] / 0.005)
    keep = np.argsort(-weights)[:600]
    points, weights = points[keep], weights[keep]
    together = np.linalg.norm(points[:, None] - points, axis=2) < _PATCH
    contacts: list[Array] = []
    strongest = (together @ weights).max()
    while len(contacts) < 3 and (support := together @ weights).max() > strongest / 3:
        own = together[support.argmax()]
        contacts.append(np.average(points[own], axis=0, weights=weights[own]))
        weights = weights * (np.linalg.norm(points - contacts[-1], axis=1) > 2 * _PATCH)
    return np.array(contacts)
