"""What a camera file states, and the spellings of keys and numbers that every layout shares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

Numbers: TypeAlias = tuple[float, ...]
# A picture's size, and the left, top, right and bottom of the calibrated picture that it shows.
Mode: TypeAlias = tuple[tuple[int, int], tuple[float, float, float, float]]

_MAX_KEY = 100
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@dataclass(frozen=True)
class Calibration:
    """The fields of a `Camera`, unchecked."""

    pinhole: Numbers  # fx, fy, cx, cy
    size: tuple[int, int] | None = None
    distortion: Numbers = ()
    fisheye: bool = False
    depth_unit: float | None = None
    depth_sensor: "Sensor | None" = None
    modes: tuple[Mode, ...] = ()


@dataclass(frozen=True)
class Sensor:
    """The fields of a `DepthSensor`."""

    calibration: Calibration
    rotation: Numbers  # by row
    translation: Numbers
    shift: float = 0.0

    def __post_init__(self) -> None:
        if len(self.rotation) != 9 or len(self.translation) != 3 or not np.linalg.norm(self.translation) < 2:
            raise ValueError("the depth camera's pose needs a 3 x 3 rotation, and a translation in metres")


def words(key: object) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(key)[:_MAX_KEY])]


@lru_cache(maxsize=1024)  # thousands of frames repeat the same keys
def plain(key: object) -> str:
    """One spelling for `camera_matrix`, `cameraMatrix` and `Camera Matrix`."""
    return "".join(words(key))


def numbers_in(text: str) -> Numbers | None:
    """The numbers in a text that holds nothing else but separators and comments."""
    text = re.sub(r"#.*", "", text)
    # Beside semicolons, or in a matrix without points, a comma between digits is a decimal comma.
    is_list = "." in text or re.search(r",[-+]?\d+,[-+]?\d", text)
    if not is_list and (";" in text or len(text.split()) in (4, 7, 9, 12, 16)):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    found = re.findall(r'[^\s,;\[\]()"]+', text)
    return tuple(map(float, found)) if all(map(_NUMBER.fullmatch, found)) else None


def numbers_of(value: Any) -> Numbers | None:
    """A number, a text of numbers, nested lists or an OpenCV matrix, flattened. None for anything else."""
    if isinstance(value, dict):
        return numbers_of(value["data"]) if "data" in value else None
    if isinstance(value, list | tuple):
        parts = list(map(numbers_of, value))
        return None if None in parts else tuple(number for part in parts for number in part or ())
    if isinstance(value, str):
        return numbers_in(value)
    return (float(value),) if isinstance(value, int | float) and not isinstance(value, bool) else None


def as_lists(value: Any) -> Any:
    """A program's arrays, tuples and mappings, as a file would have them."""
    if isinstance(value, Mapping):
        return {key: as_lists(each) for key, each in value.items()}
    return [as_lists(each) for each in value] if isinstance(value, list | tuple) else np.asarray(value).tolist()


def require_numbers(value: Any, key: str, *counts: int) -> Numbers:
    found = numbers_of(value)
    if found is None or (counts and len(found) not in counts):
        wanted = "a number" if counts == (1,) else f"{' or '.join(map(str, counts))} numbers".strip()
        raise ValueError(f"{key} must be {wanted}, not {str(value)[:60]!r}")
    return found
