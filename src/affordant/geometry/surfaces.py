"""The pieces of a depth picture that no step in depth divides."""

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.mask import Bitmap, label_components


def label_surfaces(depth: Floats, step: float) -> NDArray[np.int32]:
    """Number the pieces in which neighbours differ by less than `step`, from 1. Holes are 0."""
    across, down = (np.abs(np.diff(depth, axis=axis)) < step for axis in (1, 0))
    return label_linked(np.isfinite(depth), across, down)[0]


def label_linked(cells: Bitmap, across: Bitmap, down: Bitmap) -> tuple[NDArray[np.int32], int]:
    """As `label_components`, but neighbours are joined only by a link. Both ends of a link must be among `cells`.

    For rows x columns of cells, `across` is rows x (columns - 1), and `down` is (rows - 1) x columns.
    """
    joined = np.zeros(2 * np.array(cells.shape) - 1, bool)  # on a grid twice as fine, the links are pixels too
    joined[::2, ::2], joined[::2, 1::2], joined[1::2, ::2] = cells, across, down
    labels, count = label_components(joined)
    return labels[::2, ::2], count
