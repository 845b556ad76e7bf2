"""The tree of coordinate frames that /tf and /tf_static describe."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.bags.headers import frame_of, stamp_of
from affordant.structures.pose import Pose, pose_of

_MAX_AGE = 10**8  # nanoseconds for which a moving link holds, before its first sample and after its last


class StaleTransformError(InputError):
    """The frames are joined, but not at that time."""


class _Link(NamedTuple):
    stamp: int
    parent: str
    numbers: tuple[float, ...]  # the child's x, y, z in its parent, then its quaternion's x, y, z, w


class TransformTree:
    """Answers where one frame is in another at a given time. Messages may come from rosbags or from rclpy."""

    def __init__(self, name: str, history: int | None = None) -> None:
        """`name` starts each error. With `history`, samples that are older by that many nanoseconds are forgotten."""
        self._name, self._history = name, history
        self._links: dict[str, list[_Link]] = defaultdict(list)  # by child, in order of time
        self._moving: set[str] = set()

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(links[-1].parent for links in self._links.values())}

    def add_message(self, message: Any, *, is_static: bool) -> None:
        """A tf2_msgs/TFMessage."""
        for each in message.transforms:
            stamp = None if is_static else stamp_of(each)
            self.add(frame_of(each), each.child_frame_id.lstrip("/"), numbers_of(each.transform), stamp)

    def add(self, parent: str, child: str, numbers: Sequence[float], stamp: int | None = None) -> None:
        """The child's x, y, z and quaternion (x, y, z, w) in its parent: at `stamp`, or without one for all time."""
        link, links = _Link(stamp or 0, parent, tuple(numbers)), self._links[child]
        if stamp is None:
            links[:] = [link]
            self._moving.discard(child)
            return
        if links and links[-1][1:] != link[1:]:  # ROS 1 publishes fixed links on /tf, again and again
            self._moving.add(child)
        links.insert(_place(links, stamp), link)
        if self._history is not None:
            del links[: max(0, _place(links, stamp - self._history) - 1)]

    def lookup(self, source: str, target: str, stamp: int) -> Pose | None:
        """The matrix that takes points from `source` to `target`, or None if nothing joins the two.

        A link that moves is interpolated. Links that don't lie between the two frames can't spoil the answer.
        """
        up, down = self._ancestors(source.lstrip("/"), stamp), self._ancestors(target.lstrip("/"), stamp)
        if (common := next((frame for frame in up if frame in down), None)) is None:
            return None
        poses = [np.eye(4), np.eye(4)]
        for side, frames in enumerate((up, down)):
            for child in frames[: frames.index(common)]:
                poses[side] = self._pose_in_parent(child, stamp) @ poses[side]
        return np.linalg.inv(poses[1]) @ poses[0]

    def _ancestors(self, frame: str, stamp: int) -> list[str]:
        frames = [frame]
        while frames[-1] in self._links and (parent := self._around(frames[-1], stamp)[0].parent) not in frames:
            frames.append(parent)
        return frames

    def _around(self, child: str, stamp: int) -> tuple[_Link, _Link]:
        links = self._links[child]
        place = _place(links, stamp)
        return links[max(place - 1, 0)], links[min(place, len(links) - 1)]

    def _pose_in_parent(self, child: str, stamp: int) -> Pose:
        before, after = self._around(child, stamp)
        name = f"{self._name}: the transform from {before.parent!r} to {child!r}"
        if child not in self._moving or before.parent != after.parent or stamp == before.stamp:
            return pose_from(before.numbers, name)
        if before is after:
            if abs(stamp - before.stamp) > _MAX_AGE:
                raise StaleTransformError(f"{name} moves, and is {abs(stamp - before.stamp) / 1e9:.2f} s out of date")
            return pose_from(before.numbers, name)
        share = (stamp - before.stamp) / (after.stamp - before.stamp)
        (start, first), (end, second) = _split(before.numbers, name), _split(after.numbers, name)
        second = second if first @ second >= 0 else -second  # q and -q are one rotation; go the short way
        angle = max(math.acos(min(1.0, float(first @ second))), 1e-6)
        turn = (math.sin((1 - share) * angle) * first + math.sin(share * angle) * second) / math.sin(angle)
        return pose_from([*(start + share * (end - start)), *turn], name)


def numbers_of(transform: Any) -> tuple[float, ...]:
    """A geometry_msgs/Transform's x, y, z and quaternion."""
    shift, turn = transform.translation, transform.rotation
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w


def pose_from(numbers: Sequence[float], name: str) -> Pose:
    """From x, y, z and a quaternion (x, y, z, w)."""
    return pose_of(*_split(numbers, name))


def _split(numbers: Sequence[float], name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if not all(abs(each) < 1e12 for each in numbers):
        raise InputError(f"{name} holds a number that is not finite, or far too large")
    if (length := math.hypot(*numbers[3:])) < 1e-6:
        raise InputError(f"{name} has a zero quaternion, which is no rotation; one that turns nothing has w = 1")
    return np.array(numbers[:3], float), np.array(numbers[3:]) / length


def _place(links: list[_Link], stamp: int) -> int:
    return bisect_right(links, stamp, key=lambda link: link.stamp)
