"""The surface that things stand on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.camera import Array, Camera

_SAMPLES = 2500
_GUESSES = 120
LEAST_POINTS = 30
TABLE_SHARE = 0.12  # of the weight, that a plane which faces up must hold
_FACING_SHARE = 0.45  # and one that faces the camera, to be a table seen from above
_LEAST_DISTANCE = 0.05  # metres from the camera; a plane through it would hold a whole row of pixels


@dataclass(frozen=True)
class Plane:
    """A point p is `normal @ p + offset` metres above it. The camera is on the upper side."""

    normal: Array
    offset: float

    def above(self, points: Array) -> Array:
        """The heights of (..., 3) points."""
        return points @ self.normal + self.offset

    def height(self, rays: Floats, depth: Floats) -> Floats:
        """The heights of pixels, from their (..., 3) rays and their depth."""
        return (rays @ self.normal.astype(np.float32)) * depth + np.float32(self.offset)


def faces_up(normals: Array) -> NDArray[np.bool_]:
    """For K x 3 normals, if the camera is upright: up is -y."""
    return normals[:, 1] < -0.25


def find_support_plane(depth: Floats, camera: Camera) -> Plane | None:
    """The plane that fills the most of the picture's middle and faces up (RANSAC, then least squares)."""
    height, width = depth.shape
    step = max(1, round((depth.size / _SAMPLES) ** 0.5))
    rays = camera.ray_grid((width, height))[::step, ::step].reshape(-1, 3)
    distance = depth[::step, ::step].ravel()
    valid = np.isfinite(distance)
    if valid.sum() < LEAST_POINTS:
        return None
    weights = np.exp(-(rays[:, :2] ** 2).sum(axis=1) / 0.25)

    def needed(normals: Array) -> Array:
        return np.where(faces_up(normals), TABLE_SHARE, np.where(normals[:, 2] < -0.9, _FACING_SHARE, np.inf))

    return dominant_plane((rays * distance[:, None])[valid], weights[valid] / weights.sum(), needed)


def dominant_plane(points: Array, weights: Array, needed: Callable[[Array], Array]) -> Plane | None:
    """Of N x 3 points in the camera's frame. `needed` gives the weight that planes of K x 3 normals must hold."""
    tolerance = 0.004 + 0.004 * points[:, 2] ** 2  # depth noise grows with the square of distance
    a, b, c = points[np.random.default_rng(0).choice(len(points), (3, _GUESSES), p=weights / weights.sum())]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    normals *= -np.sign((normals * a).sum(axis=1, keepdims=True))
    offsets = -(normals * a).sum(axis=1)
    inliers = (np.abs(normals @ points.T + offsets[:, None]) < tolerance) & (offsets > _LEAST_DISTANCE)[:, None]
    support = inliers @ weights / needed(normals)
    if support.max() < 1:
        return None

    kept = inliers[support.argmax()]
    for _ in range(3):
        centre = points[kept].mean(axis=0, dtype=float)
        normal = np.linalg.eigh(np.cov(points[kept].T))[1][:, 0]
        errors = np.abs((points - centre) @ normal)
        kept = errors <= np.minimum(tolerance, 4 * np.median(errors[kept]) + 1e-4)  # sheds flat objects
    normal *= -np.sign(normal @ centre)
    return Plane(normal, float(-normal @ centre))
