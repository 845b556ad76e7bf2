"""Corners that are not on a person, tracked by Lucas-Kanade flow; and the camera's motion from them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from affordant.structures.arrays import Pixels
from affordant.structures.camera import Array

HISTORY = 30  # pictures
_WINDOW = 13, 13
_ROUND_TRIP = 1.5  # pixels
_STILL = 0.35  # pixels a picture
_NEAR = 1.6  # hand sizes, within which corners are dense,
_NEAR_MOST = 170  # but no more pixels than this: a close-up must keep some background
_CLEAR, _FAINTEST = 1e-4, 6e-6  # corners near a hand and elsewhere, as OpenCV measures them: a bare wall must count too


class Gripping(Protocol):
    @property
    def grip(self) -> Array: ...
    @property
    def size(self) -> float: ...


class Points(NamedTuple):
    ids: NDArray[np.int64]  # N, rising
    at: Array  # N x 2 pixels
    step: Array  # N x 2: each one's latest motion, without the camera's share; NaN if it is new


def warp(points: Array, homography: Array) -> Array:
    """N x 2 -> N x 2."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[:, :2] / moved[:, 2:]


def flow(
    before: Pixels, after: Pixels, starts: Array, guesses: Array, levels: int = 3
) -> tuple[Array, NDArray[np.bool_]]:
    """Where N x 2 points went, and for each whether the way back agrees."""

    def one_way(source: Pixels, target: Pixels, points: Array, first: Array) -> tuple[Array, np.ndarray]:
        points, first = points.astype(np.float32), first.astype(np.float32)
        ends, status, _ = cv2.calcOpticalFlowPyrLK(
            source,
            target,
            points,
            first,
            winSize=_WINDOW,
            maxLevel=levels,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.03),
            minEigThreshold=1e-5,
        )
        return np.asarray(ends, float), np.asarray(status)[:, 0]

    if not len(starts):
        return starts, np.zeros(0, bool)
    ends, went = one_way(before, after, starts, guesses)
    back, came = one_way(after, before, ends, ends - (guesses - starts))
    is_inside = ((ends >= 0) & (ends < np.subtract(after.shape[::-1], 1))).all(axis=1)
    return ends, (went > 0) & (came > 0) & is_inside & (np.linalg.norm(back - starts, axis=1) < _ROUND_TRIP)


def values_at(picture: np.ndarray, points: Array) -> np.ndarray:
    columns, rows = points.round().clip(0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
    return picture[rows, columns]


class PointTracker:
    def __init__(self) -> None:
        self.points = Points(np.empty(0, np.int64), np.empty((0, 2)), np.empty((0, 2)))
        self._count = 0

    def follow(self, before: Pixels, grey: Pixels, person: Pixels, hands: Sequence[Gripping]) -> Array | None:
        """The still scene's homography, or None if too few points can be followed."""
        ids, starts, steps = self.points
        ends, kept = flow(before, grey, starts, starts)
        motion = _camera_motion(starts[kept], ends[kept], hands) if kept.sum() > max(7, 0.1 * len(kept)) else None
        expected = starts if motion is None else warp(starts, motion)
        # The coarse levels drag a point along with a hand that passes it, and lose a small thing that moves fast.
        for guesses in (expected, expected + np.nan_to_num(steps)):
            again = np.flatnonzero(~kept & _are_near(starts, hands))
            ends[again], kept[again] = flow(before, grey, starts[again], guesses[again], levels=1)
        kept &= values_at(person, ends) == 0
        self.points = Points(ids[kept], ends[kept], (ends - expected)[kept])
        return motion

    def replenish(self, grey: Pixels, person: Pixels, hands: Sequence[Gripping]) -> None:
        strength = np.asarray(cv2.cornerMinEigenVal(grey, 5))
        strength[cv2.dilate(person, np.ones((5, 5), np.uint8)) > 0] = 0
        rows, columns = np.nonzero(
            (strength > _FAINTEST) & (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8)))
        )
        corners = np.column_stack([columns, rows])[np.argsort(-strength[rows, columns])].astype(float)
        corners = corners[(values_at(strength, corners) > _CLEAR) | ~_are_near(corners, hands)]
        # One point for each cell of a grid, which is finer near a hand; the oldest keeps its cell.
        every = np.vstack([self.points.at, corners])
        cell = np.full(len(every), 28.0)
        for hand in sorted(hands, key=lambda each: -each.size):
            cell[_are_near(every, [hand])] = min(28, max(6, round(hand.size / 8)))
        cells = np.column_stack([every // cell[:, None], cell]) @ (1, 1e3, 1e6)
        first, known = np.sort(np.unique(cells, return_index=True)[1]), len(self.points.at)
        is_moving = np.flatnonzero(np.linalg.norm(self.points.step, axis=1) > 1)
        old = np.union1d(first[first < known], is_moving[_are_near(self.points.at[is_moving], hands)])
        new = every[first[first >= known]]
        ids = self._count + np.arange(len(new))
        self._count += len(new)
        kept, at, step = (each[old] for each in self.points)
        self.points = Points(np.append(kept, ids), np.vstack([at, new]), np.vstack([step, new * np.nan]))


def _are_near(points: Array, hands: Sequence[Gripping]) -> NDArray[np.bool_]:
    grips = np.reshape([hand.grip for hand in hands], (-1, 2))
    return (cdist(points, grips) < [min(_NEAR * hand.size, _NEAR_MOST) for hand in hands]).any(axis=1)


def _camera_motion(starts: Array, ends: Array, hands: Sequence[Gripping]) -> Array | None:
    """From the points far from the hands: what is near one may be moving with it. With too few, the camera stands."""
    far = ~_are_near(starts, hands)
    starts, ends = starts[far], ends[far]
    if len(starts) < 10 or np.mean(np.linalg.norm(ends - starts, axis=1) < _STILL) > 0.5:
        return np.eye(3)
    homography, fits = cv2.findHomography(starts, ends, cv2.RANSAC, 1.5, maxIters=200)
    if homography is None or fits.sum() < max(7, 0.25 * len(starts)) or not 0.5 < np.linalg.det(homography[:2, :2]) < 2:
        return None
    return np.asarray(homography)
