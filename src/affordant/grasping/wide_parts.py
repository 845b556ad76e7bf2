"""A part that is wider than the gripper, however it is turned, can be taken only by a rim.

Noise, and a back that is only guessed, make rims of a box's or a tin's edges too. So a rim must score well to count.
"""

from dataclasses import dataclass

import numpy as np

from affordant.geometry.points import thinned
from affordant.grasping.height_map import CELL, HeightMap, is_part
from affordant.grasping.rasters import spread
from affordant.grasping.surroundings import Surroundings
from affordant.structures.camera import Array
from affordant.structures.gripper import Gripper

_TURNS = np.linspace(0, np.pi, 18, endpoint=False)
_FINGER_ROOM = 0.006  # metres, on both sides together
_SOLID = 0.65  # of the opening: the side of a square that fits in a solid part
_UPRIGHT = 0.85  # the cosine of the most lean
# The least scores: on a ring or a curve; on a solid part from above; and from the side, where its inside is a guess.
_RING_SCORE, _UPRIGHT_SCORE, _LEANING_SCORE = 0.3, 0.36, 0.62


@dataclass(frozen=True, eq=False)
class WidePart:
    reason: str  # for having no grasp
    is_solid: bool
    up: Array  # back along the usual approach

    @classmethod
    def of(cls, around: Surroundings, above: HeightMap, gripper: Gripper) -> "WidePart | None":
        """None if the part fits between the fingers, as seen from `above`."""
        across = thinned(around.part, 500) @ above.axes[:2].T @ np.array([np.cos(_TURNS), np.sin(_TURNS)])
        width, opening = np.ptp(np.percentile(across, (1, 99), axis=0), axis=0).min(), gripper.max_width
        if width < opening - _FINGER_ROOM:
            return None
        reason = f"the part is about {width * 1000:.0f} mm wide, and the gripper opens to {opening * 1000:.0f} mm"
        core = spread(is_part(above.cells), np.logical_and, int(_SOLID * opening / 2 / CELL))
        return cls(reason, bool(core.any()), above.axes[2])

    def least_scores(self, approaches: Array) -> Array:
        """For K x 3 directions."""
        if not self.is_solid:
            return np.full(len(approaches), _RING_SCORE)
        return np.where(approaches @ self.up < -_UPRIGHT, _UPRIGHT_SCORE, _LEANING_SCORE)
