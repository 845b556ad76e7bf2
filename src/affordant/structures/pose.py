"""Rigid motions as 4 x 4 matrices, in metres. Quaternions are (x, y, z, w), as in ROS and SciPy."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.errors import InputError

Pose: TypeAlias = NDArray[np.float64]  # 4 x 4: a point p of the inner frame is at `pose @ [*p, 1]` in the outer
Quaternion: TypeAlias = tuple[float, float, float, float]

CAMERA_FRAME, ROBOT_FRAME = "camera", "robot"  # for frames that nothing else names

_ROUNDING = 0.015  # as much as numbers that were typed with two decimals can be off
_FARTHEST = 20.0  # metres from the robot's origin to its camera


@dataclass(frozen=True, eq=False)
class CameraPose:
    """Where the colour camera is. `matrix` takes its points (x right, y down, z forward) to the frame `frame_id`."""

    matrix: Pose
    frame_id: str = ROBOT_FRAME

    @classmethod
    def of(cls, given: "PoseSource") -> "CameraPose":
        """From a 4 x 4 or 3 x 4 matrix. One that isn't rigid, or seems to be in millimetres, is refused."""
        if isinstance(given, CameraPose):
            return given
        try:
            return cls(_checked(np.array(given, float)))
        except (TypeError, ValueError) as error:
            raise InputError(f"camera_pose: not a usable pose: {error}") from error


PoseSource: TypeAlias = CameraPose | ArrayLike


def pose_of(position: ArrayLike, quaternion: ArrayLike) -> Pose:
    """The quaternion may have any length but zero."""
    x, y, z, w = np.divide(quaternion, np.linalg.norm(np.asarray(quaternion)))
    pose, cross = np.eye(4), np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
    pose[:3, 3] = position
    return pose


def quaternion_of(pose: NDArray[Any]) -> Quaternion:
    """Of a 3 x 3 rotation or a 4 x 4 pose, with w >= 0."""
    turn = np.asarray(pose[:3, :3], float)
    # This is 4 q q^T, whose largest row is the best conditioned multiple of q.
    products = np.empty((4, 4))
    products[:3, :3] = turn + turn.T + (1 - turn.trace()) * np.eye(3)
    products[3] = products[:, 3] = *(turn - turn.T)[(2, 0, 1), (1, 2, 0)], 1 + turn.trace()
    row = products[products.diagonal().argmax()]
    x, y, z, w = (row / np.linalg.norm(row) * (-1 if row[3] < 0 else 1)).tolist()
    return x, y, z, w


def moved(pose: Pose, points: NDArray[Any]) -> NDArray[Any]:
    """(..., 3) points of the inner frame -> the same in the outer, in their own precision."""
    return turned(pose, points) + pose[:3, 3].astype(points.dtype)


def turned(pose: Pose, directions: NDArray[Any]) -> NDArray[Any]:
    """Likewise for (..., 3) directions."""
    return directions @ pose[:3, :3].T.astype(directions.dtype)


def _checked(matrix: NDArray[np.float64]) -> Pose:
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"expected a 4 x 4 or 3 x 4 matrix, not the shape {matrix.shape}")
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretches - 1).max() > _ROUNDING or np.linalg.det(left @ right) < 0:
        raise ValueError("it isn't rigid")
    if np.linalg.norm(matrix[:3, 3]) > _FARTHEST:
        raise ValueError("it seems to be in millimetres")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = left @ right, matrix[:3, 3]
    return pose
