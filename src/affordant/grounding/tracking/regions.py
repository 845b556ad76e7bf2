"""One action's regions over time: each keeps its id, and has a point that glides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats
from affordant.structures.peak import find_peak
from affordant.structures.region import Region

HOLD = 0.6  # a point stays on its spot, and a region stays first, until it falls under this share of the best
_MEMORY = 0.88  # the share of the maps that one frame keeps
_GLIDE = 0.02  # of the way to the middle of its peak, in a frame
_REACH = 0.06  # of the side: how far round itself a point looks for the middle of its peak

Place: TypeAlias = NDArray[np.float64]  # (x, y), as fractions of a map


def memory(frames: int, looks: int, per_frame: float = _MEMORY) -> float:
    """What stays of an average at its `looks`-th look, `frames` after the last. The first are a plain mean."""
    return min(per_frame**frames, 1 - 1 / looks)


@dataclass(frozen=True)
class _Track:
    id: int
    place: Place
    unseen: int = 0


class RegionTracker:
    def __init__(self, ids: Iterator[int], stray: float = 0.0, keep: int = 30) -> None:
        """A faded region keeps its id for `keep` frames. A new one within `stray` of the map's side takes it over."""
        self._ids, self._stray, self._keep = ids, stray, keep
        self._tracks: list[_Track] = []

    def move(self, to: Callable[[Place], Place]) -> None:
        self._tracks = [replace(each, place=to(each.place)) for each in self._tracks]

    def settle(self, regions: Sequence[Region], frames: int = 1) -> list[tuple[Region, Place]]:
        """The regions with their ids and points, `frames` after the last. The main one stays first unless beaten."""
        waiting = {each.id: each for each in self._tracks}
        main, earlier = next(iter(waiting), None), list[_Track | None]()
        for region in regions:
            id = next((each.id for each in waiting.values() if _lies_in(each.place, region)), None)
            earlier.append(None if id is None else waiting.pop(id))
        found = []
        for region, track in zip(regions, earlier, strict=True):
            place = _glide(region.heat, track.place if track else np.full(2, np.nan), frames)
            if track is None:
                near = min(waiting.values(), key=lambda each: np.hypot(*(each.place - place)), default=None)
                is_near = near is not None and np.hypot(*(near.place - place)) < self._stray
                id = waiting.pop(near.id).id if near and is_near else next(self._ids)
            else:
                id = track.id
            x, y = region.window.place(*place.tolist())
            found.append((_Track(id, place), replace(region, point=(int(x), int(y)), id=id)))
        found.sort(key=lambda pair: -pair[1].score * (1 / HOLD if pair[0].id == main else 1))
        faded = [replace(each, unseen=each.unseen + frames) for each in waiting.values() if each.unseen < self._keep]
        self._tracks = [track for track, _ in found] + faded
        return [(region, track.place) for track, region in found]


def _lies_in(place: Place, region: Region) -> bool:
    column, row = (place * region.heat.shape[::-1]).astype(int).tolist()
    return min(row, column) >= 0 and bool(region.heat[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].any())


def _glide(heat: Floats, place: Place, frames: int) -> Place:
    """A small step of mean shift, between the cells; or the map's own point, once the place has gone cold."""
    rows, columns = np.nonzero(heat > HOLD * heat.max())
    places = (np.stack([columns, rows], axis=1) + 0.5) / heat.shape[::-1]
    squared = np.square(places - place).sum(axis=1)
    if not squared.min() < (1.5 / len(heat)) ** 2:  # a new track has no place yet
        return np.array(find_peak(heat))
    weights = (heat[rows, columns] / heat.max()) ** 8 * np.exp(-squared / (2 * _REACH**2))
    share = 1 - (1 - _GLIDE) ** frames
    return (place + share * (weights @ places / weights.sum() - place)).clip(0, 0.9999)
