"""Cameras that arrive as content, and not as a path: in a request, or in a message."""

from collections.abc import Mapping
from typing import Any

from affordant.calibration import from_values, naming, parse_calibration
from affordant.structures.camera import Camera, build_camera


def parse_camera(content: str | bytes, name: str) -> Camera:
    """From a camera file's text or bytes, in any layout that `Camera.load` reads from one file. It opens no file."""
    with naming(name):
        return build_camera(parse_calibration(content))


def camera_from_mapping(document: Mapping[str, Any]) -> Camera:
    """From a camera file's keys, such as a `camera_info` message's. Raises `ValueError` with the cause alone."""
    return build_camera(from_values(document))
