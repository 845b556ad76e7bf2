"""The RealSense SDK's recordings, which keep calibration, extrinsics and the depth unit on topics of their own."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from affordant.io.bags.camera_info import CameraInfo
from affordant.io.bags.transforms import TransformTree, numbers_of, pose_from
from affordant.structures.pose import quaternion_of

_SENSOR = r"(?P<sensor>(?P<device>/device_\d+)/sensor_\d+)"
_STREAM = re.compile(rf"(?P<stream>{_SENSOR}/[A-Za-z ]+_\d+)/(?P<rest>.+)")
_UNIT = re.compile(rf"{_SENSOR}/option/Depth[ _]Units/value")
_STATEMENT = re.compile(r"camera_info|image/metadata|tf/(ref_)?\d+")


def stream_of(topic: str) -> str | None:
    """The stream that a topic is part of, which names its coordinate frame. The SDK's frame_id is a version number."""
    match = _STREAM.fullmatch(topic)
    return match and match["stream"].lstrip("/")


def is_statement(topic: str) -> bool:
    """Whether `SdkStatements` needs this topic."""
    match = _STREAM.fullmatch(topic)
    return bool(_STATEMENT.fullmatch(match["rest"]) if match else _UNIT.fullmatch(topic))


class SdkStatements:
    """A .bag holds them as messages of standard types, and a .db3 as text such as "fx=615;fy=615"."""

    def __init__(self, tree: TransformTree) -> None:
        self._tree = tree
        self.calibrations: dict[str, CameraInfo] = {}  # by stream
        self._units: dict[str, list[tuple[int, float]]] = defaultdict(list)  # by sensor: when, and metres a step
        self._captures: dict[tuple[str, int], tuple[str, int]] = {}  # by stream and arrival: clock, nanoseconds

    def add(self, topic: str, received: int, message: Any) -> None:
        """Raises ValueError or KeyError for text that is not understood."""
        if option := _UNIT.fullmatch(topic):
            return self._add_unit(option["sensor"], received, float(message.data))
        match = _STREAM.fullmatch(topic)
        assert match
        stream, rest, text = match["stream"].lstrip("/"), match["rest"], getattr(message, "data", None)
        fields = dict(re.findall("([^;=]+)=([^;]*)", text)) if isinstance(text, str) else {}
        if unit := float(fields.get("depth_units", getattr(message, "depth_units", 0))):
            self._add_unit(match["sensor"], received, unit)
        if rest == "camera_info":
            fx, fy, x, y = (float(fields[key]) for key in ("fx", "fy", "ppx", "ppy"))
            size, matrix = (int(fields["width"]), int(fields["height"])), (fx, 0, x, 0, fy, y, 0, 0, 1)
            self.calibrations[stream] = CameraInfo(size, fields["model"], _numbers(fields["coeffs"]), matrix)
        elif rest == "image/metadata":
            with suppress(KeyError):
                self._captures[stream, received] = fields["timestamp_domain"], round(float(fields["timestamp"]) * 1e6)
        elif rest.startswith("tf/"):
            numbers = _from_extrinsics(fields) if fields else numbers_of(message)
            # They take points from the group's reference to the stream, the other way round from /tf.
            shift = np.linalg.inv(pose_from(numbers, "it"))[:3, 3].tolist()
            self._tree.add(f"{match['device'].lstrip('/')}/{rest}", stream, (*shift, *numbers[3:6], -numbers[6]))
        return None

    def unit(self, topic: str, received: int) -> float | None:
        """Metres a step in the frame that arrived then. The unit can be changed while recording."""
        match = _STREAM.fullmatch(topic)
        units = self._units.get(match["sensor"]) if match else None
        return next((unit for since, unit in reversed(units) if since <= received), units[0][1]) if units else None

    def capture_times(self, arrivals: dict[str, list[int]]) -> dict[str, list[int]] | None:
        """A .db3's stamps say when frames arrived. This is when they were taken, if all state that on one clock."""
        try:
            found = {
                topic: [self._captures[stream_of(topic) or "", each] for each in times]
                for topic, times in arrivals.items()
            }
        except KeyError:
            return None
        captures = [each for times in found.values() for each in times]
        if len({clock for clock, _ in captures}) != 1 or not all(0 <= time < 2**62 for _, time in captures):
            return None
        return {topic: [time for _, time in times] for topic, times in found.items()}

    def _add_unit(self, sensor: str, received: int, unit: float) -> None:
        if not 0 < unit < np.inf:
            raise ValueError(f"a depth unit of {unit}")
        unit, units = float(f"{unit:.7g}"), self._units[sensor]  # it was a float32
        if not units or units[-1][1] != unit:
            units.append((received, unit))


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _from_extrinsics(fields: dict[str, str]) -> tuple[float, ...]:
    """x, y, z and a quaternion, from a rotation that is stored by column."""
    rotation = np.reshape(_numbers(fields["rotation"]), (3, 3)).T
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2):
        raise ValueError("its rotation is not one")
    x, y, z = _numbers(fields["translation"])
    return x, y, z, *quaternion_of(rotation)
