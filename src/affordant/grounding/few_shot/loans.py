"""A taught part that is also a base action's, such as a handle, borrows that action's map.

The base has seen hundreds of handles, and the examples show a few. A part that is no action's borrows nothing.
"""

from typing import NamedTuple

import numpy as np

from affordant.grounding import heat
from affordant.grounding.few_shot.support import SupportSet
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Value, op
from affordant.structures.arrays import Floats

MOST_LENDERS = 3
_KINSHIP = 0.1, 0.3  # at which an action starts to lend, and lends in full
_HEIGHT_SHARE = 0.9  # of a map's height, that is the lenders'


class Borrowed(NamedTuple):
    maps: Value  # K x taught actions x rows x columns, from 0 to 1
    heights: Value  # K x taught actions x 1 x 1: low where the lenders don't plainly see their part


def loans_of(support: SupportSet) -> Floats:
    """A weight for each of the base's actions. Their sum is at most 1."""
    ranked = np.sort([each.kinship for each in support.summaries if each.prototype.any()], axis=0)
    # The highest counts only as the next does, so that one stray mark among several decides nothing.
    kinship: Floats = ranked.clip(max=ranked[-2 if len(ranked) > 2 else -1]).mean(axis=0)
    weights = np.interp(kinship, _KINSHIP, (0, 1)).astype(np.float32)
    weights[np.argsort(-kinship)[MOST_LENDERS:]] = 0
    return weights / max(weights.sum(), np.float32(1))


def borrow(stage: heat.Stage, loans: Value, base: ModelConfig) -> Borrowed:
    """`loans` are taught actions x the stage's labels. Each box lends as far as it offers the action."""
    count, calibration, flat = stage.maps.size(0), base.calibration, stage.maps.reshape(0, 0, -1)
    weights = loans * op("Unsqueeze", op("Sigmoid", stage.logits * calibration.slope + calibration.offset), [1])
    heights = flat.reduce("Max", 2).transpose(0, 2, 1)
    maps = (weights / op("Max", heights, heat.TINY)) @ flat
    unseen = (loans - weights * heights).reduce("Sum", 2).reshape(count, -1, 1, 1)
    return Borrowed(maps.reshape(count, -1, stage.maps.size(2), stage.maps.size(3)), 1 - _HEIGHT_SHARE * unseen)
