"""sensor_msgs/CameraInfo as a camera, and how a depth camera lies to a colour camera."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from affordant.errors import InputError
from affordant.io.cameras import camera_from_mapping
from affordant.structures.arrays import Size
from affordant.structures.camera import Camera, DepthSensor
from affordant.structures.pose import Pose

_SAME_PIXELS, _SAME_POSE = 0.05, 1e-4  # differences that are only rounding


@dataclass(frozen=True)
class CameraInfo:
    """The message's numbers. They are for the whole sensor, before any region of interest and binning."""

    size: Size
    model: str
    d: tuple[float, ...]
    k: tuple[float, ...]
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12
    binning: tuple[int, int] = (1, 1)
    region: tuple[int, int, int, int] = (0, 0, 0, 0)  # left, top, width, height

    def __post_init__(self) -> None:
        if not all(abs(each) < 1e12 for each in (*self.d, *self.k, *self.r, *self.p)):
            raise InputError("a camera_info holds a number that is not finite, or far too large")

    @classmethod
    def from_message(cls, message: Any) -> "CameraInfo":
        """From rosbags or rclpy. ROS 1 names the matrices in capitals."""
        names = "dkrp" if hasattr(message, "k") else "DKRP"
        d, k, r, p = (tuple(np.asarray(getattr(message, name), float).tolist()) for name in names)
        roi, binning = message.roi, (message.binning_x or 1, message.binning_y or 1)
        region = roi.x_offset, roi.y_offset, roi.width, roi.height
        return cls((message.width, message.height), message.distortion_model, d, k, r, p, binning, region)

    @property
    def is_blank(self) -> bool:
        """Drivers publish zeros until the camera is calibrated."""
        return not (self.k[0] or self.p[0])

    def camera(self, is_rectified: bool, name: str) -> Camera:
        """The camera of the published pictures: P with no distortion if they are rectified, else K and D."""
        uses_p = self._uses_p(is_rectified)
        fields = {
            "k": list(self.p if uses_p else self.k),
            "d": [] if uses_p or self.model == "None" else list(self.d),  # the RealSense SDK may leave numbers in D
            "distortionmodel": "" if uses_p else self.model,
            "roi": dict(zip(("x_offset", "y_offset", "width", "height"), self.region, strict=True)),
            **dict(zip(("width", "height", "binningx", "binningy"), (*self.size, *self.binning), strict=True)),
        }
        try:
            return camera_from_mapping(fields)
        except ValueError as error:
            raise InputError(f"{name}: not a usable camera: {error}; pass --camera") from error

    def pose(self, is_rectified: bool) -> Pose:
        """From the message's frame to this camera. A stereo pair shares one frame, and R and P place each in it."""
        pose, rotation = np.eye(4), np.reshape(self.r, (3, 3))
        if self.p[0] and self.p[5]:
            pose[:2, 3] = self.p[3] / self.p[0], self.p[7] / self.p[5]
        if not self._uses_p(is_rectified) and np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3):
            pose[:3] = rotation.T @ pose[:3]
        return pose

    def _uses_p(self, is_rectified: bool) -> bool:
        return bool(self.p[0]) and (is_rectified or not self.k[0])


def is_same_camera(first: Camera, second: Camera) -> bool:
    def lens(camera: Camera) -> list[float]:
        return [camera.fisheye, *camera.distortion, *[0.0] * 14][:15]

    matrices = [(each.fx, each.fy, each.cx, each.cy) for each in (first, second)]
    return (
        (first.size == second.size or None in (first.size, second.size))
        and np.allclose(matrices[0], matrices[1], rtol=0, atol=_SAME_PIXELS)
        and np.allclose(lens(first), lens(second), rtol=0, atol=_SAME_POSE)
    )


def is_identity(pose: Pose) -> bool:
    return np.allclose(pose, np.eye(4), rtol=0, atol=_SAME_POSE)


def depth_sensor(colour: Camera, depth: Camera, pose: Pose) -> DepthSensor | None:
    """None if depth is aligned: the same camera in the same place. `pose` takes points from depth to colour."""
    if is_identity(pose) and is_same_camera(colour, depth):
        return None
    rotation, translation = tuple(map(tuple, pose[:3, :3].tolist())), tuple(pose[:3, 3].tolist())
    return DepthSensor(depth, rotation, translation)
