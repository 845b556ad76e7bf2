"""The front end's streams for any clip: by geometry where that finds the object, and otherwise by sight."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from affordant.errors import InputError
from affordant.interaction.footage import Footage, Still
from affordant.interaction.front_end import USUAL_FOCAL, FrontEnd, Separation, Streams, evenly, millimetres
from affordant.interaction.hand_tracker import INSIDE
from affordant.interaction.observer import Interaction, Observer, Seen
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import SIDE, cut, cut_labels, square_around
from affordant.interaction.things import outline_near
from affordant.interaction.touch import Touch, streams_with_touch, touch_if_any
from affordant.runtime.compute import ONE_THREAD
from affordant.structures.arrays import Pixels
from affordant.structures.mask import Bitmap

_DISTANCE, _NEARER = 0.8, 0.03  # metres: with no depth the object is a flat shape here, and the hand one before it
_UP = np.array([0, -(0.5**0.5), -(0.5**0.5)], np.float32)  # as for a camera that looks half-way down


def streams_of(footage: Footage, separation: Separation = "geometry") -> Streams:
    if (frames := footage.frames) is None:
        if separation == "paper":
            raise InputError(f"{footage.name}: the paper's separation needs depth")
        return _by_sight(footage)
    return _or_by_sight(footage, FrontEnd(frames, separation).streams())


def streams_and_touch_of(footage: Footage, separation: Separation) -> tuple[Streams, Touch | None]:
    """With the touch that the depth shows, if it shows one."""
    if footage.frames is None or separation == "paper":
        return streams_of(footage, separation), touch_if_any(footage.frames)
    streams, touch = streams_with_touch(footage.frames)
    return _or_by_sight(footage, streams), touch


def _or_by_sight(footage: Footage, streams: Streams) -> Streams:
    if streams.separated or streams.colour is None or not (footage.frames and footage.frames.camera):
        return streams
    return _by_sight(footage, streams)


@cache
def _observer() -> Observer:
    return Observer(ONE_THREAD)  # clips are shared between processes


def _by_sight(footage: Footage, otherwise: Streams | None = None) -> Streams:
    """The object is that of the longest interaction. With none, a video has the person alone."""
    seen = Seen()
    outlined = (each for each in _observer().interactions(footage, seen) if each.thing.mask is not None)
    main = max(outlined, key=lambda each: (each.is_first, each.end_frame - each.grasp.frame), default=None)
    if otherwise and not main:
        return otherwise
    if seen.hands < 2:
        raise seen.nothing_used(footage.name)
    depths, labels, colours, hands = [], [], [], []
    for still in _sampled(footage, seen.views):
        size = still.colour.shape[1], still.colour.shape[0]
        middle = (main.movement.trail[:, 1:3].mean(axis=0) * main.rest.view.scale).tolist() if main else (0, 0)
        box = square_around(middle, min(size) if main else max(size), size)
        found, hand = _label(_observer(), still, main)
        if still.depth:
            depth = cv2.resize(still.depth.metres, size, interpolation=cv2.INTER_NEAREST_EXACT)
            focal = still.depth.camera.fx * size[0] / still.depth.size[0]
        else:
            depth, focal = np.float32(_DISTANCE) - np.float32(_NEARER) * (found == HAND), USUAL_FOCAL * max(size)
        frame = cut(still.colour, depth.astype(np.float32), box)
        labels.append(cut_labels(found, box))
        hands.append(cut_labels(hand, box) > 0)
        depths.append(millimetres(frame.depth) * (labels[-1] > 0))
        colours.append(np.asarray(frame.colour))
    focal *= SIDE / (box[2] - box[0])
    moves = np.stack([np.zeros((SIDE, SIDE)), *_hand_moves(colours, depths, labels)]) / focal
    if np.count_nonzero(moves > 1) < SIDE:
        raise InputError(f"{footage.name}: no motion was found in it")
    is_separated = main is not None
    return Streams(
        np.stack(depths),
        np.stack(labels),
        moves.round().clip(max=65535).astype(np.uint16),
        np.stack(colours),
        is_separated,
        focal * is_separated,
        _UP * is_separated,
        np.stack(hands),
    )


def _label(observer: Observer, still: Still, used: Interaction | None) -> tuple[Pixels, Bitmap]:
    """Height x width: HAND on people and OBJECT on the thing that is used; and the hands alone."""
    size = still.colour.shape[1], still.colour.shape[0]
    found = cv2.resize(observer.find_hands(still.colour), size) > (0.5, INSIDE, 1)
    person = found[..., 0] | found[..., 1]
    thing = used is not None and outline_near(observer.predictor, still.colour, _expected(used, still.frame) & ~person)
    return np.where(person, HAND, OBJECT * thing).astype(np.uint8), found[..., 1]


def _expected(used: Interaction, frame: int) -> Bitmap:
    """The thing's outline at rest, moved and turned as it has been by this frame."""
    assert used.thing.mask is not None
    trail, view = used.movement.trail, used.rest.view
    x, y, turn = (
        np.interp(frame, [view.frame, *trail[:, 0]], [at_rest, *trail[:, n]])
        for n, at_rest in ((1, used.grip[0]), (2, used.grip[1]), (3, 0))
    )
    matrix = cv2.getRotationMatrix2D(used.grip.tolist(), -float(turn), 1)
    matrix[:, 2] += (x, y) - used.grip
    return cv2.warpAffine(used.thing.mask.view(np.uint8), view.scale[:, None] * matrix, view.size) > 0


def _sampled(footage: Footage, count: int) -> Iterator[Still]:
    repeats = np.bincount(evenly(count))
    for still, times in zip(footage, repeats, strict=False):
        yield from [still] * times


def _hand_moves(colours: list[Pixels], depths: list[np.ndarray], labels: list[Pixels]) -> Iterator[np.ndarray]:
    """For each frame but the last: the hand's flow to the next, in pixels, times its depth in millimetres."""
    optical = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in colours]
    for before, after, depth, own in zip(greys, greys[1:], depths, labels, strict=False):
        yield np.linalg.norm(optical.calc(before, after, None), axis=2) * depth * (own == HAND)  # type: ignore[call-overload]
