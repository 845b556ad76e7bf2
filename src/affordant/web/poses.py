"""The camera's pose, as a field of a request."""

from typing import Annotated

from fastapi import File, Response, UploadFile

from affordant.calibration import MAX_FILE_BYTES
from affordant.io.poses import parse_pose
from affordant.structures.pose import CameraPose

PoseField = Annotated[
    UploadFile | str | None,
    File(description="From the camera's frame to the robot's: a file, or a 4 x 4 matrix or x,y,z,qx,qy,qz,qw as text."),
]


def read_pose_field(field: UploadFile | str | None) -> CameraPose | None:
    """Text is the pose itself, and never a path."""
    if not field:
        return None
    if isinstance(field, str):
        return parse_pose(field, "camera_pose")
    return parse_pose(field.file.read(MAX_FILE_BYTES + 1), field.filename or "camera_pose")


def noting(pose: CameraPose | None, answer: Response) -> Response:
    """The header Camera-Pose-Note says what had to be assumed."""
    if pose and pose.note:
        answer.headers["Camera-Pose-Note"] = ascii(pose.note)[1:-1].strip()
    return answer
