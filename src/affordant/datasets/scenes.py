"""Joins what datasets say of their photos' objects and parts with what models have labelled in them."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from affordant.datasets.agd20k import read_agd20k
from affordant.datasets.examples import check_folder
from affordant.datasets.instances import gather_instances
from affordant.datasets.kinds import BODY, RIM, Kinds
from affordant.datasets.scene_labels import SURE, Area, LabelledObject, Part, Scene
from affordant.errors import InputError
from affordant.files import sha256, walk
from affordant.io.annotations.instances import Instance
from affordant.io.annotations.shapes import Annotation
from affordant.io.depth import is_depth_file
from affordant.io.images import is_photo, read_photo
from affordant.io.splits import Split, SplitNames
from affordant.progress import Track, silent
from affordant.structures.arrays import Box, Size
from affordant.structures.boxes import areas, in_pixels, intersections, ious
from affordant.structures.mask import Bitmap
from affordant.structures.names import normalise

log = logging.getLogger(__name__)

_SPLITS: tuple[Split, ...] = ("train", "val", "test")


class _Found(NamedTuple):
    photo: Path
    split: Split | None
    instances: Sequence[Instance] = ()
    places: Mapping[str, Annotation] = {}  # by action


def gather_scenes(
    folders: Sequence[Path], labels: Mapping[str, Scene], kinds: Kinds, track: Track = silent
) -> list[Scene]:
    """Each photo of the folders once. They may have any dataset's layout, or no annotations at all.

    A class that is a kind gives objects; one that is a part gives a part of the object round it. Other
    classes, such as people, are background. A photo that is in two splits counts for the one that is more held out.
    A photo whose annotations have changed since it was labelled loses its `labels`, which were made to fit the old.
    """
    by_key: dict[str, list[tuple[Path, _Found]]] = {}
    for folder in folders:
        photos = list(_photos(check_folder(folder)))
        classes = {each.label for found in photos for each in found.instances}
        if unknown := sorted(each for each in classes if not (kinds.find(each) or _is_part(each, kinds))):
            log.warning(
                "%s: not in the table of kinds (--kinds), and so taken as background: %s", folder, ", ".join(unknown)
            )
        for found in photos:
            by_key.setdefault(sha256(found.photo)[:16], []).append((folder, found))
    scenes, changed = [], []
    for key, copies in track(by_key.items(), "Reading annotations", len(by_key)):
        instances = [each for _, found in copies for each in found.instances]
        known, annotations = labels.get(key) or Scene(key), _digest(instances)
        if known.annotations not in ("", annotations):
            known = Scene(key, known.split)
            changed.append(copies[0][1].photo)
        split = max((found.split or known.split for _, found in copies), key=_SPLITS.index)
        try:
            size = read_photo(copies[0][1].photo, min_side=1).size
            for each in instances:
                each.shapes.check_fits(size)
            objects = _objects(instances, known.objects, size, kinds)
            for each in instances:
                if _is_part(each.label, kinds):
                    area = _outline(each, size) or Area(in_pixels(each.box, (0, 0, *size))[0])
                    _attach_part(objects, Part(normalise(each.label), area, is_given=True), kinds)
            for action, annotation in (place for _, found in copies for place in found.places.items()):
                _attach_place(objects, action, annotation.render(size) > 0.5, kinds)
        except InputError as error:
            log.warning("Skipped %s", error)
            continue
        folder, found = copies[0]
        known = replace(known, split=split, objects=objects, annotations=annotations)
        scenes.append(replace(known, photo=str(found.photo), source=folder.name, size=size))
    if changed:
        log.warning(
            "The annotations of %d photos, such as %s, have changed, so their labels are out of date.",
            len(changed),
            changed[0],
        )
    return scenes


def places_of(labelled: LabelledObject, size: Size, kinds: Kinds) -> tuple[Bitmap, dict[str, Bitmap]]:
    """The object's mask, and where each action happens as far as that is known: all height x width."""
    kind = kinds.find(labelled.name)
    assert kind
    body = (labelled.outline or Area(labelled.box)).bitmap(size)
    parts: dict[str, Bitmap] = {}
    for part in labelled.parts:
        drawn = part.area.bitmap(size)
        if not part.area.size and not part.is_given and (drawn & body).sum() > drawn.sum() / 8:
            drawn &= body  # a box round one end of a slanted tool
        parts[part.name] = parts.get(part.name, False) | drawn
    for drawn in parts.values():  # segmenters often leave handles and knobs out
        body = body | drawn
    places = {}
    for action, choices in kind.actions.items():
        # Unless someone has looked, a part that isn't listed may still be there.
        possible = choices if labelled.is_examined else choices[:1]
        if name := next((each for each in (action, *possible) if each in parts or each in (BODY, RIM)), None):
            places[action] = parts.get(name, body)
    return body, places


def propose(scene: Scene, name: str, box: Box, score: float) -> LabelledObject | None:
    """Add an object, unless a surer one is there already. It replaces the doubtful ones in its place."""
    if min(box[2] - box[0], box[3] - box[1]) < 2:
        return None
    boxes = [each.box for each in scene.objects]
    inside = intersections(box, boxes)[0] / np.minimum(areas(box), areas(boxes))
    rivals = [
        each
        for each, overlap, share in zip(scene.objects, ious(box, boxes)[0], inside, strict=True)
        if overlap > 0.45 or (each.name == name and share > 0.8)
    ]
    if any(each.score >= min(score, SURE) or each.index is not None for each in rivals):
        return None
    new = LabelledObject(name, box, score=round(score, 2))
    scene.objects = [*(each for each in scene.objects if not any(each is rival for rival in rivals)), new]
    return new


def _photos(root: Path) -> Iterator[_Found]:
    if dataset := read_agd20k(root, "combined"):
        for each in dataset.examples:
            yield _Found(each.photo, each.split, places={each.action: each.annotation} if each.annotation else {})
        return
    files = list(walk(root))
    annotated = gather_instances(root, files)[0]
    for problem in annotated.problems:
        log.warning("Skipped %s", problem)
    yield from (_Found(each.path, each.split, each.instances) for each in annotated.photos)
    seen = {each.path for each in annotated.photos}
    others = {path: path.parent.relative_to(root) for path in files if is_photo(path) and path not in seen}
    splits = SplitNames(others.values())
    yield from (_Found(path, splits.of(folder)) for path, folder in others.items() if not is_depth_file(path))


def _is_part(label: str, kinds: Kinds) -> bool:
    return normalise(label) in kinds.parts - {BODY, RIM} and not kinds.find(label)


def _digest(instances: Sequence[Instance]) -> str:
    stated = [(normalise(each.label), [round(edge, 3) for edge in each.box]) for each in instances]
    return hashlib.sha256(json.dumps(stated).encode()).hexdigest()[:8]


def _objects(
    instances: Sequence[Instance], labelled: Sequence[LabelledObject], size: Size, kinds: Kinds
) -> list[LabelledObject]:
    by_index, objects = {each.index: each for each in labelled}, []
    for index, instance in enumerate(instances):
        if kind := kinds.find(instance.label):
            known = by_index.get(index) or LabelledObject(kind.name, index=index, score=0.0 if instance.is_crowd else 1)
            outline, (box,) = _outline(instance, size), in_pixels(instance.box, (0, 0, *size))
            objects.append(replace(known, box=box, outline=outline or known.outline, outline_is_given=bool(outline)))
    objects += [each for each in labelled if each.index is None]
    return [replace(each, parts=list(each.parts)) for each in objects if kinds.find(each.name)]


def _attach_part(objects: Sequence[LabelledObject], part: Part, kinds: Kinds) -> None:
    """To the smallest object that holds most of it and has such a part, in place of a model's label for the same."""
    box = part.area.box
    holders = [
        each
        for each in objects
        if each.score >= SURE
        and intersections(box, each.box).item() > 0.5 * areas(box).item()
        and any(part.name in parts for parts in getattr(kinds.find(each.name), "actions", {}).values())
    ]
    with suppress(ValueError):
        holder = min(holders, key=lambda each: areas(each.box).item())
        others = (old for old in holder.parts if old.is_given or not intersections(box, old.area.box).item())
        holder.parts = [*others, part]


def _attach_place(objects: Sequence[LabelledObject], action: str, bitmap: Bitmap, kinds: Kinds) -> None:
    """To each object whose labelled part it agrees with. A cup marked for hold on its body keeps its handle."""
    for each in objects:
        kind = kinds.find(each.name)
        if kind and (choices := kind.actions.get(action)) and each.is_examined:
            left, top, right, bottom = each.box
            area = Area.of(bitmap[top:bottom, left:right], (left, top))
            named = [[part.area.box for part in each.parts if part.name == name] for name in choices]
            boxes = np.array(next(filter(None, named), [each.box] * (BODY in choices or RIM in choices)))
            if area and boxes.size and ious(area.box, [*boxes.min(axis=0)[:2], *boxes.max(axis=0)[2:]]).item() > 0.4:
                each.parts.append(Part(action, area, is_given=True))


def _outline(instance: Instance, size: Size) -> Area | None:
    return Area.of(instance.render(size) > 0.5) if instance.has_outline else None
