"""The piece of graph that turns scores on the patches into maps. Taught actions and phrases share it."""

from typing import Any

import numpy as np

# `response` (1 x labels x patches) -> `heat`, and `spread`: how far each peak is above its map's mean.
TEXT = """
    square = Reshape(response, grid)
    tall = MatMul(down, square)
    fine = MatMul(tall, across)
    top = ReduceMax(fine, last_two)
    floor = ReduceMean(fine, last_two)
    rise = Sub(top, floor)
    spread = Max(rise, tiny)
    below_top = Sub(fine, top)
    depth = Div(below_top, spread)
    steep = Mul(depth, steepness)
    shifted = Add(steep, shoulder)
    heat = Sigmoid(shifted)
"""


def constants(side: int, map_shape: tuple[int, ...], steepness: float, shoulder: float) -> dict[str, Any]:
    """The heat's log odds are `shoulder` at the peak, and `steepness` lower at the mean."""
    return {
        "grid": [1, -1, side, side],
        "down": _enlarger(side, map_shape[0]),
        "across": _enlarger(side, map_shape[1]).T,
        "last_two": [-2, -1],
        "tiny": 1e-9,
        "steepness": steepness,
        "shoulder": shoulder,
    }


def _enlarger(patches: int, cells: int) -> np.ndarray:
    """Cells x patches: the matrix of a smooth interpolation along one axis."""
    distances = (np.arange(cells)[:, None] + 0.5) * patches / cells - (np.arange(patches) + 0.5)
    kernel = np.exp(-(distances**2)) * (np.abs(distances) < 5)  # denormal numbers would be slow
    return kernel / kernel.sum(axis=1, keepdims=True)
