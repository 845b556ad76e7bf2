"""Between looks: where each object has got to, and whether the network should look again."""

from collections.abc import Sequence

import numpy as np

from affordant.grounding.tracking.flow import Motion
from affordant.grounding.tracking.grids import sides
from affordant.grounding.tracking.track import Track
from affordant.structures.arrays import Floats
from affordant.structures.boxes import ious

# It looks after this many frames, if flow can't explain more than this share of the picture or of any object.
_LOOKS = ((1, 0.12, 1.0), (2, 0.06, 0.5), (4, 0.02, 0.2), (8, -1.0, -1.0))
_CHOSEN_LOOKS = ((1, 0.5), (2, 0.25))  # likewise, of a chosen object
_LOST_LOOK = 4  # frames, while a chosen object is lost
_CROSSING = 0.2  # in its sizes: how far an object may go between looks while it overlaps a look-alike
_CHANGED = 24  # levels between the colour of a place on an object and what it was
_PROOF = 0.5  # levels by which an object's own motion must explain it better than the camera's
_ASTRAY = 0.2  # of an object that has changed, from which it is searched for nearby
_SEARCH = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 9, dtype=np.float32)] * 2), axis=2).reshape(-1, 2)  # in sides
_SEARCH_COST = 12  # levels, for a side's distance


def carry(tracks: Sequence[Track], motion: Motion) -> bool:
    """Move the tracks to this frame. Says whether the network should look."""
    for track in (each for each in tracks if each.unseen):
        track.coast(motion.pan, motion.age)
    seen = [each for each in tracks if not each.unseen]
    changed = _follow(seen, motion) if seen else np.zeros(0)
    worst, chosen = (
        changed.max(initial=0),
        changed.max(initial=0, where=np.array([each.is_chosen for each in seen], bool)),
    )
    return (
        motion.is_broken
        or any(motion.age >= age and (motion.changed > whole or worst > own) for age, whole, own in _LOOKS)
        or any(motion.age >= age and chosen > own for age, own in _CHOSEN_LOOKS)
        or (motion.age >= _LOST_LOOK and any(each.is_chosen and each.unseen for each in tracks))
        or _are_crossing([each for each in tracks if each.has_twin], motion)
    )


def _follow(tracks: Sequence[Track], motion: Motion) -> Floats:
    """Gives the share of each that no longer looks as it did."""
    samples = np.array([each.state.samples for each in tracks])
    flowed = onward = np.array([each.shift + each.velocity for each in tracks])
    for _ in range(2):  # flow is known where things have come to, and not where they were
        flowed = np.median(motion.travel(samples + flowed[:, None]), axis=1)
    # A plain thing takes on the flow of what passes it, and a small, quick one that of its background.
    options = np.stack([np.broadcast_to(motion.pan, flowed.shape), flowed, onward], axis=1)
    differences = motion.differences(samples, options)
    best = (_misfit(differences) + np.array([0, _PROOF, 2 * _PROOF])).argmin(axis=1)
    changed = np.zeros(len(tracks), np.float32)
    for index, (track, which) in enumerate(zip(tracks, best, strict=True)):
        shift, difference = options[index, which], differences[index, which]
        if np.mean(difference > _CHANGED) > _ASTRAY:
            near = shift + _SEARCH * sides(track.box)
            found = motion.differences(samples[index, None], near[None])[0]
            nearest = (_misfit(found) + _SEARCH_COST * np.hypot(*_SEARCH.T)).argmin()
            shift, difference = near[nearest], found[nearest]
        track.velocity, track.shift = (track.velocity + shift - track.shift) / 2, shift
        changed[index] = np.mean(difference > _CHANGED)
    return changed


def _misfit(differences: Floats) -> Floats:
    return np.minimum(differences, 2 * _CHANGED).mean(axis=-1)


def _are_crossing(twins: Sequence[Track], motion: Motion) -> bool:
    """Look-alikes can be told apart only by their paths."""
    quick = [each.box for each in twins if np.abs((each.shift - motion.pan) / sides(each.box)).max() > _CROSSING]
    overlaps = ious(np.array(quick), np.array([each.box for each in twins]))
    return bool(np.any((overlaps > 0).sum(axis=1) > 1))
