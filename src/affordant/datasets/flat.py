"""Layouts in which the marks, not the folders, name the action: YOLO, LabelMe, COCO, and saliency maps."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from affordant.datasets.examples import Dataset, Example, split_by_name
from affordant.errors import DatasetError, InputError
from affordant.files import walk
from affordant.io.annotations import yolo
from affordant.io.annotations.files import AnnotatedPhoto, read_annotations
from affordant.io.annotations.shapes import MaskFile, Shapes
from affordant.io.images import is_photo
from affordant.io.splits import Split, split_of
from affordant.structures.names import normalise

SALIENCY = "saliency"  # the one "action" of a folder of photos and maps
_DOOR_DETECT = {"door", "handle", "cabinet_door", "refrigerator_door"}


def read_yolo(root: Path, labels: Mapping[str, str]) -> Dataset | None:
    class_names = yolo.read_class_names(root)
    if class_names is None:
        return None
    if not labels and set(map(normalise, class_names)) == _DOOR_DETECT:
        labels = {"handle": "open"}
    actions = _actions(root, class_names, labels)
    files = list(walk(root))
    label_files = {_key(root, path): path for path in files if path.suffix.lower() == ".txt"}
    photos = {_key(root, path): path for path in files if is_photo(path)}
    examples: list[Example] = []
    orphans = []
    for key, photo in photos.items():
        try:
            shapes = yolo.read_shapes(label_files[key], class_names) if key in label_files else {}
        except InputError as error:
            orphans.append(str(error))
            continue
        examples += _examples(AnnotatedPhoto(photo, shapes, {name: name for name in shapes}), photo, actions, root)
    unused = (path for key, path in label_files.items() if key not in photos and path.parent != root)
    orphans += [f"{path}: labels with no photo" for path in unused if path.name.lower() != "classes.txt"]
    return Dataset(root, tuple(examples), tuple(orphans))


def read_saliency(root: Path) -> Dataset | None:
    pictures = [path for path in walk(root) if is_photo(path)]
    maps = {_key(root, path): path for path in pictures if "maps" in _folders(root, path)}
    photos = {_key(root, path): path for path in pictures if "maps" not in _folders(root, path)}
    if not maps:
        return None
    examples = [
        Example(photo, SALIENCY, "", _split(root, photo), annotation=MaskFile(maps[key]))
        for key, photo in photos.items()
        if key in maps
    ]
    orphans = [f"{path}: a map with no photo" for key, path in maps.items() if key not in photos]
    orphans += [f"{path}: a photo with no map" for key, path in photos.items() if key not in maps]
    return Dataset(root, tuple(examples), tuple(orphans))


def read_annotated(root: Path, labels: Mapping[str, str]) -> Dataset | None:
    files = list(walk(root))
    found = [(path, each) for path in files if path.suffix.lower() == ".json" for each in read_annotations(path)]
    if not found:
        return None
    actions = _actions(root, {label for _, each in found for label in each.shapes}, labels)
    by_name = defaultdict(list)
    for photo in filter(is_photo, files):
        by_name[photo.name.lower()].append(photo)
    examples: list[Example] = []
    orphans = []
    for path, annotated in found:
        orphans += annotated.problems
        # A COCO file may be named for its split; a LabelMe file is named for its photo.
        stated_split = split_of(path.relative_to(root) if annotated.objects else path.parent.relative_to(root))
        candidates = _narrow(by_name[annotated.photo.name.lower()], root, path.parent, annotated.photo, stated_split)
        if len(candidates) == 1:
            examples += _examples(annotated, candidates[0], actions, root, stated_split)
        else:
            cause = "matches several photos" if candidates else "is missing"
            orphans.append(f"{path}: its photo {annotated.photo} {cause}")
    return Dataset(root, tuple(examples), tuple(orphans))


def _narrow(namesakes: list[Path], root: Path, beside: Path, stated: Path, split: Split | None) -> list[Path]:
    """Tools record paths from wherever they were run. So a name decides, unless several photos share it."""
    if len(namesakes) < 2:
        return namesakes
    exact = [photo for photo in namesakes if photo.resolve() == (beside / stated).resolve()]
    same_ending = [photo for photo in namesakes if photo.parts[-len(stated.parts) :] == stated.parts] or namesakes
    same_split = [photo for photo in same_ending if split_of(photo.parent.relative_to(root)) == split]
    return exact or same_split or same_ending


def _examples(
    annotated: AnnotatedPhoto, photo: Path, actions: Mapping[str, str], root: Path, split: Split | None = None
) -> Iterator[Example]:
    split = split or split_of(photo.parent.relative_to(root))
    for action in sorted({actions[label] for label in annotated.shapes if label in actions}):
        own = [label for label in annotated.shapes if actions.get(label) == action]
        marks = sum((annotated.shapes[label] for label in own), Shapes())
        name = normalise(annotated.objects.get(own[0], ""))
        yield Example(photo, action, name, split or split_by_name(photo), annotation=marks, split_is_stated=bool(split))


def _actions(root: Path, classes: Collection[str], labels: Mapping[str, str]) -> dict[str, str]:
    """The action of each class that is kept."""
    wanted = {normalise(name): normalise(action) for name, action in (labels or {n: n for n in classes}).items()}
    actions = {name: wanted[normalise(name)] for name in classes if normalise(name) in wanted}
    if labels and not actions:
        raise DatasetError(f"{root}: none of the labels is one of its classes: {', '.join(sorted(classes))}")
    return actions


def _folders(root: Path, path: Path) -> list[str]:
    return [part.lower() for part in path.relative_to(root).parts[:-1]]


def _key(root: Path, path: Path) -> tuple[str, ...]:
    """The same for images/val/a.jpg and labels/val/a.txt."""
    return (*(part for part in _folders(root, path) if part not in ("images", "labels", "maps")), path.stem)


def _split(root: Path, photo: Path) -> Split:
    return split_of(photo.parent.relative_to(root)) or split_by_name(photo)
