"""Where a part is in 3D. Metres in the robot's frame if the camera's pose is known, else in the colour camera's."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Box, Floats, Point, Size
from affordant.structures.camera import Camera
from affordant.structures.grasp import Anchors, Grasps, Request, Target
from affordant.structures.pose import Pose, moved, turned
from affordant.structures.records import ContactRecord

Vector: TypeAlias = tuple[float, float, float]


@dataclass(frozen=True)
class Contact:
    """Without usable depth, all are None and `reason` says why."""

    point_3d: Vector | None = None
    normal: Vector | None = None  # a unit vector, towards the camera
    axis: Vector | None = None  # a unit vector along the part, at right angles to the normal
    width: float | None = None  # across the part
    reason: str | None = None
    pull: Vector | None = None  # a unit vector out of the front of a drawer or door, even if its handle has no depth

    def seen_from(self, pose: Pose) -> "Contact":
        """The same in the outer frame of `pose`."""
        return replace(
            self,
            point_3d=self.point_3d and as_vector(moved(pose, np.array(self.point_3d))),
            normal=self.normal and as_vector(turned(pose, np.array(self.normal))),
            axis=self.axis and as_vector(turned(pose, np.array(self.axis))),
            pull=self.pull and as_vector(turned(pose, np.array(self.pull))),
        )

    def record(self) -> ContactRecord:
        point, normal, axis = (
            None if vector is None else [round(value, 5) for value in vector]
            for vector in (self.point_3d, self.normal, self.axis)
        )
        record = ContactRecord(point_3d=point, normal=normal, axis=axis, width=self.width and round(self.width, 5))
        if self.pull:
            record["pull"] = [round(value, 5) for value in self.pull]
        if self.reason:
            record["reason"] = self.reason
        return record


def as_vector(values: NDArray[Any]) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


class Depth(Protocol):
    """A photo's depth, as a result needs it."""

    @property
    def unit(self) -> float:
        """The metres that one step of the input was read as."""

    @property
    def size(self) -> Size:
        """It may be smaller than the photo's."""

    @property
    def camera(self) -> Camera:
        """At the depth's own size."""

    @property
    def pose(self) -> Pose | None:
        """From the camera's frame to the robot's, if that is known. Results are then in the robot's."""

    @property
    def frame_id(self) -> str:
        """The name of the frame that results are in."""

    def points(self) -> Floats:
        """Height x width x 3 in the camera's frame, with NaN for holes."""

    def contact(self, heat: Floats, covers: Box, point: Point, box: Box, has_pull: bool) -> Contact:
        """`heat` is a map of the photo's `covers`, zero outside the part; `box` encloses the part."""

    def grasps(self, target: Target, request: Request, anchors: Anchors | None) -> Grasps:
        """`anchors` are a stream's, and are kept up to date."""


class HasContact:
    """The parts of a `contact` as attributes."""

    @property
    def contact(self) -> Contact:
        raise NotImplementedError

    @property
    def point_3d(self) -> Vector | None:
        """Metres in the robot's frame, or without a camera pose in the camera's: x right, y down, z forward."""
        return self.contact.point_3d

    @property
    def normal(self) -> Vector | None:
        """The surface's, at unit length and towards the camera."""
        return self.contact.normal

    @property
    def axis(self) -> Vector | None:
        """A unit vector along the part, at right angles to the normal."""
        return self.contact.axis

    @property
    def width(self) -> float | None:
        """Metres across the part."""
        return self.contact.width

    @property
    def pull(self) -> Vector | None:
        """For `open` on a drawer or a door: the unit vector straight out of its front, if that can be seen."""
        return self.contact.pull

    @property
    def reason(self) -> str | None:
        """Why there is no 3D point."""
        return self.contact.reason
