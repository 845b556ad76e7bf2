"""The moment at which something starts to move with a hand, and an earlier view in which it rests uncovered.

A hand drags tracked corners along with its edge and its shadow. So a corner counts only if the same patch is found at
rest before the hand came.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.point_tracker import HISTORY, flow, values_at, warp
from affordant.interaction.views import View, between
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.camera import Array

LEAST_POINTS = 3
STAYED = 0.6  # the correlation of a patch with itself, some views later
_TRAVEL = 0.22  # hand sizes, as are the next two
_REACH = 1.8
_GRIP = 0.3
_JITTER = 3.0  # pixels
_ALIKE = 0.7  # the correlation of two patches
_PATCH = 13
_CORNER = 0.06  # of a patch's gradients, the least share across its main edge


@dataclass(frozen=True, eq=False)
class Rest:
    """A view from before the hand came. Points are in its pixels."""

    view: View
    from_grasp: Array  # the homography from the grasp's view, true near the thing
    moved: Array  # N x 2: points of the thing
    unmoved: Array  # M x 2: points that stayed
    others: Array  # K x 2: those that moved, but perhaps not with the hand


@dataclass(frozen=True, eq=False)
class Onset:
    since: Sequence[View]  # from the grasp, which is the last view before the thing moves, until now
    hand: HandTrack  # at the grasp
    ids: NDArray[np.int64]  # of the points that move
    rest: Rest | None  # None if the thing has not been seen at rest and uncovered


def histories(views: Sequence[View], ids: NDArray[np.int64]) -> tuple[Array, Array]:
    """Each point's places and steps, the latest first: K x N x 2 each, and NaN from before it was tracked."""
    found = np.full((2, len(views), len(ids), 2), np.nan)
    for back, view in enumerate(reversed(views)):
        _, mine, its = np.intersect1d(ids, view.points.ids, assume_unique=True, return_indices=True)
        found[:, back, mine] = view.points.at[its], view.points.step[its]
    return found[0], found[1]


def length(vectors: Array) -> Array:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def find_onset(views: Sequence[View], hand: HandTrack) -> Onset | None:
    """`views` are of one shot, and `hand` is in the last."""
    travel = hand.steps.cumsum(axis=0)
    if not (spans := np.flatnonzero(length(travel) > np.clip(_TRAVEL * hand.size, 2 * _JITTER, 8 * _JITTER))).size:
        return None
    span, points = spans[0], views[-1].points
    places, steps = histories(views[-HISTORY:], points.ids)
    shifts, is_near = steps[: span + 1].sum(axis=0), length(points.at - hand.grip) < _REACH * hand.size
    elsewhere = length(shifts[~is_near & np.isfinite(shifts[:, 0])])
    noise = _JITTER + (1.5 * np.quantile(elsewhere, 0.7) if len(elsewhere) else 0)  # a moving camera's parallax
    distance, pace = length(shifts), length(travel[span])
    follows = (shifts @ travel[span] > 0.75 * distance * pace) & (distance > 0.4 * pace) & (distance < 2.2 * pace)
    moves = is_near & follows & (distance > noise)
    for other in (each for each in views[-1].hands if each is not hand):  # what it carries may go the same way
        moves &= length(points.at - hand.grip) < length(points.at - other.grip) + _GRIP * hand.size
    if moves.sum() < LEAST_POINTS:
        return None
    back = min(_steps_since_rest(steps[:, moves], span), len(hand.steps), len(places) - 1)
    until_grasp, grasp = views[: len(views) - back], views[-1 - back]
    then = next(each for each in grasp.hands if each.id == hand.id)
    moves &= np.isfinite(places[back, :, 0])
    stays, goes = (np.isfinite(places[back, :, 0]) & each for each in (distance < noise / 2, distance > noise))
    if moves.sum() < LEAST_POINTS:
        return None
    # A hand stops to take hold. One that is only passing has more to prove.
    is_passing = len(then.steps) and length(then.steps[:2]).min() > 0.2 * then.size
    for clear in uncovered(until_grasp, then):
        to_clear = np.linalg.inv(between(until_grasp[clear:]))
        rested, starts = _rested(views[clear], grasp, to_clear, places[back, moves], then.size)
        stay = warp(places[back, moves], between(views[-1 - back :]))
        rested &= _went(views[clear], views[-1], starts, points.at[moves], stay)
        if rested.sum() >= LEAST_POINTS * (1 + is_passing):
            to_clear = _shift(np.median((starts - warp(places[back, moves], to_clear))[rested], axis=0)) @ to_clear
            rest = Rest(
                views[clear], to_clear, starts[rested], *(warp(places[back, each], to_clear) for each in (stays, goes))
            )
            return Onset(views[-1 - back :], then, points.ids[moves][rested], rest)
    return Onset(views[-1 - back :], then, points.ids[moves], None)


def _steps_since_rest(steps: Array, span: int) -> int:
    """`steps` are K x N x 2, the latest first, and known for `span` + 1 of them."""
    known = int(np.count_nonzero(np.isfinite(steps[..., 0]).sum(axis=1) >= max(LEAST_POINTS, steps.shape[1] / 3)))
    way = length(np.nanmedian(steps[:known], axis=1).cumsum(axis=0))
    for count in range(1, known):
        if way[count - 1] > 0.8 * way[span] and way[min(count + 1, known - 1)] < way[count - 1] * (1 + 0.5 / count):
            return count
    return known


def uncovered(views: Sequence[View], hand: HandTrack) -> Iterator[int]:
    """Views in which nobody covers the last one's grip: a late one with its surroundings clear, then the latest."""
    offsets = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    spots, is_close = hand.grip + offsets * np.repeat([_GRIP, _REACH], 60)[:, None] * hand.size, np.arange(120) < 60
    covers, nearly = dict[int, float](), dict[int, float]()
    for index in range(len(views) - 2, -1, -1):
        view, motion = views[index], views[index + 1].motion
        assert motion is not None
        spots = warp(spots, np.linalg.inv(motion))
        fractions = spots / view.grey.shape[::-1]
        is_inside = np.abs(fractions - 0.5).max(axis=1) < 0.5
        covered = values_at(view.maps, fractions * view.maps.shape[1::-1] - 0.5)[:, :2].max(axis=1) * is_inside > 0.3
        # Fingers may be hidden behind the thing, and cover nothing.
        is_held = any(length(each.grip - spots[is_close].mean(axis=0)) < _GRIP * hand.size for each in view.hands)
        if not is_held and (share := covered[is_close].mean()) < 0.3 and is_inside[is_close].mean() > 0.5:
            (covers if share < 0.1 else nearly)[index] = covered.mean() + 0.003 * (len(views) - index)
        if covers and min(covers.values()) < 0.003 * (len(views) - index + 1):
            break
    if covers:
        yield from dict.fromkeys((min(covers, key=covers.__getitem__), max(covers)))
    elif nearly:  # the hand is close by from the start
        yield min(nearly, key=nearly.__getitem__)


def _rested(
    clear: View, grasp: View, to_clear: Array, points: Array, hand_size: float
) -> tuple[NDArray[np.bool_], Array]:
    """Which points of the grasp's view are where they were in the clear one, and where that is."""
    expected = warp(points, to_clear)
    found, is_found = flow(grasp.grey, clear.grey, points, expected, levels=1)
    # Closing fingers nudge a thing, and one homography can't fit a camera that travels.
    slack = _JITTER + 0.06 * hand_size + 0.15 * np.median(length(expected - points))
    return is_found & (length(found - expected) < slack) & (values_at(clear.person(), found) == 0), found


def _went(clear: View, now: View, starts: Array, ends: Array, stays: Array) -> NDArray[np.bool_]:
    """Whether each patch of the clear view is now at its end, and no longer where it would have stayed."""
    before, person = patches(clear.grey, starts), now.person()
    there, here = (correlations(before, patches(now.grey, each), patches(person, each) < 0.5) for each in (ends, stays))
    # A point on a straight edge can slide along it with the hand, and still look the same.
    gradients = np.stack(np.gradient(before.reshape(-1, _PATCH, _PATCH), axis=(1, 2)), axis=1).reshape(
        len(before), 2, -1
    )
    weak, strong = np.linalg.eigvalsh(gradients @ gradients.transpose(0, 2, 1)).T
    return (there > _ALIKE) & (there > here + 0.1) & (weak > _CORNER * strong)


def is_still_there(points: Array, source: View, target: View, motion: Array) -> tuple[Array, NDArray[np.bool_]]:
    """How like N points of one view are to their still places in another, and whether both are seen."""
    expected = warp(points, motion)
    found, is_found = flow(source.grey, target.grey, points, expected, levels=1)
    slack = 2 + 0.15 * np.median(length(expected - points))
    found = np.where((is_found & (length(found - expected) < slack))[:, None], found, expected)
    old, new = patches(source.grey, points), patches(target.grey, found)
    is_seen = np.maximum(patches(source.person(), points), patches(target.person(), found)).max(axis=1) < 0.5
    is_seen &= np.abs(found / target.grey.shape[::-1] - 0.5).max(axis=1) < 0.5
    return correlations(old, new, np.ones(old.shape, bool)), is_seen


def patches(picture: Pixels, centres: Array) -> Floats:
    """N x pixels."""
    cut = [cv2.getRectSubPix(picture, (_PATCH, _PATCH), each, patchType=cv2.CV_32F) for each in centres.tolist()]
    return np.reshape(cut, (len(centres), -1))


def correlations(these: Floats, those: Floats, seen: NDArray[np.bool_]) -> Array:
    """Over the pixels that are seen; 0 where most are not."""
    count = seen.sum(axis=1, keepdims=True) + 1e-6
    one, other = (seen * (each - (each * seen).sum(axis=1, keepdims=True) / count) for each in (these, those))
    # The added term keeps two flat patches from agreeing by their noise.
    spreads = np.sqrt(((one**2).sum(axis=1) + count[:, 0]) * ((other**2).sum(axis=1) + count[:, 0]))
    return (one * other).sum(axis=1) / spreads * (seen.mean(axis=1) > 0.5)


def _shift(offset: Array) -> Array:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]])
