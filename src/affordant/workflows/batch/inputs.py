"""What `ground` and `grasp` are run on: photos and recordings, with their depth, camera and its pose."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from affordant.errors import InputError, UsageError
from affordant.io.bags.robot_frame import RobotFrame
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics, is_bag, is_video
from affordant.io.poses import PoseFolder
from affordant.parallel import MAX_WORKERS
from affordant.structures.camera import Camera
from affordant.structures.pose import PoseSource
from affordant.workflows.arguments import (
    CameraSource,
    PathLike,
    Paths,
    optional_path,
    read_calibration,
    read_camera_pose,
)
from affordant.workflows.batch.finding import depth_finder, find_photos
from affordant.workflows.batch.outputs import is_output


@dataclass(frozen=True)
class Sensor:
    """What the user has said of the camera."""

    camera: Camera | None
    depth_unit: float | None
    robot: RobotFrame


class Inputs:
    """Folders are searched lazily: only `first` is known at the start."""

    def __init__(
        self, inputs: Paths, depth: PathLike | None, webcam: int | None = None, topics: Topics = ANY_TOPICS
    ) -> None:
        paths = [Path(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
        recorded = dict.fromkeys(path for path in paths if is_video(path) or is_bag(path))
        self.depth, self.topics, self._has_webcam = optional_path(depth), topics, webcam is not None
        self.recordings: list[Path | int] = [path for path in recorded if not is_output(path)]
        self.recordings += [] if webcam is None else [webcam]
        self._named = [path for path in paths if path not in recorded]
        self._rest = find_photos(self._named, self.depth)
        self.first = list(islice(self._rest, MAX_WORKERS))
        self._bags = [each for each in self.recordings if isinstance(each, Path) and is_bag(each)]
        self._poses: PoseFolder | None = None
        if not (self.first or self.recordings):
            raise UsageError("give at least one photo, folder, video or bag (affordant's own outputs don't count)")

    @property
    def are_bags(self) -> bool:
        return not self.first and self._bags == self.recordings

    def sensor(self, camera: CameraSource, unit: Unit | None, pose: PoseSource | None, frame: str | None) -> Sensor:
        """Reads the camera's files, and refuses options that don't go with these inputs."""
        depth, recordings = self.depth, self.recordings
        is_folder = isinstance(pose, str | os.PathLike) and os.path.isdir(pose)  # noqa: PTH112 (never raises)
        refuse_wrong_calls(
            {
                "--depth is for photos, or for one video; a bag brings its own depth": (
                    depth and recordings and (self.first or self._bags or self._has_webcam or len(recordings) > 1)
                ),
                "--depth and --camera go together, and --depth-unit needs them": (
                    not self._bags and (bool(depth) != bool(camera) or (unit and not depth))
                ),
                "--frame is for bags, which hold their transforms; for other inputs give --camera-pose": (
                    frame and not self.are_bags
                ),
                "--camera-pose moves 3D results, which need --depth and --camera, or a bag": (
                    pose is not None and not (depth or self._bags)
                ),
                "a folder of camera poses is for photos; a bag's come from --frame": is_folder and recordings,
            }
        )
        if is_folder:
            self._poses, pose = PoseFolder(Path(str(pose))), None
        placed = read_camera_pose(pose)
        if placed and not self.are_bags:
            placed.check_is_of_lens()
        return Sensor(*read_calibration(camera, unit), RobotFrame(placed, frame))

    def photos(self) -> Iterator[Path | InputError]:
        return chain(self.first, self._rest)

    def companion_finder(self) -> Callable[[Path], tuple[Path | None, Path | None]]:
        """Gives a photo's depth file and pose file, or raises `InputError` if it lacks one that it should have."""
        find_depth = depth_finder(self.depth, len(self.first) == 1, self._named) if self.depth else None
        return lambda photo: (
            find_depth(photo).absolute() if find_depth else None,
            self._poses.find(photo).absolute() if self._poses else None,
        )


def refuse_wrong_calls(wrong_calls: Mapping[str, object]) -> None:
    """Each key is the cause, where its value is true."""
    if cause := next((cause for cause, is_wrong in wrong_calls.items() if is_wrong), None):
        raise UsageError(cause)


def output_folder(out: PathLike | None) -> Path | None:
    if (path := optional_path(out)) and path.exists() and not path.is_dir():
        raise UsageError(f"--out {path}: a file, where a folder is needed")
    return path and path.absolute()
