"""Small operations on rows x columns grids. SciPy has them, but is not in the base install."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.mask import label_components


def spread(values: NDArray[Any], choose: np.ufunc, times: int = 1) -> NDArray[Any]:
    """What `choose`, such as `np.maximum`, picks within `times` cells of each cell."""
    for _ in range(times):
        rows = values.copy()
        choose(rows[1:], values[:-1], out=rows[1:])
        choose(rows[:-1], values[1:], out=rows[:-1])
        values = rows.copy()
        choose(values[:, 1:], rows[:, :-1], out=values[:, 1:])
        choose(values[:, :-1], rows[:, 1:], out=values[:, :-1])
    return values


def blocks(values: NDArray[Any], side: int, choose: np.ufunc) -> NDArray[Any]:
    """One value for each block of `side` x `side` cells. The last ones may be smaller."""
    rows, columns = (np.arange(0, length, side) for length in values.shape)
    return choose.reduceat(choose.reduceat(values, rows, axis=0), columns, axis=1)


def enlarged(values: NDArray[Any], side: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """The reverse of `blocks`."""
    return values.repeat(side, axis=0).repeat(side, axis=1)[: shape[0], : shape[1]]


def filled(values: Floats, is_known: NDArray[np.bool_]) -> Floats:
    """The other cells take the mean of the smallest block that has known ones. At least one must be known."""
    sums, counts = np.where(is_known, values, 0), is_known.astype(np.float32)
    return _means(sums, counts)


def _means(sums: Floats, counts: Floats) -> Floats:
    if counts.all():
        return sums / counts
    coarse = enlarged(_means(blocks(sums, 2, np.add), blocks(counts, 2, np.add)), 2, sums.shape)
    return np.divide(sums, counts, out=coarse, where=counts > 0)


def looked_up(grid: NDArray[Any], rows: NDArray[np.int32], columns: NDArray[np.int32], outside: Any) -> NDArray[Any]:
    is_inside = (rows >= 0) & (rows < grid.shape[0]) & (columns >= 0) & (columns < grid.shape[1])
    return np.where(is_inside, grid.take(rows * grid.shape[1] + columns, mode="clip"), outside)


def label_surfaces(depth: Floats, step: float) -> NDArray[np.int32]:
    """Number the pieces in which neighbours differ by less than `step`, from 1. Holes are 0."""
    joined = np.zeros(2 * np.array(depth.shape) - 1, bool)  # on a grid twice as fine, the links are pixels too
    joined[::2, ::2] = np.isfinite(depth)
    joined[1::2, ::2] = np.abs(depth[1:] - depth[:-1]) < step
    joined[::2, 1::2] = np.abs(depth[:, 1:] - depth[:, :-1]) < step
    return label_components(joined)[0][::2, ::2]
