"""Single hands in the hand model's maps, and their motion from one picture to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from operator import attrgetter

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from affordant.interaction.point_tracker import HISTORY, flow, warp
from affordant.structures.arrays import Floats, Pixels, Size
from affordant.structures.camera import Array
from affordant.structures.mask import Bitmap

HAND_METRES = 0.15  # about the size of a hand that holds something
_SURE = 0.75  # a hand has a cell with this probability
INSIDE = 0.35  # and these are its cells; at a half, outlines are a tenth too small
_LEAST_CELLS = 6
_LENGTH = 1.5  # of a hand, over the root of its likelier area
_RIM = 2.5  # cells: a hand's edge may be background
_FOLLOWED = 3  # steps
_JUMP = 2.5  # hand sizes between two pictures


@dataclass(frozen=True, eq=False)
class Hand:
    cells: Bitmap  # of the maps
    tips: Floats  # the map of its own fingertips
    box: Array  # left, top, right, bottom, in pixels, as are the rest
    centre: Array
    grip: Array  # the middle of its fingertips
    size: float


@dataclass(frozen=True, eq=False)
class HandTrack(Hand):
    id: int
    steps: Array  # K x 2, the latest first: how its fingers moved, without the camera's share
    is_guessed: bool = False  # it was not found in this picture, and its cells are the last one's


def find_hands(maps: Floats, size: Size) -> list[Hand]:
    """For a picture of this size. Hands that touch are one."""
    scale = np.divide(size, maps.shape[1::-1])
    hands = []
    for cells in _pieces(maps[..., 1] > INSIDE):
        (left, top, width, height), area = cv2.boundingRect(cells.view(np.uint8)), int(cells.sum())
        if area < _LEAST_CELLS or maps[cells, 1].max() < _SURE:
            continue
        reach = 2 * round(0.25 * area**0.5) + 1  # fingers may be hidden behind what they hold
        tips = (maps[..., 2] + 0.02 * cells) * cv2.dilate(cells.view(np.uint8), np.ones((reach, reach), np.uint8))
        moments = cv2.moments(tips.astype(np.float32) ** 2)
        grip = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        box = np.array([left, top, left + width, top + height]) * np.tile(scale, 2)
        length = _LENGTH * float((maps[cells, 1] > 0.5).sum() * scale.prod()) ** 0.5
        hands.append(
            Hand(
                cells,
                tips.astype(np.float16),
                box,
                (np.argwhere(cells).mean(axis=0)[::-1] + 0.5) * scale,
                (grip + 0.5) * scale,
                length,
            )
        )
    return hands


def _pieces(found: Bitmap) -> Iterator[Bitmap]:
    """What a hand holds may part its fingers from it, so a small piece goes with a large one beside it."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    areas = boxes[:, 4] * (np.arange(len(boxes)) > 0)
    while (area := areas.max()) > 0:
        own = labels == areas.argmax()
        beside = np.unique(labels[cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, 3) < 0.5 * area**0.5])
        joined = [areas.argmax(), *(each for each in beside if 0 < areas[each] < 0.3 * area)]
        areas[joined] = 0
        yield np.isin(labels, joined)


class HandTracker:
    def __init__(self) -> None:
        self._ids = count(1)
        self._tracks: Sequence[HandTrack] = ()

    def follow(self, before: Pixels | None, grey: Pixels, maps: Floats, motion: Array | None) -> Sequence[HandTrack]:
        found = find_hands(maps, (grey.shape[1], grey.shape[0]))
        tracks = [HandTrack(**vars(hand), id=next(self._ids), steps=np.empty((0, 2))) for hand in found]
        if found and self._tracks and before is not None and motion is not None:
            # A sleeve that passes for hand moves its centre, and a thing that it takes moves its grip.
            by_centre, by_grip = (
                cdist(warp(np.array([*map(part, self._tracks)]), motion), [*map(part, found)])
                for part in (attrgetter("centre"), attrgetter("grip"))
            )
            distances = (by_centre + by_grip) / 2
            for old, new in zip(*linear_sum_assignment(np.sqrt(distances)), strict=True):
                track, hand = self._tracks[old], tracks[new]
                if distances[old, new] < _JUMP * max(track.size, hand.size):
                    steps = np.vstack([_step(track, hand, before, grey, motion), track.steps[: HISTORY - 1]])
                    tracks[new] = replace(hand, id=track.id, steps=steps, size=(hand.size + track.size) / 2)
        if motion is not None:
            tracks += [_coasted(each, motion) for each in self._tracks if _is_only_missed(each, tracks)]
        self._tracks = tracks
        return tracks


def _is_only_missed(track: HandTrack, found: Sequence[HandTrack]) -> bool:
    """A hand that has been followed for a while doesn't vanish, unless it has met another."""
    is_taken_over = any(
        each.id == track.id or np.linalg.norm(each.grip - track.grip) < 1.5 * track.size for each in found
    )
    return len(track.steps) >= _FOLLOWED and not track.is_guessed and not is_taken_over


def _coasted(track: HandTrack, motion: Array) -> HandTrack:
    """One picture on, at its last pace."""
    centre, grip = warp(np.array([track.centre, track.grip]), motion) + track.steps[0]
    steps = np.vstack([track.steps[0], track.steps[: HISTORY - 1]])
    return replace(track, centre=centre, grip=grip, steps=steps, is_guessed=True)


def _step(old: Hand, new: Hand, before: Pixels, grey: Pixels, motion: Array) -> Array:
    """By the flow on the fingers' half of the hand. Where that fails, by the outline, which wavers more."""
    inset = cv2.distanceTransform(old.cells.view(np.uint8), cv2.DIST_L2, 3)
    cells = np.argwhere(inset > min(_RIM, inset.max() / 2))[:, ::-1]
    starts = (cells + 0.5) * np.divide(grey.shape, old.cells.shape)[::-1]
    nearest = np.argsort(np.linalg.norm(starts - old.grip, axis=1))[: len(starts) // 2 + 1]
    starts = starts[nearest[:: len(nearest) // 16 + 1]]
    shifts = np.array([new.centre - old.centre, new.grip - old.grip])
    # If they disagree, the outline has changed its shape.
    do_agree = np.linalg.norm(shifts[0] - shifts[1]) < 0.4 * old.size
    shift = shifts.mean(axis=0) if do_agree else min(shifts, key=np.linalg.norm)
    ends, is_found = flow(before, grey, starts, starts + shift, levels=1)
    if is_found.mean() > 0.3:
        flowed = np.median((ends - starts)[is_found], axis=0)
        shift = flowed if np.linalg.norm(flowed - shift) < 0.4 * old.size else shift
    return old.grip + shift - warp(old.grip[None], motion)[0]
