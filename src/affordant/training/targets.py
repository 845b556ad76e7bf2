"""How dense targets are stored, and how much a rare action's count."""

import numpy as np
from numpy.typing import ArrayLike

from affordant.structures.arrays import Floats

UNKNOWN = -1  # neither right nor wrong
FULL = 127  # a map's int8 target runs from 0 to this

_FEWEST, _USUAL, _POWER = 30, 1000, -0.2


def action_emphasis(counts: ArrayLike) -> Floats:
    """Each action's weight in a loss, from its number of examples: 1 for a thousand, and at most 2."""
    return (np.maximum(counts, _FEWEST) / _USUAL).astype(np.float32) ** _POWER
