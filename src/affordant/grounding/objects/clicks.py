"""A second, closer look at a pixel where no object was found."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from affordant.grounding.objects.candidates import Candidates
from affordant.structures.arrays import Floats, Point
from affordant.structures.object import Object
from affordant.structures.window import Window

_NEAR = 0.4  # of the window's longer side
_LEAST_SCORE = 0.12  # far under an unasked object's: someone has said that a thing is there
_CELLS = 4


class CloserLook:
    """Remembers what it found, so that a second click on the same thing gives the same object."""

    def __init__(self, look: Callable[[Point, int], Object | None], ids: Iterator[int]) -> None:
        self._look, self._ids = look, ids
        self._next_id: int | None = None  # taken only when needed, since a stream draws on the same ids
        self._found: list[Object] = []

    def __call__(self, point: Point) -> Object | None:
        known = next((each for each in self._found if each.extent.level(*point) > 0.5), None)
        if not known:
            self._next_id = self._next_id or next(self._ids)
            if known := self._look(point, self._next_id):
                self._found.append(known)
                self._next_id = None
        return known


def windows_round(point: Point, window: Window) -> list[Window]:
    """A small one, then all of it. None if the point is outside."""
    start, end = np.reshape(window.box, (2, 2))
    if not ((start <= point) & (point < end)).all():
        return []
    extent = np.minimum(end - start, max(round(_NEAR * (end - start).max()), 2))
    corner = np.clip(point - extent // 2, start, end - extent)
    return [replace(window, box=tuple(np.hstack([corner, corner + extent]).tolist())), window]


def boxes_under(point: Point, window: Window, detected: Mapping[str, Floats]) -> Floats:
    """The boxes of the detector's cells nearest to the pixel: K x 4 fractions of the window."""
    (start, end), (rows, columns) = np.reshape(window.box, (2, 2)), detected["fine"].shape[1:3]
    x, y = (np.add(point, 0.5) - start) / (end - start) * (columns, rows) - 0.5
    distances = np.hypot(np.arange(columns) - x, np.arange(rows)[:, None] - y)
    return detected["cell_boxes"][np.argsort(distances, axis=None)[:_CELLS]]


def plausible(candidates: Candidates, near: Window, whole: Window) -> list[int]:
    """Best first, without those that the small window cuts off."""
    at_edge = np.abs(candidates.boxes - (0, 0, 1, 1)) < 0.01
    is_cut = (at_edge & np.not_equal(near.box, whole.box)).any(axis=1)
    return [i for i in np.argsort(-candidates.scores).tolist() if candidates.scores[i] > _LEAST_SCORE and not is_cut[i]]
