"""The splits that a YOLO dataset lists: folders and text files in its YAML file, or Darknet's `train.txt`."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from affordant.errors import InputError
from affordant.files import read_text, walk
from affordant.io.annotations.photo_index import Parts, PhotoIndex, joined, portable, tails_of, twin
from affordant.io.annotations.yolo_config import YoloConfig
from affordant.io.images import is_photo
from affordant.io.splits import SPLIT_WORDS, Split, split_of

log = logging.getLogger(__name__)


def listed_photos(
    index: PhotoIndex, configs: Sequence[YoloConfig], files: Sequence[Path], problems: list[str]
) -> tuple[dict[Path, list[Split]], set[Path]]:
    """Each listed photo's splits, and the YAML files whose training photos were found, so that no others count."""
    splits: dict[Path, dict[Split, None]] = defaultdict(dict)
    complete = set()
    for config in configs:
        for split, entries in config.splits.items():
            for entry in entries:
                place = _locate(index.root, config, entry)
                photos = [] if place is None else _photos_in(index, place, _folder(index.root, config), problems)
                if not photos:  # exports list splits that they don't have
                    log.warning("%s: found no photos at `%s: %s`", config.file, split, entry)
                elif split == "train":
                    complete.add(config.file)
                for photo in photos:
                    splits[photo][split] = None
    for path in files if not any(config.splits for config in configs) else ():
        if (
            path.suffix == ".txt"
            and path.stem.lower() in ("train", "val", "valid", "test")
            and not index.namesakes(path)
        ):
            for photo in _photos_in(index, index.parts(path), (), []):
                splits[photo][SPLIT_WORDS[path.stem.lower()]] = None
    return {photo: list(own) for photo, own in splits.items()}, complete


def outside_files(root: Path, config: YoloConfig) -> list[Path]:
    """The photos and labels that a YAML file points to beyond the folder that was given."""
    folders: set[Parts] = set()
    for entry in (entry for entries in config.splits.values() for entry in entries):
        place = _locate(root, config, entry)
        if place is None:
            continue
        path, own = root.joinpath(*place), {place}
        if path.is_file():
            lines = [path.name] if is_photo(path) else _lines(path, [])
            own = {joined(place[:-1], portable(line))[:-1] for line in lines}
        folders |= {
            each for folder in own if folder[:1] == ("..",) for each in (folder, twin(folder, "images", "labels"))
        }
    paths = (root.joinpath(*folder) for folder in sorted(folders))
    # A folder that holds the dataset itself may be a whole disk.
    beyond = [path for path in paths if os.path.isdir(path) and not root.resolve().is_relative_to(path.resolve())]  # noqa: PTH112
    return list(dict.fromkeys(file for path in beyond for file in walk(path)))


def _folder(root: Path, config: YoloConfig) -> Parts:
    return config.file.parts[len(root.parts) : -1]


def _locate(root: Path, config: YoloConfig, entry: str) -> Parts | None:
    """Relative to `root`. What is inside comes first: these paths are mostly from where the dataset once was."""
    home, own = _folder(root, config), portable(entry)
    stated = own if own[:1] == ("/",) else portable(config.base) + own
    if stated[:1] == ("/",):
        exact = Path(os.path.relpath(Path(*stated), root.resolve())).parts
    else:
        exact = tuple(part for part in joined(home, stated) if part != ".")
    inside = [] if exact[:1] == ("..",) else [exact]
    moved = [home + tail for tail in _ends(stated, own, config.file.resolve().parent.name)]
    places = [*inside, *moved, exact, *([] if own else [home])]
    return next((place for place in places if os.path.exists(root.joinpath(*place))), None)  # noqa: PTH110 (raises less)


def _ends(stated: Parts, own: Parts, home: str) -> Iterator[Parts]:
    """`valid/images` and `day2/images` are not cut to `images`, which would be other photos."""
    for tail in tails_of(stated):
        cut = stated[-len(tail) - 1] if len(tail) < len(stated) else ""
        if len(tail) < len(own) and split_of(PurePath(cut)):
            return
        if len(tail) >= min(len(own), 2) or cut in ("..", home) or own[0] == "/":
            yield tail


def _photos_in(index: PhotoIndex, place: Parts, home: Parts, problems: list[str]) -> list[Path]:
    path = index.root.joinpath(*place)
    if not path.is_file():
        return list(index.below(place))
    if is_photo(path):
        return index.at((), place)
    lines = _lines(path, problems)
    photos, find = [], index.find_listed(path, lines)
    for line in lines:
        try:
            photos += index.at(place[:-1], portable(line)) or index.at(home, portable(line)) or [find(line)]
        except InputError as error:
            problems.append(str(error))
    return photos


def _lines(path: Path, problems: list[str]) -> list[str]:
    try:
        return [line.strip() for line in read_text(path).splitlines() if line.strip() and line[0] != "#"]
    except InputError as error:
        problems.append(str(error))
        return []
