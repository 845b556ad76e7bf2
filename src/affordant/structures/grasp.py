"""Poses for a parallel gripper, and the question that they answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.errors import UsageError
from affordant.structures.arrays import Point, split_numbers
from affordant.structures.gripper import FRANKA, Gripper
from affordant.structures.mask import Mask
from affordant.structures.pose import CAMERA_FRAME, Pose, Quaternion, quaternion_of
from affordant.structures.records import GraspRecord

DEFAULT_COUNT = 5  # grasps for each object, in the commands' results


@dataclass(frozen=True, eq=False)
class Grasp:
    """Open the fingers to `width`, come in along z to `pose`, and close them.

    Attributes:
        pose: 4 x 4, from the gripper's frame to the robot's, or without a camera pose to the camera's. The origin is
            between the fingertips, z is the approach, and y the closing direction.
        width: The gap to come in with, in metres: `thickness`, and as much room as there is on both sides.
        thickness: Of the part, between the fingers.
        score: From 0 to 1. It ranks grasps, and is not a probability.
        object: The id of the object that it is on.
        frame_id: The name of the frame that `pose` leads to.
        in_camera: `pose` in the camera's frame.
        gripper: What it was planned for.
    """

    pose: Pose = field(repr=False)
    width: float
    thickness: float
    score: float
    in_camera: Pose = field(repr=False)
    object: int | None = None
    frame_id: str = CAMERA_FRAME
    gripper: Gripper = field(default=FRANKA, repr=False)

    def __repr__(self) -> str:
        place = "({:.3f}, {:.3f}, {:.3f})".format(*self.position)
        return f"<Grasp {self.score:.2f} at {place} in the frame {self.frame_id}, {self.width:.3f} wide>"

    @property
    def position(self) -> tuple[float, float, float]:
        """Of the point between the fingertips, in metres."""
        x, y, z = self.pose[:3, 3].tolist()
        return x, y, z

    @property
    def quaternion(self) -> Quaternion:
        """(x, y, z, w)."""
        return quaternion_of(self.pose)

    def record(self) -> GraspRecord:
        return GraspRecord(
            pose=self.pose.round(6).tolist(),
            position=[round(each, 6) for each in self.position],
            quaternion=[round(each, 6) for each in self.quaternion],
            width=round(self.width, 4),
            thickness=round(self.thickness, 4),
            score=round(self.score, 4),
            frame_id=self.frame_id,
        )


class Grasps(list[Grasp]):
    """Best first. If there are none, `reason` says why."""

    def __init__(self, grasps: Iterable[Grasp] = (), reason: str | None = None) -> None:
        super().__init__(grasps)
        self.reason = reason

    def __repr__(self) -> str:
        return super().__repr__() if self else f"<no grasp: {self.reason}>"


class Target(NamedTuple):
    """What to take hold of, in a photo."""

    part: Mask  # its cells are the action's heat
    point: Point  # on the part
    whole: Mask  # the object that it is of
    neighbours: Sequence[Mask] = ()
    object: int | None = None


class Anchor(NamedTuple):
    """The grasp that a stream last put first, and where the object then was, in the same frame."""

    grasp: Grasp
    landmarks: NDArray[np.float64]  # N x 3


class Request(NamedTuple):
    gripper: Gripper
    approach: tuple[float, ...] | None = None  # a unit vector, in the frame of the results

    @classmethod
    def of(cls, gripper: Gripper | str, approach: ArrayLike | None) -> "Request":
        if not isinstance(gripper, Gripper):
            gripper = Gripper.parse(str(gripper))
        if approach is None:
            return cls(gripper)
        try:
            direction = np.array(split_numbers(approach), float).reshape(3)
            if 0 < (length := np.linalg.norm(direction)) < np.inf:
                return cls(gripper, tuple((direction / length).tolist()))
        except (TypeError, ValueError):
            pass
        raise UsageError(f"an approach is a direction: three numbers that are not all 0, not {approach!r}")


Anchors = dict[Request, Anchor]  # of one action on one object
