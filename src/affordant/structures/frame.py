"""One frame of a video, a bag or a camera."""

import os
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from affordant.structures.camera import Camera
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.pose import PoseSource

DepthSource: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Frame:
    """What `model.stream` takes, where a bare image is not enough.

    Attributes:
        image: As for `ground`, and likewise `depth` and `camera`.
        time: Seconds from the start.
        stamp: A ROS message's stamp, in nanoseconds. `frame_id` is its frame.
        depth_reason: Why it has no depth, where its source should give some. Results pass it on as `reason`.
        camera_pose: Where the camera was for this frame, as for `ground`. For a camera on a wrist.
        number: Its place in the recording, from 0. Without it, a stream counts the frames that it gets.
    """

    image: ImageSource | Photo
    time: float | None = None
    depth: DepthSource | None = None
    camera: Camera | None = None
    stamp: int | None = None
    frame_id: str | None = None
    depth_reason: str | None = None
    camera_pose: PoseSource | None = None
    number: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "camera", None if self.camera is None else Camera.load(self.camera))
