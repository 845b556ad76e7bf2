"""One action's result. All coordinates are in the upright photo's pixels: x right, y down."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from affordant.structures.arrays import Floats, Point, Size, resize_map
from affordant.structures.boxes import fractions_of
from affordant.structures.contact import Contact, HasContact
from affordant.structures.grasp import Anchors, Grasps, Request, Target
from affordant.structures.gripper import FRANKA, Gripper
from affordant.structures.mask import Mask
from affordant.structures.peak import find_peak, peaked_at
from affordant.structures.records import AffordanceRecord
from affordant.structures.region import Region, find_regions, is_pulled
from affordant.structures.window import Window

MAX_JOINED_REGIONS = 128
# The place may be on something that was missed: most likely near the best object, within this share of the photo.
_MISSED, _MISSED_REACH = 1e-3, 0.35
# Or where the survey has it: that adds this much to the heatmap's mean, softened by this power, and up to this level.
SURVEY_HEAT, SURVEY_SOFTENING, SURVEY_LEVEL = 0.005, 0.83, 0.6
_JUST_UNDER_ONE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True, eq=False)
class Affordance(HasContact):
    """One action in one photo. `point` and `heatmap` are the best guess even when it is not `present`."""

    action: str  # as the model spells it
    score: float  # from 0 to 1: how likely it is that the object, or the photo's likeliest one, offers the action
    present: bool  # whether the action is offered at all
    grid: Floats = field(repr=False)  # the network's own map of `window.box`, with a peak of 1
    window: Window = field(repr=False)
    zero_shot: bool = False  # a guess from words, for an action that the model never learnt
    object: int | None = None  # the id of the object that it is of
    tracked: tuple[Region, ...] = field(default=(), repr=False)  # the regions, if a stream has settled them
    extents: Mapping[int, Mask] = field(default_factory=dict, repr=False)  # of the photo's objects, by id
    anchors: Anchors | None = field(default=None, repr=False)  # a stream's, which keep the first grasp still
    kind: str | None = field(default=None, repr=False)  # the name of the object that it is of

    @cached_property
    def point(self) -> Point:
        """(x, y)."""
        return self.tracked[0].point if self.tracked else self.window.pixel(*find_peak(self.grid))

    @cached_property
    def heatmap(self) -> Floats:
        """Height x width, from 0 to 1, with its one peak at `point`."""
        return self._painted(self.window.size)

    def picture(self, size: Size) -> Image.Image:
        """The heatmap in 8-bit grey, at any size."""
        return Image.fromarray(as_grey(self._painted(size)))

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Each separate place, the strongest first. Empty when the action is not present."""
        if self.tracked or not self.present:
            return self.tracked
        return find_regions(self.grid, self.window, self.score, self.object, is_pulled(self.action, self.kind))

    def _painted(self, size: Size) -> Floats:
        window = self.window.scaled(size)
        heatmap = window.paint(peaked_at(self.grid, *self.window.best_cell(self.point, self.grid)))
        self._paint_others(heatmap)
        # No pixel need fall on the peak cell's exact centre, so interpolation alone could move the peak.
        np.minimum(heatmap, _JUST_UNDER_ONE, out=heatmap)
        x, y = (int((at + 0.5) * new / old) for at, new, old in zip(self.point, size, self.window.size, strict=True))
        heatmap[y, x] = 1
        return heatmap

    def _paint_others(self, heatmap: Floats) -> None:
        pass

    @property
    def contact(self) -> Contact:
        """That of the strongest region."""
        if self.window.depth is None:
            return self.window.no_contact
        return self.regions[0].contact if self.regions else Contact(reason="the action is not present")

    def grasps(self, gripper: Gripper | str = FRANKA, approach: ArrayLike | None = None) -> Grasps:
        """Poses for a parallel gripper on this part, best first. If there are none, the list has a `reason`.

        Args:
            gripper: A `Gripper`, or a preset's name and sizes as in "robotiq-2f-85, max_width=0.07".
            approach: The direction in which the gripper should rather come in, in the frame of the results. By default
                towards the surface behind the part: down to a table, or straight at a door.
        """
        request, window = Request.of(gripper, approach), self.window
        if window.depth is None:
            return Grasps(reason=window.no_contact.reason)
        if not self.present:
            return Grasps(reason="the action is not present")
        if self.object is not None and self.object in self.extents:
            others = [mask for id, mask in self.extents.items() if id != self.object]
            part, whole = Mask(window.size, window.box, self.grid), self.extents[self.object]
        else:  # a model that knows no objects has only its strongest place
            others, region = [], self.regions[0]
            part, whole = Mask(window.size, window.box, region.heat), region.extent
        return window.depth.grasps(Target(part, self.point, whole, others, self.object), request, self.anchors)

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined(Affordance):
    """One action over all of a photo's objects. Its `grid`, `window` and `point` are those of the strongest."""

    members: tuple[tuple[float, Affordance], ...] = field(repr=False)  # each with its weight, from 1 down
    whole: Window = field(repr=False)  # what was looked at
    others: Callable[[], Iterable[tuple[float, Affordance]]] = field(repr=False)  # the same, but they only add heat
    survey: Floats | None = field(default=None, repr=False)  # a map of `whole` that knows no objects, with a peak of 1

    @classmethod
    def of(
        cls,
        members: tuple[tuple[float, Affordance], ...],
        score: float,
        whole: Window,
        survey: Floats | None = None,
        others: Callable[[], Iterable[tuple[float, Affordance]]] = tuple,
    ) -> "Joined":
        best = members[0][1]
        return cls(
            best.action,
            score,
            best.present,
            best.grid,
            best.window,
            best.zero_shot,
            members=members,
            whole=whole,
            others=others,
            survey=survey,
        )

    @cached_property
    def point(self) -> Point:
        return self.members[0][1].point

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        regions = [
            replace(region, score=self.score * weight * region.score / member.score)
            for weight, member in self.members
            for region in member.regions
        ]
        return tuple(regions[:1] + sorted(regions[1:], key=lambda region: -region.score))[:MAX_JOINED_REGIONS]

    def grasps(self, gripper: Gripper | str = FRANKA, approach: ArrayLike | None = None) -> Grasps:
        """Those of the strongest object."""
        return self.members[0][1].grasps(gripper, approach)

    def _paint_others(self, heatmap: Floats) -> None:
        size = heatmap.shape[1], heatmap.shape[0]
        left, top, right, bottom = self.whole.scaled(size).box
        painted = resize_map(self._backdrop(), (right - left, bottom - top))
        np.maximum(area := heatmap[top:bottom, left:right], painted, out=area)
        for weight, each in (*self.members[1:], *self.others()):
            left, top, right, bottom = each.window.scaled(size).box
            painted = resize_map(weight * each.grid, (right - left, bottom - top))
            np.maximum(area := heatmap[top:bottom, left:right], painted, out=area)

    def _backdrop(self) -> Floats:
        """The heat of a place that no object has, as a map of `whole`."""
        centre = fractions_of(self.window.box, self.whole.box).reshape(2, 2).mean(axis=0)
        rows, columns = (32, 32) if self.survey is None else self.survey.shape
        across, down = (
            np.exp(-np.square(((np.arange(cells) + 0.5) / cells - middle) / _MISSED_REACH) / 2, dtype=np.float32)
            for cells, middle in zip((columns, rows), centre, strict=True)
        )
        missed = _MISSED * down[:, None] * across
        if self.survey is None:
            return missed
        density = self.survey**SURVEY_SOFTENING
        return missed + np.minimum(SURVEY_HEAT / density.mean() * density, SURVEY_LEVEL)


def as_grey(heatmap: Floats) -> NDArray[np.uint8]:
    """Rounding down leaves 255 to the peak alone."""
    return (heatmap * 255).astype(np.uint8)
