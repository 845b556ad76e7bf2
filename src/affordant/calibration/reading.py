"""From a path, a file's content or a mapping to the one camera that it means."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from affordant.calibration.documents import MAX_FILE_BYTES, parse_document
from affordant.calibration.fields import from_fields, from_numbers
from affordant.calibration.kinect import from_azure_kinect, from_iai_kinect2
from affordant.calibration.trees import find_cameras
from affordant.calibration.values import Calibration, as_lists, numbers_in, numbers_of
from affordant.errors import InputError
from affordant.files import children, find_child, read_bytes


def read_calibration(source: str | os.PathLike[str]) -> Calibration:
    """A file, a folder, or "fx,fy,cx,cy". `FILE#NAME` chooses among a file's cameras."""
    path, choice = os.fspath(source), None
    if not os.path.lexists(path) and os.path.isfile(path.rpartition("#")[0]):  # noqa: PTH113 (never raises)
        path, _, choice = path.rpartition("#")
    elif isinstance(source, str) and len(numbers := numbers_in(source) or ()) > 1:
        return from_numbers(numbers)
    if os.path.isdir(path):  # noqa: PTH112
        return _from_folder(Path(path))
    return _from_document(_read_document(Path(path)), choice)


def parse_calibration(content: str | bytes) -> Calibration:
    """From a camera file's content. It opens no file."""
    return _from_document(parse_document(content))


def from_values(values: Any) -> Calibration:
    """From a matrix, the four numbers, or a mapping of a file's keys."""
    return _from_document(as_lists(values))


@contextmanager
def naming(name: str, what: str = "camera") -> Iterator[None]:
    """The readers raise built-in errors for the cause alone, and this adds the file."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, csv.Error) as error:
        if isinstance(error, InputError) and str(error).startswith(str(Path(name))):
            raise
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name}: not a usable {what}: {cause}") from error


def _read_document(path: Path) -> Any:
    return parse_document(read_bytes(path, MAX_FILE_BYTES))


def _from_document(document: Any, choice: str | None = None) -> Calibration:
    if isinstance(document, dict) and "CalibrationInformation" in document:
        return from_azure_kinect(document["CalibrationInformation"])
    if numbers := numbers_of(document):
        return from_numbers(numbers)
    if not isinstance(document, dict | list):
        raise ValueError("expected JSON, YAML, XML, INI, a 3 x 3 or 4 x 4 matrix, or the four numbers fx, fy, cx, cy")
    found = dict(find_cameras(document))
    if not found:
        raise ValueError("expected intrinsic_matrix, camera_matrix, K, or fx, fy, cx and cy")
    names = list(found)
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    if choice is not None and not (names := [name for name in names if name.lower() == choice.lower()]):
        raise ValueError(f"it has no camera {choice}, but {listed}")
    cameras = {from_fields(found[name]) for name in names}
    if len(cameras) > 1:
        raise ValueError(
            f"it holds {len(names)} cameras: {listed}. Choose the one that took the photo, and to which the depth is "
            f"aligned, by adding its name to the file's, as in FILE#{names[0]}"
        )
    return cameras.pop()


def _from_folder(folder: Path) -> Calibration:
    """The files that iai_kinect2's calibration writes."""
    paths = [find_child(folder, f"calib_{part}.yaml") for part in ("color", "ir", "pose", "depth")]
    if not all(paths[:3]):
        found = ", ".join(child.name for child in children(folder)[:8]) or "nothing"
        raise ValueError(f"expected calib_color.yaml, calib_ir.yaml and calib_pose.yaml, and found {found}")
    documents: list[Any] = [_read_document(path) if path else {} for path in paths]
    colour, ir, pose, depth = documents
    return from_iai_kinect2(_from_document(colour), _from_document(ir), pose, depth)
