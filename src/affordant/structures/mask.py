"""A set of a photo's pixels, and the connected pieces of a bitmap."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.structures.arrays import Box, Floats, Point, Size, resize_map

Bitmap: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Mask:
    """`cells` (rows x columns, from 0 to 1) are stretched over `covers`, and the mask is where they pass a half.

    They may have any resolution: a network's grid, or a detector's own pixels. Full size is made only on demand.
    """

    size: Size  # of the photo
    covers: Box
    cells: Floats = field(repr=False)

    @classmethod
    def from_bitmap(cls, bitmap: Bitmap) -> "Mask":
        """From height x width. Only the part that holds the mask is kept."""
        left, top, right, bottom = box = bounds(bitmap) or (0, 0, 1, 1)
        return cls((bitmap.shape[1], bitmap.shape[0]), box, bitmap[top:bottom, left:right].astype(np.float32))

    def bitmap(self, order: Literal["C", "F"] = "C") -> Bitmap:
        """Height x width."""
        left, top, right, bottom = self.covers
        whole = np.zeros(self.size[::-1], bool, order)
        whole[top:bottom, left:right] = resize_map(self.cells, (right - left, bottom - top)) > 0.5
        return whole

    def level(self, x: float, y: float) -> float:
        """Over a half on the mask, for a pixel of the photo."""
        left, top, right, bottom = self.covers
        if not (left <= x < right and top <= y < bottom):
            return 0.0
        across, down = self.cells.shape[1] / (right - left), self.cells.shape[0] / (bottom - top)
        column, row = int(x) - left, int(y) - top
        pixel = column * across, row * down, (column + 1) * across - 1e-6, (row + 1) * down - 1e-6
        return float(np.asarray(Image.fromarray(self.cells).resize((1, 1), Image.Resampling.BILINEAR, pixel)).item())

    def nearest(self, x: int, y: int) -> Point:
        """This pixel if it is on the mask, or the mask is empty; else the nearest that is."""
        if self.level(x, y) > 0.5:
            return x, y
        left, top, right, bottom = self.covers
        rows, columns = np.nonzero(resize_map(self.cells, (right - left, bottom - top)) > 0.5)
        if not len(rows):
            return x, y
        best = np.hypot(columns + left - x, rows + top - y).argmin()
        return int(columns[best]) + left, int(rows[best]) + top


def bounds(bitmap: Bitmap) -> Box | None:
    """The box round what is set; None if nothing is."""
    columns, rows = np.flatnonzero(bitmap.any(axis=0)), np.flatnonzero(bitmap.any(axis=1))
    return (int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1) if len(rows) else None


def label_components(bitmap: Bitmap, *, diagonal: bool = False) -> tuple[NDArray[np.int32], int]:
    """Number the connected pieces from 1, in reading order, with 0 for the rest; and count them.

    SciPy has this, but would be a quarter of the install and of a command's time. Runs along the rows are joined.
    """
    height, width = bitmap.shape
    stride = width + 1  # an empty column keeps runs within their row
    padded = np.zeros((height, stride), bool)
    padded[:, :width] = bitmap
    edges = np.flatnonzero(np.diff(padded.ravel(), prepend=False))
    starts, ends = edges[::2], edges[1::2]
    # Each run touches a range of runs in the row above.
    first = np.searchsorted(ends, starts - stride - diagonal, side="right")
    counts = np.searchsorted(starts, ends - stride + diagonal, side="left") - first
    lower = np.repeat(np.arange(len(starts)), counts)
    upper = np.arange(len(lower)) - np.repeat(np.cumsum(counts) - counts - first, counts)
    roots = np.arange(len(starts))
    while ((one := roots[lower]) != (other := roots[upper])).any():
        np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
        while ((jumped := roots[roots]) != roots).any():
            roots = jumped
    numbers = np.cumsum(roots == np.arange(len(roots)))[roots]
    labels = np.zeros((height, width), np.int32)
    labels[bitmap] = np.repeat(numbers, ends - starts)
    return labels, int(numbers.max(initial=0))
