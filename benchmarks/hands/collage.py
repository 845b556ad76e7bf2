"""Other skins and gloves, and hands pasted into other scenes.

Things and plain shapes are dyed and pasted in the same way, or the model would learn to look for dye and seams.
A cut-out is _CUT x _CUT x 6, as a sheet's first channels, and PERSON is where it covers.
"""

import cv2
import numpy as np
from tabletop.motion import SKIN_TONES

from hands.labels import Hand
from hands.sheets import HAND, PERSON, SIDE, TIP, Random, tips

_CUT = 224
_HAND_SIZE = _CUT / 2.2  # in a cut-out


def _dye(pixels: np.ndarray, where: np.ndarray, colour: np.ndarray, random: Random, smooth: float = 0) -> None:
    """Keeps the shading. `where` is from 0 to 1."""
    shade = pixels.mean(axis=2)
    shade = cv2.GaussianBlur(shade, (0, 0), smooth) * 0.6 + shade * 0.4 if smooth else shade
    shade = (shade / (np.average(shade, weights=where + 1e-6) + 1e-3)) ** random.uniform(0.6, 1.2)
    pixels += where[..., None] * ((shade[..., None] * colour).clip(0, 1) - pixels)


def dress(sheet: np.ndarray, skin: np.ndarray, random: Random, often: float = 1) -> None:
    """Another skin, a glove, both or neither."""
    if random.random() < 0.3 * often:
        tone = np.divide(SKIN_TONES[random.integers(len(SKIN_TONES))], 255) * random.uniform(0.9, 1.1, 3)
        _dye(sheet[..., :3], skin, tone, random)
    if random.random() < 0.22 * often:
        colour = random.uniform(0, 1, 3) if random.random() < 0.6 else np.full(3, random.choice((0.1, 0.5, 0.88)))
        knit = 1 + random.choice((0, 0.12)) * random.standard_normal((*skin.shape, 1), np.float32)
        glove = sheet[..., HAND] if sheet[..., HAND].any() else skin
        cuff = 1 + int(random.uniform(0, 1) * glove.sum() ** 0.5)
        _dye(sheet[..., :3], cv2.dilate(glove, np.ones((cuff, cuff))) * skin, colour * knit, random, smooth=1.2)


def streak(random: Random, length: float) -> np.ndarray:
    end = (np.array([np.cos(angle := random.uniform(0, np.pi)), np.sin(angle)]) * length).round().astype(int)
    kernel = cv2.line(np.zeros((21, 21), np.float32), (10 - end).tolist(), (10 + end).tolist(), 1)
    return kernel / kernel.sum()


def _noise(random: Random, grains: int) -> np.ndarray:
    coarse = random.standard_normal((grains, grains), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _warp(layers: np.ndarray, matrix: np.ndarray, side: int = SIDE) -> np.ndarray:
    return np.dstack([cv2.warpAffine(layers[..., n : n + 3], matrix, (side, side)) for n in (0, 3)])


def cut_out_hand(sheet: np.ndarray, hand: Hand) -> np.ndarray:
    """With its wrist in the middle, pointing up."""
    own = sheet[..., :6].copy()
    own[..., PERSON], own[..., TIP] = hand.skin.bitmap(sheet.shape[1::-1]), tips(hand, sheet.shape)
    own[..., HAND] *= own[..., PERSON]
    x, y = hand.forward
    turn = _HAND_SIZE / hand.size * np.array([[-y, x], [-x, -y]])
    return _packed(_warp(own, np.column_stack([turn, _CUT / 2 - turn @ hand.points[0]]), _CUT))


def cut_out_thing(sheet: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """In the middle, and as large as fits."""
    left, top, width, height = cv2.boundingRect(mask)
    own, scale = np.dstack([sheet[..., :3], mask, 0 * mask, 0 * mask]), 0.9 * _CUT / max(width, height)
    middle = np.array([left + width / 2, top + height / 2])
    return _packed(_warp(own, np.column_stack([scale * np.eye(2), _CUT / 2 - scale * middle]), _CUT))


def _packed(cut_out: np.ndarray) -> np.ndarray:
    return (255 * cut_out.clip(0, 1)).round().astype(np.uint8)


def _placed(cut_out: np.ndarray, random: Random, at: np.ndarray, scale: float, own: tuple[float, float]):
    """Turned at random, with its point `own` at `at`; and the matrix that does that."""
    matrix = cv2.getRotationMatrix2D(own, random.uniform(0, 360), scale)
    matrix[:, 2] += at - own
    return _warp(cv2.GaussianBlur(cut_out / np.float32(255), (0, 0), 0.35 / min(scale, 1)), matrix), matrix


def _lay(sheet: np.ndarray, layer: np.ndarray, random: Random, scale: float, is_person: bool) -> None:
    """With a shadow, and perhaps blurred by its motion. The layer's colours are already multiplied by its cover."""
    if random.random() < 0.3:
        layer = cv2.filter2D(layer, -1, streak(random, random.uniform(1, 10) * min(scale + 0.3, 1)))
    cover = layer[..., PERSON, None].copy()
    layer[..., PERSON] *= is_person
    shift = np.column_stack([np.eye(2), random.normal(0, 20 * scale, 2)])
    shadow = cv2.blur(cv2.warpAffine(cover, shift, (SIDE, SIDE)), (int(random.integers(2, 20)),) * 2)
    sheet[..., :3] *= 1 - random.uniform(0, 0.5) * shadow[..., None]
    sheet[..., :6] = sheet[..., :6] * (1 - cover) + layer
    sheet[cover[..., 0] > 0.5, 6:] = 1


def paste_thing(sheet: np.ndarray, thing: np.ndarray, random: Random, at: np.ndarray, scale: float) -> None:
    layer = _placed(thing, random, at, scale, (_CUT / 2, _CUT / 2))[0]
    dress(layer, layer[..., PERSON], random, often=1.5)
    layer[..., :3] *= layer[..., PERSON, None]
    _lay(sheet, layer, random, scale, is_person=False)


def paste_shapes(sheet: np.ndarray, random: Random) -> None:
    """Plain ones with lobes or corners, as of cloth, toys and puddles of light."""
    for _ in range(random.integers(1, 4)):
        field = _noise(random, random.integers(3, 7)) + random.uniform(0, 0.5) * _noise(random, random.integers(8, 20))
        if random.random() < 0.3:
            field = cv2.resize(field[::14, ::14], (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
        cover = cv2.blur((field > random.uniform(0, 1)).astype(np.float32), (2, 2))[..., None]
        colour = random.random(3) if random.random() < 0.6 else np.divide(random.choice(SKIN_TONES), 255)
        shade = 1 + random.uniform(0, 0.15) * _noise(random, random.integers(3, 12))[..., None]
        layer = cover * np.dstack([colour * shade, np.ones_like(cover), 0 * cover, 0 * cover]).astype(np.float32)
        _lay(sheet, layer, random, 0.3, is_person=False)


def paste_hand(sheet: np.ndarray, hand: np.ndarray, held: np.ndarray, random: Random) -> None:
    """With an arm or a sleeve that runs out of the picture, and perhaps with `held` behind or before its fingers."""
    hand = hand[:, :: random.choice((1, -1))].copy()
    bare = int(np.argmax(np.append(hand[_CUT // 2 :, :, PERSON].sum(axis=1) / 255, 0) < 0.14 * _CUT))
    row = _CUT // 2 + min(int(bare * random.uniform(0.1, 2)), bare, _CUT // 2 - 6)
    across = hand[row - 2, :, PERSON] / 255 + 1e-6
    middle, half = np.average(np.arange(_CUT), weights=across), max(across.sum() / 2, 0.08 * _CUT)
    hand[row + 4 :, :, PERSON:] = 0
    scale = np.exp(random.uniform(np.log(0.15), np.log(1.9)))
    at = random.uniform(-10 * scale, SIDE + 10 * scale, 2)  # it may be half out of view
    layer, matrix = _placed(hand, random, at, scale, (_CUT / 2, _CUT / 4))
    dress(layer, layer[..., PERSON], random)
    layer[..., :3] *= layer[..., PERSON, None] * random.uniform(0.6, 1.15)

    far, half = middle + random.uniform(-500, 500), half * random.uniform(1.05, 1.4)
    corners = [(middle - half, row), (middle + half, row), (far + 5 * half, 1800), (far - 5 * half, 1800)]
    corners = cv2.transform(np.array([corners], np.float32), matrix).round().astype(int)
    sleeve = cv2.GaussianBlur(cv2.fillPoly(np.zeros((SIDE, SIDE), np.float32), corners, 1), (3, 3), 0)
    shade = (1 + 0.15 * _noise(random, 14)) * (0.55 + 0.45 * cv2.blur(sleeve, (1 + int(half * scale),) * 2))
    colour, cloth = random.uniform(0, 0.8) * (1 - random.random() * random.random(3)), np.rot90(sheet[..., :3])
    fabric = (colour + random.uniform(0, 0.3) * (cloth - cloth.mean())) * shade[..., None]
    layer += sleeve[..., None] * (np.dstack([fabric, np.ones_like(sleeve), 0 * sleeve, 0 * sleeve]) - layer)

    fingers = matrix @ (_CUT / 2 + random.normal(0, 25), _CUT / 2 - _HAND_SIZE * random.uniform(0.7, 1.1), 1)
    if (order := random.random()) < 0.4:
        paste_thing(sheet, held, random, fingers, scale * random.uniform(0.3, 0.8))
    _lay(sheet, layer, random, scale, is_person=True)
    if order > 0.8:
        paste_thing(sheet, held, random, fingers, scale * random.uniform(0.2, 0.5))
