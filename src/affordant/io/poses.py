"""The camera's pose in the robot's frame, as people type it and as hand-eye calibration tools save it."""

import csv
import logging
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from affordant.calibration import naming
from affordant.calibration.documents import MAX_FILE_BYTES, parse_document
from affordant.calibration.values import Numbers, as_lists, numbers_in, numbers_of, plain
from affordant.errors import InputError
from affordant.files import children, read_bytes
from affordant.io.frame_names import Key, name_key
from affordant.io.pose_keys import ASSUMED_ORDER, StatedPose, from_keys
from affordant.structures.pose import ROBOT_FRAME, CameraPose, Pose, PoseSource, pose_of

log = logging.getLogger(__name__)

_ROUNDING = 0.015  # as much as a rotation that was typed with two decimals can be off
_FARTHEST = 10.0  # metres from the robot's origin to its camera, where no unit is stated
_SUFFIXES = (".txt", ".csv", ".npy", ".npz", ".json", ".yaml", ".yml")
_PAIR = re.compile(r"(\w{1,40}) ?= ?([-+.\w/]+)")
_AXES = ("x", "y", "z", "qx", "qy", "qz", "qw")


def read_pose(source: PoseSource) -> CameraPose:
    """From a matrix, a (position, quaternion) pair, a mapping of a file's keys, a file, or a text of numbers."""
    if isinstance(source, CameraPose):
        return source
    if not isinstance(source, str | os.PathLike):
        with naming("camera_pose", "pose"):
            return _from_document(as_lists(source))
    name = os.fspath(source)
    is_inline = isinstance(source, str) and not os.path.lexists(name) and _looks_inline(name)
    pose = (
        parse_pose(name, "the camera pose") if is_inline else parse_pose(read_bytes(Path(name), MAX_FILE_BYTES), name)
    )
    if pose.note:
        log.warning("%s", pose.note)
    return pose


def parse_pose(content: str | bytes, name: str) -> CameraPose:
    """From a pose file's content. It opens no file."""
    with naming(name, "pose"):
        document = None
        with suppress(UnicodeDecodeError):  # an array
            document = _keys_in_text(content if isinstance(content, str) else content.decode("utf-8-sig"))
        pose = _from_document(document or parse_document(content))
    return replace(pose, note=pose.note and f"{name}: {pose.note}")


class PoseFolder:
    """A pose file for each frame of a moving camera, named with the frame's name or numbers, such as `pose-7.txt`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._photos_in = folder, dict[Path, None]()
        self._files: dict[Key, list[Path]] = {}
        for path in children(folder):
            if path.suffix.lower() in _SUFFIXES:
                self._files.setdefault(_without_pose_words(path), []).append(path)

    def find(self, photo: Path) -> Path:
        self._photos_in[photo.absolute().parent] = None
        if photo.absolute().parent != next(iter(self._photos_in)):  # its namesake has had that pose
            raise InputError(f"{photo}: the poses in {self._folder} are for one folder of photos, and this is another")
        found = self._files.get(_without_pose_words(photo), [])
        if len(found) != 1:
            cause = f"{' and '.join(each.name for each in found)} both have" if found else "no file has"
            raise InputError(f"{photo}: which is its camera pose? In {self._folder}, {cause} its name or number")
        return found[0]


def _without_pose_words(path: Path) -> Key:
    return tuple(token for token in name_key(path.stem) if token not in ("pose", "camera", "cam"))


def _looks_inline(text: str) -> bool:
    return len(numbers_in(text) or ()) > 1 or text.lstrip().startswith("{") or bool(_keys_in_text(text))


def _keys_in_text(text: str) -> dict[str, Any] | None:
    """What ROS's tools print or launch, `x=1, y=2, ...`, or a table with one row under its header."""
    if len(text) > 2**16:
        return None
    if "static_transform_publisher" in text:
        return _publisher_arguments(text)
    if echoed := re.findall(r"Translation: *(\[.*\])\s+- Rotation: in Quaternion *(?:\(xyzw\) *)?(\[.*\])", text):
        if len(set(echoed)) > 1:
            raise ValueError("it holds several different transforms")
        return dict(zip(("translation", "quaternion_xyzw"), echoed[0], strict=True))
    if (pairs := _PAIR.findall(text)) and not _PAIR.sub("", text).strip(" \t\r\n,;"):
        return dict(pairs)
    lines = [line for line in text.splitlines() if line.strip(' \t,;"')]
    for number, line in enumerate(lines):
        delimiter = next((each for each in ";\t," if each in line.strip()), " ")
        names = _cells(line.lstrip("# "), delimiter)
        if len(names) > 3 and "qw" in (plain(each)[-2:] for each in names) and not re.search("[:={]", line):
            rows = [_cells(each, delimiter) for each in lines[number + 1 :] if not each.startswith("#")]
            if len(rows) != 1 or len(rows[0]) != len(names):
                raise ValueError(f"expected one row of {len(names)} cells under the header {line.strip()[:80]!r}")
            return {name: cell.replace(",", ".") for name, cell in zip(names, rows[0], strict=True)}
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    return [each.strip() for each in next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))]


def _publisher_arguments(text: str) -> dict[str, Any]:
    """tf2's static_transform_publisher, as MoveIt's hand-eye calibration saves it. The file is not run."""
    if len(re.findall(r"(?:type|exec|executable) *= *['\"]static_transform_publisher", text)) > 1:
        raise ValueError("it publishes several transforms")
    bare = re.sub(r"""["',]""", " ", re.sub(r"(?s:<!--.*?-->)|#.*", "", text))
    if named := re.findall(r"--([a-z-]+)\s+([^\s\]]+)", bare):
        return dict(named)
    if placed := re.search(r"(?:args\s*=|static_transform_publisher)\s+((?:[-+.\de]+\s+){7})(\S+)\s+(\S+)", bare):
        return dict(
            zip((*_AXES, "frame_id", "child_frame_id"), (*placed[1].split(), *placed.groups()[1:]), strict=True)
        )
    raise ValueError("expected static_transform_publisher's arguments: x y z qx qy qz qw frame child_frame")


def _from_document(document: Any) -> CameraPose:
    if (numbers := numbers_of(document)) is None:
        stated = from_keys(document)
    elif isinstance(document, list) and [np.size(each) for each in document] == [4, 3]:
        raise ValueError("expected a 4 x 4 matrix, or a position and then a quaternion")
    else:
        stated = StatedPose(numbers, note=ASSUMED_ORDER if len(numbers) == 7 else None)
    pose = _as_matrix(stated.numbers)
    pose[:3, 3] *= stated.unit or 1
    if (distance := np.linalg.norm(pose[:3, 3])) > _FARTHEST and not stated.unit:
        raise ValueError(
            f"it puts the camera {distance:.0f} m from the robot's origin, so it seems to be in millimetres. "
            'Give it in metres, or state "unit": "mm" (or "m") beside it in JSON or YAML'
        )
    return CameraPose(pose, stated.frame or ROBOT_FRAME, stated.child, stated.note)


def _as_matrix(numbers: Numbers) -> Pose:
    if not all(abs(each) < 1e9 for each in numbers):
        raise ValueError("its numbers must be finite, and under a billion")
    if len(numbers) == 7:
        if abs((length := np.linalg.norm(numbers[3:])) - 1) > _ROUNDING:
            raise ValueError(f"it isn't rigid: its quaternion, after x, y and z, has the length {length:.3g}, not 1")
        return pose_of(numbers[:3], numbers[3:])
    if len(numbers) not in (12, 16):
        angles = ". Three angles can mean many rotations, so they are not read" * (len(numbers) == 6)
        raise ValueError(
            f"expected a 4 x 4 or 3 x 4 matrix or x, y, z, qx, qy, qz, qw, not {len(numbers)} numbers{angles}"
        )
    matrix = np.reshape([*numbers, 0.0, 0.0, 0.0, 1.0][:16], (4, 4))
    if np.abs(matrix[:3, 3]).max() < 1e-9 and np.abs(matrix[3, :3]).max() > 1e-6:
        matrix = matrix.T  # by column, as Eigen, libfranka and MATLAB's rigid3d have it
    if not np.allclose(matrix[3], (0, 0, 0, 1), rtol=0, atol=1e-4):
        raise ValueError("it isn't rigid: its last row must be 0, 0, 0, 1")
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretches - 1).max() > _ROUNDING:
        raise ValueError(f"it isn't rigid: it scales lengths by {stretches[2]:.3g} to {stretches[0]:.3g}")
    if np.linalg.det(left @ right) < 0:
        raise ValueError("it isn't rigid: it mirrors, so one of its axes has the wrong sign")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = left @ right, matrix[:3, 3]
    return pose
