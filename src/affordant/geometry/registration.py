"""Moving depth into the colour camera and colour into the depth camera, with occlusion."""

import math
from itertools import product

import numpy as np

from affordant.structures.arrays import Floats, Pixels, Size
from affordant.structures.camera import Array, Camera


def points_in_colour_frame(depth: Floats, camera: Camera) -> Floats:
    """Each depth pixel's point, as the colour camera has it."""
    sensor = camera.depth_sensor
    assert sensor
    points = sensor.camera.ray_grid((depth.shape[1], depth.shape[0])) * (depth + sensor.shift)[..., None]
    return sensor.to_colour_frame(points)


def depth_to_colour(depth: Floats, camera: Camera, size: Size, *, reduce: bool = False) -> tuple[Floats, Camera]:
    """Depth as the colour camera, whose pictures have `size`, would see it; and the camera of that picture.

    With `reduce`, the result has about the depth camera's resolution, which loses nothing and is much quicker.
    """
    view, spacing = _view(camera, size, reduce)
    points = points_in_colour_frame(depth, camera)
    return _nearest_surface(view.project(points), points[..., 2], view, spacing), view


def colour_to_depth(colour: Pixels, depth: Floats, camera: Camera) -> tuple[Pixels, np.ndarray]:
    """The colour of each depth pixel, and a mask of those that the colour camera sees. The rest are black."""
    height, width = colour.shape[:2]
    points = points_in_colour_frame(depth, camera)
    pixels, distance = camera.project(points), points[..., 2]
    seen = np.asarray(((pixels > -0.5) & (pixels < (width - 0.5, height - 0.5))).all(axis=-1))

    view, spacing = _view(camera, (width, height), reduce=True)
    assert view.size
    reduced = (pixels + 0.5) * np.divide(view.size, (width, height)) - 0.5
    columns, rows = reduced[seen].round().astype(int).T
    in_front = _nearest_surface(reduced, distance, view, spacing)[rows, columns]
    # On a slanted surface a point's own neighbours are a little nearer.
    seen[seen] = ~(distance[seen] > in_front * 1.02 + 0.01)

    registered = np.zeros((*depth.shape, 3), np.uint8)
    columns, rows = pixels[seen].round().astype(int).T
    registered[seen] = colour[rows, columns]
    return registered, seen


def _view(camera: Camera, size: Size, reduce: bool) -> tuple[Camera, float]:
    """The camera to draw in, and how many of its pixels lie between neighbouring depth pixels."""
    assert camera.depth_sensor
    spacing = camera.fx / camera.depth_sensor.camera.fx
    scale = min(1.0, 1.5 / spacing) if reduce else 1.0
    return camera.window((0, 0, *size), (round(size[0] * scale), round(size[1] * scale))), spacing * scale


def _nearest_surface(pixels: Array, distance: Floats, view: Camera, spacing: float) -> Floats:
    """A z-buffer. Each point covers its whole footprint, so that far surfaces can't show through the gaps."""
    assert view.size
    width, height = view.size
    side = math.ceil(spacing * 1.15)
    corners = np.ceil(pixels - side / 2)
    inside = ((corners > -side) & (corners < view.size)).all(axis=-1)
    columns, rows = corners[inside].astype(np.intp).T + side
    buffer = np.full((height + 2 * side, width + 2 * side), np.inf, np.float32)
    np.minimum.at(buffer.reshape(-1), rows * buffer.shape[1] + columns, distance[inside])
    nearest = np.full((height, width), np.inf, np.float32)
    for top, left in product(range(1, side + 1), repeat=2):
        np.minimum(nearest, buffer[top : top + height, left : left + width], out=nearest)
    nearest[np.isinf(nearest)] = np.nan
    return nearest
