"""Scores the object that a marked part is on. A dataset of parts has no boxes of whole objects to match."""

from contextlib import suppress
from typing import NamedTuple

from affordant.datasets import Example
from affordant.errors import UnknownNameError
from affordant.structures.arrays import Floats, fit_within, resize_map
from affordant.structures.grounding import Grounding
from affordant.structures.window import Window

_SIDE = 224
_COVERED = 0.5  # of the part, by an object's mask


class OwnerScores(NamedTuple):
    found: bool  # an object covers the part
    named: bool | None  # and has the dataset's name for it; None if there is none, or the model has no such kind


def score_owner(result: Grounding, example: Example, truth: Floats) -> OwnerScores:
    """`truth` is a map of the whole photo, at any size, and not empty."""
    size = fit_within(result.size, _SIDE)
    levels = resize_map(truth, size)
    part = levels >= levels.max() / 2
    owners = [
        each
        for each in result.objects
        if (Window(result.size, each.extent.covers).scaled(size).paint(each.extent.cells)[part] > 0.5).mean()
        >= _COVERED
    ]
    named = None
    with suppress(UnknownNameError):
        named = any(each in owners for each in result.find(example.object)) if example.object else None
    return OwnerScores(bool(owners), named)
