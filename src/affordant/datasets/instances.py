"""A COCO, CVAT, LabelMe, Pascal VOC or YOLO folder as photos with their instances."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from affordant.datasets.examples import check_folder
from affordant.datasets.yolo import read_yolo_folder
from affordant.errors import DatasetError, InputError
from affordant.files import read_text, walk
from affordant.io.annotations.coco import is_coco, read_coco
from affordant.io.annotations.cvat import is_cvat, read_cvat
from affordant.io.annotations.documents import read_json, read_xml
from affordant.io.annotations.instances import AnnotatedPhoto, AnnotatedPhotos
from affordant.io.annotations.labelme import is_labelme, read_labelme
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.voc import is_voc, read_voc
from affordant.io.annotations.yolo_config import is_class_list, is_yaml
from affordant.io.splits import SPLIT_WORDS, Split, SplitNames


def read_instances(path: str | os.PathLike[str]) -> AnnotatedPhotos:
    """Each photo of such a folder, with its instances under their own class names.

    `read_instances(folder).select("train")` also has the photos that are known to show nothing.
    """
    root = check_folder(path)
    found, _ = gather_instances(root, list(walk(root)))
    if not found.photos:
        raise DatasetError("\n".join([f"{root}: no COCO, CVAT, LabelMe, VOC or YOLO labels", *found.problems[:20]]))
    return found


def gather_instances(root: Path, files: Sequence[Path]) -> tuple[AnnotatedPhotos, bool]:
    """Also whether they are all YOLO's."""
    found, is_yolo = _read_formats(root, files)
    folders = {folder: _relative(folder, root) for folder in {photo.path.parent for photo in found.photos}}
    splits = SplitNames(folders.values())
    photos = [
        replace(photo, stated_split=photo.stated_split or splits.of(folders[photo.path.parent]))
        for photo in found.photos
    ]
    used = (each.label for photo in photos for each in (*photo.instances, *photo.negatives))
    classes = list(dict.fromkeys([*found.classes, *used]))
    return AnnotatedPhotos(list(_merged(photos)), classes, list(dict.fromkeys(found.problems))), is_yolo


def _read_formats(root: Path, files: Sequence[Path]) -> tuple[AnnotatedPhotos, bool]:
    """YOLO labels are often converted from other files, which stay. So a photo is read in one or the other."""
    yolo = read_yolo_folder(root, files)
    has_labels = any(photo.instances for photo in yolo.photos)
    if has_labels and any(path.parent == root for path in files if is_yaml(path) or is_class_list(path)):
        return yolo, True
    found = _read_documents(root, files)
    described = {photo.path for photo in found.photos}
    if has_labels or not described:
        found.photos += [photo for photo in yolo.photos if photo.path not in described]
        found.classes += yolo.classes
        found.problems += yolo.problems
    return found, not described


def _relative(folder: Path, root: Path) -> Path:
    return Path(*folder.parts[len(root.parts) :])


def _read_documents(root: Path, files: Sequence[Path]) -> AnnotatedPhotos:
    index, found = PhotoIndex(root, files), AnnotatedPhotos()
    image_sets = _read_image_sets(files, found.problems)
    # A COCO or CVAT file may be named for its split. The others are named for photos, so only their folders count.
    named: list[tuple[Path, AnnotatedPhoto]] = []

    def add_listed(path: Path, listed: AnnotatedPhotos) -> None:
        named.extend((path, photo) for photo in listed.photos)
        found.classes += listed.classes
        found.problems += listed.problems

    for path in files:
        if (suffix := path.suffix.lower()) not in (".json", ".xml") or not path.is_file():
            continue
        try:
            if not path.stat().st_size and index.namesakes(path):  # a labelling tool was stopped as it saved
                raise InputError(f"{path}: the file is empty")
            if suffix == ".xml":
                if is_cvat(tree := read_xml(path)):
                    add_listed(path, read_cvat(path, tree, index))
                elif is_voc(tree):
                    photo = read_voc(path, tree, index)
                    named.append((path.parent, replace(photo, stated_split=image_sets.get(path.with_suffix("")))))
            elif is_labelme(document := read_json(path)):
                named.append((path.parent, read_labelme(path, document, index)))
            elif is_coco(document):
                add_listed(path, read_coco(path, document, index))
        except InputError as error:
            found.problems.append(str(error))
    sources = {source: _relative(source, root) for source in {source for source, _ in named}}
    splits = SplitNames(sources.values())
    for source, photo in named:
        found.add(replace(photo, stated_split=photo.stated_split or splits.of(sources[source])))
    return found


def _read_image_sets(files: Sequence[Path], problems: list[str]) -> dict[Path, Split]:
    """VOC's `ImageSets/Main/val.txt` and the like, by the annotation file's path without its suffix."""
    lists = [
        path
        for path in files
        if path.suffix == ".txt" and path.stem.lower() in SPLIT_WORDS and path.parent.parent.name.lower() == "imagesets"
    ]
    folders = {(path.parent.parent, path.parent.name.lower()): path.parent for path in files if lists}
    splits: dict[Path, Split] = {}
    # The last one counts: Main before other tasks' lists, and train or val before trainval.
    for path in sorted(lists, key=lambda path: (path.parent.name.lower() == "main", path.stem.lower() != "trainval")):
        top = path.parents[2]
        folder = folders.get((top, "annotations"), top / "Annotations")
        try:
            names = [line.strip() for line in read_text(path).splitlines()]
        except InputError as error:
            problems.append(str(error))
            continue
        splits |= {folder / name: SPLIT_WORDS[path.stem.lower()] for name in names}
    return splits


def _merged(photos: list[AnnotatedPhoto]) -> Iterator[AnnotatedPhoto]:
    """A photo that several files describe, once for each split that they state."""
    by_path = defaultdict(list)
    for photo in photos:
        by_path[photo.path].append(photo)
    for group in by_path.values():
        for split in dict.fromkeys(each.stated_split for each in group if each.stated_split) or [None]:
            first, *others = (each for each in group if each.stated_split in (split, None))
            for other in others:
                first = _joined(first, other)
            yield replace(first, stated_split=split) if others else first


def _joined(first: AnnotatedPhoto, second: AnnotatedPhoto) -> AnnotatedPhoto:
    """COCO's files of instances and of keypoints hold the same objects, which are known by their boxes."""
    instances = list(first.instances)
    known = {(each.label, each.box): at for at, each in enumerate(instances)}
    for each in second.instances:
        if (at := known.get((each.label, each.box))) is None:
            instances.append(each)
        else:
            finer = instances[at] if instances[at].has_outline else each
            instances[at] = replace(finer, keypoints=instances[at].keypoints or each.keypoints)
    return AnnotatedPhoto(
        first.path, tuple(instances), first.negatives + second.negatives, None, first.problems + second.problems
    )
