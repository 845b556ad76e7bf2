"""A YOLO folder: which text files are labels, what their classes are called, and which photos they are for."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

from affordant.datasets.yolo_splits import listed_photos, outside_files
from affordant.errors import InputError
from affordant.io.annotations.instances import AnnotatedPhoto, AnnotatedPhotos, Instance
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.yolo import read_yolo, starts_like_labels
from affordant.io.annotations.yolo_config import YoloConfig, choose_config, is_class_list, is_yaml, read_class_list
from affordant.structures.names import normalise

log = logging.getLogger(__name__)

_Value = TypeVar("_Value")


def read_yolo_folder(root: Path, files: Sequence[Path]) -> AnnotatedPhotos:
    """Nothing, if no file names the classes."""
    try:
        configs = _read_configs(files)
    except InputError:
        if any(starts_like_labels(path) for path in files if path.suffix.lower() == ".txt" and path.is_file()):
            raise
        return AnnotatedPhotos()  # with no labels, it is some other YAML
    files = [*files, *(path for config in configs.values() for path in outside_files(root, config))]
    class_lists = {path.parent: path for path in reversed(files) if is_class_list(path) and path.is_file()}
    found = AnnotatedPhotos()
    if not configs and not class_lists:
        return found
    index = PhotoIndex(root, files)

    @cache
    def described(labels: Path, photos: Path) -> tuple[YoloConfig | None, dict[int, str]]:
        config = _nearest(configs, labels) or _sole(configs)
        class_list = _nearest(class_lists, labels) or _nearest(class_lists, photos)
        names = _class_names(config, class_list or (None if config else _sole(class_lists)))
        found.classes += names.values()
        return config, names

    labelled: dict[Path, tuple[Instance, ...] | None] = {}  # None where the file is wrong
    config_of: dict[Path, YoloConfig | None] = {}
    for path, photo in _label_files(files, index, found.problems):
        config, names = described(path.parent, photo.parent)
        if not names and not starts_like_labels(path):
            continue
        config_of[photo.parent] = config
        try:
            labelled[photo] = read_yolo(path, names, config.pose if config else None)
        except InputError as error:
            labelled[photo] = None
            found.problems.append(str(error))
    if not labelled:
        return found

    splits, complete = listed_photos(index, list(configs.values()), files, found.problems)
    # A photo with no file, among labelled ones, shows nothing.
    neighbours = (each for photo in {p.parent: p for p in labelled}.values() for each in index.beside(photo))
    unlisted: dict[Path, list[Path]] = defaultdict(list)
    for photo in dict.fromkeys([*neighbours, *labelled, *splits]):
        instances, config = labelled.get(photo, ()), config_of.get(photo.parent)
        if config and config.file in complete and photo not in splits:
            unlisted[config.file] += [photo] if instances else []
        elif instances is not None:
            found.photos += [AnnotatedPhoto(photo, instances, stated_split=each) for each in splits.get(photo, [None])]
    for file, photos in unlisted.items():
        if photos:
            log.warning(
                "%s: none of its splits lists %d labelled photos, such as %s; left out", file, len(photos), photos[0]
            )
    return found


def _read_configs(files: Sequence[Path]) -> dict[Path, YoloConfig]:
    """By folder."""
    by_folder = defaultdict(list)
    for path in files:
        if is_yaml(path) and path.is_file():
            by_folder[path.parent].append(path)
    configs: dict[Path, YoloConfig] = {}
    for folder in sorted(by_folder, key=lambda folder: len(folder.parts)):
        # Below a dataset's own file there are runs and copies, unless they have labels of their own.
        is_own = not _nearest(configs, folder) or (folder / "labels").is_dir() or (folder / "train").is_dir()
        if is_own and (config := choose_config(by_folder[folder])):
            configs[folder] = config
    return configs


def _nearest(by_folder: Mapping[Path, _Value], folder: Path) -> _Value | None:
    return next((by_folder[above] for above in (folder, *folder.parents) if above in by_folder), None)


def _sole(by_folder: Mapping[Path, _Value]) -> _Value | None:
    return next(iter(by_folder.values())) if len(by_folder) == 1 else None


def _class_names(config: YoloConfig | None, class_list: Path | None) -> dict[int, str]:
    listed = read_class_list(class_list) if class_list else {}
    if not config or not class_list:
        return config.names if config else listed
    numbers = {normalise(name): number for number, name in config.names.items()}
    for number, name in listed.items():
        if normalise(config.names.get(number, "")) != normalise(name) and normalise(name) in numbers:
            raise InputError(
                f"{class_list}: {name} is class {number} here, but {numbers[normalise(name)]} in {config.file}; "
                "correct or remove one of them"
            )
    return config.names | listed if class_list.parent == config.file.parent else listed | config.names


def _label_files(files: Sequence[Path], index: PhotoIndex, problems: list[str]) -> list[tuple[Path, Path]]:
    """Each with its photo. Of several for one photo, that in `labels` counts, as in Ultralytics."""
    by_photo = defaultdict(list)
    for path in files:
        if path.suffix.lower() == ".txt" and not is_class_list(path) and path.is_file():
            try:
                by_photo[index.find_namesake(path)].append(path)
            except InputError as error:
                if starts_like_labels(path):
                    problems.append(str(error) if index.namesakes(path) else f"{path}: labels with no photo")
    pairs = []
    for photo, paths in by_photo.items():
        if len(paths) > 1:
            paths = [path for path in paths if "labels" in index.parts(path)] or paths
        if len(paths) > 1:
            problems.append(f"{photo}: has several label files: {', '.join(map(str, paths))}")
        else:
            pairs.append((paths[0], photo))
    return pairs
