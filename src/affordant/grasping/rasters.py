"""Small operations on rows x columns grids. SciPy has them, but is not in the base install."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.mask import Bitmap, bounds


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


def fill(values: Floats, area: Bitmap, is_known: Bitmap) -> None:
    """In place: the area's other cells take the mean of the smallest block that has known cells of it, if any are."""
    is_known = area & is_known
    if is_known.any() and not np.array_equal(is_known, area) and (box := bounds(area)):
        inside = np.s_[box[1] : box[3], box[0] : box[2]]
        means = _means(np.where(is_known[inside], values[inside], 0), is_known[inside].astype(np.float32))
        np.copyto(values[inside], means, where=area[inside])


def _means(sums: Floats, counts: Floats) -> Floats:
    if counts.all():
        return sums / counts
    rows, columns = (np.arange(0, length, 2) for length in sums.shape)
    halved = (np.add.reduceat(np.add.reduceat(each, rows, axis=0), columns, axis=1) for each in (sums, counts))
    coarse = _means(*halved).repeat(2, axis=0).repeat(2, axis=1)[: sums.shape[0], : sums.shape[1]]
    return np.divide(sums, counts, out=coarse, where=counts > 0)


def looked_up(grid: NDArray[Any], rows: NDArray[np.int32], columns: NDArray[np.int32], outside: Any) -> NDArray[Any]:
    """The grid's values at those cells, and `outside` for those that it doesn't have."""
    is_inside = (rows >= 0) & (rows < grid.shape[0]) & (columns >= 0) & (columns < grid.shape[1])
    return np.where(is_inside, grid.take(rows * grid.shape[1] + columns, mode="clip"), outside)
