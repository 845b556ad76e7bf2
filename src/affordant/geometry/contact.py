"""From a place in a picture to a place to touch: its point, normal, long axis and width."""

import math
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.surfaces import label_surfaces
from affordant.structures.arrays import Box, Floats
from affordant.structures.camera import Array, Camera
from affordant.structures.contact import Contact, as_vector
from affordant.structures.pose import direction_of

# Gives a part's weight, 0 outside it, at the crossings of some rows and columns.
Weights: TypeAlias = Callable[[NDArray[np.int_], NDArray[np.int_]], Floats]
_Metres = TypeVar("_Metres", float, Floats)

_MAX_SAMPLES = 2500  # of a part's pixels
_LAYER_SHARE = 0.12  # a nearer layer with less of the weight than this is noise
_HOLE_SHARE = 0.15


def find_contact(
    depth: Floats, camera: Camera, point: tuple[int, int], box: Box, weights: Weights, reach: int
) -> Contact:
    """The contact on the part in `box`, at or within `reach` pixels of `point`."""
    seed = _seed(depth, point, box, weights, reach)
    if isinstance(seed, str):
        return Contact(reason=seed)
    distance = float(depth[seed[1], seed[0]])
    ray = camera.rays(*seed)

    radius = max(4, math.ceil(0.012 * camera.fx / distance))
    patch = _surface(depth, camera, seed, _around(seed, radius, depth), None)[0]
    part, spacing = _surface(depth, camera, seed, box, weights)
    if len(patch) < 5:
        return Contact(reason="too little valid depth on the part")
    centre, spreads, directions = _principal_axes(patch)
    normal = directions[0]
    if spreads[1] < 0.75 * distance / camera.fx:  # a line of points has no plane: face the camera
        normal = direction_of(ray - (ray @ directions[2]) * directions[2])
    elif abs(normal @ ray) > 0.2:
        # The patch's plane evens out sensor noise, but must not cut the corner of a curved part.
        fitted = (normal @ centre) / (normal @ ray)
        distance = float(np.clip(fitted, distance - 0.003 * distance, distance + 0.003 * distance))
    normal = -normal if normal @ ray > 0 else normal

    part = part if len(part) >= 3 else patch
    axis = _principal_axes(part - np.outer(part @ normal, normal))[2][2]
    axis = axis * np.sign(axis[np.abs(axis).argmax()])
    across = np.sort(part @ np.cross(normal, axis))
    trim = len(across) // 100
    width = across[-1 - trim] - across[trim] + spacing * distance / camera.fx
    return Contact(as_vector(ray * distance), as_vector(normal), as_vector(axis), float(width))


def depth_step(distance: _Metres) -> _Metres:
    """Depths that differ by more than this, side by side, belong to different surfaces."""
    return 0.004 + 0.008 * distance


def _seed(depth: Floats, point: tuple[int, int], box: Box, weights: Weights, reach: int) -> tuple[int, int] | str:
    """The pixel nearest to `point` that lies on the part, or the reason why there is none.

    A heatmap spills past a thin part, so the part is the nearest layer of depth with a fair share of the weight.
    """
    rows, columns, _ = _lattice(_around(point, reach, depth), point)
    values, weight = depth[rows[:, None], columns], weights(rows, columns) ** 2
    valid = np.isfinite(values) & (weight > 0)
    if valid.sum() < 3:
        return "no valid depth on the part"
    order = np.argsort(values[valid])
    ranked, shares = values[valid][order], np.cumsum(weight[valid][order]) / weight[valid].sum()
    # A few pixels float between the layers at an edge, so a gap is measured across several.
    skip = 1 + len(ranked) // 50
    gaps = np.flatnonzero(ranked[skip:] - ranked[:-skip] > depth_step(float(ranked[len(ranked) // 2])))
    last = next((gap for gap in gaps if shares[gap] >= _LAYER_SHARE), len(ranked) - 1)
    first = max((gap + skip for gap in gaps if gap + skip <= last), default=0)
    on_part = valid & (values >= ranked[first]) & (values <= ranked[last])

    if weight[np.isnan(values)].sum() > _HOLE_SHARE * weight.sum():
        # Thin and shiny parts give no depth. Then what is valid here is only the surface behind them.
        left, top, right, bottom = box
        outer = _clip((left - reach, top - reach, right + reach, bottom + reach), depth)
        outer_rows, outer_columns, _ = _lattice(outer, point)
        around = depth[outer_rows[:, None], outer_columns][weights(outer_rows, outer_columns) == 0]
        around, middle = around[np.isfinite(around)], float(ranked[(first + last) // 2])
        if around.size and middle > np.median(around) - depth_step(middle):
            return "the part has no valid depth; only the surface behind it does"
    offsets = np.where(on_part, (rows[:, None] - point[1]) ** 2 + (columns - point[0]) ** 2, np.inf)
    row, column = np.unravel_index(offsets.argmin(), offsets.shape)
    return int(columns[column]), int(rows[row])


def _surface(
    depth: Floats, camera: Camera, seed: tuple[int, int], box: Box, weights: Weights | None
) -> tuple[Array, int]:
    """The points in `box` that are joined to `seed` without a step in depth, and their spacing in pixels."""
    x, y = seed
    rows, columns, spacing = _lattice((min(box[0], x), min(box[1], y), max(box[2], x + 1), max(box[3], y + 1)), seed)
    values = depth[rows[:, None], columns]
    usable = np.isfinite(values) & (weights(rows, columns) > 0 if weights else True)
    limit = depth_step(float(depth[y, x])) + 2 * (spacing - 1) * depth[y, x] / camera.fx
    labels = label_surfaces(np.where(usable, values, np.nan), limit)
    kept_rows, kept_columns = np.nonzero(
        usable & (labels == labels[(y - rows[0]) // spacing, (x - columns[0]) // spacing])
    )
    return camera.rays(columns[kept_columns], rows[kept_rows]) * values[kept_rows, kept_columns, None], spacing


def _lattice(box: Box, through: tuple[int, int]) -> tuple[NDArray[np.int_], NDArray[np.int_], int]:
    """Evenly spaced rows and columns of `box` that include one given pixel, and their spacing."""
    left, top, right, bottom = box
    spacing = math.ceil(math.sqrt((right - left) * (bottom - top) / _MAX_SAMPLES))
    rows = np.arange(top + (through[1] - top) % spacing, bottom, spacing)
    return rows, np.arange(left + (through[0] - left) % spacing, right, spacing), spacing


def _around(point: tuple[int, int], radius: int, depth: Floats) -> Box:
    return _clip((point[0] - radius, point[1] - radius, point[0] + radius + 1, point[1] + radius + 1), depth)


def _clip(box: Box, depth: Floats) -> Box:
    return max(box[0], 0), max(box[1], 0), min(box[2], depth.shape[1]), min(box[3], depth.shape[0])


def _principal_axes(points: Array) -> tuple[Array, Array, Array]:
    """The centre, and the spreads and directions (as rows) from the least to the most."""
    centre = points.mean(axis=0)
    variances, directions = np.linalg.eigh((points - centre).T @ (points - centre) / len(points))
    return centre, np.sqrt(variances.clip(0)), directions.T
