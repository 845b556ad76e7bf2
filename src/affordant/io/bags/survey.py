"""One pass over a bag for everything but its pixels: topics, stamps, calibration and fixed transforms."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from affordant.io.bags import realsense, topics
from affordant.io.bags.camera_info import CameraInfo
from affordant.io.bags.headers import frame_of, stamp_of
from affordant.io.bags.pixels import encoding_of
from affordant.io.bags.rig import ImageTopic, InfoTopic
from affordant.io.bags.storage import COMPRESSED, IMAGE, INFO, TRANSFORMS, Storage, Stored
from affordant.io.bags.transforms import TransformTree
from affordant.structures.pose import Pose


class Unreadable(NamedTuple):
    topic: str
    received: int
    cause: str


class Survey:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._has_read_tf = storage, False
        self._tree = TransformTree(str(storage.path))
        self.images: dict[str, ImageTopic] = {}
        self.infos: dict[str, InfoTopic] = {}
        self.sdk = realsense.SdkStatements(self._tree)
        self.unreadable: list[Unreadable] = []
        self._read_all(storage.messages(_is_surveyed))
        for stream, calibration in self.sdk.calibrations.items():  # the CameraInfo beside it hides the lens's model
            self.infos[f"/{stream}/image/camera_info"] = InfoTopic(stream, [(0, calibration)])

    @property
    def frames(self) -> set[str]:
        """Those of /tf too, once a lookup has needed them."""
        return self._tree.frames

    def lookup(self, source: str, target: str, stamp: int) -> Pose | None:
        """As `TransformTree.lookup`. /tf can be most of a bag's messages, so it is read only when it is needed."""
        pose = self._tree.lookup(source, target, stamp)
        if pose is not None or self._has_read_tf:
            return pose
        self._has_read_tf = True
        self._read_all(self._storage.messages(lambda topic, kind: kind == TRANSFORMS and not topics.is_static(topic)))
        return self._tree.lookup(source, target, stamp)

    def _read_all(self, messages: Iterable[Stored]) -> None:
        for stored in messages:
            try:
                self._add(stored, stored.decode())
            except Exception as error:  # rosbags lets struct's and NumPy's errors through
                self.unreadable.append(Unreadable(stored.topic, stored.received, f"can't be decoded ({error})"))

    def _add(self, stored: Stored, message: Any) -> None:
        topic, stream = stored.topic, realsense.stream_of(stored.topic)
        if stored.kind in (IMAGE, COMPRESSED):
            kind = encoding_of(message), stream or frame_of(message)
            images = self.images.setdefault(topic, ImageTopic())
            images.stamps.append(stamp_of(message) or stored.received)
            images.arrivals.append(stored.received)
            images.kinds[kind] += 1
            if stream:
                self.sdk.add(topic, stored.received, message)
        elif stored.kind == INFO:
            if not (calibration := CameraInfo.from_message(message)).is_blank:
                changes = self.infos.setdefault(topic, InfoTopic(stream or frame_of(message))).changes
                if not changes or changes[-1][1] != calibration:
                    changes.append((stamp_of(message) or stored.received, calibration))
        elif stored.kind == TRANSFORMS:
            self._tree.add_message(message, is_static=topics.is_static(topic))
        else:
            self.sdk.add(topic, stored.received, message)


def _is_surveyed(topic: str, kind: str) -> bool:
    if kind == TRANSFORMS:
        return topics.is_static(topic)
    is_plain = kind in ("std_msgs/msg/String", "std_msgs/msg/Float32", "geometry_msgs/msg/Transform")
    return kind in (IMAGE, COMPRESSED, INFO) or (is_plain and realsense.is_statement(topic))
