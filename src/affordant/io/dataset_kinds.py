"""Tells a collection of clips from a dataset of photos, without reading either."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from affordant.files import children
from affordant.io.depth import is_depth_file
from affordant.io.frames import is_bag, is_video

PREPARED_FILE = "prepared.json"
MAX_NESTING = 8
_SAMPLED = 20  # files of one suffix in one folder
_PHOTO_FOLDERS = ("egocentric", "maps")  # AGD20K's layout, and that of saliency maps
_CLASS_LISTS = ("classes.txt", "obj.names")
# How each kind of annotation file starts: LabelMe and COCO, Pascal VOC and CVAT, and YOLO's list of classes.
_ANNOTATIONS = {
    ".json": re.compile(rb'"(shapes|annotations|categories)"\s*:\s*\[|"images"\s*:\s*\[\s*\{'),
    ".xml": re.compile(rb"<annotations?[\s>]"),
    **dict.fromkeys((".yaml", ".yml"), re.compile(rb"^names\s*:", re.MULTILINE)),
}


def holds_clips(source: Path) -> bool:
    """Whether a dataset is one of clips. Annotated photos are not, even with depth beside them."""
    if source.is_file() or (source / PREPARED_FILE).exists() or (source / "clips.csv").exists():
        return True
    has_depth = False
    for folder, files in _folders(source) if source.is_dir() else ():
        if folder.name.lower() in _PHOTO_FOLDERS or any(map(_is_annotation, files)):
            return False
        has_depth = has_depth or folder.name.lower() == "depth" or any(map(_is_recording, files))
    return has_depth


def _folders(folder: Path, level: int = 0) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with a sample of its files."""
    by_suffix: dict[str, list[Path]] = {}
    below: list[Path] = []
    for path in children(folder):
        is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
        (below if is_folder else by_suffix.setdefault(path.suffix.lower(), [])).append(path)
    named = [path for paths in by_suffix.values() for path in paths if path.name.lower() in _CLASS_LISTS]
    yield folder, named + [path for paths in by_suffix.values() for path in islice(paths, _SAMPLED)]
    for child in below if level < MAX_NESTING else ():
        # A model that was taught from these clips holds annotations of its own.
        if os.access(child, os.R_OK) and not ((child / "config.json").exists() and (child / "examples").is_dir()):
            yield from _folders(child, level + 1)


def _is_recording(path: Path) -> bool:
    return is_bag(path) or is_video(path) or is_depth_file(path)


def _is_annotation(path: Path) -> bool:
    if path.name.lower() in _CLASS_LISTS:
        return True
    if not (start := _ANNOTATIONS.get(path.suffix.lower())) or not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return bool(start.search(file.read(2**16)))
