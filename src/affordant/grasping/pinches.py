"""Where two fingers can come down on both sides of the part, in a height map.

From each of some seeds on the part, and at each angle, a strip as wide as a finger is read along the closing direction.
Cut at a level, it shows the part's two sides, and the gaps beyond them that the fingers need.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import CELL, HeightMap, heights_of, is_part, value_at
from affordant.grasping.stencils import stencils_of
from affordant.structures.arrays import Floats
from affordant.structures.gripper import Gripper

LEAST_ROOM = 0.001  # between a finger and the part, beyond the map's own swelling

_SEEDS = 32
_KEPT_ANGLES = 2  # the narrowest, for each seed and level
_DEPTHS = np.array([0.27, 0.45, 0.65, 0.88], np.float32)  # of the finger's length, under the seed
_PALM_DOUBT = 0.003  # the fingers' ends stop this much above the level, at most


class Pinches(NamedTuple):
    """K of each."""

    seed: NDArray[np.int_]  # K x 2 cells
    angle: NDArray[np.int_]
    level: Floats  # under which the fingers' ends don't go
    floor: Floats  # the plane's height there
    ends: NDArray[np.int_]  # K x 2: the first cell past the part, on each side of the seed
    strip: NDArray[np.int16]  # K x lines x cells
    sides: NDArray[np.int16]  # K x 2 x cells: the strip's highest, from the seed outwards


def finger_cells(gripper: Gripper) -> int:
    return math.ceil((gripper.tip_thickness + 2 * LEAST_ROOM) / CELL)


def find_pinches(heights: HeightMap, gripper: Gripper) -> tuple[Pinches, bool]:
    """And whether the palm's way ruled any out."""
    stencils, seeds = stencils_of(gripper), _seeds(heights.cells)
    strips = heights.read(seeds[:, None], stencils.strip)  # seeds x angles x lines x cells
    skyline = strips.max(axis=2)
    sides = np.stack([skyline[..., stencils.half :: -1], skyline[..., stencils.half :]], axis=2)

    floors = np.full(len(seeds), -1, np.float32)
    if heights.floor is not None:  # a leaning finger touches it with a corner
        slope = heights.floor[:2]
        floors[:] = seeds @ slope * CELL + heights.floor[2] + np.linalg.norm(slope) * (gripper.finger_width / 2 + CELL)
    tops = heights_of(heights.cells[*seeds.T])
    levels = np.maximum(tops[:, None] - _DEPTHS * gripper.finger_length, floors[:, None])
    is_new = np.diff(levels, prepend=np.inf) < 0
    seed, levels = np.nonzero(is_new)[0], levels[is_new]

    is_gap = _running_max(sides, finger_cells(gripper))[seed] <= value_at(levels)[:, None, None, None]
    ends = is_gap.argmax(axis=-1)
    spans = (ends[..., 0] + ends[..., 1] - 1) * CELL
    fits = (ends[..., 0] * ends[..., 1] > 0) & (spans + 2 * LEAST_ROOM <= gripper.max_width + CELL)
    under_palm = heights.read(seeds[:, None], stencils.rim).max(axis=2)
    is_open = under_palm[seed] <= value_at(levels + gripper.finger_length + _PALM_DOUBT)[:, None]
    narrowest = np.argpartition(np.where(fits & is_open, spans, np.inf), _KEPT_ANGLES, axis=1)[:, :_KEPT_ANGLES]
    row, kept = np.nonzero(np.take_along_axis(fits & is_open, narrowest, axis=1))
    seed, angle = seed[row], narrowest[row, kept]
    found = Pinches(
        seeds[seed], angle, levels[row], floors[seed], ends[row, angle], strips[seed, angle], sides[seed, angle]
    )
    return found, bool((fits & ~is_open).any())


def _seeds(cells: NDArray[np.int16]) -> NDArray[np.int_]:
    """N x 2: the part's highest cell in each block of a grid over it, which finds rims and ridges."""
    index = np.flatnonzero(is_part(cells))
    rows, columns = np.divmod(index, cells.shape[1])
    side = max(2, round((len(index) / _SEEDS) ** 0.5))
    block = rows // side * cells.shape[1] + columns // side
    order = np.lexsort((cells.take(index), block))
    best = order[np.diff(block[order], append=-1) != 0]
    best = best[np.linspace(0, len(best) - 1, min(len(best), _SEEDS * 5 // 4)).astype(int)]
    return np.column_stack([rows[best], columns[best]])


def _running_max(values: NDArray[np.int16], length: int) -> NDArray[np.int16]:
    """Of each cell and those after it on the last axis, which gets shorter."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values, covered = np.maximum(values[..., :-step], values[..., step:]), covered + step
    return values
