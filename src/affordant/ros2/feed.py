"""A live camera's messages as frames, by the rules that a bag's are read by."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from affordant.errors import InputError
from affordant.io.bags.camera_info import CameraInfo
from affordant.io.bags.headers import frame_of, pair_by_stamp, stamp_of
from affordant.io.bags.pixels import read_colour, read_raw_depth
from affordant.io.bags.rig import ImageTopic, InfoTopic, Rig
from affordant.io.bags.robot_frame import RobotFrame
from affordant.io.bags.topics import info_beside
from affordant.io.bags.transforms import TransformTree
from affordant.io.frames import Topics
from affordant.structures.camera import Camera
from affordant.structures.frame import Frame
from affordant.structures.pose import Pose

_KEPT = 15  # messages of each topic, so that one may come half a second after its partner
_SURE_GAP = 5 * 10**6  # nanoseconds: two frames this near are a pair, before the frame rate is known
_HISTORY = 10 * 10**9
_NAME = "the camera"


class Pair(NamedTuple):
    colour: Any
    depth: Any


class Feed:
    """Callbacks add messages on one thread, and another takes the newest pair. `listen` subscribes to tf."""

    def __init__(self, topics: Topics, camera: Camera | None, listen: Callable[[], None]) -> None:
        assert topics.colour and topics.depth
        self.colour_topic, self.depth_topic = topics.colour, topics.depth
        self._info_topic = topics.info or info_beside(topics.colour)
        self.info_topics = {self._info_topic, info_beside(topics.depth)}
        self._camera, self._listen = camera, listen
        self._changed, self._tree = threading.Condition(), TransformTree(_NAME, _HISTORY)
        self._messages = {topic: deque[Any](maxlen=_KEPT) for topic in (topics.colour, topics.depth)}
        self._taken: Any = None
        self._start: int | None = None
        self.images: dict[str, ImageTopic] = {}
        self.infos: dict[str, InfoTopic] = {}

    def add_image(self, topic: str, message: Any) -> None:
        with self._changed:
            if (kept := self._messages[topic]) and stamp_of(message) < stamp_of(kept[-1]):  # a bag has started again
                kept.clear()
            kept.append(message)
            self._changed.notify()

    def add_info(self, topic: str, message: Any) -> None:
        if not (info := CameraInfo.from_message(message)).is_blank:
            with self._changed:
                self.infos = {**self.infos, topic: InfoTopic(frame_of(message), [(0, info)])}
                self._changed.notify()

    def add_transforms(self, message: Any, *, is_static: bool) -> None:
        with self._changed:
            self._tree.add_message(message, is_static=is_static)

    @property
    def frames(self) -> set[str]:
        with self._changed:
            return self._tree.frames

    def lookup(self, source: str, target: str, stamp: int) -> Pose | None:
        self._listen()  # /tf may come a thousand times a second, so it is left alone until it is needed
        with self._changed:
            return self._tree.lookup(source, target, stamp)

    @property
    def lack(self) -> str:
        """What the next pair is waiting for."""
        silent = [topic for topic, kept in self._messages.items() if not kept]
        silent += [f"a calibrated {self._info_topic}"] * (not self._is_calibrated)
        return " and ".join(silent) or f"new frames of {' and '.join(self._messages)} with stamps of one moment"

    def newest(self, timeout: float) -> Pair | None:
        """The latest pair that is later than the last one taken. Those between are dropped."""
        with self._changed:
            if pair := self._changed.wait_for(self._newest, timeout):
                self._taken = pair.colour
            return pair

    def read(self, pair: Pair, robot: RobotFrame) -> Frame:
        stamp, messages = stamp_of(pair.colour), dict(zip(self._messages, pair, strict=True))
        self._start = stamp if self._start is None else self._start
        self.images = {topic: ImageTopic.in_frame(frame_of(each)) for topic, each in messages.items()}
        info = None if self._camera else self._info_topic
        camera = Rig(_NAME, self, self.colour_topic, self.depth_topic, info, self._camera).camera(stamp, stamp)
        photo, depth = read_colour(pair.colour, self.colour_topic), read_raw_depth(pair.depth, self.depth_topic)
        if not stamp and robot.name:
            raise InputError(f"{self.colour_topic}: its messages have no stamp, so tf can't say where the camera was")
        pose = robot.locate(self, frame_of(pair.colour), stamp, "tf")
        seconds, frame_id = (stamp - self._start) / 1e9, pair.colour.header.frame_id
        return Frame(photo, seconds, depth, camera, stamp, frame_id, camera_pose=pose)

    @property
    def _is_calibrated(self) -> bool:
        return bool(self._camera) or self._info_topic in self.infos

    def _newest(self) -> Pair | None:
        colours, depths = self._messages.values()
        if not self._is_calibrated:
            return None
        # The newest first, so that it wins among equal stamps.
        stamps = [[stamp_of(each) for each in reversed(kept)] for kept in (colours, depths)]
        has_rate = min(len(colours), len(depths)) > 1
        for colour, stamp, partner in zip(reversed(colours), stamps[0], pair_by_stamp(*stamps), strict=True):
            if colour is self._taken:
                break
            if partner >= 0 and (has_rate or abs(stamps[1][partner] - stamp) <= _SURE_GAP):
                return Pair(colour, depths[-1 - partner])
        return None
