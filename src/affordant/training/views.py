"""Square crops of labelled photos, encoded once, for a head that learns on a frozen encoder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, Area, LabelledObject, Scene
from affordant.datasets.scenes import places_of
from affordant.io.images import read_photo
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Box, Floats
from affordant.structures.mask import Bitmap
from affordant.training.features import FeatureCache
from affordant.training.targets import FULL, UNKNOWN

CELLS = 2  # of a target, along a patch's side
_ENOUGH = 70  # objects of a kind
_LEAST_PLACE, _DOUBTFUL = 0.05, 0.3  # shares of a cell: for a place to be shown, and for the cell to be unknown
_WHOLE_OBJECT, _PART, _ANNOTATED = range(3)  # a place's rank


@dataclass(frozen=True, eq=False)
class View:
    tokens: Path
    actions: list[int]  # those that have a place in it
    places: NDArray[np.int8]  # for each of them, cells x cells: from 0 to FULL, or UNKNOWN


def plan_views(scenes: Sequence[Scene], repeats: int) -> list[tuple[Scene, int]]:
    """Each photo with its number of views: `repeats` if it has an annotated place, one if it adds to a scarce kind."""
    planned, seen = [], Counter[str]()
    annotated_first = sorted(scenes, key=lambda scene: (not _is_annotated(scene), scene.key))
    for scene in annotated_first:
        names = [each.name for each in scene.objects if each.score >= SURE]
        if _is_annotated(scene) or any(seen[name] < _ENOUGH for name in names):
            planned.append((scene, repeats if _is_annotated(scene) else 1))
        if not _is_annotated(scene):
            seen.update(names)
    return planned


def make_views(scene: Scene, count: int, side: int, kinds: Kinds, features: FeatureCache, seed: int) -> list[View]:
    """`side` is in patches. The first view is all of the photo. One that shows no known place is left out."""
    photo, random = read_photo(scene.photo, PATCH * side), np.random.default_rng([seed, int(scene.key, 16)])
    sure = [each for each in scene.objects if each.score >= SURE]
    drawn = [places_of(each, scene.size, kinds) for each in sure]
    wanted = _wanted_places(scene, sure, drawn, kinds)
    views = []
    for index in range(count):
        box = _crop(scene, [place for place, _ in wanted.values()], random) if index else (0, 0, *scene.size)
        turns = int(random.integers(4)) if index and len(sure) < 3 and random.random() < 0.3 else 0

        def turned(values: NDArray[Any], turns: int = turns, step: int = (-1) ** index) -> NDArray[Any]:
            return np.ascontiguousarray(np.rot90(values[:, ::step], turns))

        places = {}
        for action, (place, doubtful) in wanted.items():
            shares, doubts = (turned(_shares(each, box, CELLS * side)) for each in (place, doubtful))
            if shares.max() > _LEAST_PLACE:
                levels = np.rint(FULL * shares / shares.max())
                places[kinds.actions.index(action)] = np.where((doubts > _DOUBTFUL) & (levels == 0), UNKNOWN, levels)
        if places:
            tokens = features.path(turned(photo.resized((PATCH * side,) * 2, box)))
            views.append(View(tokens, list(places), np.array(list(places.values()), np.int8)))
    return views


def _is_annotated(scene: Scene) -> bool:
    return any(part.is_given for each in scene.objects for part in each.parts)


def _wanted_places(
    scene: Scene, sure: Sequence[LabelledObject], drawn: Sequence[tuple[Bitmap, dict[str, Bitmap]]], kinds: Kinds
) -> dict[str, tuple[Bitmap, Bitmap]]:
    """For each action, the places that someone who asks about this photo means, and where others may lie unlabelled.

    A dataset's own annotations come first, then parts, and only then whole objects.
    """
    wanted, nowhere = {}, np.zeros(scene.size[::-1], bool)
    unsure = [Area(each.box).bitmap(scene.size) for each in scene.objects if each.score < SURE]
    for action in dict.fromkeys(action for _, places in drawn for action in places):
        ranked: dict[int, Bitmap] = {}
        doubtful = np.any([nowhere, *unsure], axis=0)
        for each, (body, places) in zip(sure, drawn, strict=True):
            choices = getattr(kinds.find(each.name), "actions", {}).get(action)
            if (place := places.get(action)) is not None:
                is_given = any(part.is_given and part.name in (action, *(choices or ())) for part in each.parts)
                rank = _ANNOTATED if is_given else _WHOLE_OBJECT if place is body else _PART
                ranked[rank] = ranked.get(rank, nowhere) | place
            elif choices and not each.is_examined:
                doubtful |= body
        wanted[action] = ranked[max(ranked)], nowhere if _ANNOTATED in ranked else doubtful
    return wanted


def _crop(scene: Scene, places: Sequence[Bitmap], random: np.random.Generator) -> Box:
    """Round a pixel of one of the places, and nearer to a square than the photo is."""
    whole = np.array(scene.size)
    extent = np.sqrt(whole * whole.min()) * random.uniform(0.55, 1) * np.exp(random.normal(0, 0.08, 2))
    extent = np.clip(extent, 1, whole).astype(int)
    marked = np.argwhere(places[int(random.integers(len(places)))]) if places else np.empty((0, 2))
    middle = random.choice(marked)[::-1] if len(marked) else whole / 2
    corner = np.clip(middle - extent * random.uniform(0.2, 0.8, 2), 0, whole - extent).astype(int)
    return tuple(np.hstack([corner, corner + extent]).tolist())


def _shares(bitmap: Bitmap, box: Box, side: int) -> Floats:
    picture = Image.fromarray(bitmap[box[1] : box[3], box[0] : box[2]] * np.uint8(255))
    return np.divide(np.asarray(picture.resize((side, side), Image.Resampling.BOX)), 255, dtype=np.float32)
