"""Lifts a photo's heatmaps into 3D with its depth."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import UsageError
from affordant.geometry.contact import find_contact
from affordant.geometry.front import find_pull
from affordant.geometry.registration import depth_to_colour
from affordant.io.depth import Unit, parse_unit, read_and_assume
from affordant.io.poses import read_pose
from affordant.structures.arrays import Box, Floats, Size
from affordant.structures.camera import Camera
from affordant.structures.camera_fit import fit_camera
from affordant.structures.contact import Contact, as_vector
from affordant.structures.frame import DepthSource
from affordant.structures.grasp import Anchors, Grasps, Request, Target
from affordant.structures.photo import Photo
from affordant.structures.pose import CAMERA_FRAME, Pose, PoseSource

_REACH_CELLS = 2  # how far from its part a heatmap's peak may fall


@dataclass(frozen=True, eq=False)
class AlignedDepth:
    """Depth as the photo's camera sees it, perhaps at a lower resolution than the photo."""

    metres: Floats
    camera: Camera
    photo_size: Size
    unit: float  # what the input's values were read as, in metres
    pose: Pose | None = None  # from the camera's frame to the robot's, which contacts and grasps are then in
    frame_id: str = CAMERA_FRAME  # the name of the frame that they are in
    is_unit_assumed: bool = False

    @classmethod
    def read(cls, photo: Photo, depth: DepthSource, camera: Camera | None, unit: Unit | None) -> "AlignedDepth":
        if not isinstance(camera, Camera):
            raise UsageError("depth needs its camera: pass camera=affordant.Camera.load(path)")
        metres, used, is_assumed = read_and_assume(depth, camera.depth_unit if unit is None else parse_unit(unit))
        size = metres.shape[1], metres.shape[0]
        camera = fit_camera(camera, photo.size, size, photo.name)
        if camera.depth_sensor:
            metres, camera = depth_to_colour(metres, camera, photo.size, reduce=True)
        else:
            camera = camera.resized(photo.size, size)
        return cls(metres, camera, photo.size, used, is_unit_assumed=is_assumed)

    def placed(self, camera_pose: PoseSource | None, camera_frame: str | None = None) -> "AlignedDepth":
        """With results in the robot's frame, or without a pose in the camera's, which may have a name."""
        if camera_pose is None:
            return replace(self, frame_id=camera_frame or CAMERA_FRAME)
        pose = read_pose(camera_pose)
        pose.check_is_of_lens()
        return replace(self, pose=pose.matrix, frame_id=pose.frame_id)

    @property
    def size(self) -> Size:
        return self.metres.shape[1], self.metres.shape[0]

    def points(self) -> Floats:
        """Height x width x 3 in the camera's frame, whatever its `pose`."""
        return self.camera.ray_grid(self.size) * self.metres[..., None]

    def grasps(self, target: Target, request: Request, anchors: Anchors | None) -> Grasps:
        from affordant.grasping.planner import View, plan  # most calls want no grasp

        return plan(View(self.metres, self.camera, self.photo_size, self.pose, self.frame_id), target, request, anchors)

    def contact(self, heat: Floats, covers: Box, point: tuple[int, int], box: Box, has_pull: bool) -> Contact:
        """`heat` is a coarse map of the photo's `covers`, zero outside the part; `box` encloses the part."""
        scale = np.divide(self.size, self.photo_size)
        origin, end = np.reshape(covers, (2, 2)) * scale
        cell = (end - origin) / heat.shape[::-1]
        padded = np.pad(heat, 1)

        def weights(rows: NDArray[Any], columns: NDArray[Any]) -> Floats:
            down, across = (
                ((pixels + 0.5 - origin[axis]) // cell[axis] + 1).astype(int).clip(0, padded.shape[1 - axis] - 1)
                for axis, pixels in ((1, rows), (0, columns))
            )
            return padded[down[:, None], across]

        x, y = ((np.array(point) + 0.5) * scale).astype(int).tolist()
        left, top, right, bottom = (np.reshape(box, (2, 2)) * scale).astype(int).ravel().tolist()
        reach = max(4, math.ceil(_REACH_CELLS * cell.max()))
        contact = find_contact(self.metres, self.camera, (x, y), (left, top, right, bottom), weights, reach)
        if has_pull:
            pull = find_pull(self.metres, self.camera, (x, y), contact.point_3d and np.array(contact.point_3d))
            contact = replace(contact, pull=None if pull is None else as_vector(pull))
        return contact if self.pose is None else contact.seen_from(self.pose)
