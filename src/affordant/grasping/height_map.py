"""The surroundings as the gripper meets them when it comes in along one direction.

Whatever passes above the map at the end of its way has passed above it all the way, so one lookup checks a sweep.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.points import thinned
from affordant.grasping.patch import PART_LEVEL
from affordant.grasping.rasters import looked_up, spread
from affordant.grasping.surroundings import Surroundings
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array

CELL = 0.002  # metres. Each point fills its cell and the eight round it, which closes the gaps between samples.

# A cell holds its height and what is at the top, so that one maximum keeps both.
_HEIGHT_STEP, _TAGS = 0.0005, 16
_OBSTACLE, _GUESSED, _COLDEST = range(3)  # the tags after these are the object's, by their heat
_HEATS = _TAGS - 1 - _COLDEST
_LOWEST, _HIGHEST = -2000, 2000  # steps
_ACROSS = 0.55  # the cosine of the most lean at which the fingers' ends are stopped by the plane
_MOST_CLOSING = 6  # cells
_FINE_NOISE = 0.008
_WALL_STEP = 0.005
_EMPTY = _LOWEST * _TAGS


@dataclass(frozen=True, eq=False)
class HeightMap:
    """A cell (i, j) with the height h is the point `origin + (i * CELL, j * CELL, h) @ axes` in the camera's frame."""

    cells: NDArray[np.int16]
    origin: NDArray[np.float64]
    axes: NDArray[np.float64]  # 3 x 3, as rows. The last one points back along the approach.
    floor: NDArray[np.float64] | None  # the plane's height is `floor @ (i * CELL, j * CELL, 1)`, if it lies across

    @classmethod
    def of(
        cls, around: Surroundings, approach: NDArray[np.float64], margin: float, hidden: Floats | None = None
    ) -> "HeightMap":
        """It reaches `margin` metres beyond the part. `hidden` are more points of its object."""
        part = around.part
        axes = axes_along(-approach, part)
        local = part @ axes.T
        low, high = local.min(axis=0), local.max(axis=0)
        origin = np.array([low[0] - margin, low[1] - margin, high[2]]) @ axes
        shape = tuple((np.ceil((high - low + 2 * margin)[:2] / CELL).astype(int) + 1).tolist())

        cells = np.full(shape[0] * shape[1], _EMPTY, np.int16)
        steps = (axes / np.array([[CELL], [CELL], [_HEIGHT_STEP]])).astype(np.float32)
        own_tags = _COLDEST + (around.heat.clip(0, 1) * _HEATS).astype(np.int32)
        for points, tags in (
            (around.own, own_tags),
            (around.obstacles, _OBSTACLE),
            *([] if hidden is None else [(hidden, _GUESSED)]),
        ):
            i, j, height = np.rint(steps @ points.T - (steps @ origin).astype(np.float32)[:, None]).astype(np.int32)
            inside = (i >= 0) & (i < shape[0]) & (j >= 0) & (j < shape[1])
            values = (height.clip(_LOWEST, _HIGHEST) * _TAGS + tags).astype(np.int16)
            np.maximum.at(cells, (i * shape[1] + j)[inside], values[inside])

        plane, floor = around.plane, None
        if plane and (normal := axes @ plane.normal)[2] > _ACROSS:
            floor = -np.array([*normal[:2], plane.above(origin)]) / normal[2]
            floor[2] += max(around.noise - _FINE_NOISE, 0) / 2  # the fingers stay clear of a plane that is in doubt
        # Far away, the samples of a slanting surface lie in rows, which would pass for ridges.
        closing = int(np.clip((around.noise + 2 * around.patch.spacing) / (2 * CELL) - 2, 0, _MOST_CLOSING))
        return cls(
            spread(spread(cells.reshape(shape), np.maximum, 1 + closing), np.minimum, closing), origin, axes, floor
        )

    def roofs(self, points: Floats) -> NDArray[np.bool_]:
        """Whether the object is well above each of (..., 3) points."""
        i, j, height = np.moveaxis((points - self.origin) @ self.axes.T, -1, 0)
        rows, columns = np.rint([i / CELL, j / CELL]).astype(np.int32)
        values = looked_up(self.cells, rows, columns, np.int16(_EMPTY))
        return is_own(values) & (heights_of(values) > height + _WALL_STEP)

    def read(self, places: NDArray[np.int_], stencil: NDArray[np.int_], angles: Any = slice(None)) -> NDArray[np.int16]:
        """The cells under a stencil at (..., 2) places: at all of its angles, or at one for each place."""
        across = self.cells.shape[1]
        offsets = (stencil[..., 0] * across + stencil[..., 1])[angles]
        starts = (places[..., 0] * across + places[..., 1]).reshape(places.shape[:-1] + (1,) * (stencil.ndim - 2))
        return self.cells.take(starts + offsets, mode="clip")


def hidden_sides(above: HeightMap, around: Surroundings) -> Floats | None:
    """A guess at the object's back: walls down to the plane from its edges in the map from `above`, where unseen."""
    if above.floor is None:
        return None
    cells = spread(above.cells, np.minimum)  # without the swelling
    tops, floor = heights_of(cells), float(above.floor[2])
    i, j = np.nonzero(is_own(cells) & (tops - heights_of(spread(cells, np.minimum)) > 2 * _WALL_STEP))
    which, step = np.nonzero(np.arange(floor, tops[i, j].max(initial=floor), _WALL_STEP) < tops[i, j, None])
    local = np.column_stack([i[which] * CELL, j[which] * CELL, floor + step * _WALL_STEP])
    points = (above.origin + local @ above.axes).astype(np.float32)
    return points[around.sight_of(points).is_shaded]


def heights_of(values: NDArray[np.int16]) -> Floats:
    return (values // _TAGS).astype(np.float32) * np.float32(_HEIGHT_STEP)


def value_at(heights: Array) -> NDArray[np.int16]:
    """The largest value that a cell of each height can have."""
    return (np.floor(heights / _HEIGHT_STEP).clip(_LOWEST, _HIGHEST) * _TAGS + _TAGS - 1).astype(np.int16)


def is_own(values: NDArray[np.int16]) -> NDArray[np.bool_]:
    return values & (_TAGS - 1) > _OBSTACLE


def heat_of(values: NDArray[np.int16]) -> Floats:
    """NaN for the object's back, which is only a guess."""
    return np.array([0, np.nan, *np.linspace(0, 1, _HEATS + 1)], np.float32).take(values & (_TAGS - 1))


def is_part(values: NDArray[np.int16]) -> NDArray[np.bool_]:
    return values & (_TAGS - 1) >= _COLDEST + PART_LEVEL * _HEATS


def axes_along(back: NDArray[np.float64], points: Floats) -> NDArray[np.float64]:
    """Right-handed rows that end with `back`. The first lies along the points, as one of the angles tried does."""
    few, flat = thinned(points, 500), np.eye(3) - np.outer(back, back)
    across = (few - few.mean(axis=0)) @ flat
    _, second, first = np.linalg.eigh(across.T @ across + 1e-9 * flat)[1].T
    axes = np.array([first, second, back])
    axes[1] *= np.sign(np.linalg.det(axes))
    return axes
