"""What teaching says of its examples: each scored as taught by the others, and what the user should know."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.naming import SAME_OBJECT, Exemplars, NameExample
from affordant.grounding.few_shot.stages import Stages
from affordant.grounding.few_shot.support import SupportExample, SupportSet
from affordant.grounding.metrics import score_map
from affordant.progress import Track
from affordant.runtime.folder import Taught, TaughtName
from affordant.structures.boxes import ious

log = logging.getLogger(__name__)

ENOUGH_EXAMPLES = 3
_MOST_SCORED = 100  # photos of one name, since each is compared with all the others


def is_news(label: str, count: int, has_changed: bool) -> bool:
    """Says so if the examples are few, or were all known."""
    if count < ENOUGH_EXAMPLES:
        log.warning("%s has only %d marked; more photos would help, and five is good.", label, count)
    if not has_changed:
        log.warning("%s was taught these examples before, so they add nothing.", label)
    return has_changed


def report_action(stages: Stages, support: SupportSet, own: Sequence[SupportExample], track: Track) -> Taught:
    """`own` are the action's latest examples, which `support` includes."""
    action, fits, count = own[0].action, [], len(support.prototypes)
    if missed := [each.name for each in own if each.is_missed]:
        log.warning(
            "%s: the model finds no object under a mark in %s. In each photo, the best such place will be an object "
            "of its own, with no name.",
            action,
            _some(missed),
        )
    positive = [each for each in own if each.targets.positive.any()] if count > 1 else []
    for each in track(positive, "Leaving one out", len(positive)):
        ((grid, _),) = stages.preview(action, support.without(each), [each.encoded])
        # Against the annotation as the patches have it, so that one smaller than a patch can be hit.
        if scores := score_map(grid, each.targets.positive):
            fits.append((scores.hit, scores.sim, Path(each.name).name))
    if not fits:
        return Taught(action, count)
    hits, similarities, _ = zip(*fits, strict=True)
    return Taught(action, count, float(np.mean(hits)), float(np.mean(similarities)), min(fits)[2])


def report_name(stages: Stages, photos: Sequence[Exemplars], own: Sequence[NameExample], track: Track) -> TaughtName:
    """`own` are the name's latest examples, which `photos` include."""
    name, scored, fits = own[0].name, own[:: -(-len(own) // _MOST_SCORED)], []
    if missed := [x.photo for x, share in zip(own, _named(stages, photos, own), strict=True) if share < 1]:
        log.warning(
            "%s: even now, the model doesn't find each marked object in %s. Such an object can be pointed out with "
            "--at, at() or your own boxes.",
            name,
            _some(missed),
        )
    if len(photos) == 1:
        return TaughtName(name, 1)
    for each in track(scored, "Leaving one out", len(scored)):
        index = find_photo(each.exemplars.fingerprint, [photo.fingerprint for photo in photos])
        (share,) = _named(stages, [photo for at, photo in enumerate(photos) if at != index], [each])
        fits.append((share, Path(each.photo).name))
    return TaughtName(name, len(photos), float(np.mean([share for share, _ in fits])), min(fits)[1])


def _named(stages: Stages, photos: Sequence[Exemplars], examples: Sequence[NameExample]) -> list[float]:
    """Of each example's objects, the share that is found and given the name."""
    results = stages.decode_name(examples[0].name, photos, [each.encoded for each in examples])
    return [
        float((ious(each.boxes, found["boxes"][found["kept"] & found["has_name"]]) > SAME_OBJECT).any(axis=1).mean())
        for each, found in zip(examples, results, strict=True)
    ]


def _some(photos: Sequence[str]) -> str:
    return ", ".join(Path(each).name for each in photos[:5]) + f" and {len(photos) - 5} more" * (len(photos) > 5)
