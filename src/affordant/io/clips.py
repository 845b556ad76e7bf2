"""RGB-D clips on disk: raw SOR3D, folders of frames, and a CSV that lists clips."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, InputError, require_extra
from affordant.files import children, find_child, subfolders
from affordant.io.bags import open_bag
from affordant.io.dataset_kinds import MAX_NESTING
from affordant.io.dataset_kinds import PREPARED_FILE as PREPARED_FILE
from affordant.io.depth import choose_unit, count_pages, is_depth_file, read_pages, to_metres
from affordant.io.depth_formats import DEPTH_SUFFIXES, check_frame_count, open_depth
from affordant.io.frame_names import name_key
from affordant.io.frames import ANY_TOPICS, Topics, is_bag, is_video
from affordant.io.images import read_photo
from affordant.io.pairing import VideoDepth, colour_frames, depth_frames, pair_frames
from affordant.io.splits import split_of
from affordant.io.tables import read_table
from affordant.structures.arrays import Floats, Pixels, Size
from affordant.structures.camera import Camera
from affordant.structures.camera_fit import check_aligned, fit_camera
from affordant.structures.photo import Photo

SOR3D_OBJECTS = "ball book bottle box brush can cup hammer key knife pen pitcher smartphone sponge".split()  # noqa: SIM905
SOR3D_AFFORDANCES = "grasp lift push rotate open hammer cut pour squeeze unlock paint write type".split()  # noqa: SIM905
# SOR3D is aligned to a Kinect v2's depth camera and comes without calibration; these are that model's usual values.
KINECT_V2 = Camera(365.5, 365.5, 255.5, 211.5, size=(512, 424))

_COLOUR_FOLDERS = ("rgb", "color", "colour")
_CAMERA_FILES = (
    "camera.json",
    "camera.yaml",
    "camera_info.yaml",
    "intrinsics.txt",
    "intrinsics.json",
    "camera_matrix.csv",
    "cam_K.txt",
)
_LABELS = ("object", "affordance", "subject", "recording")
_RawFrames = Callable[[], Iterator[tuple[Path, Path | Photo | None, NDArray[Any]]]]  # file, colour, depth


@dataclass(frozen=True)
class Clip:
    """Where a clip's files are, and its labels. Nothing is read until `ClipFrames`."""

    name: str  # unique within its collection, and safe as a relative path
    depth: Path  # a folder of frames, one file of many, a bag, or a video that has no depth
    colour: Path | None = None  # a folder of frames, or a video
    camera: Path | Camera | None = None
    split: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    topics: Topics = ANY_TOPICS  # of a bag


class ClipFrames:
    """A clip's frames, read one at a time.

    Attributes:
        size: That of the depth. Colour may be larger.
        camera: The colour's, and `depth_camera` the depth's.
    """

    def __init__(self, clip: Clip, camera: Camera | None = None, unit: float | None = None) -> None:
        self.name = str(clip.depth)
        self.camera = camera or (Camera.load(clip.camera) if clip.camera else None)
        self.damage: str | None = None  # why there are fewer frames than were recorded
        self._own_unit: float | None = None
        self._raw = self._open_bag(clip) if is_bag(clip.depth) else self._open_files(clip)
        check_frame_count(self._count, clip.depth)
        # Cameras give empty frames while they start up.
        colour, first = next(((c, raw) for _, c, raw in self._raw() if (raw > 0).any()), (None, np.zeros((1, 1))))
        self.size = (first.shape[1], first.shape[0])
        stated = unit or (self.camera.depth_unit if self.camera else None) or self._own_unit
        self.unit = choose_unit(first, stated, self.name)
        self._colour_size = _read_colour(colour).size if colour else None
        self.depth_camera = self._fit_camera()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Pixels | None, Floats]]:
        for path, colour, raw in self._raw():
            _check_size(str(path), (raw.shape[1], raw.shape[0]), self.size)
            if photo := colour and _read_colour(colour):
                _check_size(photo.name, photo.size, self._colour_size)
            yield np.asarray(photo.decoded) if photo else None, to_metres(raw, self.unit)

    def _fit_camera(self) -> Camera | None:
        if self.camera is None:
            check_aligned(self._colour_size, self.size, self.name)
            return None
        self.camera = fit_camera(self.camera, self._colour_size, self.size, self.name)
        sensor = self.camera.depth_sensor
        return sensor.camera if sensor else self.camera.resized(self._colour_size or self.size, self.size)

    def _open_bag(self, clip: Clip) -> _RawFrames:
        bag = open_bag(clip.depth, clip.topics, self.camera)
        if not bag.pair_count:
            raise InputError(f"{clip.depth}: no depth frames" + " at the colour frames' times" * bool(bag.depth_topic))
        self.camera, self.damage, self._count = bag.camera, bag.damage, bag.pair_count
        self.files = children(clip.depth) if clip.depth.is_dir() else [clip.depth]
        return lambda: ((clip.depth, *pair) for pair in bag.pairs())

    def _open_files(self, clip: Clip) -> _RawFrames:
        depth = depth_frames(clip.depth) if clip.depth.is_dir() else [clip.depth]
        if not depth:
            raise InputError(f"{clip.depth}: no depth frames (such as 16-bit PNG, TIFF or .npy)")
        with open_depth(depth[0], str(depth[0])) as pages:
            self._count, self._own_unit = pages.count, pages.unit
        if clip.colour and is_video(clip.colour):
            return self._open_video(clip.colour, clip.depth)
        colour = colour_frames(clip.colour, depth) if clip.colour else []
        if clip.depth.is_dir():
            if clip.colour:
                colour, depth = map(list, zip(*pair_frames(colour, depth, self.name), strict=True))
            self._count = len(depth)
        elif clip.colour and len(colour) != self._count:  # pages have no names, so none may be missing
            raise InputError(f"{clip.colour}: {len(colour)} colour frames, but {self._count} depth frames")
        self.files = [*depth, *colour]

        def frames() -> Iterator[tuple[Path, Path | None, NDArray[Any]]]:
            colours = chain(colour, repeat(None))
            for path in depth:
                for raw in read_pages(path) if path == clip.depth else [_only_page(path)]:
                    yield path, next(colours), raw

        return frames

    def _open_video(self, video: Path, folder: Path) -> _RawFrames:
        require_extra("video", f"{video}: reading video", "av")
        from affordant.io.video import read_video

        times = [frame.time for frame in read_video(video)]
        finder = VideoDepth(folder, len(times))
        depth = [finder.find(number, time) for number, time in enumerate(times)]
        self.files = [*filter(None, depth), video]
        self._count = len(self.files) - 1
        if not self._count:
            raise InputError(f"{folder}: no depth file is of a frame of {video}")
        return lambda: (
            (path, read_photo(frame.image), _only_page(path))
            for frame, path in zip(read_video(video), depth, strict=False)
            if path
        )


def _only_page(path: Path) -> NDArray[Any]:
    with open_depth(path, str(path)) as pages:
        if pages.count != 1:
            raise InputError(f"{path}: holds {pages.count} frames, in a folder with a file for each")
        return pages.read(0)


def _read_colour(colour: Path | Photo) -> Photo:
    if isinstance(colour, Path) and colour.is_fifo():  # opening it would wait for ever
        raise InputError(f"{colour}: a pipe, not a photo")
    return read_photo(colour)


def _check_size(name: str, size: Size, expected: Size | None) -> None:
    if size != expected:
        raise InputError(f"{name}: {size[0]} x {size[1]}, unlike the clip's other frames")


def find_clips(source: Path, topics: Topics = ANY_TOPICS) -> list[Clip]:
    """The clips in a CSV, below a folder, or the one clip that `source` is."""
    if not source.exists():
        raise DatasetError(f"{source}: no such file or folder")
    table = find_child(source, "clips.csv") if source.is_dir() else source
    if table and table.suffix.lower() in (".csv", ".tsv", ".txt"):
        clips = list(_from_table(table))
    else:
        clips = list(_from_folders(source, source)) if source.is_dir() else [Clip(source.stem, source)]
    if not clips:
        raise DatasetError(
            f"{source}: no clips. Expected videos, folders that each hold depth/ (and rgb/ or color/), multi-page TIFF "
            "files, ROS bags, or a CSV with a depth column."
        )
    return [replace(clip, topics=topics) for clip in clips]


def only_clip(source: Path, topics: Topics = ANY_TOPICS) -> Clip:
    first, *others = find_clips(source, topics)
    if others:
        raise InputError(f"{source}: holds {1 + len(others)} clips, where one is needed")
    return first


def _from_folders(folder: Path, root: Path, camera: Path | None = None) -> Iterator[Clip]:
    if (folder / PREPARED_FILE).exists():  # our own output
        return
    relative = folder.relative_to(root)
    name = relative.as_posix() if relative.parts else root.resolve().name
    if is_bag(folder):
        yield Clip(name, folder, split=split_of(relative) or "")
        return
    camera = find_child(folder, *_CAMERA_FILES) or camera
    depth = find_child(folder, "depth")
    if depth and depth.is_dir():
        videos = (path for path in children(folder) if is_video(path) and path.stem.lower() in _COLOUR_FOLDERS)
        colour = find_child(folder, *_COLOUR_FOLDERS) or next(videos, None)
        labels = sor3d_labels(relative)
        is_sor3d = len(relative.parts) == 3 and split_of(Path(relative.parts[0])) and colour and colour.name == "rgb"
        yield Clip(name, depth, colour, camera or (KINECT_V2 if is_sor3d else None), split_of(relative) or "", labels)
        return
    files = [path for path in depth_frames(folder) if _may_be_depth(path)]
    split = split_of(relative) or ""
    if files and _are_frames(files):
        yield Clip(name, folder, folder if colour_frames(folder, files) else None, camera, split)
    else:
        for path in (path for path in files if path.suffix.lower() != ".png"):
            yield Clip((relative / path.name).as_posix(), path, None, camera, split)
    for path in children(folder):
        if path.is_file() and (is_bag(path) or is_video(path)):
            yield Clip((relative / path.name).as_posix(), path, split=split)
    if len(relative.parts) < MAX_NESTING:
        for child in subfolders(folder):
            yield from _from_folders(child, root, camera)


def _may_be_depth(path: Path) -> bool:
    """An .npz file beside clips is more often their poses or labels."""
    suffix = path.suffix.lower()
    return is_depth_file(path) if suffix == ".npz" else suffix in DEPTH_SUFFIXES and path.is_file()


def _are_frames(files: list[Path]) -> bool:
    """Numbered pictures of one page each are one clip; a multi-page file is a clip by itself."""
    if len(files) < 2 or not all(key and not isinstance(key[-1], str) for key in (name_key(p.stem) for p in files)):
        return False
    try:
        return count_pages(files[0]) == 1
    except InputError:
        return files[0].suffix.lower() == ".png"


def sor3d_labels(relative: Path) -> dict[str, str]:
    """SOR3D's folder names hold the object and then the affordance. Its "Subject" can be the camera."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", " ".join(relative.parts[::-1])).lower())
    name = next((word for word in words if word in SOR3D_OBJECTS and word != "hammer"), "hammer")
    if name not in words:
        return {}
    words.remove(name)
    affordance = next((word for word in words if word in SOR3D_AFFORDANCES), "")
    recording = re.sub(r"[_ -]?(view|camera|kinect)[_ -]?\d+", "", "/".join(relative.parts[-2:]), flags=re.IGNORECASE)
    # Only a folder that is named for a person counts as a subject; SOR3D's groups need not be people.
    subject = relative.parent.name if re.fullmatch(r"(subject|person|s)[_ -]?\d+", relative.parent.name.lower()) else ""
    labels = {"object": name, "affordance": affordance, "subject": subject, "recording": recording}
    return {label: value for label, value in labels.items() if value}


def _read_rows(path: Path) -> list[dict[str, str]]:
    """Videos have no depth, and may be listed under `video`."""
    try:
        return read_table(path, "depth")
    except InputError:
        with suppress(InputError):
            return [row | {"depth": row["video"]} for row in read_table(path, "video")]
        raise


def _from_table(path: Path) -> Iterator[Clip]:
    def locate(cell: str) -> Path | None:
        return path.parent / PureWindowsPath(cell).as_posix() if cell else None

    rows = _read_rows(path)
    shared_camera = find_child(path.parent, *_CAMERA_FILES)
    names = set()
    for row in rows:
        depth = locate(row["depth"])
        if depth is None:
            raise DatasetError(f"{path}: a row has no depth: {', '.join(row.values())}")
        split = split_of(Path(row.get("split", ""))) or ""
        if row.get("split") and not split:
            raise DatasetError(f"{path}: the split of {row['depth']} is {row['split']!r}, not train, val or test")
        stated = PureWindowsPath(row["depth"])
        parts = [part for part in stated.parts if part not in (stated.anchor, "..")]
        name = "/".join(parts[:-1] if len(parts) > 1 and parts[-1].lower() == "depth" else parts)
        if not name or name in names:
            raise DatasetError(f"{path}: {row['depth']} is listed twice, or has no name of its own")
        names.add(name)
        colour = locate(next((row[column] for column in _COLOUR_FOLDERS if row.get(column)), ""))
        camera = locate(row.get("camera", "")) or shared_camera
        # A spreadsheet may turn subject 1 into 1.0, and it must stay the same subject.
        labels = {label: row[label].casefold().removesuffix(".0") for label in _LABELS if row.get(label)}
        yield Clip(name, depth, colour, camera, split, labels)
