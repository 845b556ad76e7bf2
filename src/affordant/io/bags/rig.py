"""A ROS camera's colour and depth cameras, and whether the two are aligned."""

from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from affordant.errors import InputError
from affordant.io.bags import realsense, topics
from affordant.io.bags.camera_info import CameraInfo, depth_sensor, is_identity, is_same_camera
from affordant.io.bags.robot_frame import Transforms
from affordant.structures.camera import Camera
from affordant.structures.pose import Pose

_camera_of = lru_cache(maxsize=8)(CameraInfo.camera)


@dataclass
class ImageTopic:
    """Its encoding and frame are those of most of its messages, since the first may be the broken one."""

    stamps: list[int] = field(default_factory=list)  # nanoseconds, of the messages that can be decoded
    arrivals: list[int] = field(default_factory=list)
    kinds: Counter[tuple[str, str]] = field(default_factory=Counter)

    @classmethod
    def in_frame(cls, frame: str) -> "ImageTopic":
        return cls(kinds=Counter([("", frame)]))

    @property
    def encoding(self) -> str:
        return self.kinds.most_common(1)[0][0][0]

    @property
    def frame(self) -> str:
        return self.kinds.most_common(1)[0][0][1]


@dataclass
class InfoTopic:
    """Zoom, binning and the region of interest can change during a recording."""

    frame: str
    changes: list[tuple[int, CameraInfo]] = field(default_factory=list)

    def at(self, stamp: int) -> CameraInfo:
        return self.changes[max(0, bisect_right(self.changes, stamp, key=lambda change: change[0]) - 1)][1]


class Published(Transforms, Protocol):
    """What a bag holds, or a live camera has sent, by topic."""

    images: dict[str, ImageTopic]
    infos: dict[str, InfoTopic]


class Rig:
    """`colour` and `depth` are image topics. `given` stands in for the colour camera's calibration, and only that."""

    def __init__(
        self, name: str, survey: Published, colour: str | None, depth: str, info: str | None, given: Camera | None
    ) -> None:
        self._name, self._survey, self._given = name, survey, given
        self._colour, self._depth = colour or depth, depth  # a bag of depth alone has one camera
        self._infos = {depth: self._info_of(depth)} if colour else {}
        self._infos[self._colour] = self._info_of(self._colour, info)
        self.has_depth_info = self._infos[depth] is not None

    @property
    def lack(self) -> str | None:
        """Why there is no camera."""
        if self._given or self._infos[self._colour]:
            return None
        others = f", or choose with --info-topic from: {', '.join(self._survey.infos)}" if self._survey.infos else ""
        return f"the bag has no calibrated camera_info for {self._colour}; pass --camera{others}"

    def camera(self, colour_stamp: int, depth_stamp: int) -> Camera | None:
        """With a `depth_sensor` unless the depth is aligned. Raises if the depth can't be placed."""
        if self._given and (self._given.depth_sensor or self._colour == self._depth):
            return self._given
        stated = None
        with suppress(*[InputError] if self._given else []):
            stated = self._view(self._colour, colour_stamp)
        camera = self._given or (stated and stated[0])
        if camera is None or self._colour == self._depth:
            return camera
        own = self._view(self._depth, depth_stamp)
        source, target = self._survey.images[self._depth].frame, self._survey.images[self._colour].frame
        if source != target:
            pose = self._survey.lookup(source, target, colour_stamp)
        else:
            pose = stated[1] @ np.linalg.inv(own[1]) if stated and own else np.eye(4)
        colour = stated[0] if stated else camera
        if own and pose is not None:
            return replace(camera, depth_sensor=depth_sensor(colour, own[0], pose))
        # With part of the calibration missing, depth is aligned if what is there says so and nothing says otherwise.
        if is_same_camera(colour, own[0]) if own else (bool(self._given) if pose is None else is_identity(pose)):
            return camera
        missing = [f"a camera_info for {self._depth}"] * (not own) + ["a transform between them"] * (pose is None)
        raise InputError(
            f"{self._name}: depth is in the frame {source!r} and colour in {target!r}, and it lacks "
            f"{' and '.join(missing)}. Pass --camera with the calibration of both cameras"
            + (" (or of one, if they are aligned)" if not own and pose is None else "")
            + ", or --depth-topic none."
        )

    def _view(self, topic: str, stamp: int) -> tuple[Camera, Pose] | None:
        if (info := self._infos[topic]) is None:
            return None
        calibration, is_rectified = self._survey.infos[info].at(stamp), topics.is_rectified(topic)
        return _camera_of(calibration, is_rectified, f"{self._name}, {info}"), calibration.pose(is_rectified)

    def _info_of(self, topic: str, stated: str | None = None) -> str | None:
        infos = self._survey.infos
        if stated:
            return topics.choose("info", stated, [], list(infos), self._name)
        if stream := realsense.stream_of(topic):
            found = [name for name, info in infos.items() if info.frame == stream]
        else:
            images = {name: each.frame for name, each in self._survey.images.items()}
            frames = {name: info.frame for name, info in infos.items()}
            found = topics.infos_of(topic, images, frames, is_depth=topic == self._depth)
        if len({infos[name].at(0) for name in found}) == 1:  # copies of one another
            return found[0]
        if self._given and topic == self._colour:
            return None
        if found and topic != self._colour:
            raise InputError(f"{self._name}: can't tell which of {', '.join(found)} is for {topic}; pass --camera")
        return topics.choose("info", None, found, list(infos), self._name)
