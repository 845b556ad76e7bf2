"""One object over time. Boxes and places are fractions of the stream's window."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.objects.ranking import name_numbers
from affordant.grounding.tracking.flow import Motion
from affordant.grounding.tracking.grids import moved, resample, sides
from affordant.grounding.tracking.regions import Place, RegionTracker, memory
from affordant.grounding.tracking.sightings import Sighting
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Floats
from affordant.structures.grasp import Anchors
from affordant.structures.mask import bounds
from affordant.structures.region import Region

KEEP_FRAMES = 300  # for which a hidden object, unless it was clicked, or a faded region keeps its id
_SLOW_MEMORY = 0.98  # the share of its name, size and appearance that one frame keeps
_RENAME = 1.5  # times as likely as its name, which another must be
_BOX_NOISE = 0.04  # of a side: a box that is this far from where flow put it has not moved,
_BOX_JUMP = 0.2  # and one this far is taken as it is
_STRAY = 0.5  # of the object's side: how far a region may go and keep its id
_COASTING = 0.8  # the share of its own speed that a hidden object is thought to keep, each frame
_DOUBT_FRAMES = 3  # of its own motion, by which it may be off
_SQUEEZE = 0.25  # cells; a map that is no further out of the picture is not worth resampling


class Track:
    """`state` is the average of its sightings as of the last look, since when it has come by `shift`."""

    id: int | None = None  # until it is sure to be an object
    is_chosen = False
    is_clicked = False
    has_twin = False  # a look-alike has been seen beside it
    is_cut_off = False  # it has not been seen since a cut

    def __init__(self, sighting: Sighting, region_ids: Iterator[int]) -> None:
        self.state, self.sightings, self.name = sighting, 1, _name_number(sighting)
        self.unseen = 0  # frames from its last sighting to the last look
        self.extent = sides(sighting.box)  # its width and height, which shrink only slowly as it is covered
        self.doubt = 0.0  # in its sizes: how far it may be from where it is expected, since it was moving
        self.unconfirmed = 0  # likewise, from the last one that the detector found unasked
        self.shift, self.velocity = np.zeros((2, 2), np.float32)
        self._drift = np.zeros(2, np.float32)  # its own speed, without the camera's, up to the last look
        self.settled: Mapping[str, Sequence[tuple[Region, Place]]] = {}
        self._anchors: dict[str, Anchors] = {}
        self._regions: dict[str, RegionTracker] = defaultdict(lambda: RegionTracker(region_ids, _STRAY, KEEP_FRAMES))

    @property
    def box(self) -> Floats:
        return moved(self.state.box, self.shift)

    @property
    def is_visible(self) -> bool:
        return self.id is not None and not self.unseen and bool(np.all((self.box[:2] < 1) & (self.box[2:] > 0)))

    def see(self, new: Sighting, motion: Motion | None, is_detected: bool) -> None:
        """Average in a look's sighting. `motion` is since the look before, or None after a cut."""
        frames = motion.age if motion else 1
        old, elapsed, scale = self.state, self.unseen + frames, sides(self.box)
        # If one edge alone has moved, something covers the object. It has moved as far as both agree.
        slip = np.median([*(new.box - self.box).reshape(2, 2), np.zeros(2, np.float32)], axis=0)
        shift = self.shift + np.sign(slip) * np.maximum(np.abs(slip) - _BOX_NOISE * scale, 0)
        box, covers = moved(old.box, shift), moved(old.window, shift)
        self.sightings += 1
        kept, slowly = memory(elapsed, self.sightings), memory(frames, self.sightings, _SLOW_MEMORY)
        stays = kept * np.maximum(1 - np.abs(new.box - box) / np.tile(_BOX_JUMP * scale, 2), 0)

        mask, maps = resample(old.mask, covers, new.window), resample(old.maps, covers, new.window)
        # Old maps are of little use on a thing that has turned, or is partly covered.
        agreement = float(np.minimum(mask, new.mask).sum() / (np.maximum(mask, new.mask).sum() + 1e-9))
        fits = kept * float(np.interp(agreement, (0.4, 0.8), (0, 1)))
        self.state = replace(
            new,
            box=(stays * box + (1 - stays) * new.box).astype(np.float32),
            score=kept * old.score + (1 - kept) * (new.score if is_detected else min(new.score, old.score)),
            names=slowly * old.names + (1 - slowly) * new.names,
            mask=new.mask + min(fits, 0.4) * (mask - new.mask),
            maps=new.maps + fits * (maps - new.maps),
            logits=kept * old.logits + (1 - kept) * new.logits,
            # Or it would take on the looks of whatever slowly covers it.
            appearance=old.appearance.blended(new.appearance, slowly**3) if is_detected else old.appearance,
        )
        for regions in self._regions.values():
            regions.move(lambda place: (covers[:2] + place * sides(covers) - new.window[:2]) / sides(new.window))
        likeliest = _name_number(self.state)
        if likeliest and (not self.name or self.state.names[likeliest] > _RENAME * self.state.names[self.name]):
            self.name = likeliest
        self.velocity = ((self.shift if self.unseen else shift) / frames).astype(np.float32)
        self._drift = (self.velocity - motion.pan / frames).astype(np.float32) if motion else 0 * self._drift
        self.extent = np.maximum(sides(self.state.box), self.extent * np.float32(_SLOW_MEMORY**frames))
        self.doubt = float(np.hypot(*self._drift / self.extent)) * _DOUBT_FRAMES
        self.unconfirmed = 0 if is_detected else self.unconfirmed + frames
        self.unseen, self.is_cut_off, self.shift = 0, False, np.zeros_like(shift)

    def coast(self, pan: Floats, frames: int) -> None:
        """While it is hidden it goes with the camera, and slows down from its own last speed."""
        self.shift = pan + self._drift * sum(_COASTING**each for each in range(frames))

    def miss(self, motion: Motion | None) -> None:
        """A look has not found it."""
        frames, state = motion.age if motion else 1, self.state
        if motion:  # flow may have followed whatever covers it
            self.coast(motion.pan, frames)
        self.state = replace(state, box=self.box, window=moved(state.window, self.shift))
        self.unseen, self.unconfirmed = self.unseen + frames, self.unconfirmed + frames
        self.shift, self._drift = 0 * self.shift, self._drift * _COASTING**frames * bool(motion)

    def settle(self, affordances: Mapping[str, Affordance], frames: int) -> None:
        """Give ids and points to the regions of `state`. They serve until the next look."""
        self.settled = {
            action: self._regions[action].settle(each.regions, frames)
            for action, each in affordances.items()
            if each.present
        }

    def view(self) -> "View":
        return View(self.state, self.shift, self.settled, self._anchors)


@dataclass(frozen=True, eq=False)
class View:
    """A track in one frame. It never changes, since a result is worked out when it is read."""

    state: Sighting
    shift: Floats = field(default_factory=lambda: np.zeros(2, np.float32))
    settled: Mapping[str, Sequence[tuple[Region, Place]]] = field(default_factory=dict)
    anchors: dict[str, Anchors] = field(default_factory=dict)  # the track's own: asking for grasps updates them

    @cached_property
    def _covers(self) -> Floats:
        return moved(self.state.window, self.shift)

    @cached_property
    def window(self) -> Floats:
        return self._covers.clip(0, 1)

    @cached_property
    def _is_cropped(self) -> bool:
        beyond = np.abs(self._covers - self.window).reshape(2, 2) / sides(self._covers)
        return bool(beyond.max() * len(self.state.mask) > _SQUEEZE)

    def cropped(self, grids: Floats) -> Floats:
        """The state's maps, without what has left the picture."""
        return resample(grids, self._covers, self.window) if self._is_cropped else grids

    def steady(self, affordance: Affordance) -> Affordance:
        """With the last look's regions, moved to this frame."""
        regions, window = [], affordance.window
        for region, place in self.settled.get(affordance.action, ()):
            heat = self.cropped(region.heat)
            if cells := bounds(heat > 0):
                within = (self._covers[:2] + place * sides(self._covers) - self.window[:2]) / sides(self.window)
                point = window.pixel(*within.clip(0, 0.9999).tolist())
                box = window.cell_box(cells, heat.shape)
                regions.append(replace(region, point=point, box=box, heat=heat, window=window))
        anchors = self.anchors.setdefault(affordance.action, {})
        return replace(
            affordance, tracked=tuple(regions), present=affordance.present and bool(regions), anchors=anchors
        )


def as_candidates(views: Sequence[View]) -> Candidates:
    return Candidates(
        np.array([moved(each.state.box, each.shift) for each in views]).clip(0, 1),
        np.array([each.window for each in views]),
        np.array([each.state.score for each in views], np.float32),
        np.array([each.state.names for each in views]),
        np.array([each.cropped(each.state.mask) for each in views]),
        np.ones(len(views), bool),
    )


def _name_number(sighting: Sighting) -> int:
    return int(name_numbers(as_candidates([View(sighting)]))[0])
