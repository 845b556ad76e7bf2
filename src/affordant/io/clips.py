"""RGB-D clips on disk: raw SOR3D, folders of frames, and a CSV that lists clips."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, InputError
from affordant.files import children, find_child, subfolders
from affordant.io.bags import open_bag
from affordant.io.depth import DEPTH_SUFFIXES, check_frame_count, choose_unit, count_pages, read_pages, to_metres
from affordant.io.frames import ANY_TOPICS, Topics, is_bag
from affordant.io.images import is_photo, read_photo
from affordant.io.splits import split_of
from affordant.io.tables import read_table
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.camera import Camera
from affordant.structures.photo import Photo

SOR3D_OBJECTS = "ball book bottle box brush can cup hammer key knife pen pitcher smartphone sponge".split()  # noqa: SIM905
SOR3D_AFFORDANCES = "grasp lift push rotate open hammer cut pour squeeze unlock paint write type".split()  # noqa: SIM905
# SOR3D is aligned to a Kinect v2's depth camera and comes without calibration; these are that model's usual values.
KINECT_V2 = Camera(365.5, 365.5, 255.5, 211.5, size=(512, 424))

PREPARED_FILE = "prepared.json"
_COLOUR_FOLDERS = ("rgb", "color", "colour")
_CAMERA_FILES = ("camera.json", "camera.yaml", "camera_info.yaml", "intrinsics.txt")
_LABELS = ("object", "affordance", "subject", "recording")
_MAX_NESTING = 8
_RawFrames = Callable[[], Iterator[tuple[Path, Path | Photo | None, NDArray[Any]]]]  # file, colour, depth


@dataclass(frozen=True)
class Clip:
    """Where a clip's files are, and its labels. Nothing is read until `ClipFrames`."""

    name: str  # unique within its collection, and safe as a relative path
    depth: Path  # a folder of frames, one file of many, or a bag
    colour: Path | None = None
    camera: Path | Camera | None = None
    split: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    topics: Topics = ANY_TOPICS  # of a bag


class ClipFrames:
    """A clip's frames, read one at a time."""

    def __init__(self, clip: Clip, camera: Camera | None = None, unit: float | None = None) -> None:
        self.name = str(clip.depth)
        self.camera = camera or (Camera.load(clip.camera) if isinstance(clip.camera, Path) else clip.camera)
        self.damage: str | None = None  # why there are fewer frames than were recorded
        self._raw = self._open_bag(clip) if is_bag(clip.depth) else self._open_files(clip)
        check_frame_count(self._count, clip.depth)
        # Cameras give empty frames while they start up.
        first = next((raw for _, _, raw in self._raw() if (raw > 0).any()), np.zeros((1, 1)))
        self.size = (first.shape[1], first.shape[0])
        self.unit = choose_unit(first, unit or (self.camera.depth_unit if self.camera else None), self.name)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Pixels | None, Floats]]:
        for path, colour, raw in self._raw():
            if raw.shape[::-1] != self.size:
                raise InputError(f"{path}: {raw.shape[1]} x {raw.shape[0]}, unlike the clip's other frames")
            yield np.asarray(read_photo(colour).decoded) if colour else None, to_metres(raw, self.unit)

    def _open_bag(self, clip: Clip) -> _RawFrames:
        bag = open_bag(clip.depth, clip.topics, self.camera)
        if not bag.pair_count:
            raise InputError(f"{clip.depth}: no depth frames" + " at the colour frames' times" * bool(bag.depth_topic))
        self.camera, self.damage, self._count = bag.camera, bag.damage, bag.pair_count
        self.files = children(clip.depth) if clip.depth.is_dir() else [clip.depth]
        return lambda: ((clip.depth, *pair) for pair in bag.pairs())

    def _open_files(self, clip: Clip) -> _RawFrames:
        if clip.depth.is_dir():
            self._depth = [path for path in children(clip.depth) if path.suffix.lower() in DEPTH_SUFFIXES]
            self._count = len(self._depth)
        else:
            self._depth, self._count = [clip.depth], count_pages(clip.depth)
        if not self._count:
            raise InputError(f"{clip.depth}: no depth frames (16-bit PNG, TIFF or .npy)")
        self._colour = [path for path in children(clip.colour) if is_photo(path)] if clip.colour else []
        if clip.colour and len(self._colour) != self._count:
            raise InputError(f"{clip.colour}: {len(self._colour)} colour frames, but {self._count} depth frames")
        self._check_pairing()
        self.files = [*self._depth, *self._colour]

        def frames() -> Iterator[tuple[Path, Path | None, NDArray[Any]]]:
            pages = ((path, raw) for path in self._depth for raw in read_pages(path))
            for (path, raw), colour in zip(pages, self._colour or repeat(None, self._count), strict=False):
                yield path, colour, raw

        return frames

    def _check_pairing(self) -> None:
        """If the two streams share names, a frame that one lacks must not shift the rest."""
        depth, colour = ({path.stem for path in paths} for paths in (self._depth, self._colour))
        if len(depth & colour) > self._count / 2 and depth != colour:
            raise InputError(f"{self.name}: frames {', '.join(sorted(depth ^ colour)[:4])} lack colour or depth")


def holds_clips(source: Path) -> bool:
    """Whether a dataset is one of clips, and not of photos."""
    patterns = (
        PREPARED_FILE,
        "clips.csv",
        "depth",
        "*/depth",
        "*/*/depth",
        "*/*/*/depth",
        "*.bag",
        "*.mcap",
        "*.db3",
        "*/*.mcap",
        "*/*.db3",
    )
    return source.is_file() or any(next(source.glob(pattern), None) for pattern in patterns)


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
            f"{source}: no clips. Expected folders that each hold depth/ (and rgb/ or color/), multi-page TIFF "
            "files, ROS bags, or a CSV with a depth column."
        )
    return [replace(clip, topics=topics) for clip in clips]


def _from_folders(folder: Path, root: Path) -> Iterator[Clip]:
    relative = folder.relative_to(root)
    name = relative.as_posix() if relative.parts else root.resolve().name
    if is_bag(folder):
        yield Clip(name, folder, split=split_of(relative) or "")
        return
    depth = find_child(folder, "depth")
    if depth and depth.is_dir():
        colour = find_child(folder, *_COLOUR_FOLDERS)
        labels = sor3d_labels(relative)
        is_sor3d = len(relative.parts) == 3 and split_of(Path(relative.parts[0])) and colour and colour.name == "rgb"
        camera = _nearest_camera(folder, root) or (KINECT_V2 if is_sor3d else None)
        yield Clip(name, depth, colour, camera, split_of(relative) or "", labels)
        return
    files = [path for path in children(folder) if path.suffix.lower() in DEPTH_SUFFIXES and path.is_file()]
    camera, split = _nearest_camera(folder, root) if files else None, split_of(relative) or ""
    if files and _are_frames(files):
        yield Clip(name, folder, None, camera, split)
    else:
        for path in (path for path in files if path.suffix.lower() != ".png"):
            yield Clip((relative / path.name).as_posix(), path, None, camera, split)
    for path in children(folder):
        if path.is_file() and is_bag(path):
            yield Clip((relative / path.name).as_posix(), path, split=split)
    if len(relative.parts) < _MAX_NESTING:
        for child in subfolders(folder):
            if not (child / PREPARED_FILE).exists():  # our own output
                yield from _from_folders(child, root)


def _are_frames(files: list[Path]) -> bool:
    """Numbered pictures of one page each are one clip; a multi-page file is a clip by itself."""
    try:
        return len(files) > 1 and all(path.stem[-1].isdigit() for path in files) and count_pages(files[0]) == 1
    except InputError:
        return files[0].suffix.lower() == ".png"


def _nearest_camera(folder: Path, root: Path) -> Path | None:
    return find_child(folder, *_CAMERA_FILES) or (None if folder == root else _nearest_camera(folder.parent, root))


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


def _from_table(path: Path) -> Iterator[Clip]:
    def locate(cell: str) -> Path | None:
        return path.parent / PureWindowsPath(cell).as_posix() if cell else None

    rows = read_table(path, "depth")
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
