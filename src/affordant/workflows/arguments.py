"""Plain paths and strings, as the layers below take them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from affordant.errors import InputError, UsageError
from affordant.io.depth import Unit, parse_unit
from affordant.io.poses import read_pose
from affordant.structures.camera import Camera
from affordant.structures.camera import CameraSource as GivenCamera
from affordant.structures.names import listed
from affordant.structures.pose import CameraPose, PoseSource

if TYPE_CHECKING:
    from affordant.datasets import Dataset, TestSet

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]
Names: TypeAlias = str | Iterable[str] | None
CameraSource: TypeAlias = GivenCamera | None


def one_or_more(paths: Paths, what: str) -> list[PathLike]:
    if not (given := [paths] if isinstance(paths, str | os.PathLike) else list(paths)):
        raise UsageError(f"give at least one {what}")
    return given


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def read_calibration(camera: CameraSource, unit: Unit | None) -> tuple[Camera | None, float | None]:
    """The camera, and the metres in one step of depth."""
    try:
        loaded = None if camera is None else Camera.load(camera)
    except InputError as error:  # no input can be done without it, so it is a wrong call
        raise UsageError(str(error)) from error
    return loaded, None if unit is None else parse_unit(unit)


def read_camera_pose(pose: PoseSource | None) -> CameraPose | None:
    try:
        return None if pose is None else read_pose(pose)
    except InputError as error:  # as for the camera
        raise UsageError(str(error)) from error


def read_datasets(
    paths: Iterable[PathLike], labels: Mapping[str, str] | None, hold_out_objects: Names, test_set: "TestSet"
) -> list["Dataset"]:
    from affordant.datasets import hold_out, read_dataset  # which commands on photos can start without

    return hold_out([read_dataset(path, labels, test_set) for path in paths], listed(hold_out_objects))
