"""Maps that cover boxes. A box is (left, top, right, bottom), and a place (x, y)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats


def sample(grid: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """The nearest cells to ... x 2 fractions of a rows x columns x ... grid."""
    shape = np.array(grid.shape[1::-1])
    cells = np.minimum(np.maximum((places * shape).astype(int), 0), shape - 1)
    return grid[cells[..., 1], cells[..., 0]]


def sides(box: Floats) -> Floats:
    return np.maximum(box[2:] - box[:2], 1e-4)


def moved(box: Floats, shift: Floats) -> Floats:
    return box + np.concatenate([shift, shift])


def resample(grids: Floats, covers: Floats, wanted: Floats) -> Floats:
    """... x rows x columns maps of one box -> as many cells over another, with 0 beyond the first."""
    first, last = (wanted.reshape(2, 2) - covers[:2]) / sides(covers)
    across, down = (_tents(first[axis], last[axis], grids.shape[-1 - axis]) for axis in (0, 1))
    return down @ grids @ across.T


def _tents(first: float, last: float, cells: int) -> Floats:
    middles = np.arange(cells, dtype=np.float32) + 0.5
    sources = np.float32(first * cells) + np.float32(last - first) * middles
    weights = np.maximum(1 - np.abs(sources.clip(0.5, cells - 0.5)[:, None] - middles), 0)
    return weights * (np.abs(sources - cells / 2) < cells / 2 + 1)[:, None]
