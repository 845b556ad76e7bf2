"""Which of a look's sightings is which tracked object."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from affordant.grounding.tracking.grids import sides
from affordant.grounding.tracking.sightings import Sighting
from affordant.grounding.tracking.track import Track
from affordant.structures.arrays import Floats
from affordant.structures.boxes import ious

# Likenesses: the least for a sighting where its track is expected, for one that needs more proof, and of look-alikes.
_ALIKE, _VERY_ALIKE, _TWINS = 0.5, 0.65, 0.8
_FAINT_SCORE = 0.3  # under this, a box is no sign of an object
_JUST_HIDDEN = 15  # frames
_HIDDEN_CLAIM = 0.4  # of its affinity
_REACH = 1.2  # in its own sizes: how far from where it is expected an object may be found,
_ROAMING = 0.07  # how much further for each frame that it has been hidden,
_TWIN_REACH = 2.5  # and the most, if it has a look-alike
_SAME_SIZE = 4.0  # times the area


def match(tracks: Sequence[Track], sightings: Sequence[Sighting]) -> dict[Track, Sighting]:
    """The detector's sure boxes first, and then its faint ones."""
    sure = [each for each in sightings if each.is_kept]
    known = [each for each in tracks if each.id is not None]
    pairs = _pair(known, sure, _affinity)
    rest = [each for each in sure if each not in pairs.values()]
    pairs |= _pair([each for each in tracks if each.id is None], rest, _affinity)
    faint = [each for each in sightings if not each.is_kept and each.score > _FAINT_SCORE]
    for track, sighting in _pair([each for each in known if each not in pairs], faint, _faint_affinity).items():
        if not is_repeat(sighting, [*sure, *pairs.values()]):
            pairs[track] = sighting
    return pairs


def is_still_there(track: Track, sighting: Sighting) -> bool:
    """Whether a box that the detector is not sure of, or did not offer, shows the track's object."""
    least = _TWINS if track.unseen or sighting.score < _FAINT_SCORE else _VERY_ALIKE
    return track.state.appearance.likeness(sighting.appearance) > least and bool(sighting.mask.max() > 0.5)


def is_repeat(sighting: Sighting, others: Iterable[Sighting]) -> bool:
    """Whether it is on the pixels of one of the others. A button on an oven is not."""
    return any(
        max(each.holds(sighting.samples), sighting.holds(each.samples)) > 0.5
        for each in others
        if 1 / _SAME_SIZE < each.area / (sighting.area + 1e-9) < _SAME_SIZE
    )


def may_be_hidden_one(track: Track, others: Iterable[Track]) -> bool:
    """Whether a new track is like one that has just been hidden, and that a better view may show it to be."""
    hidden = (each.state.appearance for each in others if 0 < each.unseen < _JUST_HIDDEN and each.id is not None)
    return any(track.state.appearance.likeness(each) > _ALIKE for each in hidden)


def note_twins(tracks: Sequence[Track]) -> None:
    """Of tracks that are seen together."""
    for track in (each for each in tracks if not each.has_twin):
        others = (each.state.appearance for each in tracks if each is not track)
        track.has_twin = any(track.state.appearance.likeness(each) > _TWINS for each in others)


def _pair(
    tracks: Sequence[Track], sightings: Sequence[Sighting], affinity: Callable[[Track, Sighting, float, float], float]
) -> dict[Track, Sighting]:
    """Greedily, among the pairs whose affinity is over 0. It is also given their overlap and their distance."""
    if not (tracks and sightings):
        return {}
    expected, found = np.array([each.box for each in tracks]), np.array([each.box for each in sightings])
    overlaps, distances = ious(expected.clip(0, 1), found), _distances(tracks, found)
    reaches = np.array([_reach(each) for each in tracks])
    values = {
        (row, column): affinity(tracks[row], sightings[column], overlaps[row, column], distances[row, column])
        for row, column in np.argwhere(distances < reaches[:, None]).tolist()
    }
    # One that was in view has the first claim, so that a hidden one doesn't take over what hides it.
    weights = [_HIDDEN_CLAIM if each.unseen else 1 for each in tracks]
    claims = {pair: value * weights[pair[0]] for pair, value in values.items() if value > 0}
    columns: dict[int, int] = {}
    for row, column in sorted(claims, key=claims.__getitem__, reverse=True):
        if row not in columns and column not in columns.values():
            columns[row] = column
    # Once both are in view again, it needs no such favour.
    for hidden, other in product([row for row in columns if tracks[row].unseen], columns):
        crossed = (hidden, columns[other]), (other, columns[hidden])
        straight = values[hidden, columns[hidden]] + values[other, columns[other]]
        if all(pair in claims for pair in crossed) and sum(values[pair] for pair in crossed) > straight:
            columns.update(crossed)
    return {tracks[row]: sightings[column] for row, column in columns.items()}


def _distances(tracks: Sequence[Track], found: Floats) -> Floats:
    """N x M, between middles, in sizes of the tracks. One that has left the picture would come back at its edge."""
    expected, extents = np.array([each.box for each in tracks]), np.array([each.extent for each in tracks])
    middles, others = ((each[:, :2] + each[:, 2:]) / 2 for each in (expected, found))
    sizes = np.maximum(extents, np.sqrt(extents.prod(axis=1, keepdims=True)))
    return np.linalg.norm((middles.clip(0, 1)[:, None] - others) / sizes[:, None], axis=2)


def _reach(track: Track) -> float:
    return min(_REACH + track.doubt + _ROAMING * track.unseen, _TWIN_REACH if track.has_twin else np.inf)


def _affinity(track: Track, sighting: Sighting, overlap: float, distance: float) -> float:
    likeness = track.state.appearance.likeness(sighting.appearance)
    growth = sides(sighting.box).prod() / track.extent.prod()
    is_in_place = overlap > 0.5
    if track.is_cut_off:
        is_possible = is_in_place and likeness > _TWINS
    elif overlap > 0.3 and not track.unseen:
        is_possible = likeness > _ALIKE
    else:
        least = _VERY_ALIKE if distance < _REACH or track.unseen < _JUST_HIDDEN else _TWINS
        is_possible = likeness > least and 1 / _SAME_SIZE < growth < _SAME_SIZE
    return is_possible * likeness * (overlap + 1 / (1 + distance))


def _faint_affinity(track: Track, sighting: Sighting, overlap: float, distance: float) -> float:
    is_possible = overlap > 0.4 and is_still_there(track, sighting)
    return is_possible * _affinity(track, sighting, overlap, distance)
