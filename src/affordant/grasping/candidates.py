"""Measures each pinch: where the gripper would be, and how the part lies between its fingers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import CELL, HeightMap, heat_of, heights_of, is_own, is_part, value_at
from affordant.grasping.pinches import LEAST_ROOM, Pinches, finger_cells
from affordant.grasping.stencils import CLOSINGS, Stencils, stencils_of
from affordant.structures.camera import Array
from affordant.structures.gripper import Gripper

_MOST_ROOM = 0.014  # between a finger and the part; more only takes up space
_TIP_SHARE, _TIP_RISE = 0.15, (0.0015, 0.003)  # over the level: of the part's height there, and in metres
_TAPER_RISE = 0.01  # over which the part's sides are followed, up and down from the fingers' ends
_SHOULDER = 0.004  # under the part's top
_PRESSED_CELLS = np.arange(1, 4)  # in from the part's ends
_FLANK_CELLS = 8  # how far the part's sides are followed outwards, beside the fingers
_NOISY_TURN = 0.15  # radians that noise adds to a slope under the finger alone


class Candidates(NamedTuple):
    """K of each. Places are in the map's frame, and sizes are metres."""

    tip: Array  # K x 3, midway between the fingers' ends
    closing: Array  # K x 2
    width: Array
    thickness: Array
    room: Array  # that each finger has to spare
    headroom: Array  # under the palm
    grip: Array  # how far the fingers' ends go past the part's top
    drop: Array  # how far they stop above what the part lies on
    heat: Array
    cover: Array  # the share of the finger's width that meets the part
    foreign: Array  # the share of what is between the fingers that is another thing's
    skew: Array  # radians by which the part's sides are turned from the fingers
    wedge: Array  # radians between its sides, seen along the approach
    taper: Array  # and seen along the part, where it widens towards the fingers' ends
    beside: Array  # how much of the part's breadth goes on beyond the fingers, on the side where less does


def measure(pinches: Pinches, heights: HeightMap, gripper: Gripper) -> Candidates:
    """Without those that leave the fingers no room."""
    stencils, (seed, angle, level, _, seen_ends, _, sides) = stencils_of(gripper), pinches
    cut = value_at(level)[:, None, None]
    is_inner = np.arange(sides.shape[2]) < seen_ends[..., None]
    peak = heights_of(np.where(is_inner, sides, cut).max(axis=(1, 2)))
    tip = level + (_TIP_SHARE * (peak - level)).clip(*_TIP_RISE)

    hidden, top = _hidden_shares(CLOSINGS[angle], heights), _ends_above(sides, peak - _SHOULDER, is_inner)[0]
    ends = top + np.rint(_mirrored(seen_ends - top, hidden)).astype(int)
    span = (ends.sum(axis=1) - 1) * CELL
    room = np.minimum(_room(pinches, ends, is_inner, gripper), (gripper.max_width - span) / 2 + CELL)
    middle = seed + CLOSINGS[angle] * np.diff(ends) / 2
    under_palm = heights_of(heights.read(np.rint(middle).astype(int), stencils.palm, angle).max(axis=1))

    found = Candidates(
        tip=np.column_stack([middle * CELL, tip]),
        closing=CLOSINGS[angle],
        width=np.minimum(span + 2 * np.minimum(room, _MOST_ROOM + span / 8), gripper.max_width),
        thickness=np.maximum(span - 2 * CELL, CELL),
        room=room,
        headroom=tip + gripper.finger_length - under_palm,
        grip=peak - tip,
        drop=_drop(pinches, gripper),
        heat=_heat(sides, seen_ends, is_inner & (sides > cut)),
        taper=_taper(sides, level, is_inner, hidden),
        **_outline(pinches, ends, heights, stencils),
    )
    return Candidates(*(each[room >= LEAST_ROOM].astype(np.float32) for each in found))


def _room(pinches: Pinches, ends: NDArray[np.int_], is_inner: NDArray[np.bool_], gripper: Gripper) -> Array:
    """On each side of a finger: at its thin tip, or at its thicker body above that, whichever has less."""
    at_tip, above_tip = (
        _gaps((pinches.sides > value_at(level)[:, None, None]) & ~is_inner, ends)
        for level in (pinches.level, pinches.level + gripper.tip_length)
    )
    return np.minimum(at_tip - gripper.tip_thickness, above_tip - gripper.finger_thickness) / 2


def _drop(pinches: Pinches, gripper: Gripper) -> Array:
    """To the lower of what is under the two fingers. Under the object's own foot, that is the plane."""
    under_fingers, floor = pinches.ends[..., None] + np.arange(finger_cells(gripper)), pinches.floor[:, None]
    ground = np.take_along_axis(pinches.sides, under_fingers, axis=2).max(axis=2)
    return pinches.level - np.where(is_own(ground), floor, np.maximum(heights_of(ground), floor)).min(axis=1)


def _outline(pinches: Pinches, ends: NDArray[np.int_], heights: HeightMap, stencils: Stencils) -> dict[str, Array]:
    """The measures of the part's shape as the approach sees it, between the fingers and beside them."""
    strip, cut = pinches.strip, value_at(pinches.level)[:, None, None]
    cell = np.arange(-stencils.half, stencils.half + 1)

    def is_within(ends: NDArray[np.int_]) -> NDArray[np.bool_]:
        return ((cell > -ends[:, :1]) & (cell < ends[:, 1:]))[:, None]

    is_solid = (strip > cut) & is_within(pinches.ends)
    is_held = is_solid & is_own(strip)
    flanks = heights.read(pinches.seed, stencils.flanks, pinches.angle)
    is_flank = (flanks > cut) & is_own(flanks) & is_within(ends + _FLANK_CELLS)
    skew, wedge = _slopes(np.hstack([is_solid, is_flank & is_part(flanks)]), stencils.lines)
    held, solid = (np.count_nonzero(each, axis=(1, 2)) for each in (is_held, is_solid))
    beside = np.count_nonzero(is_flank.reshape(len(strip), 2, -1), axis=2).min(axis=1) / flanks.shape[1] * 2
    return {
        "cover": is_held.any(axis=2).mean(axis=1),
        "foreign": 1 - held / solid,
        "skew": skew,
        "wedge": wedge,
        "beside": np.minimum(beside * strip.shape[1] / held.clip(1), 1),
    }


def _heat(sides: NDArray[np.int16], ends: NDArray[np.int_], is_solid: NDArray[np.bool_]) -> Array:
    """Of what is between the fingers, and less if one of them would press on something else, such as a cup's wall."""
    heat = heat_of(sides)
    is_counted = is_solid & ~np.isnan(heat)
    mean = np.where(is_counted, heat, 0).sum(axis=(1, 2)) / np.count_nonzero(is_counted, axis=(1, 2)).clip(1)
    pressed = np.take_along_axis(heat, (ends[..., None] - _PRESSED_CELLS).clip(0), axis=2).max(axis=2)
    return (mean + np.fmin(mean, np.fmin.reduce(pressed, axis=1))) / 2


def _gaps(is_blocked: NDArray[np.bool_], ends: NDArray[np.int_]) -> NDArray[np.float64]:
    """The shorter of the two free stretches beyond the part."""
    first = is_blocked.argmax(axis=-1)
    return np.where(first > 0, (first - ends) * CELL, 1.0).min(axis=1)


def _ends_above(
    sides: NDArray[np.int16], height: Array, is_inner: NDArray[np.bool_]
) -> tuple[NDArray[np.int_], NDArray[np.bool_]]:
    """The K x 2 ends of what is higher than that between the fingers, and whether anything is."""
    is_above = (sides > value_at(height)[:, None, None]) & is_inner
    has_any, last = np.count_nonzero(is_above, axis=2) > 0, sides.shape[2] - is_above[..., ::-1].argmax(axis=2)
    # Where one side of the seed has nothing that high, it begins on the other.
    return np.where(has_any, last, 1 - is_above[:, ::-1].argmax(axis=2)), has_any[:, 0] | has_any[:, 1]


def _hidden_shares(closing: Array, heights: HeightMap) -> Array:
    """K x 2, from 0 to 1: how far each side faces away from the camera, which then can't see below its shoulder."""
    view = heights.axes @ heights.origin
    return np.interp(np.arctan2(closing @ view[:2], -view[2])[:, None] * (-1, 1), (0.2, 0.7), (0, 1))


def _mirrored(bulges: NDArray[Any], hidden: Array) -> Array:
    """A hidden side is taken to bulge as much as the one that is seen."""
    return np.maximum(bulges, bulges[:, ::-1] * hidden)


def _taper(sides: NDArray[np.int16], level: Array, is_inner: NDArray[np.bool_], hidden: Array) -> Array:
    upper_ends, is_high = _ends_above(sides, level + _TAPER_RISE, is_inner)
    is_foot = is_inner | ((sides > value_at(level - _TAPER_RISE)[:, None, None]) & is_own(sides))
    is_foot[..., -1] = False
    slopes = np.arctan((is_foot.argmin(axis=2) - upper_ends) * CELL / (2 * _TAPER_RISE))
    return np.where(is_high, _mirrored(slopes, hidden).sum(axis=1), np.pi)


def _slopes(is_solid: NDArray[np.bool_], lines: NDArray[np.float64]) -> NDArray[np.float64]:
    """The skews and wedges, from lines fitted to the sides in K x lines x cells: with the flanks, and without."""
    edges, is_met = np.stack([is_solid.argmax(axis=2), is_solid[..., ::-1].argmax(axis=2)]), is_solid.any(axis=2)
    found = []
    for is_used in (is_met, is_met & (np.abs(lines) <= -lines[0])):
        centred = (lines - (is_used @ lines / is_used.sum(axis=1).clip(1))[:, None]) * is_used
        one, other = np.arctan((centred * edges).sum(axis=2) / (np.square(centred).sum(axis=1) + 1e-6))
        found.append(np.abs([(one - other) / 2, one + other]))
    return np.maximum(found[0], found[1] - _NOISY_TURN)
