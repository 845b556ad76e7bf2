"""The Franka hand as boxes. Its frame is the TCP's, 103.4 mm from the flange: z is the approach and y the closing.

The fingers have franka_description's collision sizes. The palm is a box round the hand's shell.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from affordant.structures.pose import moved

MAX_OPENING = 0.08
FORCE = 70  # newtons with which each finger presses
FINGER_SPEED = 0.05
FRICTION = 0.6  # on any object
PAD_TORSION = 0.002  # metres: a soft pad's most torque about its normal, for each newton that it presses
_TCP, _KNUCKLE = 0.1034, 0.0584  # from the flange


@dataclass(frozen=True)
class Box:
    centre: np.ndarray
    half_size: np.ndarray
    roll: float = 0  # about x, in radians

    @property
    def corners(self) -> np.ndarray:
        signs = np.array(list(product((-1, 1), repeat=3)))
        return self.centre + Rotation.from_euler("x", self.roll).apply(signs * self.half_size)


def _box(y: float, z: float, size: tuple[float, float, float], origin: float, roll: float = 0) -> Box:
    """From millimetres, with z counted from `origin`."""
    return Box(np.array([0, y / 1000, z / 1000 + origin - _TCP]), np.array(size) / 2000, roll)


PALM = _box(0, 20, (63, 205, 92), 0)
FINGER = (  # the one on the +y side, closed
    _box(7.6, 45.25, (17.5, 15.2, 18.5), _KNUCKLE),
    _box(15.9, 28.35, (17.5, 7, 23.5), _KNUCKLE, np.pi / 6),
    _box(18.5, 11, (22, 15, 20), _KNUCKLE),
)
_PALM_CORNERS, _FINGER_CORNERS = PALM.corners, np.concatenate([box.corners for box in FINGER])


@dataclass(frozen=True)
class Grasp:
    pose: np.ndarray  # 4 x 4, hand to world
    opening: float = MAX_OPENING  # between the pads, on the way in

    @classmethod
    def at(
        cls, position: np.ndarray, approach: np.ndarray, closing: np.ndarray, opening: float = MAX_OPENING
    ) -> "Grasp":
        """The directions are unit vectors at right angles."""
        pose = np.eye(4)
        pose[:3] = np.column_stack([np.cross(closing, approach), closing, approach, position])
        return cls(pose, opening)

    def corners(self) -> np.ndarray:
        """Of each box in the world, 7 x 8 x 3."""
        return moved(self.pose, outline(self.opening)).reshape(-1, 8, 3)

    def clear_of_table(self, gap: float) -> "Grasp":
        """Raised, if need be, until all of the hand is `gap` above the table."""
        pose = self.pose.copy()
        pose[2, 3] += max(0, gap - self.corners()[..., 2].min())
        return Grasp(pose, self.opening)


def outline(opening: float) -> np.ndarray:
    """The boxes' corners in the hand's frame, 56 x 3."""
    finger = np.add(_FINGER_CORNERS, (0, opening / 2, 0))
    return np.concatenate([_PALM_CORNERS, finger, finger * (1, -1, 1)])
