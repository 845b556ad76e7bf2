"""From a network's coarse map to separate places in the photo."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.contact import Contact
from affordant.grounding.lifting import AlignedDepth, HasContact
from affordant.structures.arrays import Box, Floats, Size, resize_map

Point: TypeAlias = tuple[int, int]

EDGE_LEVEL = 0.2  # a region ends where the map falls below this share of its peak
PEAK_LEVEL = 0.35  # and is reported if its own peak reaches this share
MAX_REGIONS = 32


@dataclass(frozen=True)
class Window:
    """The part of a photo that a map covers. Boxes are (left, top, right, bottom), ends excluded."""

    size: Size
    box: Box
    depth: AlignedDepth | None = None
    depth_is_missing: bool = False  # its neighbours in a recording have some

    @property
    def is_3d(self) -> bool:
        return bool(self.depth or self.depth_is_missing)

    @property
    def no_contact(self) -> Contact:
        return Contact(reason="this frame has no depth" if self.depth_is_missing else "no depth was given")

    def place(self, x: float, y: float) -> tuple[float, float]:
        """Where fractions of the box fall in the photo."""
        left, top, right, bottom = self.box
        return left + x * (right - left), top + y * (bottom - top)

    def cell_centre(self, row: int, column: int, shape: tuple[int, ...]) -> Point:
        x, y = self.place((column + 0.5) / shape[1], (row + 0.5) / shape[0])
        return int(x), int(y)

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
        return Window(size, (int(left * x), int(top * y), *ends))


@dataclass(frozen=True, eq=False)
class Region(HasContact):
    """One separate place for an action. `score` is the action's score times the heatmap's value here."""

    point: Point
    box: Box
    score: float
    heat: Floats = field(repr=False)  # the coarse map, zero outside this region
    window: Window = field(repr=False)
    id: int | None = None  # in a stream, the same for the same place from frame to frame

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """Height x width, true inside the region."""
        mask = self.window.paint((self.heat > 0).astype(np.float32)) > 0.5
        mask[self.point[1], self.point[0]] = True  # a photo smaller than the grid could lose the region
        return mask

    @cached_property
    def contact(self) -> Contact:
        depth = self.window.depth
        return depth.contact(self.heat, self.window.box, self.point, self.box) if depth else self.window.no_contact

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"point": list(self.point), "box": list(self.box), "score": round(self.score, 4)}
        if self.id is not None:
            record["id"] = self.id
        return record | self.contact.record() if self.window.is_3d else record


def find_regions(grid: Floats, window: Window, score: float) -> tuple[Region, ...]:
    from scipy import ndimage  # a tenth of a second, which only callers that want regions should pay

    labels, _ = ndimage.label(grid >= EDGE_LEVEL, structure=np.ones((3, 3)))
    height, width = grid.shape
    found = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        heat = grid * (labels == label)
        peak = int(heat.argmax())
        strength = float(grid.flat[peak])
        if strength >= PEAK_LEVEL:
            left, top = window.place(columns.start / width, rows.start / height)
            right, bottom = window.place(columns.stop / width, rows.stop / height)
            box = (int(left), int(top), math.ceil(right), math.ceil(bottom))
            point = window.cell_centre(peak // width, peak % width, grid.shape)
            found.append((-strength, peak, Region(point, box, score * strength, heat, window)))
    return tuple(region for *_, region in sorted(found)[:MAX_REGIONS])
