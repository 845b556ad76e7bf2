"""Where two fingers can come down on both sides of the part, in a height map.

From each of some seeds on the part, and at each angle, a strip as wide as a finger is read along the closing direction.
Cut at a level, it shows the part's two sides, and the gaps beyond them that the fingers need.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import CELL, HeightMap, heat_of, heights_of, is_own, is_part, value_at
from affordant.grasping.rasters import blocks
from affordant.structures.arrays import Floats
from affordant.structures.gripper import Gripper

_SEEDS, _ANGLES, _LINES = 32, 16, 5
_KEPT_ANGLES = 3  # the narrowest, for each seed and level
_DEPTHS = np.array([0.27, 0.45, 0.65, 0.88], np.float32)  # of the finger's length, under the seed
_LEAST_ROOM, _MOST_ROOM = 0.001, 0.014  # between a finger and the part, beyond the map's own swelling
_TAPER_RISE = 0.01  # over which the part's sides are followed up from the fingers' ends
_NEAR = 0.005
_FLANKS, _FLANK_CELLS = np.array([0.006, 0.012]), 8


class Candidates(NamedTuple):
    """K of each. Places are in the map's frame, and sizes are metres."""

    tip: Floats  # K x 3, midway between the fingers' ends
    closing: Floats  # K x 2
    width: Floats
    thickness: Floats
    room: Floats  # that each finger has to spare
    grip: Floats  # how far the fingers' ends go past the part's top
    heat: Floats
    cover: Floats  # the share of the finger's width that meets the part
    foreign: Floats  # of the thickness, what is another thing's
    skew: Floats  # radians by which the part's sides are turned from the fingers
    wedge: Floats  # radians between its sides, seen along the approach
    taper: Floats  # and seen along the part, where it widens towards the fingers' ends

    def taken(self, which: NDArray[np.int_] | NDArray[np.bool_]) -> "Candidates":
        return Candidates(*(each[which] for each in self))


def reach_of(gripper: Gripper) -> float:
    """How far from the part a height map is read."""
    return max(_half_strip(gripper) * CELL + gripper.finger_width / 2 + 0.016, gripper.palm_width / 2 + 0.02)


def find_candidates(heights: HeightMap, gripper: Gripper) -> Candidates:
    seeds, half = _seeds(heights.cells), _half_strip(gripper)
    offsets = _strip_offsets(half, gripper.finger_width) @ (heights.cells.shape[1], 1)
    offsets, beside = offsets[:, :_LINES], offsets[:, _LINES:]
    strips = heights.cells.take(seeds[:, None, None, None] + offsets)  # seeds x angles x lines x cells
    skyline = strips.max(axis=2)
    sides = np.stack([skyline[..., half::-1], skyline[..., half:]], axis=2)  # each from the seed outwards

    top = heights_of(heights.cells.take(seeds))
    places = np.stack(np.divmod(seeds, heights.cells.shape[1]), axis=1)
    floors = np.full(len(seeds), -1, np.float32)
    if heights.floor is not None:  # a leaning finger touches it with a corner
        slope = heights.floor[:2]
        floors[:] = places @ slope * CELL + heights.floor[2] + np.linalg.norm(slope) * (gripper.finger_width / 2 + CELL)
    levels = np.maximum(top[:, None] - _DEPTHS * gripper.finger_length, floors[:, None])
    is_new = np.diff(levels, prepend=np.inf) < 0
    seed, levels = np.nonzero(is_new)[0], levels[is_new]
    cuts = value_at(levels)

    gap = math.ceil((gripper.tip_thickness + 2 * _LEAST_ROOM) / CELL)
    is_gap = _running_max(sides, gap)[seed] <= cuts[:, None, None, None]
    ends = is_gap.argmax(axis=-1)  # the first cell past the part, on each side
    spans = np.where((ends > 0).all(axis=-1), ends.sum(axis=-1) - 1, 10_000)
    narrowest = np.argpartition(spans, _KEPT_ANGLES, axis=1)[:, :_KEPT_ANGLES]
    row, kept = np.nonzero(np.take_along_axis(spans, narrowest, 1) * CELL + 2 * _LEAST_ROOM <= gripper.max_width + CELL)
    angle = narrowest[row, kept]
    seed, levels, cuts, ends = seed[row], levels[row], cuts[row], ends[row, angle]

    strips, sides = strips[seed, angle], sides[seed, angle]
    cell = np.arange(-half, half + 1)
    is_between = (cell > -ends[:, :1]) & (cell < ends[:, 1:])
    is_solid = (strips > cuts[:, None, None]) & is_between[:, None]
    peak = heights_of(np.where(is_between, skyline[seed, angle], cuts[:, None]).max(axis=1))
    tip = levels + (0.15 * (peak - levels)).clip(0.0015, 0.003)
    under = np.take_along_axis(sides, (ends[..., None] + np.arange(gap)), axis=2).max(axis=2)  # each finger
    # Fingers that reach what the part lies on are past its widest place, however the sensor has rounded it.
    is_bottomed = ((levels[:, None] - np.maximum(heights_of(under), floors[seed, None]) < _NEAR) & ~is_own(under)).all(
        1
    )

    span = ((ends.sum(axis=1) - 1) * CELL).astype(np.float32)
    room = np.minimum(
        _gaps(sides, ends, cuts) - gripper.tip_thickness,
        _gaps(sides, ends, value_at(levels + gripper.tip_length)) - gripper.finger_thickness,
    )
    room = np.minimum(room / 2, (gripper.max_width - span) / 2 + CELL).astype(np.float32)
    closing = _directions()[angle]
    middle = places[seed] + closing * np.diff(ends) / 2
    is_held = is_solid & is_own(strips)
    own_span = _span(is_held.any(axis=1))
    is_upper = (skyline[seed, angle] > value_at(levels + _TAPER_RISE)[:, None]) & is_between
    insets = np.stack([is_upper.argmax(axis=1), is_upper[:, ::-1].argmax(axis=1)], axis=1) - (half + 1 - ends)
    is_foot = (sides > value_at(levels - _TAPER_RISE)[:, None, None]) & is_own(sides)
    outsets = np.cumprod(is_foot | (np.arange(half + 1) < ends[..., None]), axis=2, dtype=bool).sum(axis=2) - ends
    taper = np.where(is_upper.any(axis=1), np.arctan((insets + outsets) * CELL / (2 * _TAPER_RISE)).sum(1), np.pi)
    flanks = heights.cells.take(seeds[seed, None, None] + beside[angle])
    is_near = (cell > -ends[:, :1] - _FLANK_CELLS) & (cell < ends[:, 1:] + _FLANK_CELLS)
    is_flank = (flanks > cuts[:, None, None]) & is_part(flanks) & is_near[:, None]
    lines = _lines(gripper.finger_width)
    skew, wedge = np.maximum(
        _slopes(np.hstack([is_solid, is_flank]), lines), np.subtract(_slopes(is_solid, lines[:_LINES]), 0.15)
    )
    found = Candidates(
        np.column_stack([middle * CELL, tip]).astype(np.float32),
        closing,
        np.minimum(span + 2 * room.clip(max=_MOST_ROOM), gripper.max_width),
        np.maximum(span - 2 * CELL, CELL),
        room,
        peak - tip,
        (heat_of(strips) * is_held).sum(axis=(1, 2)) / is_held.sum(axis=(1, 2)).clip(1),
        is_held.any(axis=2).mean(axis=1, dtype=np.float32),
        span - own_span,
        skew,
        wedge,
        (taper * ~is_bottomed).astype(np.float32),
    )
    return found.taken((room >= _LEAST_ROOM) & (peak - tip < gripper.finger_length))


def _seeds(cells: NDArray[np.int16]) -> NDArray[np.int_]:
    """Flat indices: the part's highest cell in each block of a grid over it, which finds rims and ridges."""
    on_part = is_part(cells)
    rows, columns = np.nonzero(on_part)
    if not len(rows):
        return rows
    side = max(2, round((len(rows) / _SEEDS) ** 0.5))
    inside = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    index = np.arange(cells.size).reshape(cells.shape)[inside]
    ranked = np.where(on_part[inside], cells[inside].astype(np.int64) * cells.size + index, np.iinfo(np.int64).min)
    best = blocks(ranked, side, np.maximum)
    best = best[best > np.iinfo(np.int64).min] % cells.size
    return best[np.linspace(0, len(best) - 1, min(len(best), _SEEDS * 3 // 2)).astype(int)]


def _half_strip(gripper: Gripper) -> int:
    return math.ceil((0.7 * gripper.max_width + gripper.finger_thickness + 0.01) / CELL)


@lru_cache(maxsize=1)
def _directions() -> Floats:
    angles = np.arange(_ANGLES) * np.pi / _ANGLES
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


def _lines(finger_width: float) -> NDArray[np.float64]:
    """In cells: those under a finger, then some beside it."""
    edge = max(finger_width / 2 - CELL, CELL / 2)
    return np.hstack([np.linspace(-edge, edge, _LINES), np.outer((-1, 1), edge + _FLANKS).ravel()]) / CELL


@lru_cache(maxsize=8)
def _strip_offsets(half: int, finger_width: float) -> NDArray[np.int_]:
    """Angles x lines x cells x 2, in cells."""
    along = _directions()[:, None, None]
    across = along[..., ::-1] * (-1, 1)
    return np.rint(along * np.arange(-half, half + 1)[:, None] + across * _lines(finger_width)[:, None, None]).astype(
        int
    )


def _running_max(values: NDArray[np.int16], length: int) -> NDArray[np.int16]:
    """Of each cell and those after it on the last axis, which gets shorter."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values, covered = np.maximum(values[..., :-step], values[..., step:]), covered + step
    return values


def _gaps(sides: NDArray[np.int16], ends: NDArray[np.int_], cuts: NDArray[np.int16]) -> NDArray[np.float64]:
    """The shorter of the two stretches beyond the part in which nothing is above the cut."""
    is_blocked = (sides > cuts[:, None, None]) & (np.arange(sides.shape[-1]) >= ends[..., None])
    return np.where(is_blocked.any(axis=-1), (is_blocked.argmax(axis=-1) - ends) * CELL, 1.0).min(axis=1)


def _span(is_set: NDArray[np.bool_]) -> Floats:
    """From the first to the last that is set, along the last axis."""
    cells = is_set.shape[-1] - is_set.argmax(axis=-1) - is_set[..., ::-1].argmax(axis=-1)
    return (cells * is_set.any(axis=-1) * CELL).astype(np.float32)


def _slopes(is_solid: NDArray[np.bool_], lines: NDArray[np.float64]) -> tuple[Floats, Floats]:
    """The skew and the wedge, from straight lines through the two sides of K x lines x cells."""
    is_met = is_solid.any(axis=2)
    lines = (lines - (is_met @ lines / is_met.sum(axis=1).clip(1))[:, None]) * is_met
    one, other = (
        np.arctan((lines * each.argmax(axis=2)).sum(axis=1) / (np.square(lines).sum(axis=1) + 1e-6), dtype=np.float32)
        for each in (is_solid, is_solid[..., ::-1])
    )
    return np.abs(one - other) / 2, np.abs(one + other)
