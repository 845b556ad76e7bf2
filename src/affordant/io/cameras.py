"""Camera files as calibration tools write them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import yaml
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.files import children, find_child, read_text
from affordant.io.depth import parse_unit
from affordant.structures.camera import Camera, DepthSensor

MAX_FILE_BYTES = 2**20
_MATRIX_KEYS = ("intrinsicmatrix", "cameramatrix", "k")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "d")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_camera(source: str | os.PathLike[str]) -> Camera:
    path = Path(source)
    with _naming(os.fspath(source)):
        if isinstance(source, str) and (numbers := _plain_numbers(source)) and len(numbers) > 1:
            return _from_numbers(numbers)
        return _from_folder(path) if path.is_dir() else _from_document(_read_document(path))


def parse_camera(text: str, name: str) -> Camera:
    """From a camera file's content. It opens no file."""
    with _naming(name):
        return _from_document(_parse_document(text))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError, yaml.YAMLError, RecursionError) as error:
        if isinstance(error, InputError) and str(error).startswith(str(Path(name))):
            raise
        raise InputError(f"{name}: not a usable camera: {error}") from error


def _from_document(document: Any) -> Camera:
    return camera_from_mapping(document) if isinstance(document, dict) else _from_numbers(_numbers(document))


class _Loader(yaml.BaseLoader):
    """Every value stays text and tags are ignored, which lets OpenCV's !!opencv-matrix through."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few nested aliases can expand to gigabytes
            raise ValueError("YAML aliases are not supported")
        return super().compose_node(parent, index)


def _read_document(path: Path) -> Any:
    return _parse_document(read_text(path, MAX_FILE_BYTES))


def _parse_document(text: str) -> Any:
    if len(text := text.strip()) > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    if numbers := _plain_numbers(text):
        return numbers
    if text.startswith("{"):  # YAML would take JSON too, but not the tabs that Open3D indents with
        document = msgspec.json.decode(text)
    else:
        # OpenCV's first line is not valid YAML, and `ros2 topic echo` ends each message with ---.
        document = next(yaml.load_all(re.sub(r"^%YAML.*", "", text), _Loader), None)
    if not isinstance(document, dict):
        raise ValueError("expected JSON, YAML, a 3 x 3 or 4 x 4 matrix, or the four numbers fx, fy, cx, cy")
    return {re.sub("[^a-z]", "", str(key).lower()): value for key, value in document.items()}


def _plain_numbers(text: str) -> list[float] | None:
    """The numbers in a text that holds nothing else but separators and comments."""
    text = re.sub(r"#.*", "", text)
    # Beside semicolons, or in a matrix without points, a comma between digits is a decimal comma.
    if "." not in text and (";" in text or len(text.split()) in (4, 9, 16)):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    words = re.findall(r'[^\s,;\[\]()"]+', text)
    return list(map(float, words)) if all(map(_NUMBER.fullmatch, words)) else None


def _numbers(value: Any) -> NDArray[np.float64]:
    return np.array(value.get("data") if isinstance(value, dict) else value, float).ravel()


def _from_numbers(numbers: list[float] | NDArray[np.float64]) -> Camera:
    if len(numbers) == 4:
        return Camera(*map(float, numbers))  # type: ignore[arg-type]
    if len(numbers) not in (9, 16):
        raise ValueError(f"expected 4, 9 or 16 numbers, and found {len(numbers)}")
    matrix = np.reshape(numbers, (round(len(numbers) ** 0.5), -1))[:3, :3]
    matrix = matrix.T if matrix[2, :2].any() else matrix  # Open3D and MATLAB store it by column
    if matrix[2].tolist() != [0, 0, 1] or matrix[1, 0]:
        raise ValueError("not an intrinsics matrix, which is [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    return _from_numbers(matrix[[0, 1, 0, 1], [0, 1, 2, 2]])


def camera_from_mapping(document: dict[str, Any]) -> Camera:
    def first(*keys: str) -> Any:
        return next((document[key] for key in keys if key in document), None)

    if isinstance(nested := first("intrinsic"), dict):  # Open3D's PinholeCameraParameters
        document = document | {key.replace("_", ""): value for key, value in nested.items()}
    numbers = first(*_MATRIX_KEYS) or [first("fx"), first("fy"), first("cx", "ppx"), first("cy", "ppy")]
    if isinstance(numbers, list) and None in numbers:
        raise ValueError("expected intrinsic_matrix, camera_matrix, K, or fx, fy, cx and cy")
    width, height = first("width", "imagewidth"), first("height", "imageheight")
    model = str(first("distortionmodel") or "").lower()
    if model not in ("", "none", "plumb_bob", "rational_polynomial", "equidistant", "fisheye"):
        raise ValueError(f"the distortion model {model!r} is not supported")
    unit = parse_unit(document["depthunit"]) if "depthunit" in document else None
    if unit is None and "depthscale" in document:
        # Open3D divides by its depth_scale (1000); RealSense multiplies by its own (0.001).
        scale = parse_unit(document["depthscale"])
        unit = min(scale, 1 / scale)
    return replace(
        _from_numbers(_numbers(numbers)),
        size=(int(float(width)), int(float(height))) if width and height else None,
        distortion=tuple(_numbers(first(*_DISTORTION_KEYS) or []).tolist()),
        fisheye=model in ("equidistant", "fisheye"),
        depth_unit=unit,
    )


def _from_folder(folder: Path) -> Camera:
    """The files that iai_kinect2's calibration writes."""
    paths = {part: find_child(folder, f"calib_{part}.yaml") for part in ("color", "ir", "pose", "depth")}
    documents = {part: _read_document(path) for part, path in paths.items() if path}
    if not {"color", "ir", "pose"} <= set(documents):
        found = ", ".join(child.name for child in children(folder)[:8]) or "nothing"
        raise ValueError(f"expected calib_color.yaml, calib_ir.yaml and calib_pose.yaml, and found {found}")
    rotation, translation = (_numbers(documents["pose"].get(key)) for key in ("rotation", "translation"))
    if rotation.size != 9 or translation.size != 3 or not np.linalg.norm(translation) < 2:
        raise ValueError("calib_pose.yaml needs a 3 x 3 rotation, and a translation in metres")
    sensor = DepthSensor(
        camera_from_mapping(documents["ir"]),
        tuple(map(tuple, rotation.reshape(3, 3).tolist())),
        tuple(translation.tolist()),
        float(documents.get("depth", {}).get("depthshift", 0)) / 1000,
    )
    return replace(camera_from_mapping(documents["color"]), depth_sensor=sensor)
