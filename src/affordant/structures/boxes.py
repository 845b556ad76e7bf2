"""Arithmetic on boxes, each (left, top, right, bottom)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.structures.arrays import Box


def areas(boxes: ArrayLike) -> NDArray[np.float64]:
    """N x 4 -> N."""
    corners = np.reshape(np.asarray(boxes, float), (-1, 4))
    return (corners[:, 2:] - corners[:, :2]).clip(0).prod(axis=1)


def intersections(these: ArrayLike, those: ArrayLike) -> NDArray[np.float64]:
    """N x 4 and M x 4 -> N x M shared areas."""
    one, other = np.reshape(np.asarray(these, float), (-1, 1, 4)), np.reshape(np.asarray(those, float), (1, -1, 4))
    return (np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])).clip(0).prod(axis=2)


def ious(these: ArrayLike, those: ArrayLike) -> NDArray[np.float64]:
    """N x M intersections over unions."""
    shared = intersections(these, those)
    return shared / np.maximum(areas(these)[:, None] + areas(those) - shared, 1e-9)


def in_pixels(boxes: ArrayLike, frame: Box) -> list[Box]:
    """N x 4 fractions of the box `frame` -> whole pixels within it, at least one each way."""
    start, end = np.reshape(frame, (2, 2))
    corners = np.rint(start + np.reshape(boxes, (-1, 2, 2)) * (end - start)).astype(int)
    first = corners[:, 0].clip(start, end - 1)
    return [tuple(each) for each in np.hstack([first, corners[:, 1].clip(first + 1, end)]).tolist()]


def fractions_of(boxes: ArrayLike, frame: ArrayLike) -> NDArray[np.float32]:
    """N x 4 -> N x 4, as fractions of the box `frame`."""
    start, end = np.reshape(frame, (2, 2))
    return ((np.reshape(boxes, (-1, 2, 2)) - start) / (end - start)).reshape(-1, 4).astype(np.float32)
