"""The pieces of a depth picture that no step in depth divides."""

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.mask import label_components


def label_surfaces(depth: Floats, step: float) -> NDArray[np.int32]:
    """Number the pieces in which neighbours differ by less than `step`, from 1. Holes are 0."""
    joined = np.zeros(2 * np.array(depth.shape) - 1, bool)  # on a grid twice as fine, the links are pixels too
    joined[::2, ::2] = np.isfinite(depth)
    joined[1::2, ::2] = np.abs(depth[1:] - depth[:-1]) < step
    joined[::2, 1::2] = np.abs(depth[:, 1:] - depth[:, :-1]) < step
    return label_components(joined)[0][::2, ::2]
