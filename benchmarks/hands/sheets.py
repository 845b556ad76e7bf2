"""Labelled pictures as sheets, and square crops of them.

A sheet is height x width x 9 float32: RGB from 0 to 1, the three targets, and how sure each target is.
"""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from common import DATA
from pycocotools.coco import COCO
from tabletop.motion import HAND as LIMB
from tabletop.objects import PAIRS
from tabletop.recordings import Recording

from hands.labels import TIPS, Hand, Picture
from hands.pictures import frames_of

SIDE = 168
PERSON, HAND, TIP = 3, 4, 5
SURE = 3  # add it to a target's channel
PRESUMED = 0.5  # nothing is labelled here, but something may have been missed
_TIP_WEIGHTS = (1, 1, 0.8, 0.5)
Random = np.random.Generator


def blank(pixels: np.ndarray, sureness: float) -> np.ndarray:
    sheet = np.zeros((*pixels.shape[:2], 9), np.float32)
    sheet[..., :3], sheet[..., 6:] = pixels / np.float32(255), sureness
    return sheet


def _disc(shape: tuple[int, ...], centre: np.ndarray, radius: float) -> np.ndarray:
    return cv2.circle(np.zeros(shape[:2], np.uint8), np.int32(centre).tolist(), round(radius), 1, cv2.FILLED) > 0


def tips(hand: Hand, shape: tuple[int, ...]) -> np.ndarray:
    def bell(axis: int, centre: float) -> np.ndarray:
        return np.exp(-np.square((np.arange(shape[axis], dtype=np.float32) - centre) / (0.12 * hand.size)) / 2)

    places = zip(hand.points[TIPS], _TIP_WEIGHTS, strict=True)
    return np.max([weight * np.outer(bell(0, y), bell(1, x)) for (x, y), weight in places], axis=0)


def labelled(picture: Picture) -> np.ndarray:
    sheet = blank(frames_of(picture.picture)[picture.frame], PRESUMED)
    shape, size = sheet.shape, sheet.shape[1::-1]
    body = picture.body.bitmap(size) if picture.body else np.zeros(shape[:2], bool)
    sheet[body, PERSON], sheet[body, 6:] = 1, 1
    for knuckles in picture.knuckles:
        sheet[_disc(shape, knuckles, 1.2 * max(each.size for each in picture.hands)), 6:] = 0
    for hand in picture.hands:
        near = _disc(shape, hand.points.mean(axis=0), hand.size)
        sheet[near, HAND + SURE :] = 1
        # A body's outline takes in what its hands hold.
        ahead = near & hand.beyond_wrist(shape)
        sheet[ahead, PERSON + SURE] = ~body[ahead]
    for hand in picture.hands:
        skin = hand.skin.bitmap(size) if hand.skin else hand.bones(shape, 0.12)
        if not hand.skin:
            sheet[hand.bones(shape, 0.3), PERSON + SURE : TIP + SURE] = 0
        sheet[skin, PERSON], sheet[skin, 6:] = 1, 1
        sheet[skin & hand.beyond_wrist(shape), HAND] = 1
        sheet[..., TIP] = np.maximum(sheet[..., TIP], tips(hand, shape))
    return sheet


def outlined(folder: str, kind: str, split: str = "train") -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """A dataset's own outlines of people, or of arms, in which the hands are not marked; and other things' masks."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(DATA / "objects" / folder / f"{split}.json")
    for id, image in coco.imgs.items():
        sheet, things = blank(frames_of(f"objects/{folder}/{image['file_name']}")[0], 1), []
        for each in coco.loadAnns(coco.getAnnIds(id)):
            if coco.cats[each["category_id"]]["name"].lower() == kind:
                sheet[coco.annToMask(each) > 0, PERSON:] = 1, 0, 0, 1, 0, 0
            elif min(each["bbox"][2:]) > 50 and len(things) < 3:
                things.append(coco.annToMask(each))
        yield sheet, things


def simulated(number: int, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A sheet, and the middle of its hand."""
    recording = Recording(number, *PAIRS[number % len(PAIRS)], seed=1000)
    pieces = recording.take.pieces(random.integers(recording.take.frames // 4, recording.take.frames))
    pieces[-2:] = (replace(each, label=9) for each in pieces[-2:])  # the forearm and the sleeve
    frame = recording.sensor(number % 3).render(pieces, pieces, recording.paints)
    sheet, hand = blank(frame.colour.clip(0, 255), 1), frame.labels == LIMB
    sheet[..., PERSON], sheet[..., HAND] = hand | (frame.labels == 9), hand
    sheet[cv2.dilate(hand.view(np.uint8), np.ones((15, 15))) > 0, TIP + SURE] = 0
    return sheet, np.argwhere(hand).mean(axis=0)[::-1] if hand.any() else np.zeros(2)


def crop(sheet: np.ndarray, random: Random, scale: float = 0, at: np.ndarray | None = None, turn: bool = False):
    """SIDE x SIDE, enlarged by `scale` or as much more as keeps it inside, with `at` in it or just outside."""
    height, width = sheet.shape[:2]
    side = min(height, width, round(SIDE / scale) if scale else round(min(height, width) * random.uniform(0.5, 1.2)))
    centre = random.uniform(0, (width, height)) if at is None else at + random.uniform(-0.5, 0.5, 2) * side
    left, top = np.clip(centre - side / 2, 0, (width - side, height - side)).astype(int)
    window, method = sheet[top : top + side, left : left + side], cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
    cut = np.dstack([cv2.resize(window[..., n : n + 3], (SIDE, SIDE), interpolation=method) for n in (0, 3, 6)])
    return np.rot90(cut[:, :: random.choice((1, -1))], random.integers(4) * turn).copy()
