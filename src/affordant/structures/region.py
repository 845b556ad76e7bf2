"""From a map to the separate places in it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from affordant.structures.arrays import Box, Floats, Point
from affordant.structures.contact import Contact, HasContact
from affordant.structures.mask import Bitmap, Mask, bounds, label_components
from affordant.structures.peak import find_peak
from affordant.structures.records import RegionRecord
from affordant.structures.window import Window

EDGE_LEVEL = 0.2  # a region ends where the map falls below this share of its peak
PEAK_LEVEL = 0.35  # and is reported if its own peak reaches this share
MAX_REGIONS = 32
# The kinds whose `open` pulls at a flat front. An object with no name may be one too.
_FRONTS = {"door", "cabinet door", "drawer", "refrigerator", "oven", "microwave", "dishwasher", "washing machine", None}


@dataclass(frozen=True, eq=False)
class Region(HasContact):
    """One separate place for an action. `score` is the action's score times the heatmap's value here."""

    point: Point  # (x, y)
    box: Box  # (left, top, right, bottom)
    score: float
    heat: Floats = field(repr=False)  # the map of `window.box`, zero outside this region
    window: Window = field(repr=False)
    id: int | None = None  # in a stream, the same for the same place from frame to frame
    object: int | None = None  # the id of the object that it is on, if the model knows objects
    has_pull: bool = field(default=False, repr=False)  # it may be the handle of a drawer or a door

    @property
    def extent(self) -> Mask:
        return Mask(self.window.size, self.window.box, (self.heat > 0).astype(np.float32))

    @cached_property
    def mask(self) -> Bitmap:
        """Height x width, true inside the region."""
        mask = self.extent.bitmap()
        mask[self.point[1], self.point[0]] = True  # a photo smaller than the grid could lose the region
        return mask

    @cached_property
    def contact(self) -> Contact:
        if (depth := self.window.depth) is None:
            return self.window.no_contact
        return depth.contact(self.heat, self.window.box, self.point, self.box, self.has_pull)

    def record(self) -> RegionRecord:
        record = RegionRecord(point=list(self.point), box=list(self.box), score=round(self.score, 4))
        if self.id is not None:
            record["id"] = self.id
        if self.object is not None:
            record["object"] = self.object
        return {**record, **self.contact.record()} if self.window.is_3d else record


def is_pulled(action: str, kind: str | None) -> bool:
    return action == "open" and kind in _FRONTS


def find_regions(
    grid: Floats, window: Window, score: float, object: int | None = None, has_pull: bool = False
) -> tuple[Region, ...]:
    """`grid` is a map of `window.box` with a peak of 1. The first region has the map's own point."""
    labels, _ = label_components(grid >= EDGE_LEVEL, diagonal=True)
    x, y = find_peak(grid)
    main = labels[int(y * grid.shape[0]), int(x * grid.shape[1])]
    strengths = np.zeros(labels.max() + 1)
    np.maximum.at(strengths, labels[grid >= PEAK_LEVEL], grid[grid >= PEAK_LEVEL])
    strengths[main] = strengths.max()
    regions = []
    for label in sorted(np.flatnonzero(strengths), key=lambda each: (each != main, -strengths[each]))[:MAX_REGIONS]:
        inside = labels == label
        heat, cells = grid * inside, bounds(inside)
        assert cells
        point = window.pixel(x, y) if label == main else window.pixel(*find_peak(heat))
        box = window.cell_box(cells, grid.shape)
        regions.append(Region(point, box, score * float(strengths[label]), heat, window, None, object, has_pull))
    return tuple(regions)
