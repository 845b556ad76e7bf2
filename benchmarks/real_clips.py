"""Contacts and names on the real clips, against the model-labelled marks in labels/demonstrations.csv.

    python benchmarks/real_clips.py [develop] [score] [transfer]

A clip is right if a place is taught and all that are lie in its marks, wrong if any does not, and else refused.
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from common import DATA, print_table
from hands.pictures import LABELS, frames_of

import affordant
from affordant.demonstrations import Demonstration, find_demonstrations
from affordant.errors import InputError
from affordant.interaction.footage import Footage
from affordant.interaction.observer import Interaction, Observer, Seen
from affordant.io.annotations.clicks import write_clicks
from affordant.io.masks import read_mask
from affordant.recognition.untrained import Interactions, UntrainedRecogniser
from affordant.workflows.model import GroundingModel

SLACK = 4  # pixels round a mark
PHOTOS = DATA / "grounding/Seen/testset"
HANDLED = ("bottle", "cabinet door", "drawer", "laptop", "tap")  # kinds that the clips take by the same part
PARTS = {
    "bottle": "hold/bottle",
    "cabinet door": "open/cabinet",
    "drawer": "open/drawer",
    "refrigerator": "open/refrigerator",
}


@dataclass
class Marked:
    name: str
    source: str
    not_eligible: str
    objects: list[list[str]] = field(default_factory=list)  # for each interaction, the main one first
    actions: list[list[str]] = field(default_factory=list)
    places: list[np.ndarray] = field(default_factory=list)  # boxes on the first frame

    @property
    def path(self):
        return DATA / "demonstrations" / self.name


def read_marks(half: str) -> list[Marked]:
    clips: dict[str, Marked] = {}
    with (LABELS / "demonstrations.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["half"] == half):
            clip = clips.setdefault(row["clip"], Marked(row["clip"], row["source"], row["not_eligible"]))
            if not clip.not_eligible:
                clip.objects.append(row["object"].split("|"))
                clip.actions.append(row["action"].split("|"))
                clip.places.append(np.array([each.split() for each in row["places"].split("|")], int))
    return list(clips.values())


def on_first_frame(first: np.ndarray, found: Demonstration) -> np.ndarray:
    """By SIFT matches near the place, which the product does not use."""
    sift, point = cv2.SIFT.create(contrastThreshold=0.01), np.array(found.point)
    (theirs, described), (ours, wanted) = (sift.detectAndCompute(np.asarray(e), None) for e in (first, found.photo))
    pairs = [a for a, b in cv2.BFMatcher().knnMatch(wanted, described, 2) if a.distance < 0.75 * b.distance]
    pairs = sorted(pairs, key=lambda each: np.linalg.norm(ours[each.queryIdx].pt - point))[:30]
    if len(pairs) < 6:
        return point
    starts, ends = (
        np.array([keys[getattr(e, index)].pt for e in pairs])
        for keys, index in ((ours, "queryIdx"), (theirs, "trainIdx"))
    )
    return cv2.estimateAffinePartial2D(starts, ends)[0] @ np.append(point, 1)


def is_marked(clip: Marked, point: np.ndarray) -> bool:
    boxes = np.vstack([np.empty((0, 4)), *clip.places])
    return bool(((boxes[:, :2] - SLACK <= point) & (point <= boxes[:, 2:] + SLACK)).all(axis=1).any())


class Remembering(Observer):
    """Watches a clip once, for both teaching and naming."""

    last = ("", [], Seen())

    def interactions(self, footage: Footage, seen: Seen) -> list[Interaction]:
        if self.last[0] != footage.name:
            self.last = footage.name, list(super().interactions(footage, own := Seen())), own
        vars(seen).update(vars(self.last[2]))
        return self.last[1]


def or_none(job: Callable, *arguments: object, **options: object):
    try:
        return job(*arguments, **options)
    except InputError:
        return None


def transfer(
    model: GroundingModel, clip: Marked, found: list[Demonstration] | None, others: list[Marked]
) -> list[list[bool]]:
    """Hits of a model that is taught from this clip alone: on its kind's other clips, and on its kind's test photos."""
    kind = clip.objects[0][0]
    alike = [each for each in others if each is not clip and kind in HANDLED and each.objects[:1] == clip.objects[:1]]
    masks = sorted((PHOTOS / "GT" / PARTS[kind]).glob("*.png")) if kind in PARTS else []
    if not found or not (alike or masks):
        return [[False] * len(alike), [False] * len(masks)]
    with TemporaryDirectory() as folder:
        for number, each in enumerate(found):
            each.photo.save(photo := Path(folder, f"{number}.png"), compress_level=1)
            write_clicks(photo, each.photo.size, each.shapes("shown"))
        taught = model.teach(folder)
    # A kitchen has many handles, and only the one that was used is marked.
    shown = (taught.ground(first_frame(each))["shown"] for each in alike)
    on_clips = [
        any(is_marked(each, np.array(at.point)) for at in (answer, *answer.regions[:5]))
        for each, answer in zip(alike, shown, strict=True)
    ]
    photos = (next((PHOTOS / "egocentric" / PARTS[kind]).glob(f"{mask.stem}.*")) for mask in masks)
    points = (taught.ground(photo)["shown"].point for photo in photos)
    return [on_clips, [bool(read_mask(mask)[y, x]) for mask, (x, y) in zip(masks, points, strict=True)]]


@cache
def _first_frame(path: Path) -> np.ndarray:
    return frames_of(str(path))[0]


def first_frame(clip: Marked) -> np.ndarray:
    return _first_frame(clip.path)


def name_scores(named: Iterable[tuple[Marked, Interactions | None]]) -> list[str]:
    """Against each clip's main interaction: the mean over classes, then over clips. Unknown kinds are left out."""
    hits: list[dict[str, list[bool]]] = [defaultdict(list), defaultdict(list)]
    for clip, result in named:
        said = (result.object, result.affordance) if result else (None, None)
        for by_class, truth, label in zip(hits, (clip.objects[0], clip.actions[0]), said, strict=True):
            if truth[0]:
                by_class[truth[0]].append(label in truth)
    return [
        f"{np.mean([np.mean(e) for e in by_class.values()]):.0%} ({np.mean(np.concatenate([*by_class.values()])):.0%})"
        for by_class in hits
    ]


def main(*words: str) -> None:
    observer, rows, halves = Remembering(), [], {half: read_marks(half) for half in ("develop", "score")}
    model = affordant.load() if "transfer" in words else None
    for half in [each for each in halves if each in words] or halves:
        counts, named, hits = Counter(), [], []
        for clip in halves[half]:
            found = or_none(find_demonstrations, clip.path, observer=observer)
            result = or_none(UntrainedRecogniser(observer).recognize, clip.path)
            are_right = [is_marked(clip, on_first_frame(first_frame(clip), each)) for each in found or ()]
            verdict = "refused" if not found else "right" if all(are_right) else "wrong"
            print(
                clip.name,
                clip.not_eligible,
                verdict,
                *((result.object, result.affordance) if result else ()),
                flush=True,
            )
            counts[not clip.not_eligible, verdict] += 1
            if not clip.not_eligible:
                named.append((clip, result))
                hits += [transfer(model, clip, found, [*chain(*halves.values())])] if model else []
        shares = (
            f"{counts[True, each]} ({counts[True, each] / len(named):.0%})" for each in ("right", "wrong", "refused")
        )
        refused = f"{counts[False, 'refused']} of {len(halves[half]) - len(named)}"
        rows.append((half, len(named), *shares, *name_scores(named), refused))
        sure = [(clip, result) for clip, result in named if result and not result.uncertain]
        both = sum(result.object in clip.objects[0] and result.affordance in clip.actions[0] for clip, result in sure)
        print(f"{half}: both labels are right in {both} of the {len(sure)} clips that are not uncertain")
        for name, column in zip(("other clips", "photos"), zip(*hits, strict=True), strict=False):
            means = [np.mean(each) for each in column if each]
            print(f"{half}: taught from one clip, hit on {name}: {np.mean(means):.0%}, over {len(means)} clips")
    print_table(("half", "eligible", "right", "wrong", "refused", "object", "action", "others refused"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
