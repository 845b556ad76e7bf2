"""What a handled thing did, gathered view by view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.onsets import length
from affordant.interaction.point_tracker import warp
from affordant.interaction.views import View
from affordant.structures.camera import Array

BESIDE = 0.75  # hand sizes between the grips of two hands that work on one thing
_FIRST_MOVE = 0.5  # hand sizes: the stretch that gives the direction
_MOMENTS = 8


class Moment(NamedTuple):
    """One view of a thing that is being handled."""

    view: View
    from_grasp: Array  # the still scene's homography
    grip: Array


@dataclass(frozen=True, eq=False)
class Movement:
    """What the thing did, without the camera's motion. Each array has a row for each view from the grasp."""

    path: Array  # x and y in hand sizes, from 0
    turn: Array  # degrees clockwise in the picture, from 0
    trail: Array  # the frame's number, where the held place is in its pixels, and the turn
    direction_3d: Array | None  # a unit vector in the grasp's camera frame
    moments: Sequence[Moment] = ()  # a few, evenly spread
    helped: int = 0  # views in which the other hand's fingers are at it too

    @property
    def direction(self) -> Array:
        """A unit vector in the grasp's picture: the way that it first goes."""
        reach = length(self.path)
        step = self.path[np.argmax(reach >= min(_FIRST_MOVE, reach.max()))]
        return step / (length(step) + 1e-9)


class MovementLog:
    """
    Attributes:
        from_grasp: The still scene's homography to the latest view.
        place: Where the held place is in the latest view.
        shift_3d: Metres in the camera's frame, to be added to while the thing `is_setting_off`.
        gap: From the holding hand's grip to the other's, in hand sizes.
    """

    def __init__(self, grasp: View, hand: HandTrack) -> None:
        self.place, self.shift_3d, self.gap = hand.grip, np.zeros(3), np.inf
        self.end_frame, self.end_time = grasp.frame, grasp.time
        self._hand_size, self.from_grasp, self._counted = hand.size, np.eye(3), 1
        self._rows = [(grasp.frame, *hand.grip, 0.0, 0.0, 0.0, False)]  # the frame, place, step, turn and help
        self._moments: dict[int, Moment] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def is_setting_off(self) -> bool:
        return bool(length(np.sum(self._rows, axis=0)[3:5]) < _FIRST_MOVE * self._hand_size)

    def add(self, view: View, step: Array, turn: float, holder: HandTrack, grip: Array) -> None:
        assert view.motion is not None
        self.place, self.from_grasp = warp(self.place[None], view.motion)[0] + step, view.motion @ self.from_grasp
        gaps = [float(length(each.grip - grip)) / self._hand_size for each in view.hands if each is not holder]
        # A hand that was near, and is no longer found, has joined this one.
        self.gap = min(gaps, default=0.0 if self.gap < 2 * BESIDE else np.inf)
        self._moments[len(self)] = Moment(view, self.from_grasp, grip)
        spacing = 2 ** (len(self) // _MOMENTS).bit_length()
        self._moments = {index: each for index, each in self._moments.items() if index % spacing == 0}
        self._rows.append((view.frame, *self.place, *step, turn, self.gap < BESIDE))

    def count_until(self, view: View) -> None:
        """The thing moved in this view, the latest. Those after its last move are no part of the movement."""
        self._counted, self.end_frame, self.end_time = len(self), view.frame, view.time

    def movement(self) -> Movement:
        rows, distance = np.array(self._rows[: self._counted]), np.linalg.norm(self.shift_3d)
        path, turn = rows[:, 3:5].cumsum(axis=0) / self._hand_size, rows[:, 5].cumsum()
        moments = [each for index, each in self._moments.items() if index < self._counted]
        direction_3d = self.shift_3d / distance if distance else None
        return Movement(path, turn, np.column_stack([rows[:, :3], turn]), direction_3d, moments, int(rows[:, 6].sum()))
