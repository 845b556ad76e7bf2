"""Where a ROS camera is in the robot's frame at one moment: from tf, from a calibration file, or from both."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Protocol

from affordant.errors import InputError, UsageError
from affordant.structures.pose import ROBOT_FRAME, CameraPose, Pose

_FRAMES_NAMED = 30


class Transforms(Protocol):
    @property
    def frames(self) -> Collection[str]: ...

    def lookup(self, source: str, target: str, stamp: int) -> Pose | None: ...


@dataclass(frozen=True)
class RobotFrame:
    """Results are wanted in tf's frame `name`. `pose` is one link on the way there, or without a name all of it."""

    pose: CameraPose | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if self.name and self.pose and self.pose.frame_id == ROBOT_FRAME != self.name:
            raise UsageError(
                "give --camera-pose or --frame. They go together only if the pose's file names its frame, "
                "such as the wrist's, for tf to go on from"
            )

    def locate(self, transforms: Transforms, camera: str, stamp: int, source: str) -> CameraPose | None:
        """The pose of the frame `camera`. Raises `StaleTransformError` if it is known, but not at this time."""

        def between(start: str, end: str) -> Pose:
            if (found := transforms.lookup(start, end, stamp)) is not None:
                return found
            known = sorted(transforms.frames)
            absent = next((each for each in (end, start) if each.lstrip("/") not in known), None)
            cause = f"has no frame {absent!r}" if absent is not None else f"has no transform from {start!r} to {end!r}"
            listed = ", ".join(known[:_FRAMES_NAMED]) + ", ..." * (len(known) > _FRAMES_NAMED)
            raise InputError(
                f"{source}: {cause}; " + (f"its frames are {listed}" if known else "there are no transforms at all")
            )

        pose = self.pose
        if pose and pose.child and (not pose.is_of_lens or pose.child in transforms.frames):
            pose = replace(pose, matrix=pose.matrix @ between(camera, pose.child), child=None)
        if not self.name:
            return pose
        matrix = between(pose.frame_id, self.name) @ pose.matrix if pose else between(camera, self.name)
        return CameraPose(matrix, self.name.lstrip("/"))


CAMERA_ALONE = RobotFrame()
