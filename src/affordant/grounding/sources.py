"""The frames of whatever a stream is given: a video, a bag, a folder, a camera, or an iterable."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from affordant.errors import InputError, UsageError, require_extra
from affordant.io.bags import open_bag
from affordant.io.bags.robot_frame import RobotFrame
from affordant.io.frame_names import name_key, time_of
from affordant.io.frames import Topics, is_bag
from affordant.io.pairing import PhotoDepth, VideoDepth, colour_frames, depth_test
from affordant.structures.camera import Camera
from affordant.structures.frame import Frame
from affordant.structures.photo import ImageSource

Source: TypeAlias = str | os.PathLike[str] | int | Iterable[ImageSource | Frame]


def open_frames(
    source: Source, depth: Path | None, camera: Camera | None, topics: Topics, robot: RobotFrame
) -> Iterable[ImageSource | Frame]:
    """`depth` is a folder with a file for each frame of a video or of a folder."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if depth and (path is None or is_bag(path)):
        raise UsageError("a folder of depth goes with a video or a folder of frames; others bring their own depth")
    if depth and not os.path.isdir(depth):  # noqa: PTH112 (never raises)
        raise UsageError(f"{depth}: not a folder; frames need a folder with a depth file for each")
    if depth and camera is None:
        raise UsageError("depth needs its camera: pass camera=affordant.Camera.load(path)")
    if path and os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
        raise InputError(f"{path}: a pipe or a device, not a recording")
    if path and is_bag(path):
        return open_bag(path, topics, camera).frames(robot)
    if robot.name:
        raise UsageError("--frame (frame=) is for a bag's transforms; for other frames, give the camera's pose")
    if path and os.path.isdir(path):  # noqa: PTH112
        return _some_with_depth(_folder_frames(path, depth), depth)
    if isinstance(source, str | os.PathLike | int):
        return _video_frames(source if isinstance(source, int) else Path(source), depth)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UsageError(
            f"frames are a video's or bag's path, a webcam's number, or an iterable, not {type(source).__name__}"
        )
    return source


def frame_times(paths: Sequence[Path]) -> list[float | None]:
    """Seconds from the first of these frames, if all their names state a time."""
    times = [time for path in paths if (time := time_of(name_key(path.stem))) is not None]
    return [float(time - times[0]) for time in times] if len(times) == len(paths) else [None] * len(paths)


def _folder_frames(folder: Path, depth: Path | None) -> Iterator[Frame]:
    is_depth, finder = (depth_test(depth), PhotoDepth(depth, [folder])) if depth else (None, None)
    paths = [path for path in colour_frames(folder) if not (is_depth and is_depth(path))]
    if not paths:
        raise InputError(f"{folder}: there are no photos in this folder")
    for path, time in zip(paths, frame_times(paths), strict=True):
        try:
            frame = Frame(path, time, finder.find(path) if finder else None)
        except InputError as error:
            frame = Frame(path, time, depth_reason=str(error))
        yield frame


def _video_frames(source: Path | int, depth: Path | None) -> Iterator[Frame]:
    require_extra("video", "Reading video", "av")
    from affordant.io.video import count_frames, read_video, read_webcam

    if isinstance(source, int):
        return read_webcam(source)
    if depth is None:
        return read_video(source)
    files = VideoDepth(depth, count_frames(source))
    frames = (replace(each, depth=files.find(each.number or 0, each.time)) for each in read_video(source))
    return _some_with_depth(frames, depth)


def _some_with_depth(frames: Iterable[Frame], depth: Path | None) -> Iterator[Frame]:
    """A camera may drop some depth frames. If all are missing, it is the wrong folder."""
    has_depth = False
    for frame in frames:
        has_depth |= frame.depth is not None
        yield frame
    if depth and not has_depth:
        raise InputError(f"{depth}: no depth file has the number or the time of one of the frames")
