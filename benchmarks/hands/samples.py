"""Training pictures for the hand model: crops of labelled ones, and hands pasted into scenes in other skins and gloves.

A sheet is height x width x 9 float32: RGB from 0 to 1, the three targets, and how sure each target is.
"""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from common import DATA
from pycocotools.coco import COCO
from tabletop.motion import HAND as LIMB
from tabletop.motion import SKIN_TONES
from tabletop.objects import PAIRS
from tabletop.recordings import Recording

from hands import labels
from hands.labels import TIPS, Hand, Picture
from hands.pictures import frames_of

SIDE = 224
PERSON, HAND, TIP = 3, 4, 5
SURE = 3  # add it to a target's channel
PRESUMED = 0.5  # nothing is labelled here, but something may have been missed
_EMPTY = ("objects/rooms/images", "objects/apartment/images", "objects/pots/images", "grips", "handles", "tabletops")
_TIP_WEIGHTS = (1, 1, 0.8, 0.5)
Random = np.random.Generator


def blank(pixels: np.ndarray, sureness: float) -> np.ndarray:
    sheet = np.zeros((*pixels.shape[:2], 9), np.float32)
    sheet[..., :3], sheet[..., 6:] = pixels / np.float32(255), sureness
    return sheet


def _disc(shape: tuple[int, ...], centre: np.ndarray, radius: float) -> np.ndarray:
    return cv2.circle(np.zeros(shape[:2], np.uint8), np.int32(centre).tolist(), round(radius), 1, cv2.FILLED) > 0


def _tips(hand: Hand, shape: tuple[int, ...]) -> np.ndarray:
    def bell(axis: int, centre: float) -> np.ndarray:
        return np.exp(-np.square((np.arange(shape[axis], dtype=np.float32) - centre) / (0.12 * hand.size)) / 2)

    tips = zip(hand.points[TIPS], _TIP_WEIGHTS, strict=True)
    return np.max([weight * np.outer(bell(0, y), bell(1, x)) for (x, y), weight in tips], axis=0)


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
        sheet[..., TIP] = np.maximum(sheet[..., TIP], _tips(hand, shape))
    return sheet


def outlined(folder: str, kind: str) -> Iterator[tuple[np.ndarray, bool]]:
    """A dataset's own outlines of people, or of arms, in which the hands are not marked; and whether there are any."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(DATA / "objects" / folder / "train.json")
    wanted = [id for id, category in coco.cats.items() if category["name"].lower() == kind]
    for id, image in coco.imgs.items():
        sheet = blank(frames_of(f"objects/{folder}/{image['file_name']}")[0], 1)
        for each in (found := coco.loadAnns(coco.getAnnIds(id, wanted))):
            sheet[coco.annToMask(each) > 0, PERSON:] = 1, 0, 0, 1, 0, 0
        yield sheet, bool(found)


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


def _dye(pixels: np.ndarray, where: np.ndarray, colour: np.ndarray, random: Random, smooth: float = 0) -> None:
    """Keeps the shading. `where` is from 0 to 1."""
    shade = pixels.mean(axis=2)
    shade = cv2.GaussianBlur(shade, (0, 0), smooth) * 0.6 + shade * 0.4 if smooth else shade
    shade = (shade / (np.average(shade, weights=where + 1e-6) + 1e-3)) ** random.uniform(0.6, 1.2)
    pixels += where[..., None] * ((shade[..., None] * colour).clip(0, 1) - pixels)


def dress(sheet: np.ndarray, skin: np.ndarray, random: Random) -> None:
    """Another skin, a glove, both or neither."""
    if random.random() < 0.4:
        tone = np.divide(SKIN_TONES[random.integers(len(SKIN_TONES))], 255) * random.uniform(0.9, 1.1, 3)
        _dye(sheet[..., :3], skin, tone, random)
    if random.random() < 0.3:
        colour = random.uniform(0, 1, 3) if random.random() < 0.6 else np.full(3, random.choice((0.1, 0.5, 0.88)))
        knit = 1 + random.choice((0, 0.12)) * random.standard_normal((*skin.shape, 1), np.float32)
        _dye(sheet[..., :3], sheet[..., HAND] * skin, colour * knit, random, smooth=1.2)


def _streak(random: Random, length: float) -> np.ndarray:
    end = (np.array([np.cos(angle := random.uniform(0, np.pi)), np.sin(angle)]) * length).round().astype(int)
    kernel = cv2.line(np.zeros((21, 21), np.float32), (10 - end).tolist(), (10 + end).tolist(), 1)
    return kernel / kernel.sum()


def cut_out(sheet: np.ndarray, hand: Hand) -> np.ndarray:
    """SIDE x SIDE x 6: a hand of half that size with its wrist in the middle, pointing up; its skin is the person."""
    own = sheet[..., :6].copy()
    own[..., PERSON], own[..., TIP] = hand.skin.bitmap(sheet.shape[1::-1]), _tips(hand, sheet.shape)
    own[..., HAND] *= own[..., PERSON]
    (x, y), scale = hand.forward, SIDE / 2.2 / hand.size
    turn = scale * np.array([[-y, x], [-x, -y]])
    return _warp(own, np.column_stack([turn, SIDE / 2 - turn @ hand.points[0]])).astype(np.float16)


def _warp(layers: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.dstack([cv2.warpAffine(layers[..., n : n + 3], matrix, (SIDE, SIDE)) for n in (0, 3)])


def paste(sheet: np.ndarray, hand: np.ndarray, cloth: np.ndarray, random: Random) -> None:
    """With a sleeve that runs out of the picture, and a shadow."""
    hand = hand[:, :: random.choice((1, -1))].astype(np.float32)
    widths = hand[SIDE // 2 :, :, PERSON].sum(axis=1)
    bare = int(np.argmax(np.append(widths, 0) < 0.14 * SIDE) * random.uniform(0.1, 1.4))
    row = SIDE // 2 + min(bare, int(np.argmax(np.append(widths, 0) < 0.14 * SIDE)), SIDE // 3)
    middle = np.average(np.arange(SIDE), weights=hand[row - 2, :, PERSON] + 1e-6)
    half = max(hand[row - 2, :, PERSON].sum() / 2, 0.08 * SIDE) * random.uniform(1.05, 1.4)
    hand[row + 4 :, :, PERSON:] = 0
    scale = np.exp(random.uniform(np.log(0.2), np.log(2.6)))
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 4), random.uniform(0, 360), scale)
    matrix[:, 2] += random.uniform(0, SIDE, 2) - (SIDE / 2, SIDE / 4)
    layer = _warp(cv2.GaussianBlur(hand, (0, 0), 0.35 / min(scale, 1)), matrix)
    dress(layer, layer[..., PERSON], random)

    far = middle + random.uniform(-500, 500)
    corners = [(middle - half, row), (middle + half, row), (far + 5 * half, 1800), (far - 5 * half, 1800)]
    corners = cv2.transform(np.array([corners], np.float32), matrix).round().astype(int)
    sleeve = cv2.GaussianBlur(cv2.fillPoly(np.zeros((SIDE, SIDE), np.float32), corners, 1), (3, 3), 0)
    folds = 1 + 0.15 * cv2.resize(random.standard_normal((14, 14), np.float32), (SIDE, SIDE), interpolation=2)
    round_shade = 0.55 + 0.45 * cv2.GaussianBlur(sleeve, (0, 0), max(1, half * scale / 3))
    colour = random.uniform(0, 0.8) * (1 - random.random() * random.random(3))
    fabric = (colour + random.uniform(0, 0.3) * (cloth - cloth.mean())) * (folds * round_shade)[..., None]
    layer[..., :3] *= layer[..., PERSON, None]
    layer += sleeve[..., None] * (np.dstack([fabric, np.ones_like(sleeve), 0 * sleeve, 0 * sleeve]) - layer)
    if random.random() < 0.35:
        layer = cv2.filter2D(layer, -1, _streak(random, random.uniform(1, 10) * min(scale + 0.3, 1)))
    cover = layer[..., PERSON, None]
    shift = np.column_stack([np.eye(2), random.normal(0, 20 * scale, 2)])
    shadow = cv2.GaussianBlur(cv2.warpAffine(cover, shift, (SIDE, SIDE)), (0, 0), random.uniform(1, 7))
    sheet[..., :3] *= 1 - random.uniform(0, 0.5) * shadow[..., None]
    sheet[..., :6] = sheet[..., :6] * (1 - cover) + layer
    sheet[cover[..., 0] > 0.5, 6:] = 1


def film(sheet: np.ndarray, random: Random) -> np.ndarray:
    """RGB uint8, as a poor camera in poor light might give it."""
    pixels = sheet[..., :3].clip(0, 1) ** random.uniform(0.7, 1.4) * random.uniform(0.88, 1.12, 3)
    pixels = (pixels * (random.uniform(0.2, 1.6) if random.random() < 0.4 else 1)).astype(np.float32)
    if random.random() < 0.3:
        pixels = cv2.filter2D(pixels, -1, _streak(random, random.uniform(1, 4)))
    encoded = cv2.imencode(".jpg", (255 * pixels.clip(0, 1)).astype(np.uint8), [1, int(random.integers(30, 95))])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def sheets(random: Random) -> Iterator[np.ndarray]:
    cut_outs = []
    for picture in (each for each in labels.read() if each.hands):
        sheet, is_clip = labelled(picture), picture.picture.startswith("demonstrations")
        cut_outs += [cut_out(sheet, hand) for hand in picture.hands if hand.skin and hand.size > 45]
        for hand, _ in product(picture.hands, range(3 if is_clip else 1)):
            for _ in range(1 if is_clip or not hand.skin else 3):
                shown = np.exp(random.uniform(np.log(14), np.log(min(300, 2.5 * hand.size))))
                cut = crop(sheet, random, shown / hand.size, hand.points[9], turn=random.random() < 0.3 + is_clip / 3)
                if hand.skin:
                    dress(cut, cut[..., PERSON if is_clip else HAND], random)
                yield cut

    def with_hands(cut: np.ndarray) -> np.ndarray:
        for _ in range(random.choice(3, p=(0.25, 0.5, 0.25))):
            paste(cut, cut_outs[random.integers(len(cut_outs))], np.rot90(cut[..., :3]).copy(), random)
        return cut

    for sheet, has_people in outlined("coco", "person"):
        for _ in range(3):
            yield crop(sheet, random) if has_people else with_hands(crop(sheet, random))
    for sheet, has_arms in outlined("tools", "hand"):
        yield from (crop(sheet, random, turn=True) for _ in range(3 * has_arms))
        if random.random() < 0.3:
            yield with_hands(crop(sheet, random, turn=True))
    for folder, count, sureness in (*((each, 200, 1) for each in _EMPTY), ("things", 600, PRESUMED)):
        found = sorted(path for path in (DATA / folder).rglob("*") if path.suffix in (".jpg", ".webp"))
        for path in random.choice(found, min(count, 6 * len(found))):
            yield with_hands(crop(blank(frames_of(str(path))[0], sureness), random))
    for number in range(200):
        sheet, middle = simulated(number, random)
        yield crop(sheet, random, random.uniform(0.55, 0.9), middle)
