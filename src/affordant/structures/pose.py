"""Rigid motions as 4 x 4 matrices, in metres. Quaternions are (x, y, z, w), as in ROS and SciPy."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.errors import UsageError

Pose: TypeAlias = NDArray[np.float64]  # 4 x 4: a point p of the inner frame is at `pose @ [*p, 1]` in the outer
Quaternion: TypeAlias = tuple[float, float, float, float]

CAMERA_FRAME, ROBOT_FRAME = "camera", "robot"  # for frames that nothing else names

# A frame with one of these words is a camera's housing, whose x looks forward (REP 103), or another of its lenses.
_HOUSING_WORDS, _OTHER_LENS_WORDS = {"link", "base", "frame", "body", "center"}, {"depth", "ir", "infra"}
_AZURE_KINECT_LENS = "rgb_camera_link"


@dataclass(frozen=True, eq=False)
class CameraPose:
    """Where the colour camera is. `matrix` takes its points (x right, y down, z forward) to the frame `frame_id`."""

    matrix: Pose
    frame_id: str = ROBOT_FRAME
    child: str | None = None  # the frame that a file says it takes points from
    note: str | None = None  # what had to be assumed to read it

    @property
    def is_of_lens(self) -> bool:
        """Whether `child` is the colour camera's optical frame. Without tf, only its name can tell."""
        child = (self.child or "").lower()
        words = set(re.findall("[a-z]+", child))
        is_optical = "optical" in words or child.endswith(_AZURE_KINECT_LENS) or not words & _HOUSING_WORDS
        return is_optical and not words & _OTHER_LENS_WORDS

    def check_is_of_lens(self) -> None:
        if not self.is_of_lens:
            raise UsageError(
                f"the camera pose is that of {self.child!r}, which is not a colour camera's optical frame (x right, "
                "y down, z forward), so results would be turned or shifted. Give the optical frame's pose, as tf2_echo "
                "prints it. If this is that frame, call it camera_color_optical_frame in the file"
            )


# A matrix, a position and a quaternion, a mapping of a pose file's keys, such a file, or its text.
PoseSource: TypeAlias = CameraPose | ArrayLike | Sequence[ArrayLike] | Mapping[str, Any] | str | os.PathLike[str]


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


def direction_of(vector: NDArray[Any]) -> NDArray[Any]:
    """At unit length."""
    return vector / np.linalg.norm(vector)


def moved(pose: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """(..., 3) points of the inner frame -> the same in the outer, in their own precision."""
    return turned(pose, points) + pose[:3, 3].astype(points.dtype)


def turned(pose: NDArray[Any], directions: NDArray[Any]) -> NDArray[Any]:
    """Likewise for (..., 3) directions."""
    return directions @ pose[:3, :3].T.astype(directions.dtype)
