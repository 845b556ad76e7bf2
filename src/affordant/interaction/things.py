"""Which object it is that moved, and where on it the fingers were."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from affordant.datasets.kinds import read_kinds
from affordant.grounding.predictor import Predictor
from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.onsets import STAYED, Rest, is_still_there, length
from affordant.interaction.point_tracker import values_at, warp
from affordant.interaction.views import View
from affordant.io.images import read_photo
from affordant.runtime.folder import ModelConfig
from affordant.structures.arrays import Box, Floats, Pixels
from affordant.structures.boxes import in_pixels
from affordant.structures.camera import Array
from affordant.structures.mask import Bitmap, bounds
from affordant.structures.window import Window

TOUCHED_TO = ("hold", "open", "turn", "press", "drag", "carry")  # the actions whose place is where the hand goes
BY_A_PART = ("open", "turn", "press", "drag")  # those that may leave some of the thing where it was
_SIDES = (3.0, 6.0)  # of the windows that are looked at, in hand sizes
_LEAST_FIT = 0.12
_OUTLINE_POINTS = 40


@dataclass(frozen=True, eq=False)
class Thing:
    """In the pixels of its view's `grey`."""

    place: Array  # x and y
    mask: Bitmap | None  # None if the model sees no object there
    box: Box
    names: Floats  # probabilities, the first of which is for no known kind
    offers: Floats  # for each of the model's actions: the probability that the object offers it,
    parts: Floats  # and how far the place is that action's part, from 0 to 1
    fit: float = 0.0  # from 0 to 1: how surely the object is the thing that moved
    staying: float = 0.0  # the share of its points that did not move


class _Candidate(NamedTuple):
    fit: float
    rank: float  # a table under the thing fits too, but has more points that stay
    window: Window
    mask: Bitmap
    names: Floats
    offers: Floats
    maps: Floats


def find_thing(predictor: Predictor, rest: Rest, hand: HandTrack) -> Thing:
    """`hand` is as it was at the grasp."""
    size = rest.view.grey.shape[1], rest.view.grey.shape[0]
    tips = cv2.warpPerspective(cv2.resize(hand.tips.astype(np.float32), size), rest.from_grasp, size)
    fingers = np.asarray(cv2.GaussianBlur(tips, (0, 0), 0.14 * hand.size), np.float32)
    fingers /= fingers.max() + 1e-9
    grip = warp(hand.grip[None], rest.from_grasp)[0]
    candidates = sorted(_candidates(predictor, rest, grip, hand.size, fingers), key=lambda each: -each.rank)
    heat = fingers * _distinctness(rest, hand.size) * (1 - rest.view.person())
    if not candidates or candidates[0].fit < _LEAST_FIT:
        place, actions = _peak(heat), np.zeros(len(predictor.actions), np.float32)
        corners = np.vstack([rest.moved, place])
        left, top, right, bottom = np.hstack([corners.min(axis=0), corners.max(axis=0) + 1]).astype(int).tolist()
        names = np.eye(1, 1 + len(predictor.config.objects.names), dtype=np.float32)[0]  # type: ignore[union-attr]
        return Thing(place, None, (left, top, right, bottom), names, actions, actions)
    best = candidates[0]
    rows = [predictor.actions.index(each) for each in TOUCHED_TO]
    usual = best.window.paint((best.maps[rows] * best.offers[rows, None, None]).max(axis=0))
    place = _peak(heat * cv2.GaussianBlur(best.mask.astype(np.float32), (0, 0), 1.5) ** 2 * (0.35 + usual))
    at = (place - best.window.box[:2]) / np.subtract(best.window.box[2:], best.window.box[:2]) * best.maps.shape[:0:-1]
    parts = values_at(best.maps.transpose(1, 2, 0), at[None] - 0.5)[0]
    names = np.average([each.names for each in candidates], axis=0, weights=[each.rank**4 for each in candidates])
    stayed, went = (values_at(best.mask, each).sum() for each in (rest.unmoved, rest.others))
    box = bounds(best.mask) or best.window.box
    return Thing(place, best.mask, box, names, best.offers, parts, best.fit, stayed / (stayed + went + 2))


def _candidates(
    predictor: Predictor, rest: Rest, grip: Array, hand_size: float, fingers: Floats
) -> Iterator[_Candidate]:
    """Objects in windows round the grip. One fits if it has the points that moved, not the others, and is touched."""
    assert predictor.config.objects
    photo, scale, size = read_photo(rest.view.photo()), np.tile(rest.view.scale, 2), fingers.shape[::-1]
    middle = (grip + rest.moved.mean(axis=0)) / 2
    for box in dict.fromkeys(square(middle, side * hand_size, size) for side in _SIDES):
        left, top, right, bottom = np.minimum(np.rint(box * scale), photo.size * 2).astype(int).tolist()
        maps, logits, found = predictor.decode(
            predictor.embed(photo, (left, top, right, bottom), predictor.config.objects.looks[-1:])
        )
        assert found
        for index, covers in enumerate(in_pixels(found.windows, box)):
            window = Window(size, covers)
            mask = window.paint(found.masks[index]) > 0.5
            wider = cv2.dilate(mask.view(np.uint8), np.ones((9, 9), np.uint8))
            moved, unmoved = values_at(wider, rest.moved), values_at(mask, rest.unmoved)
            if not (moved.any() and mask.any()):
                continue
            purity = (moved.sum() + 2) / (moved.sum() + 2 + 0.3 * unmoved.sum())
            fit = found.scores[index] * moved.mean() * purity * fingers[mask].max() ** 0.5
            offers = predictor.config.calibration.score(logits[index]).astype(np.float32)
            heights = maps[index].max(axis=(1, 2), keepdims=True) + 1e-30
            yield _Candidate(
                float(fit), float(fit * purity), window, mask, found.names[index], offers, maps[index] / heights
            )


def may_be_for(thing: Thing, config: ModelConfig, actions: tuple[str, ...]) -> bool:
    """Whether it is more likely than not of a kind with one of these actions, or of no known kind."""
    assert config.objects
    return bool(thing.names @ _have_any(tuple(config.objects.names), actions) > 0.5)


@cache
def _have_any(names: tuple[str, ...], actions: tuple[str, ...]) -> list[bool]:
    kinds = map(read_kinds().find, names)
    return [True, *(not kind or any(each in kind.actions for each in actions) for kind in kinds)]


def outline_left(thing: Thing, rest: Rest, view: View, from_grasp: Array) -> float | None:
    """The share of its outline that is still where it rested, in a later view. None if too little is seen."""
    if thing.mask is None:
        return None
    outline = np.vstack(cv2.findContours(thing.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
    points = outline[:: len(outline) // _OUTLINE_POINTS + 1].astype(float)
    likeness, is_seen = is_still_there(points, rest.view, view, from_grasp @ np.linalg.inv(rest.from_grasp))
    return float(np.mean(likeness[is_seen] > STAYED)) if is_seen.sum() >= len(points) / 5 else None


def outline_near(predictor: Predictor, picture: Pixels, expected: Bitmap) -> Bitmap:
    """Height x width: the model's outline of an object about where one is expected; empty if there is none."""
    assert predictor.config.objects
    if not (box := bounds(expected)):
        return expected
    photo, corners = read_photo(picture), np.reshape(box, (2, 2))
    window = Window(photo.size, square(corners.mean(axis=0), max(2.5 * np.ptp(corners, axis=0).max(), 96), photo.size))
    found = predictor.decode(predictor.embed(photo, window.box, predictor.config.objects.looks[:1])).candidates
    assert found
    covered = zip(in_pixels(found.windows, window.box), found.masks, strict=True)
    masks = [Window(photo.size, covers).paint(mask) > 0.5 for covers, mask in covered]
    overlaps = [(each & expected).sum() / (each | expected).sum() for each in masks]
    return masks[int(np.argmax(overlaps))] if max(overlaps) > 0.35 else np.zeros_like(expected)


def square(middle: Array, side: float, size: tuple[int, ...]) -> Box:
    extent = np.minimum(side, size)
    corner = np.clip(middle - extent / 2, 0, size - extent)
    left, top, right, bottom = np.hstack([corner, corner + extent]).astype(int).tolist()
    return left, top, right, bottom


def _distinctness(rest: Rest, hand_size: float) -> Floats:
    """From a third to 1: a handle or a small thing stands out from the plain surface that the fingers also cover."""
    grey = rest.view.grey.astype(np.float32)
    edges = length(np.dstack([cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)]))
    near, around = (cv2.blur(edges, (max(3, round(share * hand_size)) | 1,) * 2) for share in (0.12, 1.0))
    return 1 / 3 + 2 / 3 * near / (near + around + 4)


def _peak(heat: Floats) -> Array:
    return np.array(cv2.minMaxLoc(cv2.GaussianBlur(heat, (0, 0), 1.5))[3], float)
