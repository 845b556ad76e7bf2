"""One action's result. All coordinates are in the upright photo's pixels: x right, y down."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.structures.arrays import Floats, Point, Size
from affordant.structures.contact import Contact, HasContact
from affordant.structures.peak import find_peak, peaked_at
from affordant.structures.records import AffordanceRecord
from affordant.structures.region import Region, find_regions
from affordant.structures.window import Window

_JUST_UNDER_ONE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True, eq=False)
class Affordance(HasContact):
    """One action in one photo. `point` and `heatmap` are the best guess even when it is not `present`."""

    action: str
    score: float
    present: bool
    point: Point
    grid: Floats = field(repr=False)  # the network's own map of `window.box`, with a peak of 1
    window: Window = field(repr=False)
    zero_shot: bool = False  # a guess from words, for an action that the model never learnt
    tracked: tuple[Region, ...] = field(default=(), repr=False)  # the regions, if a stream has settled them

    @classmethod
    def from_grid(
        cls, action: str, grid: Floats, score: float, present: bool, window: Window, zero_shot: bool = False
    ) -> "Affordance":
        return cls(action, score, present, window.pixel(*find_peak(grid)), grid, window, zero_shot)

    @cached_property
    def heatmap(self) -> Floats:
        """Height x width, from 0 to 1, with its one peak at `point`."""
        heatmap = self.window.paint(peaked_at(self.grid, *self.window.best_cell(self.point, self.grid)))
        # No pixel need fall on the peak cell's exact centre, so interpolation alone could move the peak.
        np.minimum(heatmap, _JUST_UNDER_ONE, out=heatmap)
        heatmap[self.point[1], self.point[0]] = 1
        return heatmap

    def picture(self, size: Size) -> Image.Image:
        """The heatmap in 8-bit grey, at any size."""
        sized = Affordance.from_grid(self.action, self.grid, self.score, self.present, self.window.scaled(size))
        return Image.fromarray(as_grey(sized.heatmap))

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Each separate place, the strongest first. Empty when the action is not present."""
        return self.tracked or (find_regions(self.grid, self.window, self.score) if self.present else ())

    @property
    def contact(self) -> Contact:
        """That of the strongest region."""
        if self.window.depth is None:
            return self.window.no_contact
        return self.regions[0].contact if self.regions else Contact(reason="the action is not present")

    def record(self) -> AffordanceRecord:
        record: AffordanceRecord = {
            "action": self.action,
            "present": self.present,
            "score": round(self.score, 4),
            "point": list(self.point),
            "regions": [region.record() for region in self.regions],
        }
        if self.zero_shot:
            record["zero_shot"] = True
        return {**record, **self.contact.record()} if self.window.is_3d else record


def as_grey(heatmap: Floats) -> NDArray[np.uint8]:
    """Rounding down leaves 255 to the peak alone."""
    return (heatmap * 255).astype(np.uint8)
