"""Turns one photo's pixel coordinates into shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import msgspec

from affordant.errors import InputError
from affordant.io.annotations.shapes import Extent, Position, Shapes
from affordant.io.images import read_photo
from affordant.structures.arrays import Size

Side: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=10**6)]  # tools write 0 for a size that they don't know
Corners: TypeAlias = Sequence[Sequence[float]]  # x, y in pixels of the upright photo


@dataclass(frozen=True)
class Canvas:
    name: str  # for messages
    size: Size

    @classmethod
    def of(cls, name: str, photo: Path, width: int | None, height: int | None) -> "Canvas":
        """The size that the annotation file states, or else the photo's own."""
        return cls(name, (width, height) if width and height else read_photo(photo, min_side=1).size)

    def fractions(self, points: Corners, least: int) -> tuple[Position, ...]:
        if len(points) < least:
            raise InputError(f"{self.name}: a shape has {len(points)} points, and needs {least}")
        width, height = self.size
        across, down = [x / width for x, _ in points], [y / height for _, y in points]
        # Outlines often spill a little over the edge, but some of a shape must lie on the photo.
        if not all(math.isfinite(sum(each)) and min(each) <= 1 and max(each) >= 0 for each in (across, down)):
            x, y = points[0]
            raise InputError(f"{self.name}: a mark at ({x:g}, {y:g}) is outside the {width} x {height} photo")
        return tuple((min(max(x, -1.0), 2.0), min(max(y, -1.0), 2.0)) for x, y in zip(across, down, strict=True))

    def extent(self, corners: Corners) -> Extent:
        across, down = zip(*self.fractions(corners, 2), strict=True)
        if min(self.size) > 2 and all(0 <= x <= 1 and 0 <= y <= 1 for x, y in corners):
            raise InputError(f"{self.name}: a box lies within the first pixel; it must be in pixels, not fractions")
        return min(across), min(down), max(across), max(down)

    def points(self, points: Corners) -> Shapes:
        return self.shapes(points=tuple(self.fractions([point], 1)[0] for point in points))

    def polygons(self, *outlines: Corners) -> Shapes:
        return self.shapes(polygons=tuple(self.fractions(outline, 3) for outline in outlines))

    def box(self, left: float, top: float, right: float, bottom: float, degrees: float = 0.0) -> Shapes:
        """A box, turned clockwise about its centre."""
        if not math.isfinite(degrees):
            raise InputError(f"{self.name}: a box is turned by {degrees} degrees")
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return self.rectangle(_turned(corners, ((left + right) / 2, (top + bottom) / 2), degrees))

    def rectangle(self, corners: Corners) -> Shapes:
        """Two opposite corners, or all four, which may be turned."""
        is_upright = len(corners) < 3 or all(
            len({round(at, 3) for at in axis}) <= 2 for axis in zip(*corners, strict=True)
        )
        return self.shapes(boxes=(self.extent(corners),)) if is_upright else self.polygons(corners)

    def circle(self, centre: Position, rim: Position) -> Shapes:
        return self.ellipse(centre, math.dist(centre, rim), math.dist(centre, rim))

    def ellipse(self, centre: Position, across: float, down: float, degrees: float = 0.0) -> Shapes:
        """By its two radii, turned clockwise."""
        (x, y), angles = centre, [step * (2 * math.pi / 64) for step in range(64)]
        outline = [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]
        return self.polygons(_turned(outline, centre, degrees))

    def shapes(self, **parts: Any) -> Shapes:
        return Shapes(**parts, drawn_on=(self.name, self.size))


def _turned(corners: Corners, centre: Position, degrees: float) -> Corners:
    """Of a shape that half a turn leaves as it is."""
    if not degrees % 180:
        return corners
    (x, y), (cos, sin) = centre, (round(function(math.radians(degrees)), 12) for function in (math.cos, math.sin))
    return [(x + (u - x) * cos - (v - y) * sin, y + (u - x) * sin + (v - y) * cos) for u, v in corners]
