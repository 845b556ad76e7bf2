"""A photo and its annotations, as a user hands them over in Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from affordant.errors import InputError
from affordant.io.annotations.canvas import Canvas
from affordant.io.annotations.shapes import Annotation, MaskArray, Shapes
from affordant.io.masks import refuse_class_indices
from affordant.structures.photo import ImageSource, Photo


@dataclass(frozen=True, eq=False)
class Marked:
    """One photo, marked for one action, or with one `name` of objects. Coordinates are pixels of the upright photo.

    Attributes:
        points: Clicks on the part, as (x, y).
        boxes: Boxes round it, as (left, top, right, bottom).
        mask: Height x width, above zero on the part.
        avoid: Clicks on what is not the part.
        name: In place of `action`: the marks are on whole objects, which are to be called this.
    """

    image: ImageSource | Photo
    action: str = ""
    points: Sequence[Sequence[float]] = ()
    boxes: Sequence[Sequence[float]] = ()
    mask: ArrayLike | None = None
    avoid: Sequence[Sequence[float]] = ()
    stored: Annotation | None = field(default=None, repr=False)  # as a dataset's files have them
    name: str = field(default="", kw_only=True)

    def annotations(self, photo: Photo) -> list[Annotation]:
        canvas = Canvas(photo.name, photo.size)
        points, avoid, boxes = (
            _rows(photo, name, getattr(self, name), length)
            for name, length in (("points", 2), ("avoid", 2), ("boxes", 4))
        )
        shapes = Shapes(
            points=canvas.points(points).points,
            avoid=(canvas.points(avoid),) if avoid else (),
            boxes=tuple(canvas.extent([box[:2], box[2:]]) for box in boxes),
        )
        mask = None if self.mask is None else MaskArray(np.asarray(self.mask), photo.name)
        if mask and mask.values.ndim == 2 and mask.values.dtype.kind in "iu":
            refuse_class_indices(mask.values, photo.name)
        return [each for each in (shapes, mask, self.stored) if each]


def _rows(photo: Photo, name: str, values: Any, length: int) -> list[list[float]]:
    try:
        rows = np.atleast_2d(np.array(values, float))
        if not rows.size or rows.shape[1:] == (length,):
            return rows.reshape(-1, length).tolist()
    except (TypeError, ValueError):
        pass
    raise InputError(f"{photo.name}: {name} must be rows of {length} numbers, not {values!r}")
