"""What tells that a raw clip is as it was when it was prepared."""

import hashlib
import json
from dataclasses import asdict, astuple
from typing import Any

from affordant.files import stamp
from affordant.io.clips import ClipFrames
from affordant.io.frames import Topics
from affordant.structures.camera import Camera


def fingerprints(frames: ClipFrames, topics: Topics) -> tuple[str, str]:
    """Of the files' sizes and times, the camera and the options: today's, and the one that release 0.1.0 stored."""
    stamps = [(path.name, *(stamp(path) or ())) for path in frames.files]
    camera = frames.camera and asdict(frames.camera, dict_factory=_stated)
    current = json.dumps([stamps, camera, frames.unit, asdict(topics, dict_factory=_stated)], sort_keys=True)
    parts = [ascii(stamps), _as_released(frames.camera), *map(ascii, filter(None, (frames.unit, *astuple(topics))))]
    return _digest(current), _digest(f"({', '.join(parts)})")


def _stated(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """So that a field which is added later, and left empty, changes nothing."""
    return {name: value for name, value in fields if value}


def _as_released(camera: Camera | None) -> str:
    if camera is None:
        return "None"
    sensor = "None"
    if other := camera.depth_sensor:
        sensor = (
            f"DepthSensor(camera={_as_released(other.camera)}, rotation={other.rotation}, "
            f"translation={other.translation}, shift={other.shift})"
        )
    return (
        f"Camera(fx={camera.fx}, fy={camera.fy}, cx={camera.cx}, cy={camera.cy}, size={camera.size}, "
        f"distortion={camera.distortion}, fisheye={camera.fisheye}, depth_unit={camera.depth_unit}, "
        f"depth_sensor={sensor})"
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
