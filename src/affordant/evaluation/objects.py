"""Scores a model on scenes: which objects it finds and names, and whether each one's point is on the right part."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, LabelledObject, Scene
from affordant.datasets.scenes import places_of
from affordant.structures.arrays import Point
from affordant.structures.boxes import ious
from affordant.structures.grounding import Grounding
from affordant.structures.mask import Bitmap

MOST_REPORTED = 30
MATCH = 0.5  # IoU
LEAST_SIDE = 1 / 15  # of the photo's: an object is scored if its width or its height is this
NOT_SCORED = frozenset({"bicycle", "motorcycle", "potted plant", "dining table", "book"})
_SLACK = 2  # pixels round a mask that count as on it


@dataclass
class SceneScores:
    """Each list has a truth value for each case.

    Attributes:
        found: For each of the datasets' own objects: a reported box matches it.
        named: And such a box has its name.
        precise: For each reported object with a name among the dataset's classes: it matches one of its boxes.
        on_object: By (kind, action), for the datasets' own objects: some region's point is on it.
        on_part: By action, for model-labelled parts: the matching object offers it, with its point on the part.
            None where no object matches.
    """

    kinds: Kinds
    found: list[bool] = field(default_factory=list)
    named: list[bool] = field(default_factory=list)
    precise: list[bool] = field(default_factory=list)
    on_object: dict[tuple[str, str], list[bool]] = field(default_factory=lambda: defaultdict(list))
    on_part: dict[str, list[bool | None]] = field(default_factory=lambda: defaultdict(list))

    def add(self, scene: Scene, result: Grounding, classes: Iterable[str]) -> None:
        """`classes` are the kinds that the scene's dataset marks. A model without objects finds none."""
        reported = result.objects[:MOST_REPORTED] if result.scene else []
        overlaps = ious([each.box for each in scene.objects], [each.box for each in reported])
        given, marked = [each.index is not None for each in scene.objects], set(classes)
        self.precise += [
            bool((overlaps[given, at] >= MATCH).any()) for at, each in enumerate(reported) if each.name in marked
        ]
        for each, row in zip(scene.objects, overlaps, strict=True):
            if each.score < SURE or not _is_large(each, scene):
                continue
            body, places = places_of(each, scene.size, self.kinds)
            matches = [reported[at] for at in np.argsort(-row) if row[at] >= MATCH]
            if each.index is not None and each.name not in NOT_SCORED:
                self.found.append(bool(matches))
                self.named.append(any(match.name == each.name for match in matches))
                for action in {"hold", "press"} & set(result):
                    self.on_object[each.name, action].append(any(_is_on(body, r.point) for r in result[action].regions))
            for action in places.keys() & set(result) if each.is_examined else ():
                own = matches[0][action] if matches else None
                self.on_part[action].append(own and own.present and _is_on(places[action], own.point))

    def summary(self) -> dict[str, float]:
        parts = [bool(each) for own in self.on_part.values() for each in own]
        cases = {"found": self.found, "named": self.named, "precision": self.precise, "on_part": parts}
        return {name: float(np.mean(values)) for name, values in cases.items() if values}


def _is_large(labelled: LabelledObject, scene: Scene) -> bool:
    return bool((np.subtract(labelled.box[2:], labelled.box[:2]) / scene.size).max() >= LEAST_SIDE)


def _is_on(mask: Bitmap, point: Point) -> bool:
    x, y = point
    return bool(mask[max(y - _SLACK, 0) : y + _SLACK + 1, max(x - _SLACK, 0) : x + _SLACK + 1].any())
