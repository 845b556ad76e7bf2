"""The part of a photo that a map covers, and the boxes that users give for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from affordant.errors import InputError, UsageError
from affordant.structures.arrays import Box, Floats, Point, Size, resize_map, split_numbers
from affordant.structures.contact import Contact, Depth
from affordant.structures.mask import Mask
from affordant.structures.photo import Photo


@dataclass(frozen=True)
class Window:
    """`box` is in pixels of the upright photo, which has `size`."""

    size: Size
    box: Box
    depth: Depth | None = None
    depth_reason: str | None = None  # why it has none, where the source should have given some
    held_to: Mask | None = None  # points are moved onto this, where it is finer than the map

    @classmethod
    def of(cls, photo: Photo, box: Box | None = None) -> "Window":
        """What of `box` is inside the photo; by default, all of the photo."""
        if box is None:
            return cls(photo.size, (0, 0, *photo.size))
        width, height = photo.size
        left, top, right, bottom = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
        if right - left < min(2, width) or bottom - top < min(2, height):
            raise InputError(
                f"{photo.name}: the box {box} covers next to none of this {width} x {height} photo; "
                "a box is in pixels, not fractions"
            )
        return cls(photo.size, (left, top, right, bottom))

    @property
    def is_3d(self) -> bool:
        return bool(self.depth or self.depth_reason)

    @property
    def no_contact(self) -> Contact:
        return Contact(reason=self.depth_reason or "no depth was given")

    def place(self, x: float, y: float) -> tuple[float, float]:
        """Where fractions of the box fall in the photo."""
        left, top, right, bottom = self.box
        return left + x * (right - left), top + y * (bottom - top)

    def pixel(self, x: float, y: float) -> Point:
        """The pixel in which fractions of the box fall."""
        across, down = self.place(x, y)
        return self.held_to.nearest(int(across), int(down)) if self.held_to else (int(across), int(down))

    def best_cell(self, point: Point, grid: Floats) -> tuple[int, int]:
        """The row and column of the highest cell that a pixel touches."""
        left, top, right, bottom = self.box
        rows, columns = (
            slice(offset * cells // pixels, math.ceil((offset + 1) * cells / pixels))
            for offset, pixels, cells in (
                (point[1] - top, bottom - top, grid.shape[0]),
                (point[0] - left, right - left, grid.shape[1]),
            )
        )
        row, column = divmod(int(grid[rows, columns].argmax()), columns.stop - columns.start)
        return rows.start + row, columns.start + column

    def cell_box(self, cells: Box, shape: tuple[int, ...]) -> Box:
        """The pixels that a box of a map's cells touches."""
        left, top = self.place(cells[0] / shape[1], cells[1] / shape[0])
        right, bottom = self.place(cells[2] / shape[1], cells[3] / shape[0])
        return int(left), int(top), math.ceil(right), math.ceil(bottom)

    def paint(self, grid: Floats) -> Floats:
        """A map at the photo's size, zero outside the box."""
        left, top, right, bottom = self.box
        inside = resize_map(grid, (right - left, bottom - top))
        if self.box == (0, 0, *self.size):
            return inside
        whole = np.zeros(self.size[::-1], np.float32)
        whole[top:bottom, left:right] = inside
        return whole

    def scaled(self, size: Size) -> "Window":
        """The same window on a resized copy of the photo."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        left, top, right, bottom = self.box
        ends = min(math.ceil(right * x), size[0]), min(math.ceil(bottom * y), size[1])
        return replace(self, size=size, box=(int(left * x), int(top * y), *ends), depth=None)


def parse_box(box: str | Sequence[float | str]) -> Box:
    """The whole pixels that a box touches. Text has four numbers, between commas or spaces."""
    try:
        left, top, right, bottom = map(float, split_numbers(box))
        if left < right and top < bottom:
            return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
    except (TypeError, ValueError, OverflowError):
        pass
    raise UsageError(f"a box is four numbers, left < right and top < bottom: (left, top, right, bottom), not {box}")
