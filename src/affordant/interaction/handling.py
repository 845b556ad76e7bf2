"""Follows a thing from the moment that it moves with a hand until it is let go."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.geometry.icp import rigid_fit
from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.onsets import LEAST_POINTS, Onset, length
from affordant.interaction.point_tracker import values_at, warp
from affordant.interaction.views import View
from affordant.structures.camera import Array
from affordant.structures.pose import moved

_FIRST_MOVE = 0.5  # hand sizes, as are the next three: the stretch that gives the direction
_REACH = 1.3
_LEFT_BEHIND = 0.6
_EMPTY_HANDED = 2.5
_MOVING = 1.2  # pixels a view
_UNSEEN = 4  # views without the hand
_BESIDE = 0.75  # hand sizes between the grips of two hands that work on one thing
_MOMENTS = 8
_LONGEST = 600  # views, after which a new interaction may begin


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


class Handling:
    """Show it each view after its onset.

    Attributes:
        outline: N x 2 pixels of the latest view: points of the thing, where they were last seen. `origin` is the same
            for where it was taken.
        lost_in: The frame from which its first points are lost. Later ones may be the hand's own, or another thing's.
    """

    def __init__(self, onset: Onset) -> None:
        self.grasp, self.hand, self.rest, self.ids = onset.since[0], onset.hand, onset.rest, onset.ids
        self.end_frame, self.end_time, self.is_over = self.grasp.frame, self.grasp.time, False
        self.holder = onset.hand
        self.outline: Array = np.empty((0, 2))
        self.origin = warp(self.rest.moved, np.linalg.inv(self.rest.from_grasp)) if self.rest else self.outline
        self._grip, self._steps, self._counted = onset.hand.grip, [np.zeros(3)], 1
        self._slip: Array = np.zeros(2)  # of the hand, away from the thing
        self._shift_3d, self._bare, self._unseen = np.zeros(3), 0.0, 0
        self._trail = [np.append(self.grasp.frame, onset.hand.grip)]
        self.lost_in: int | None = None
        self._from_grasp, self._is_helped, self._gap = np.eye(3), [False], np.inf
        self._moments: dict[int, Moment] = {}
        for before, view in pairwise(onset.since):
            self.follow(before, view)
        self._counted, self.end_frame, self.end_time = len(self._steps), view.frame, view.time
        self.go_on(self.holder)

    def go_on(self, holder: HandTrack) -> None:
        self.holder, self._grip = holder, holder.grip
        self.is_over, self._slip, self._bare, self._unseen = False, np.zeros(2), 0.0, 0

    def is_within(self, hand: HandTrack) -> bool:
        """Whether this hand's fingers are where the thing was last held."""
        return bool(length(hand.grip - self._trail[-1][1:]) < _BESIDE * self.hand.size)

    def movement(self) -> Movement:
        sums, distance = np.cumsum(self._steps[: self._counted], axis=0), np.linalg.norm(self._shift_3d)
        trail = np.column_stack([self._trail[: self._counted], sums[:, 2]])
        direction_3d = self._shift_3d / distance if distance else None
        moments = [each for index, each in self._moments.items() if index < self._counted]
        helped = sum(self._is_helped[: self._counted])
        return Movement(sums[:, :2] / self.hand.size, sums[:, 2], trail, direction_3d, moments, helped)

    def follow(self, before: View, view: View) -> None:
        assert view.motion is not None
        self._grip, self.outline = warp(self._grip[None], view.motion)[0], warp(self.outline, view.motion)
        self.origin = warp(self.origin, view.motion)
        hand, size = self._holder_in(view.hands), self.holder.size
        # A hand seems to jump as it meets another or parts from it, since hands that touch are found as one.
        is_steady = (
            hand and hand.id == self.holder.id and (len(view.hands) == len(before.hands) or not self._is_helped[-1])
        )
        stride = hand.steps[0] if hand and is_steady and len(hand.steps) else np.zeros(2)
        self._unseen, self.holder = (0, hand) if hand else (self._unseen + 1, self.holder)
        own = np.isin(view.points.ids, self.ids)
        if own.sum() < LEAST_POINTS:  # blur, or the hand, has hidden its points: any that now go with the hand are its
            own, self.lost_in = self._going(view, stride) if hand else own, self.lost_in or view.frame
        if own.sum() >= LEAST_POINTS:
            step, turn, own = self._fit(view, own)
            self.ids, self.outline, self._bare = view.points.ids[own], view.points.at[own], 0.0
            # A head that turns with the hand sees no tilt, nor does a camera that rolls by itself.
            turn = min(turn, turn + np.degrees(np.arctan2(view.motion[1, 0], view.motion[0, 0])), key=abs)
            is_still = length(step) < _MOVING and abs(turn) < 1
            self._slip = self._slip + stride - step if length(step) < 0.4 * length(stride) else self._slip * is_still
            if length(np.sum(self._steps, axis=0)) < _FIRST_MOVE * size and before.depth and view.depth:
                self._shift_3d += _step_3d(before, view, self.ids)
            if not is_still and length(step) >= 0.4 * length(stride):
                self._counted, self.end_frame, self.end_time = len(self._steps) + 1, view.frame, view.time
        else:
            step, turn, self._bare = stride, 0.0, self._bare + float(length(stride))
            if hand and before.depth and view.depth and length(np.sum(self._steps, axis=0)) < _FIRST_MOVE * size:
                ends = (
                    lifted(view, hand.centre[None]),
                    lifted(before, warp(hand.centre[None] - stride, np.linalg.inv(view.motion))),
                )
                self._shift_3d += np.nan_to_num(ends[0] - ends[1])[0]
        self._steps.append(np.append(step, turn))
        self._trail.append(np.append(view.frame, warp(self._trail[-1][None, 1:], view.motion)[0] + step))
        self._grip = hand.grip if hand else self._grip + step
        self._note(view)
        is_let_go = length(self._slip) > _LEFT_BEHIND * size or self._bare > _EMPTY_HANDED * size
        self.is_over = bool(is_let_go or self._unseen > _UNSEEN or len(self._steps) > _LONGEST)

    def _note(self, view: View) -> None:
        self._from_grasp = view.motion @ self._from_grasp  # type: ignore[operator]
        index = len(self._steps) - 1
        self._moments[index] = Moment(view, self._from_grasp, self._grip)
        gap = 2 ** (index // _MOMENTS).bit_length()
        self._moments = {kept: each for kept, each in self._moments.items() if kept % gap == 0}
        gaps = [
            float(length(each.grip - self._grip)) / self.hand.size for each in view.hands if each is not self.holder
        ]
        # A hand that was near, and is no longer found, has joined this one.
        self._gap = min(gaps, default=0.0 if self._gap < 2 * _BESIDE else np.inf)
        self._is_helped.append(self._gap < _BESIDE)

    def _holder_in(self, hands: Sequence[HandTrack]) -> HandTrack | None:
        """The same hand; or if its track broke, as when two hands meet, whichever is at the grip."""
        near = (each for each in hands if length(each.grip - self._grip) < self.holder.size)
        return next((each for each in hands if each.id == self.holder.id), None) or next(near, None)

    def _going(self, view: View, steps: Array) -> NDArray[np.bool_]:
        """The points near the hand that made these steps, if those are long enough to tell."""
        speed, is_near = length(steps), length(view.points.at - self.holder.grip) < _REACH * self.holder.size
        return is_near & (speed > _MOVING) & (length(view.points.step - steps) < 0.3 * speed + 0.3)

    def _fit(self, view: View, own: NDArray[np.bool_]) -> tuple[Array, float, NDArray[np.bool_]]:
        """The step at the grip, the turn, and the points that share that motion."""
        ends, starts = view.points.at, view.points.at - view.points.step
        matrix, _ = cv2.estimateAffinePartial2D(starts[own], ends[own], ransacReprojThreshold=2.0, maxIters=100)
        if matrix is None or length(np.ptp(ends[own], axis=0)) < 12:
            matrix = np.column_stack([np.eye(2), np.median(view.points.step[own], axis=0)])
        expected = starts @ matrix[:, :2].T + matrix[:, 2] - starts
        keeps = own & (length(view.points.step - expected) < 1.5 + 0.3 * length(expected))
        step = np.median(view.points.step[keeps if keeps.any() else own], axis=0)
        return step, float(np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0]))), keeps | self._going(view, expected)


def lifted(view: View, pixels: Array) -> Array:
    """N x 2 -> N x 3 metres in the camera's frame, or NaN. A corner on an edge belongs to the near side."""
    assert view.depth
    at = (pixels + 0.5) * np.divide(view.depth.size, view.grey.shape[::-1]) - 0.5
    around = [values_at(view.depth.metres, at + offset) for offset in 2 * (np.indices((3, 3)).reshape(2, -1).T - 1)]
    return view.depth.camera.rays(*at.T) * np.fmin.reduce(around).astype(float)[:, None]


def _step_3d(before: View, view: View, ids: NDArray[np.int64]) -> Array:
    shared, old, new = np.intersect1d(before.points.ids, view.points.ids, assume_unique=True, return_indices=True)
    starts, ends = lifted(before, before.points.at[old]), lifted(view, view.points.at[new])
    is_known = np.isfinite(starts + ends).all(axis=1)
    own, scene = is_known & np.isin(shared, ids), is_known & (length(view.points.step[new]) < _MOVING)
    scene &= np.abs(ends[:, 2] / starts[:, 2] - 1) < 0.05
    if not np.array_equal(view.motion, np.eye(3)) and scene.sum() >= 20:  # type: ignore[arg-type]
        starts = moved(rigid_fit(starts[scene], ends[scene]), starts)
    return np.median((ends - starts)[own], axis=0) if own.any() else np.zeros(3)
