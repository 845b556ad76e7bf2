"""Annotations: what says where an action happens in a photo, whatever file they came from."""

import math
from dataclasses import dataclass, fields
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from affordant.errors import InputError
from affordant.io.images import read_mask
from affordant.structures.arrays import Floats, Size, resize_map

Position: TypeAlias = tuple[float, float]
Extent: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class MaskFile:
    path: Path

    def render(self, size: Size) -> Floats:
        """The mask at `size`, which has the upright photo's shape."""
        return _fitted(read_mask(self.path), str(self.path), size)


@dataclass(frozen=True, eq=False)
class MaskArray:
    values: NDArray[Any]
    name: str

    def render(self, size: Size) -> Floats:
        values = self.values
        if (
            values.ndim != 2
            or values.dtype.kind not in "buif"
            or not values.size
            or not 0 <= values.min() <= values.max() < np.inf
        ):
            raise InputError(f"{self.name}: a mask is height x width, with no negative or missing values")
        return _fitted(np.divide(values, values.max() or 1, dtype=np.float32), self.name, size)


@dataclass(frozen=True)
class Shapes:
    """Coordinates are fractions of the upright photo's width and height."""

    boxes: tuple[Extent, ...] = ()
    polygons: tuple[tuple[Position, ...], ...] = ()
    points: tuple[Position, ...] = ()
    avoid: "tuple[Shapes, ...]" = ()  # marks on what is not the part; only teaching reads them
    bitmaps: tuple[tuple[Extent, bytes], ...] = ()  # a PNG, and the box that it fills
    drawn_on: tuple[str, Size] | None = None  # the file that holds them, and the photo's size as it states it

    def __add__(self, other: "Shapes") -> "Shapes":
        names = [field.name for field in fields(self) if field.name != "drawn_on"]
        joined = {name: getattr(self, name) + getattr(other, name) for name in names}
        return Shapes(**joined, drawn_on=self.drawn_on or other.drawn_on)

    def render(self, size: Size) -> Floats:
        """Areas are 1. Points become a heatmap with a peak of 1."""
        if self.drawn_on:
            _check_not_turned(*self.drawn_on, size)
        width, height = size
        canvas = Image.new("1", size)
        for polygon in self.polygons:
            ImageDraw.Draw(canvas).polygon([(x * width, y * height) for x, y in polygon], fill=1)
        mask = np.array(canvas, np.float32)
        for left, top, right, bottom in self.boxes:
            mask[_span(top, bottom, height), _span(left, right, width)] = 1
        for (left, top, right, bottom), png in self.bitmaps:
            area = mask[_span(top, bottom, height), _span(left, right, width)]
            bitmap = (np.asarray(Image.open(BytesIO(png)).convert("L")) > 0).astype(np.float32)
            np.maximum(area, resize_map(bitmap, (area.shape[1], area.shape[0])), out=area)
        return np.maximum(mask, _point_heatmap(self.points, size)) if self.points else mask


Annotation: TypeAlias = MaskFile | MaskArray | Shapes


def _fitted(mask: Floats, name: str, size: Size) -> Floats:
    height, width = mask.shape
    _check_not_turned(name, (width, height), size)
    return mask if (width, height) == size else resize_map(mask, size)


def _point_heatmap(points: tuple[Position, ...], size: Size) -> Floats:
    """A Gaussian on each point, as wide as in OPRA, whose routine AGD20K follows.

    That is OpenCV's default sigma for a kernel a third as wide as the photo's mean side.
    """
    sigma = 0.15 * math.sqrt(size[0] * size[1]) / 3 + 0.35
    across, down = (
        np.exp(-0.5 * ((np.arange(length) + 0.5 - positions[:, None] * length) / sigma) ** 2).astype(np.float32)
        for positions, length in zip(np.array(points).T, size, strict=True)
    )
    heatmap = down.T @ across
    return heatmap / heatmap.max()


def _check_not_turned(name: str, stated: Size, upright: Size) -> None:
    """Truth is often stored smaller or square, but wide for a tall photo means that one of the two is turned."""
    if (stated[0] - stated[1]) * (upright[0] - upright[1]) < 0:
        raise InputError(
            f"{name}: marked on a {stated[0]} x {stated[1]} picture, but the upright photo is "
            f"{upright[0]} x {upright[1]}; was its EXIF rotation ignored?"
        )


def _span(start: float, end: float, length: int) -> slice:
    """The pixels between two fractions: at least one, however small the mark."""
    first = min(max(round(start * length), 0), length - 1)
    return slice(first, max(round(end * length), first + 1))
