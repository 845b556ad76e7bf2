"""Finds a bag's colour, depth and camera, and pairs its frames by their stamps."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.bags import messages
from affordant.io.bags.storage import COMPRESSED, IMAGE, INFO, TRANSFORMS, Storage
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.structures.camera import Camera, DepthSensor
from affordant.structures.frame import Frame

_MAX_GAP = 10**8  # nanoseconds between the two frames of a pair, however slow the camera


class Bag:
    """Reads the stamps once, here, and the pictures each time that they are iterated over."""

    def __init__(self, path: Path, topics: Topics = ANY_TOPICS, camera: Camera | None = None) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.path, self._storage = path, Storage(path)
        self._first: dict[str, Any] = {}
        self._stamps: dict[str, list[int]] = defaultdict(list)
        self._infos: dict[str, Any] = {}
        self._parents: dict[str, Any] = {}
        self._survey()
        damage = self._storage.damage
        self.damage = damage and f"{path}: cut short or damaged ({damage}); the frames before that were read"
        if not self._first:
            raise InputError(
                f"{path}: "
                + (f"not a bag, or damaged before its first image ({damage})" if damage else "has no images")
            )

        depths = [topic for topic, message in self._first.items() if messages.is_depth(topic, message)]
        pictures = [topic for topic in self._first if topic not in depths]
        colours = [
            topic for topic in pictures if not messages.encoding(self._first[topic]).startswith(("mono", "8uc1"))
        ]
        self.colour_topic = self._choose("colour", topics.colour, colours or pictures, pictures)
        self.depth_topic = None if topics.depth == "none" else self._choose("depth", topics.depth, depths, depths)
        self.camera = camera or (self._find_camera(topics.info) if self.depth_topic else None)
        self._partners = pair_by_stamp(self._stamps[self.colour_topic or ""], self._stamps[self.depth_topic or ""])

    @property
    def pair_count(self) -> int:
        """The frames that have depth, and colour too unless the bag has none."""
        return int((self._partners >= 0).sum()) if self.colour_topic else len(self._stamps[self.depth_topic or ""])

    def frames(self) -> Iterator[Frame]:
        """Every colour frame, with the depth of its own moment or with none. A damaged bag then raises."""
        if not self.colour_topic:
            raise InputError(f"{self.path}: has no colour topic; its images are {', '.join(self._first)}")
        if self.depth_topic and not self.camera:
            raise InputError(f"{self.path}: has depth but no camera_info for it; pass --camera, or --depth-topic none")
        stamps = self._stamps[self.colour_topic]
        for number, (colour, depth) in enumerate(self._paired()):
            yield Frame(
                messages.read_colour(colour, str(self.path)),
                (stamps[number] - stamps[0]) / 1e9,
                None if depth is None else messages.read_raw_depth(depth, str(self.path)),
                self.camera,
                stamps[number],
                colour.header.frame_id,
            )
        if self.damage:
            raise InputError(self.damage)

    def pairs(self) -> Iterator[tuple[Any, NDArray[Any]]]:
        """Colour (a Photo, or None) and raw depth, for each of `pair_count`."""
        name = str(self.path)
        if self.colour_topic:
            whole = ((colour, depth) for colour, depth in self._paired() if depth is not None)
        else:
            whole = ((None, message) for _, _, message in self._numbered([self.depth_topic or ""]))
        for colour, depth in whole:
            yield colour and messages.read_colour(colour, name), messages.read_raw_depth(depth, name)

    def _survey(self) -> None:
        for stored in self._storage.messages():
            if (stored.kind == INFO and stored.topic in self._infos) or (
                stored.kind == TRANSFORMS and "static" not in stored.topic
            ):
                continue
            if (message := self._decode(stored)) is None:
                continue
            if stored.kind in (IMAGE, COMPRESSED):
                self._first.setdefault(stored.topic, message)
                stamp = message.header.stamp
                self._stamps[stored.topic].append(stamp.sec * 10**9 + stamp.nanosec or stored.received)
            elif stored.kind == INFO:
                self._infos[stored.topic] = message
            else:
                self._parents |= {each.child_frame_id.lstrip("/"): each for each in message.transforms}

    def _decode(self, stored: Any) -> Any:
        try:
            return self._storage.decode(stored)
        except Exception:  # rosbags lets struct's and NumPy's errors through
            self._storage.damage = self._storage.damage or f"a message on {stored.topic} can't be decoded"
            return None

    def _numbered(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        counts = dict.fromkeys(topics, 0)
        for stored in self._storage.messages(topics):
            # A bag that is still being recorded has grown since the survey.
            if (message := self._decode(stored)) is not None and counts[stored.topic] < len(self._stamps[stored.topic]):
                yield stored.topic, counts[stored.topic], message
                counts[stored.topic] += 1

    def _paired(self) -> Iterator[tuple[Any, Any]]:
        """Either message of a pair may be stored first, so each waits for the other."""
        colours: dict[int, Any] = {}
        depths: dict[int, Any] = {-1: None}
        needed, due = set(self._partners.tolist()), 0
        for topic, number, message in self._numbered([each for each in (self.colour_topic, self.depth_topic) if each]):
            if topic == self.colour_topic:
                colours[number] = message
            elif number in needed:
                depths[number] = message
            while due in colours and (partner := int(self._partners[due])) in depths:
                yield colours.pop(due), depths.pop(partner) if partner >= 0 else None
                due += 1

    def _choose(self, kind: str, stated: str | None, likely: Sequence[str], possible: Sequence[str]) -> str | None:
        if stated:
            likely = [topic for topic in possible if topic.lstrip("/") == stated.lstrip("/")]
        if len(likely) > 1 or (stated and not likely):
            cause = f"has no {kind} topic {stated}" if stated else f"has several {kind} topics"
            raise InputError(f"{self.path}: {cause}; choose with --{kind}-topic from: {', '.join(possible) or 'none'}")
        return likely[0] if likely else None

    def _info_of(self, topic: str, stated: str | None = None) -> Camera | None:
        """The camera_info in the image's frame, or failing that any; of those, the one with the nearest name."""
        frame = self._first[topic].header.frame_id
        infos = [name for name, info in self._infos.items() if info.header.frame_id == frame] or list(self._infos)
        shared = {name: len(set(PurePosixPath(name).parents) & set(PurePosixPath(topic).parents)) for name in infos}
        nearest = [name for name in infos if shared[name] == max(shared.values())]
        chosen = self._choose("info", stated, nearest, list(self._infos))
        return messages.read_info(self._infos[chosen], topic, f"{self.path}, {chosen}") if chosen else None

    def _find_camera(self, info_topic: str | None) -> Camera | None:
        assert self.depth_topic
        camera = self._info_of(self.colour_topic or self.depth_topic, info_topic)
        if not (camera and self.colour_topic):
            return camera
        target, source = (self._first[topic].header.frame_id for topic in (self.colour_topic, self.depth_topic))
        if source == target or re.search("aligned|registered|to_rgb|to_color", self.depth_topic):
            return camera
        has_own = any(info.header.frame_id == source for info in self._infos.values())
        own, pose = (
            self._info_of(self.depth_topic) if has_own else None,
            messages.relative_pose(self._parents, source, target),
        )
        if own and pose is not None:
            return replace(
                camera,
                depth_sensor=DepthSensor(own, tuple(map(tuple, pose[:3, :3].tolist())), tuple(pose[:3, 3].tolist())),
            )
        if own == camera:
            return camera
        raise InputError(
            f"{self.path}: depth is in the frame {source!r} and colour in {target!r}, and the bag lacks the "
            "camera_info and /tf_static that would join them. Pass --camera: a calibration folder, or one camera "
            "if they are aligned."
        )


def pair_by_stamp(colour: Sequence[int], depth: Sequence[int]) -> NDArray[np.intp]:
    """Each colour frame's depth frame, or -1: two frames pair if each is the other's nearest, within half a frame."""
    if not (colour and depth):
        return np.full(len(colour), -1)
    colours, depths = np.array(colour), np.array(depth)
    periods = [np.median(np.diff(np.unique(each))) for each in (colours, depths) if np.ptp(each)]
    partners = _nearest(colours, depths)
    mutual = _nearest(depths, colours)[partners] == np.arange(len(colours))
    return np.where(
        mutual & (np.abs(depths[partners] - colours) <= min([_MAX_GAP, *(0.55 * each for each in periods)])),
        partners,
        -1,
    )


def _nearest(stamps: NDArray[np.int64], among: NDArray[np.int64]) -> NDArray[np.intp]:
    order = np.argsort(among, kind="stable")
    ordered = among[order]
    return order[np.searchsorted(ordered[:-1] + np.diff(ordered) // 2, stamps)]
