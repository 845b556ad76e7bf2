"""Instances as examples: each class is an action, and a photo's instances of one action are joined."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from affordant.datasets.examples import Dataset, Example
from affordant.errors import DatasetError
from affordant.io.annotations.instances import AnnotatedPhotos
from affordant.io.annotations.shapes import Shapes
from affordant.structures.names import normalise

_DOOR_DETECT = {"door", "handle", "cabinet_door", "refrigerator_door"}


def by_action(root: Path, found: AnnotatedPhotos, labels: Mapping[str, str], is_yolo: bool) -> Dataset:
    if is_yolo and not labels and set(map(normalise, found.classes)) == _DOOR_DETECT:
        labels = {"handle": "open"}
    actions = _actions(root, found.classes, labels)
    posed = {each.label for photo in found.photos for each in photo.instances if each.keypoints}
    examples = []
    for photo in found.photos:
        owners = {each.label: each.label if is_yolo else each.belongs_to for each in photo.instances}
        shapes, own_labels = photo.by_label(posed), defaultdict(list)
        for label in filter(actions.__contains__, shapes):
            own_labels[actions[label]].append(label)
        examples += [
            Example(
                photo.path,
                action,
                normalise(owners.get(own[0], "")),
                photo.split,
                annotation=Shapes.union(shapes[label] for label in own),
                split_is_stated=bool(photo.stated_split),
            )
            for action, own in sorted(own_labels.items())
        ]
    return Dataset(root, tuple(examples), tuple(found.problems))


def relabelled(root: Path, found: AnnotatedPhotos, labels: Mapping[str, str]) -> AnnotatedPhotos:
    """With each class in one spelling. If there are `labels`, only their classes stay, under the new names."""
    names = {name: new.replace("_", " ") for name, new in _actions(root, found.classes, labels).items()}
    photos = [
        replace(photo, instances=tuple(replace(x, label=names[x.label]) for x in photo.instances if x.label in names))
        for photo in found.photos
    ]
    return AnnotatedPhotos(photos, list(dict.fromkeys(names.values())), found.problems)


def _actions(root: Path, classes: Collection[str], labels: Mapping[str, str]) -> dict[str, str]:
    """The action of each class that is kept."""
    wanted = {normalise(name): normalise(action) for name, action in (labels or {n: n for n in classes}).items()}
    actions = {name: wanted[normalise(name)] for name in classes if normalise(name) in wanted}
    if labels and classes and not actions:
        raise DatasetError(f"{root}: none of the labels is one of its classes: {', '.join(sorted(classes))}")
    return actions
