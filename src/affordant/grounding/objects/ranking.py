"""Which boxes get a name, and whose place answers for the whole photo. `export/objects.py` has the same as a graph."""

import numpy as np
from numpy.typing import NDArray

from affordant.grounding.objects.candidates import Candidates
from affordant.structures.arrays import Floats
from affordant.structures.boxes import areas

# A name is given if the object's score, times the name's probability to this power, is over this level.
NAME_LEVEL, NAME_POWER = 0.6, 0.4
# A photo is most likely of something large, central and of a known kind. A handle says more than "anywhere on it".
SIZE_POWER, CENTRE_PULL, UNNAMED_COST, SPREAD_COST = 0.15, 2.0, 0.5, 0.8
UNKEPT_SHARE, OUTRANKED_SHARE = (
    0.3,
    0.5,
)  # of its weight for a box that is no object; of the best for one that doesn't offer
MOST_UNKEPT_SCORE = 0.49
TINY = 1e-9


def name_numbers(candidates: Candidates) -> NDArray[np.int64]:
    """For each box, its name's place from 1, or 0 for none."""
    is_sure = candidates.scores * candidates.names.max(axis=1) ** NAME_POWER > NAME_LEVEL
    return candidates.names.argmax(axis=1) * is_sure


def prominence(candidates: Candidates, maps: Floats) -> Floats:
    """K x actions, from K x actions x rows x columns."""
    off_centre = np.square((candidates.boxes[:, :2] + candidates.boxes[:, 2:]) / 2 - 0.5).sum(axis=1)
    of_object = np.square(candidates.scores + TINY) * (areas(candidates.boxes) + TINY) ** SIZE_POWER
    of_object *= np.exp(-CENTRE_PULL * off_centre) * (1 - UNNAMED_COST * candidates.names[:, 0])
    heights = maps.max(axis=(2, 3)) + TINY  # how plainly each part is seen
    covered = maps.mean(axis=(2, 3)) / heights
    spread = np.minimum(covered / (candidates.masks.mean(axis=(1, 2))[:, None] + 1e-3), 1)
    return of_object[:, None] * heights * (1 - SPREAD_COST * spread)


def weights(
    ranks: NDArray[np.floating], is_object: NDArray[np.bool_], offers: NDArray[np.bool_]
) -> NDArray[np.floating]:
    """For one action, each box's share of the heat: 1 for the best. None outranks an object that offers the action."""
    if offers.any():
        others = np.minimum(ranks * np.where(is_object, 1, UNKEPT_SHARE), OUTRANKED_SHARE * ranks[offers].max())
        ranks = np.where(offers, ranks, others)
    return ranks / ranks.max()
