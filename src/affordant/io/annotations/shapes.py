"""Annotations, whatever file they came from. Each can be drawn as a height x width map from 0 to 1."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from affordant.errors import InputError
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.masks import read_mask
from affordant.structures.arrays import Floats, Size, resize_map
from affordant.structures.mask import bounds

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
    avoid: "tuple[Shapes, ...]" = ()  # on what is not the part; only teaching reads them
    bitmaps: tuple[tuple[Extent, RunLengths], ...] = ()  # each with the box that it fills
    drawn_on: tuple[str, Size] | None = None  # the file that holds them, and the photo's size as it states it

    @classmethod
    def union(cls, parts: Iterable["Shapes"]) -> "Shapes":
        parts = list(parts)
        names = [field.name for field in fields(cls) if field.name != "drawn_on"]
        joined = {name: tuple(chain.from_iterable(getattr(each, name) for each in parts)) for name in names}
        return cls(**joined, drawn_on=next((each.drawn_on for each in parts if each.drawn_on), None))

    def __add__(self, other: "Shapes") -> "Shapes":
        return Shapes.union([self, other])

    def extent(self) -> Extent:
        """The box round them all, within the photo. There must be a shape."""
        corners = [*self.points, *chain.from_iterable(self.polygons)]
        for left, top, right, bottom in (*self.boxes, *(_filled(*each) for each in self.bitmaps)):
            corners += [(left, top), (right, bottom)]
        across, down = zip(*corners, strict=True)
        left, top, right, bottom = (min(max(at, 0.0), 1.0) for at in (min(across), min(down), max(across), max(down)))
        return left, top, right, bottom

    def check_fits(self, size: Size) -> None:
        """`size` has the upright photo's shape."""
        if self.drawn_on:
            _check_not_turned(*self.drawn_on, size)

    def render(self, size: Size) -> Floats:
        """Areas are 1. Points become a heatmap with a peak of 1."""
        self.check_fits(size)
        width, height = size
        canvas = Image.new("1", size)
        for polygon in self.polygons:
            ImageDraw.Draw(canvas).polygon([(x * width, y * height) for x, y in polygon], fill=1)
        mask = np.array(canvas, np.float32)
        for left, top, right, bottom in self.boxes:
            mask[_span(top, bottom, height), _span(left, right, width)] = 1
        for (left, top, right, bottom), runs in self.bitmaps:
            area = mask[_span(top, bottom, height), _span(left, right, width)]
            bitmap = runs.decode().astype(np.float32)
            np.maximum(area, resize_map(bitmap, (area.shape[1], area.shape[0])), out=area)
        return np.maximum(mask, _point_heatmap(self.points, size)) if self.points else mask


Annotation: TypeAlias = MaskFile | MaskArray | Shapes


def _filled(extent: Extent, runs: RunLengths) -> Extent:
    """The part of `extent` that a mask, which is not empty, takes up."""
    box = bounds(runs.decode())
    assert box
    left, top, right, bottom = (
        extent[axis] + (extent[axis + 2] - extent[axis]) * edge / runs.size[axis]
        for edge, axis in zip(box, (0, 1, 0, 1), strict=True)
    )
    return left, top, right, bottom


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
    """The pixels between two fractions: at least one, however small the shape."""
    first = min(max(round(start * length), 0), length - 1)
    return slice(first, max(round(end * length), first + 1))
