"""Steady results from frame to frame. Optical flow carries the maps along, and the network corrects them."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.grounding.predictor import Prediction, Predictor
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Floats
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.structures.region import Region
from affordant.structures.window import Window

LOOK_EVERY = 4  # frames; sooner when the picture changes in a way that flow can't explain
_MEMORY = 0.88  # the share of the maps that one frame keeps
_FLOW_SIDE = 160
_CHANGED = 20  # grey levels between a pixel and the one that flow says it was
_LOOK_SHARE, _CUT_SHARE = 0.03, 0.25  # of pixels that changed
_CUT_LIKENESS = 0.7  # the correlation of the two pictures, which tells a cut between dim scenes too
_HOLD = 0.6  # a point stays on its spot, and a region stays first, until it falls under this share of the best
_GLIDE = 0.02  # of the way to the middle of its peak, in a frame
_KEEP_FRAMES = 30  # for which a region that has faded keeps its id
_REACH = 0.06  # of the side: how far round itself a point looks for the middle of its peak


@dataclass
class _Track:
    id: int
    place: NDArray[np.float64]  # fractions of the window
    unseen: int = 0


class Tracker:
    """Call it with each frame of one scene, in order."""

    _shift: NDArray[Any]  # the flow from this frame to the one that the network last saw,
    _age: int  # which was this many frames ago,
    _key_grids: NDArray[Any]  # and had these maps
    _grids: NDArray[Any]
    _logits: NDArray[Any]

    def __init__(self, model: Predictor, actions: list[str], look_every: int = LOOK_EVERY) -> None:
        self._model, self._actions, self._look_every = model, actions, look_every
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # The preset's small, coarse patches let points slide along plain or thin parts.
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(16)
        self._flow.setPatchStride(8)
        self._pixels = np.dstack(np.meshgrid(*[np.arange(_FLOW_SIDE, dtype=np.float32)] * 2))
        self._ids = count(1)
        self._tracks: dict[str, list[_Track]] = {}
        self._key: NDArray[Any] | None = None  # the picture that the network last saw

    def __call__(self, photo: Photo, window: Window) -> Grounding:
        # Flow is always measured to the network's last picture, so that errors and blur don't add up in between.
        left, top, right, bottom = window.box
        factor = max(1, min(right - left, bottom - top) // _FLOW_SIDE)
        reduced = photo.full().reduce(factor, window.box).convert("L")
        grey = cv2.resize(np.asarray(reduced), (_FLOW_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        changed = self._move(grey)
        if changed is None or changed > _LOOK_SHARE or self._age >= self._look_every:
            self._look(photo, window, grey, afresh=changed is None)
        result = self._model.result(photo, window, Prediction(self._grids, self._logits), self._actions)
        steady = {action: self._steady(each) for action, each in result.items()}
        return Grounding(photo, window, self._actions, steady.__getitem__)

    def _move(self, grey: NDArray[Any]) -> float | None:
        """Carry maps and points to this frame. Gives the share of it that is new, or None after a cut."""
        if self._key is None:
            return None
        flow = self._flow.calc(grey, self._key, self._shift.copy())
        expected = cv2.remap(self._key, self._pixels + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        changed = float(np.mean(cv2.absdiff(grey, expected) > _CHANGED))
        is_plain = max(grey.std(), expected.std()) < 3
        if changed > _CUT_SHARE or not (
            is_plain or cv2.matchTemplate(grey, expected, cv2.TM_CCOEFF_NORMED)[0, 0] > _CUT_LIKENESS
        ):
            return None
        step = cv2.blur(flow - self._shift, (5, 5)) / _FLOW_SIDE
        for track in (track for tracks in self._tracks.values() for track in tracks):
            column, row = (track.place * _FLOW_SIDE).astype(int).clip(0, _FLOW_SIDE - 1)
            track.place = track.place - step[row, column]
        self._shift, self._age = flow, self._age + 1
        rows, columns = self._key_grids.shape[1:]
        sources = (cv2.resize(self._pixels + flow, (columns, rows)) + 0.5) * np.array(
            [columns, rows], np.float32
        ) / _FLOW_SIDE - 0.5
        self._grids = np.stack(
            [
                cv2.remap(grid, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                for grid in self._key_grids
            ]
        )
        return changed

    def _look(self, photo: Photo, window: Window, grey: NDArray[Any], afresh: bool) -> None:
        prediction = self._model.decode(self._model.embed(photo, window.box))
        grids, logits = prediction.scaled_maps(), prediction.logits
        if afresh:
            self._looks, self._tracks = 1, {}
        else:
            self._looks += 1
            kept = min(_MEMORY**self._age, 1 - 1 / self._looks)  # the first looks are a plain mean
            grids, logits = kept * self._grids + (1 - kept) * grids, kept * self._logits + (1 - kept) * logits
        self._key, self._age, self._shift = grey, 0, np.zeros_like(self._pixels)
        self._key_grids, self._grids, self._logits = grids, grids, logits

    def _steady(self, affordance: Affordance) -> Affordance:
        """Give each region its earlier id and a point that glides. The main one stays first unless clearly beaten."""
        waiting, found = self._tracks.get(affordance.action, []), []
        main = waiting[0].id if waiting else None
        for region in affordance.regions:
            track = next((each for each in waiting if _lies_in(each.place, region)), None)
            waiting = [each for each in waiting if each is not track]
            track = track or _Track(next(self._ids), np.full(2, np.nan))
            track.place, track.unseen = _settle(region.heat, track.place), 0
            x, y = region.window.place(*track.place.tolist())
            found.append((track, replace(region, point=(int(x), int(y)), id=track.id)))
        found.sort(key=lambda pair: -pair[1].score * (1 / _HOLD if pair[0].id == main else 1))
        faded = [replace(each, unseen=each.unseen + 1) for each in waiting if each.unseen < _KEEP_FRAMES]
        self._tracks[affordance.action] = [track for track, _ in found] + faded
        regions = tuple(region for _, region in found)
        return replace(affordance, tracked=regions) if regions else affordance


def _lies_in(place: NDArray[np.float64], region: Region) -> bool:
    column, row = (place * region.heat.shape[::-1]).astype(int).tolist()
    return min(row, column) >= 0 and bool(region.heat[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].any())


def _settle(heat: Floats, place: NDArray[np.float64]) -> NDArray[np.float64]:
    """A small step of mean shift, between the cells; or the highest cell, once the place has gone cold."""
    rows, columns = np.nonzero(heat > _HOLD * heat.max())
    places = (np.stack([columns, rows], axis=1) + 0.5) / heat.shape[::-1]
    squared = np.square(places - place).sum(axis=1)
    if not squared.min() < (1.5 / len(heat)) ** 2:  # a new track has no place yet
        return places[heat[rows, columns].argmax()]
    weights = (heat[rows, columns] / heat.max()) ** 8 * np.exp(-squared / (2 * _REACH**2))
    return (place + _GLIDE * (np.average(places, axis=0, weights=weights) - place)).clip(0, 0.9999)
