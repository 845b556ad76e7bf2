"""The cells of a height map that are read for a gripper, at each of the angles that it may close at."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import CELL
from affordant.structures.gripper import Gripper

_ANGLES, _LINES = 16, 5
_FLANKS = np.array([0.006, 0.012])  # metres beyond a finger's edge
_RIM_INSET, _RIM_STEP, _PALM_STEP = 0.008, 0.012, 3 * CELL

_TURNS = np.arange(_ANGLES) * np.pi / _ANGLES
CLOSINGS = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Stencils:
    """Each is angles x ... x 2 offsets in cells, from a place midway between the fingers."""

    half: int  # cells of a line on each side of the middle
    lines: NDArray[np.float64]  # cells across the closing direction: the lines under a finger, then its flanks
    strip: NDArray[np.int_]  # angles x lines x cells: what the fingers sweep as they close
    flanks: NDArray[np.int_]
    rim: NDArray[np.int_]  # angles x cells: a little inside the palm's outline, for a first look
    palm: NDArray[np.int_]

    @cached_property
    def reach(self) -> float:
        """How far from a place a map is read, in metres."""
        return (max(np.hypot(*each.T).max() for each in (self.flanks[0], self.palm[0])) + 6) * CELL


@lru_cache(maxsize=8)
def stencils_of(gripper: Gripper) -> Stencils:
    half = math.ceil((0.7 * gripper.max_width + gripper.finger_thickness + 0.01) / CELL)
    edge = max(gripper.finger_width / 2 - CELL, CELL / 2)  # the map's swelling makes up the rest
    lines = np.hstack([np.linspace(-edge, edge, _LINES), np.outer((-1, 1), edge + _FLANKS).ravel()]) / CELL
    strips = _turned(*np.meshgrid(np.arange(-half, half + 1), lines))
    along, across = _rectangle(gripper.palm_width - 2 * _RIM_INSET, gripper.palm_thickness - _RIM_INSET, _RIM_STEP)
    is_rim = (np.abs(along) == along.max()) | (np.abs(across) == across.max())
    palm = _turned(*_rectangle(gripper.palm_width, gripper.palm_thickness, _PALM_STEP))
    return Stencils(half, lines, strips[:, :_LINES], strips[:, _LINES:], _turned(along[is_rim], across[is_rim]), palm)


def _rectangle(length: float, breadth: float, step: float) -> list[NDArray[np.float64]]:
    sides = (np.linspace(-1, 1, math.ceil(abs(side) / step) + 1) * abs(side) / 2 / CELL for side in (length, breadth))
    return [each.ravel() for each in np.meshgrid(*sides)]


def _turned(along: NDArray[np.float64], across: NDArray[np.float64]) -> NDArray[np.int_]:
    closings = CLOSINGS.reshape(-1, *[1] * along.ndim, 2)
    return np.rint(closings * along[..., None] + closings[..., ::-1] * (-1, 1) * across[..., None]).astype(int)
