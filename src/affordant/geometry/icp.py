"""Follows a rigid thing through depth frames, from its shape at rest (ICP)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from affordant.geometry.plane import Plane
from affordant.geometry.points import thinned
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array, Camera
from affordant.structures.pose import moved

_VOXEL = 0.004
_MAX_VOXELS = 60  # along each side; larger things get coarser voxels
_ICP_POINTS = 200
_ICP_REACH = (0.025, 0.015, 0.01, 0.007, 0.006, 0.005)  # metres, round by round
_ICP_MARGIN = 0.02  # metres round the thing's box, beyond which no point is matched
_STILL_BONUS = 0.04  # of agreement


def rigid_fit(source: Array, target: Array, stiffness: float = 0.0) -> Array:
    """The 4 x 4 motion that best takes `source` to `target` (Kabsch).

    `stiffness`, a length, resists turning about any axis along which the points spread less than that.
    """
    start, end = source.mean(axis=0), target.mean(axis=0)
    left, _, right = np.linalg.svd((target - end).T @ (source - start) / len(source) + stiffness**2 * np.eye(3))
    motion = np.eye(4)
    motion[:3, :3] = left * (1, 1, np.sign(np.linalg.det(left @ right))) @ right
    motion[:3, 3] = end - motion[:3, :3] @ start
    return motion


class RigidTracker:
    """`pose` takes the thing from where it rested to where it is now."""

    def __init__(self, points: Array, plane: Plane, noise: float) -> None:
        self._seen, self._noise = thinned(points, _ICP_POINTS).astype(float), noise
        self._surface = KDTree(np.concatenate([thinned(points, 3000), _hidden_sides(points, plane)]))
        self.pose, self._last_step = np.eye(4), np.eye(4)

    def displacement(self) -> float:
        """How far its points are from where they rested, on average."""
        return float(np.linalg.norm(moved(self.pose, self._seen) - self._seen, axis=1).mean())

    def is_within_reach(self, points: Array) -> NDArray[np.bool_]:
        """Whether each point is within the thing's own length of its middle, as far as a lid can swing."""
        middle = moved(self.pose, (self._surface.mins + self._surface.maxes) / 2)
        return np.linalg.norm(points - middle, axis=1) < np.linalg.norm(self._surface.maxes - self._surface.mins)

    def distance(self, points: Array, limit: float) -> Array:
        """From each point to the thing's surface, up to `limit`."""
        at_rest = moved(np.linalg.inv(self.pose), points.astype(float))
        near, distances = self._is_in_box(at_rest, limit), np.full(len(points), limit)
        distances[near] = np.minimum(self._surface.query(at_rest[near], distance_upper_bound=limit)[0], limit)
        return distances

    def update(self, points: Array, steps: Iterable[Array], depth: Floats, belief: Floats, camera: Camera) -> None:
        """Move to the new frame.

        Args:
            points: The frame's points that may lie on the thing.
            steps: Guesses at its motion since the last frame.
            belief: For each pixel, from -1 to 1: how much it looks like the thing.
        """

        def fit(pose: Array) -> float:
            return self._agreement(pose, depth, belief, camera)

        guesses = [step @ self.pose for step in (self._last_step, *steps)]
        still_fit = fit(self.pose)
        fitted = [(still_fit, self.pose), *((fit(guess), guess) for guess in guesses)]
        best_fit, best = max(fitted, key=lambda each: each[0])
        refined = self._refine(best, points.astype(float))
        # Standing still wins a near tie, so that a hand passing over a thing does not drag it along.
        pose = max((still_fit + _STILL_BONUS, 0, self.pose), (best_fit, -1, best), (fit(refined), -2, refined))[2]
        self.pose, self._last_step = pose, pose @ np.linalg.inv(self.pose)

    def _is_in_box(self, at_rest: Array, margin: float) -> NDArray[np.bool_]:
        return ((at_rest > self._surface.mins - margin) & (at_rest < self._surface.maxes + margin)).all(axis=1)

    def _refine(self, pose: Array, points: Array) -> Array:
        to_rest = np.linalg.inv(pose)
        points = thinned(points[self._is_in_box(moved(to_rest, points), _ICP_MARGIN)], _ICP_POINTS)
        for reach in _ICP_REACH:
            at_rest = moved(to_rest, points)
            distances, nearest = self._surface.query(at_rest, distance_upper_bound=reach + self._noise)
            matched = np.isfinite(distances)
            if matched.sum() < 6:
                break
            to_rest = rigid_fit(at_rest[matched], self._surface.data[nearest[matched]], 0.004) @ to_rest
        return np.linalg.inv(to_rest)

    def _agreement(self, pose: Array, depth: Floats, belief: Floats, camera: Camera) -> float:
        """A point counts for a pose if it is seen, against it if the camera sees through it, and not if hidden."""
        points = moved(pose, self._seen)
        pixels = np.nan_to_num(camera.project(points)).round().clip(0, np.array(depth.shape[::-1]) - 1).astype(int)
        place = pixels[:, 1], pixels[:, 0]
        gap = (depth[place] - points[:, 2]) / (0.003 + 2 * self._noise)
        return float(np.mean(np.nan_to_num(np.exp(-gap * gap / 2)) * (0.6 + belief[place]) - (gap > 2)))


def _hidden_sides(points: Array, plane: Plane) -> Array:
    """The outside of the solid between the visible surface and the table: what a turn may bring into view."""
    across = np.cross(plane.normal, (0, 0, 1) if abs(plane.normal[2]) < 0.9 else (0, 1, 0))
    across /= np.linalg.norm(across)
    axes = np.stack([across, np.cross(plane.normal, across), plane.normal])
    upright = points @ axes.T
    origin = np.append(upright[:, :2].min(axis=0), -plane.offset)
    voxel = max(_VOXEL, float((upright.max(axis=0) - origin).max()) / _MAX_VOXELS)
    cells = ((upright - origin) / voxel).astype(int).clip(0)
    tops = np.zeros(cells[:, :2].max(axis=0) + 1, int)
    np.maximum.at(tops, (cells[:, 0], cells[:, 1]), cells[:, 2] + 1)
    tops = np.maximum(tops, ndimage.grey_closing(tops, 3, mode="constant"))
    solid = np.arange(tops.max()) < tops[..., None]
    return ((np.argwhere(solid & ~ndimage.binary_erosion(solid)) + 0.5) * voxel + origin) @ axes
