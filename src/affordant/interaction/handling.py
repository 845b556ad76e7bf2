"""Follows a thing from the moment that it moves with a hand until it is let go."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.movement import BESIDE, MovementLog
from affordant.interaction.onsets import LEAST_POINTS, STAYED, Onset, is_still_there, length
from affordant.interaction.point_tracker import values_at, warp
from affordant.interaction.steps_3d import place_step, points_step
from affordant.interaction.views import View
from affordant.structures.camera import Array

_REACH = 1.3  # hand sizes, as are the next three
_LEFT_BEHIND, _ON_IT = 0.6, 0.3
_EMPTY_HANDED = 2.5
_MOVING = 1.2  # pixels a view
_FRINGE = np.ones((9, 9), np.uint8)
_UNSEEN = 4  # views without the hand
_LONGEST = 600  # views, after which a new interaction may begin


class Handling:
    """Show it each view after its onset.

    Attributes:
        outline: N x 2 pixels of the latest view: points of the thing, where they were last seen. `origin` is the same
            for where it was taken.
        lost_in: The frame from which its first points are lost. Later ones may be the hand's own, or another thing's.
    """

    def __init__(self, onset: Onset) -> None:
        self.grasp, self.rest, self.log = onset.since[0], onset.rest, MovementLog(onset.since[0], onset.hand)
        self.outline: Array = np.empty((0, 2))
        self.origin = warp(self.rest.moved, np.linalg.inv(self.rest.from_grasp)) if self.rest else self.outline
        self.lost_in: int | None = None
        self._ids, self._hand_size = onset.ids, onset.hand.size
        self._missed_in = None if len(onset.ids) else onset.since[-1].frame  # if it is known only by being gone
        self.give_to(onset.hand)
        for before, view in pairwise(onset.since):
            self.follow(before, view)
        self.log.count_until(onset.since[-1])
        self.give_to(self.holder)

    def give_to(self, holder: HandTrack) -> None:
        self.holder, self._grip = holder, holder.grip
        self._slip: Array = np.zeros(2)  # of the hand, away from the thing
        self._bare, self._unseen = 0.0, 0  # pixels that the hand went with no points in it, and views without it

    @property
    def is_over(self) -> bool:
        size = self.holder.size
        # A hand whose outline takes in its sleeve seems to slip, though its fingers are still there.
        has_slipped = length(self._slip) > _LEFT_BEHIND * size and length(self._grip - self.log.place) > _ON_IT * size
        is_let_go = has_slipped or self._bare > _EMPTY_HANDED * size
        return bool(is_let_go or self._unseen > _UNSEEN or len(self.log) > _LONGEST)

    def was_mistaken(self, view: View) -> bool:
        """Whether what seemed gone is back, and nothing was seen to move meanwhile: it was only hidden or blurred."""
        if not self.rest or self.log.end_frame != self._missed_in:
            return False
        motion = self.log.from_grasp @ np.linalg.inv(self.rest.from_grasp)
        likeness, is_seen = is_still_there(self.rest.moved, self.rest.view, view, motion)
        return bool(np.mean(is_seen & (likeness > STAYED)) > 0.5)

    def is_within(self, hand: HandTrack) -> bool:
        """Whether this hand's fingers are where the thing was last held."""
        return bool(length(hand.grip - self.log.place) < BESIDE * self._hand_size)

    def follow(self, before: View, view: View) -> None:
        assert view.motion is not None
        self._grip = warp(self._grip[None], view.motion)[0]
        self.origin, self.outline = warp(self.origin, view.motion), warp(self.outline, view.motion)
        hand = self._holder_in(view.hands)
        stride = self._stride(hand, len(view.hands) != len(before.hands))
        self._unseen, self.holder = (0, hand) if hand else (self._unseen + 1, self.holder)
        own = np.isin(view.points.ids, self._ids)
        if own.sum() < LEAST_POINTS:  # blur, or the hand, has hidden its points: any that now go with the hand are its
            own, self.lost_in = self._going(view, stride) if hand else own, self.lost_in or view.frame
        is_measured = before.depth and view.depth and self.log.is_setting_off
        if own.sum() >= LEAST_POINTS:
            step, turn, own = self._fit(view, own)
            self._ids, self.outline, self._bare = view.points.ids[own], view.points.at[own], 0.0
            is_still, keeps_up = length(step) < _MOVING and abs(turn) < 1, length(step) >= 0.4 * length(stride)
            self._slip = self._slip * is_still if keeps_up else self._slip + stride - step
            self.log.shift_3d += points_step(before, view, self._ids, _MOVING) if is_measured else 0
            has_moved = keeps_up and not is_still
        else:
            step, turn, self._bare, has_moved = stride, 0.0, self._bare + float(length(stride)), False
            self.log.shift_3d += place_step(before, view, hand.centre, stride) if hand and is_measured else 0
        self._grip = hand.grip if hand else self._grip + step
        self.log.add(view, step, turn, self.holder, self._grip)
        if has_moved:
            self.log.count_until(view)

    def _stride(self, hand: HandTrack | None, has_count_changed: bool) -> Array:
        """Hands that touch are found as one, which seems to jump as they meet or part."""
        if not (hand and hand.id == self.holder.id and len(hand.steps)) or (
            has_count_changed and self.log.gap < BESIDE
        ):
            return np.zeros(2)
        return hand.steps[0]

    def _holder_in(self, hands: Sequence[HandTrack]) -> HandTrack | None:
        """The same hand; or if its track broke, as when two hands meet, whichever is at the grip."""
        near = (each for each in hands if length(each.grip - self._grip) < self.holder.size)
        return next((each for each in hands if each.id == self.holder.id), None) or next(near, None)

    def _going(self, view: View, steps: Array) -> NDArray[np.bool_]:
        """The points near the hand that made these steps, if those are long enough to tell."""
        speed, is_near = length(steps), length(view.points.at - self.holder.grip) < _REACH * self.holder.size
        # Corners along a hand's edge go with it too.
        is_near &= values_at(cv2.dilate(view.person(), _FRINGE), view.points.at) == 0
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
        turn, roll = (float(np.degrees(np.arctan2(each[1, 0], each[0, 0]))) for each in (matrix, view.motion))  # type: ignore[index]
        # A head that turns with the hand sees no tilt, nor does a camera that rolls by itself.
        return step, min(turn, turn + roll, key=abs), keeps | self._going(view, expected)
