"""How good a grasp is. Each thing that can go wrong multiplies its score by a share from 0 to 1."""

import numpy as np

from affordant.grasping.candidates import Candidates
from affordant.grasping.patch import PART_LEVEL
from affordant.grasping.surroundings import Surroundings
from affordant.structures.camera import Array
from affordant.structures.gripper import Gripper

LEAST_SCORE = 0.2  # under it, few grasps hold

_NEAR = 0.005


def hold_quality(found: Candidates, gripper: Gripper) -> Array:
    """The shares follow simulated lifts, and are stricter where real depth showed a way to be fooled."""
    on_part = np.interp(found.heat, (PART_LEVEL, PART_LEVEL + 0.01, 0.65, 0.88), (0, 0.3, 0.75, 1))
    alone = np.interp(found.foreign, (0, 0.1, 0.4), (1, 0.7, 0))
    roomy = np.interp(found.room, (0.001, 0.005, 0.015), (0.65, 0.93, 1))
    thin = np.interp(found.thickness, (0.02, 0.06), (1, 0.93))
    return on_part * alone * roomy * thin * _deep_enough(found, gripper) * _square(found)


def _deep_enough(found: Candidates, gripper: Gripper) -> Array:
    # Fingers that reach what the part lies on are past its widest place, however the sensor has rounded it.
    shortfall = np.interp(found.drop, (_NEAR, 2 * _NEAR), (0, 1))
    # A round thing is widest half-way down, and its far side, which would show that, is hidden.
    past_middle = 1 - shortfall * (1 - found.grip / found.thickness)
    # The pads would pass under a thin bar that stands off its door.
    past_pads = found.grip - 0.7 * found.thickness - gripper.tip_length
    return (
        np.interp(found.grip, (0.001, 0.004, 0.01, 0.03), (0, 0.6, 0.96, 1))
        * np.interp(past_middle, (0.25, 0.5, 0.65, 1), (0.35, 0.8, 0.95, 1))
        * np.interp(past_pads, (-0.006, 0.01), (1, 0.8))
        * np.interp(shortfall * found.taper, (0.1, 0.3, 0.6, 0.9, 1.15), (1, 0.95, 0.75, 0.45, 0))
        * (1 - 0.03 * shortfall)
    )


def _square(found: Candidates) -> Array:
    return (
        np.interp(found.cover, (0.2, 0.4, 0.8, 1), (0.1, 0.45, 0.95, 1))
        * np.interp(found.skew, (0, 0.3, 0.7), (1, 0.94, 0.7))
        * np.interp(found.wedge, (0.1, 0.45, 0.75, 1.2, 1.4), (1, 0.96, 0.87, 0.35, 0))
        * np.interp(found.wedge * (1 - found.beside), (0.15, 0.4, 0.8), (1, 0.8, 0))  # squeezed out at its end
    )


def lever_quality(around: Surroundings, places: Array) -> Array:
    """For K x 3 places. A heavy object that is held far from its middle turns in the fingers, and falls."""
    offsets = places - around.middle
    if around.plane:  # the weight pulls at right angles to it
        offsets -= np.outer(offsets @ around.plane.normal, around.plane.normal)
    return np.interp(np.linalg.norm(offsets, axis=1) * around.bulk, (0, 0.05, 0.1, 0.18), (1, 0.93, 0.8, 0.4))


def shade_quality(shaded: Array) -> Array:
    return 1 - 0.5 * shaded


def depth_quality(noise: float) -> float:
    return float(np.interp(noise, (0.008, 0.04), (1, 0.5)))


def approach_quality(cosine: float, is_asked_for: bool) -> float:
    """For an approach at this angle to the preferred one."""
    if is_asked_for:
        return float(np.interp(cosine, (-1, 0, 1), (0.1, 0.25, 1)))
    # Even a slight lean costs: the best of many approaches is often only the one that noise has flattered.
    return float(np.interp(cosine, (-1, 0, 0.97, 1), (0.5, 0.84, 0.86, 1)))
