"""The way that a drawer or a door starts to open: straight out of its front."""

import math

import numpy as np

from affordant.geometry.plane import dominant_plane
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array, Camera

_SAMPLES_ACROSS = 40
_LEAST_SAMPLES = 40
_SHARE = 0.25  # of what is round the handle
_DEEPEST_HANDLE = 0.1  # metres out of its front


def find_pull(depth: Floats, camera: Camera, pixel: tuple[int, int], handle: Array | None) -> Array | None:
    """The unit normal of the plane behind a handle, towards the camera. None if no plane is seen there.

    Args:
        handle: The point at `pixel`, in the camera's frame. None if it has no depth, as a shiny one may not.
    """
    if handle is None:
        near = _points_round(depth, camera, pixel, 0.06 * camera.fx)
        if not len(near):
            return None
        handle = camera.rays(*pixel) * np.median(near[:, 2])
    reach = 0.1 + 0.06 * handle[2]  # far depth is noisier, so more of the front is needed
    points = _points_round(depth, camera, pixel, reach * camera.fx / handle[2])
    weights = np.exp(-2 * np.square(points - handle).sum(axis=1) / reach**2)
    points, weights = points[weights > 0.02], weights[weights > 0.02]
    noise = 0.006 + 0.004 * handle[2] ** 2
    for _ in range(3):  # a worktop above the handle may fill more of the view than the front does
        if len(points) < _LEAST_SAMPLES:
            return None
        plane = dominant_plane(points, weights / weights.sum(), lambda normals: np.full(len(normals), _SHARE))
        if plane is None:
            return None
        if -2 * noise < plane.above(handle) < _DEEPEST_HANDLE:
            return plane.normal
        is_left = np.abs(plane.above(points)) > noise
        points, weights = points[is_left], weights[is_left]
    return None


def _points_round(depth: Floats, camera: Camera, pixel: tuple[int, int], radius: float) -> Array:
    """N x 3, from a square of pixels."""
    step = math.ceil(2 * radius / _SAMPLES_ACROSS)
    columns, rows = (
        np.arange(max(0, int(middle - radius)), min(side, int(middle + radius) + 1), step)
        for middle, side in zip(pixel, depth.shape[::-1], strict=True)
    )
    points = camera.rays(columns, rows[:, None]) * depth[rows[:, None], columns, None]
    return points[np.isfinite(points).all(axis=-1)]
