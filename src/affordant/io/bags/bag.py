"""Finds a bag's colour, depth and camera, and pairs its frames by their stamps."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.bags.headers import pair_by_stamp
from affordant.io.bags.pixels import LAYOUTS, read_colour, read_raw_depth
from affordant.io.bags.rig import Rig
from affordant.io.bags.robot_frame import CAMERA_ALONE, RobotFrame
from affordant.io.bags.storage import COMPRESSED, IMAGE, Storage
from affordant.io.bags.survey import Survey
from affordant.io.bags.topics import choose, role_of
from affordant.io.bags.transforms import StaleTransformError
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.structures.arrays import Size
from affordant.structures.camera import Camera
from affordant.structures.camera_fit import fit_camera
from affordant.structures.frame import Frame
from affordant.structures.photo import Photo
from affordant.structures.pose import Pose

_FAULTS_NAMED = 5


class _Message(NamedTuple):
    name: str  # for errors
    number: int  # among its topic's, those that can't be decoded included
    stamp: int
    received: int
    content: Any


class Bag:
    """Reads the stamps once, here, and the pictures each time that they are iterated over.

    Attributes:
        camera: That of the first frame with depth. Each of `frames` has its own.
    """

    def __init__(self, path: Path, topics: Topics = ANY_TOPICS, camera: Camera | None = None) -> None:
        self.path, self._storage = path, Storage(path)
        self._survey = survey = Survey(self._storage)
        self._faults: dict[str, dict[str, None]] = defaultdict(dict)  # by cause, the messages that have it
        if not survey.images:
            cause = self._storage.damage or next((f"{each.topic} {each.cause}" for each in survey.unreadable), None)
            raise InputError(
                f"{path}: " + (f"not a bag, or damaged before its first image ({cause})" if cause else "has no images")
            )
        self.colour_topic, self.depth_topic = self._choose_topics(topics)
        chosen = [topic for topic in (self.colour_topic, self.depth_topic) if topic]
        times = survey.sdk.capture_times({topic: survey.images[topic].arrivals for topic in chosen}) or {
            topic: survey.images[topic].stamps for topic in chosen
        }
        self._partners = pair_by_stamp(times.get(self.colour_topic or "", []), times.get(self.depth_topic or "", []))
        self.camera, self._rig, self._unit = camera, None, None
        try:
            if self.depth_topic:
                self._rig = Rig(str(path), survey, self.colour_topic, self.depth_topic, topics.info, camera)
                self._unit = survey.sdk.unit(self.depth_topic, survey.images[self.depth_topic].arrivals[0])
                self.camera = self._first_camera()
        except InputError as error:  # what seems to be missing may have been lost
            raise InputError(" ".join(filter(None, (str(error), self.damage)))) from error

    @property
    def damage(self) -> str | None:
        """What could not be read. Faults in the pixels are known once the frames have been counted or iterated over."""
        for topic, received, cause in self._survey.unreadable:
            if topic in (self.colour_topic, self.depth_topic) or topic not in self._survey.images:
                self._faults[cause][f"{topic} at {received / 1e9:.3f} s"] = None
        faults = [f"{self.path}, {_some(names, ', ')}: {cause}" for cause, names in self._faults.items()]
        if lost := self._storage.damage:
            faults.insert(0, f"{self.path}: cut short or damaged ({lost}); the frames before that were read")
        return _some(faults, "; ") or None

    @cached_property
    def pair_count(self) -> int:
        """How many `pairs` there are, which takes decoding them. Raises if faults leave none."""
        usable = sum(1 for _ in self.pairs())
        if not usable and self.damage:
            raise InputError(self.damage)
        return usable

    def lookup(self, source: str, target: str, stamp: int) -> Pose | None:
        """The 4 x 4 matrix that takes points from one coordinate frame to another, or None if nothing joins them."""
        return self._survey.lookup(source, target, stamp)

    def frames(self, robot: RobotFrame = CAMERA_ALONE) -> Iterator[Frame]:
        """Every usable colour frame, with the depth of its own moment or the reason for none. Damage then raises."""
        if not self.colour_topic:
            raise InputError(f"{self.path}: has no colour topic; its images are {self._listing()}")
        start, camera_frame = (images := self._survey.images[self.colour_topic]).stamps[0], images.frame
        for colour, depth in self._paired():
            if photo := self._photo(colour):
                time, frame_id = (colour.stamp - start) / 1e9, colour.content.header.frame_id
                frame = Frame(photo, time, stamp=colour.stamp, frame_id=frame_id, number=colour.number)
                try:
                    pose = robot.locate(self._survey, camera_frame, colour.stamp, str(self.path))
                except StaleTransformError as error:  # 3D results in the camera's frame would be taken for the robot's
                    yield replace(frame, depth_reason=str(error))
                else:
                    yield self._with_depth(replace(frame, camera_pose=pose), photo.size, depth)
        if self.damage:
            raise InputError(self.damage)

    def pairs(self) -> Iterator[tuple[Photo | None, NDArray[Any]]]:
        """Colour (None if the bag has none) and raw depth, all with `camera`. Unusable pairs go to `damage`."""
        if self._rig and self._rig.lack and self._rig.has_depth_info:
            raise InputError(f"{self.path}: {self._rig.lack}")
        alone = ((None, message) for _, _, message in self._numbered())
        sizes = None
        for colour, depth in self._paired() if self.colour_topic else alone:
            photo = self._photo(colour) if colour and depth else None
            if depth is None or (colour and not photo):
                continue
            size = photo.size if photo else None
            try:
                camera, raw = self._camera((colour or depth).stamp, depth.stamp), self._raw_depth(depth)
                if self.camera:
                    fit_camera(self.camera, size, (raw.shape[1], raw.shape[0]), depth.name)
                sizes = sizes or (size, raw.shape)
                if camera != self.camera or sizes != (size, raw.shape):
                    raise InputError(f"{depth.name}: its size, calibration or transform differs from the first frame's")
            except InputError as error:
                self._note(depth, error)
            else:
                yield photo, raw

    def _note(self, message: _Message, error: InputError) -> None:
        self._faults[str(error).removeprefix(f"{message.name}: ")][message.name] = None

    def _listing(self) -> str:
        return ", ".join(f"{topic} ({each.encoding})" for topic, each in self._survey.images.items())

    def _choose_topics(self, stated: Topics) -> tuple[str | None, str | None]:
        encodings = {topic: each.encoding for topic, each in self._survey.images.items()}

        def having(role: str) -> list[str]:
            return [topic for topic, encoding in encodings.items() if role_of(topic, encoding) == role]

        depths, named = having("depth"), (stated.depth or "").lstrip("/")
        pictures = [topic for topic in encodings if topic not in depths and topic.lstrip("/") != named]
        # A topic that can't be read comes before infrared, so that its error says why.
        unknown = [topic for topic in pictures if encodings[topic] not in LAYOUTS]
        likely = having("colour") or unknown or [topic for topic in having("grey") if topic in pictures]
        colour = choose("colour", stated.colour, likely, pictures, str(self.path))
        if stated.depth == "none":
            return colour, None
        possible = [topic for topic, each in encodings.items() if each in LAYOUTS and LAYOUTS[each].can_be_depth]
        return colour, choose(
            "depth", stated.depth, depths, [each for each in possible if each != colour], str(self.path)
        )

    def _first_camera(self) -> Camera | None:
        """Raises if the depth can never be placed."""
        depths = self._survey.images[self.depth_topic or ""].stamps
        colours = self._survey.images[self.colour_topic].stamps if self.colour_topic else []
        moments = [(colours[n], depths[partner]) for n, partner in enumerate(self._partners) if partner >= 0]
        for colour, depth in moments if self.colour_topic else [(depths[0], depths[0])]:
            with suppress(StaleTransformError):
                return self._camera(colour, depth)
        return None

    def _camera(self, colour_stamp: int, depth_stamp: int) -> Camera | None:
        camera = self._rig.camera(colour_stamp, depth_stamp) if self._rig else None
        return replace(camera, depth_unit=self._unit) if camera and self._unit else camera

    def _photo(self, colour: _Message) -> Photo | None:
        try:
            photo = read_colour(colour.content, colour.name)
        except InputError as error:
            self._note(colour, error)
            return None
        return Photo(str(self.path), photo.size, photo.decoded)

    def _raw_depth(self, depth: _Message) -> NDArray[Any]:
        """In the unit of the bag's first frame."""
        raw = read_raw_depth(depth.content, depth.name)
        unit = self._survey.sdk.unit(self.depth_topic or "", depth.received)
        if unit and self._unit and unit != self._unit:
            return np.where(raw == 65535, 0, raw) * np.float32(unit / self._unit)
        return raw

    def _with_depth(self, frame: Frame, size: Size, depth: _Message | None) -> Frame:
        if self._rig is None:
            return replace(frame, camera=self.camera)
        if self._rig.lack:
            return replace(frame, depth_reason=self._rig.lack)
        frame = replace(frame, camera=self.camera)
        if depth is None:
            return replace(frame, depth_reason="this frame has no depth: no depth frame is near it in time")
        try:
            camera, raw = self._camera(frame.stamp or 0, depth.stamp), self._raw_depth(depth)
            assert camera
            fit_camera(camera, size, (raw.shape[1], raw.shape[0]), depth.name)  # a wrong size costs only this frame
        except InputError as error:
            if not isinstance(error, StaleTransformError):  # recordings often start before their /tf does
                self._note(depth, error)
            return replace(frame, depth_reason=str(error))
        if not ((raw > 0) & (raw < 65535)).any():  # as cameras give while they start up
            return replace(frame, depth_reason="this frame has no depth: its depth frame is empty")
        return replace(frame, depth=raw, camera=camera)

    def _numbered(self) -> Iterator[tuple[str, int, _Message]]:
        """The messages that the survey counted, on the chosen topics."""
        counts = {topic: 0 for topic in (self.colour_topic, self.depth_topic) if topic}
        places = {topic: count() for topic in counts}
        for stored in self._storage.messages(lambda topic, kind: topic in counts and kind in (IMAGE, COMPRESSED)):
            topic, number, stamps = stored.topic, counts[stored.topic], self._survey.images[stored.topic].stamps
            place = next(places[topic])
            try:
                content = stored.decode()
            except Exception:  # the survey has named it
                continue
            if number < len(stamps):  # a bag that is still being recorded has grown since
                name = f"frame {place} of {topic}"
                yield topic, number, _Message(name, place, stamps[number], stored.received, content)
                counts[topic] += 1

    def _paired(self) -> Iterator[tuple[_Message, _Message | None]]:
        """Either message of a pair may be stored first, so each waits for the other."""
        colours: dict[int, _Message] = {}
        depths: dict[int, _Message | None] = {-1: None}
        needed, due = set(self._partners.tolist()), 0
        for topic, number, message in self._numbered():
            if topic == self.colour_topic:
                colours[number] = message
            elif number in needed:
                depths[number] = message
            while due in colours and (partner := int(self._partners[due])) in depths:
                yield colours.pop(due), depths.pop(partner) if partner >= 0 else None
                due += 1


def _some(names: Collection[str], separator: str) -> str:
    more = len(names) - _FAULTS_NAMED
    return separator.join(islice(names, _FAULTS_NAMED)) + f" and {more} more" * (more > 0)
