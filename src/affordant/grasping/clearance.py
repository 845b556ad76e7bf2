"""Whether the whole hand stays above the plane, and out of the space that can't be seen."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import HeightMap
from affordant.grasping.surroundings import Surroundings
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array
from affordant.structures.gripper import Gripper

WAY_IN = 0.1  # metres, in a straight line

_PLANE_ROOM = 0.001


class Outline(NamedTuple):
    """N points on the gripper, in its frame when it is closed."""

    points: Floats  # N x 3
    side: Floats  # -1 or 1 on a finger, and 0 on the palm
    is_tip: NDArray[np.bool_]

    def placed(self, poses: Floats, widths: Array) -> Floats:
        """K x N x 3."""
        local = np.repeat(self.points[None], len(poses), axis=0)
        local[..., 1] += self.side * widths[:, None] / 2
        return local @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]


class Clearance(NamedTuple):
    is_above_plane: NDArray[np.bool_]
    is_seen: NDArray[np.bool_]
    shaded: Floats  # the share of the fingertips that the part's own object hides


def clearance_of(poses: Floats, widths: Array, gripper: Gripper, around: Surroundings, above: HeightMap) -> Clearance:
    """For K x 4 x 4 poses. One fingertip must go behind the part, so only that may be in its object's shadow.

    `above` is the map of the usual approach.
    """
    outline, plane = _outline(gripper), around.plane
    points = outline.placed(poses, widths)
    lowest = plane.above(points).min(axis=1) if plane else np.full(len(poses), np.inf)
    sight = around.sight_of(points)
    is_shaded = sight.is_shaded & outline.is_tip & ~above.roofs(points)  # under its top, it may be solid
    # The part may go on beyond the picture's edge. The palm may be there: often it carries the camera.
    is_unseen = (sight.is_hidden & ~is_shaded) | (sight.is_outside & (outline.side != 0))
    return Clearance(lowest > _PLANE_ROOM, is_unseen.sum(axis=1) <= 1, is_shaded[:, outline.is_tip].mean(axis=1))


@lru_cache(maxsize=8)
def _outline(gripper: Gripper) -> Outline:
    tip, _, finger, _, palm = gripper.boxes(0)
    tips = _grid(tip[:, 0], tip[:, 1], np.linspace(tip[0, 2], tip[1, 2], 3)[1:])
    fingers = _grid(tip[:, 0], finger[:, 1], np.linspace(finger[0, 2], finger[1, 2], 3)[:2])
    levels = palm[1, 2] - np.array([0, palm[1, 2] - palm[0, 2], WAY_IN + gripper.palm_length])
    palms = _grid(palm[:, 0], np.linspace(palm[0, 1], palm[1, 1], 7), levels)
    one = np.vstack([tips, fingers])
    is_tip = np.arange(len(one)) < len(tips)
    return Outline(
        np.vstack([one, one * (1, -1, 1), palms]).astype(np.float32),
        np.repeat(np.array([1, -1, 0], np.float32), [len(one), len(one), len(palms)]),
        np.hstack([is_tip, is_tip, np.zeros(len(palms), bool)]),
    )


def _grid(*axes: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
