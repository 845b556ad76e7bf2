"""Which place in a map is its point.

Maps are nearly flat on a part, so their highest cell is decided by noise, and jumps with a change of resizing or of
runtime. The point is a weighted centre of the mode that has the most heat round it. `grounding/export/` has the
same rule as a graph.
"""

from functools import lru_cache

import numpy as np

from affordant.structures.arrays import Floats

LEVEL = 0.8  # the point is on a cell above this share of the map's highest
# Standard deviations, as shares of each side.
MODE_WIDTH = 0.15  # modes are ranked by the heat this near them,
CENTRE_WIDTH = 0.05  # and the centre is taken this near the best one
CELL_REACH = 0.49  # in cells, from a cell's middle: just short of its neighbours
MAX_EXPONENT = 20.0  # of a Gaussian's tail; products of any smaller values would be slow denormal numbers

_DROP, _DROP_WITHIN = 0.03, 0.1  # how far under 1 a heatmap is held, at this share of a side from its point


def find_peak(grid: Floats) -> tuple[float, float]:
    """(x, y) as fractions of a rows x columns map that has no negative values."""
    rows, columns = grid.shape
    top = grid.max()
    grid = grid / top if top > 0 else np.ones_like(grid)
    around = _gaussians(rows, MODE_WIDTH) @ grid @ _gaussians(columns, MODE_WIDTH)
    height = np.square(np.square(np.maximum(grid - LEVEL, 0)))  # steep, since maps saturate on a sure part
    row, column = divmod(int((around * height).argmax()), columns)

    weights = height * _gaussians(rows, CENTRE_WIDTH)[row, :, None]
    weights *= _gaussians(columns, CENTRE_WIDTH)[column]
    xs, ys, total = _middles(columns), _middles(rows), weights.sum()
    x, y = float(weights.sum(axis=0) @ xs / total), float(weights.sum(axis=1) @ ys / total)

    row, column = int(y * rows), int(x * columns)
    if not height[row, column]:  # the centre is off the part, as a ring's is
        distances = np.square(ys - y)[:, None] + np.square(xs - x)
        row, column = divmod(int(np.where(height > 0, distances, np.inf).argmin()), columns)
    return _within(x, column, columns), _within(y, row, rows)


def peaked_at(grid: Floats, row: int, column: int) -> Floats:
    """The map scaled so that this cell is 1, with whatever would be higher held just under it."""
    ys, xs = _middles(grid.shape[0]), _middles(grid.shape[1])
    distances = np.hypot(ys[:, None] - ys[row], xs - xs[column])
    ceiling = 1 - _DROP * np.minimum(distances / _DROP_WITHIN, 1)
    return np.minimum(grid / (grid[row, column] or 1), ceiling).astype(np.float32)


def as_heatmap(grid: Floats) -> Floats:
    """The map with its highest cell at its point."""
    x, y = find_peak(grid)
    return peaked_at(grid, int(y * grid.shape[0]), int(x * grid.shape[1]))


def _within(place: float, cell: int, cells: int) -> float:
    return min(max(place * cells, cell + 0.5 - CELL_REACH), cell + 0.5 + CELL_REACH) / cells


@lru_cache(64)
def _middles(cells: int) -> Floats:
    return ((np.arange(cells) + 0.5) / cells).astype(np.float32)


@lru_cache(64)
def _gaussians(cells: int, width: float) -> Floats:
    """Cells x cells: a Gaussian round each."""
    middles = _middles(cells)
    return np.exp(-np.minimum(np.square((middles[:, None] - middles) / width) / 2, MAX_EXPONENT))
