"""Videos with known motion. A hand is a magenta disc, so that the rules are tested apart from the hand model."""

import cv2
import numpy as np
from footage import write_video

from affordant.io import sample
from affordant.io.images import read_photo

SIZE, MARGIN, RADIUS = (480, 272), 20, 24
BOX, TIN = (150, 110), (330, 130)  # the middles of two things, each 60 pixels square


def path(*stops):
    """A place for each frame, from (frame, x, y) stops."""
    frames, xs, ys = np.transpose(stops)
    return np.column_stack([np.interp(np.arange(frames[-1] + 1), frames, each) for each in (xs, ys)])


def taking(thing, shift, frames=18, grasp=7):
    """The paths of a hand that comes from below to a thing's right edge, and of the thing, which it then moves."""
    moved = path((0, *thing), (grasp + 2, *thing), (grasp + 7, *np.add(thing, shift)), (frames, *np.add(thing, shift)))
    reach = path((0, 60, 240), (max(grasp - 6, 0) + 0.01, 60, 240), (grasp, 0, 0), (frames, 0, 0))
    return moved + reach + (40, 8), moved


def texture(seed, size, grain):
    noise = np.random.default_rng(seed).integers(40, 216, (size[1] // grain, size[0] // grain, 1), np.uint8)
    return np.dstack([cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)] * 3)


def frames(hands, things, shake=0, seed=0):
    """`hands` and `things` are paths. A thing's may also be one place."""
    ground = texture(seed, (SIZE[0] + 2 * MARGIN, SIZE[1] + 2 * MARGIN), 20) // 2 + 40
    looks = [np.asarray(read_photo(sample.coffee()).decoded.resize((60, 60))), texture(9, (60, 60), 6)]
    random = np.random.default_rng(seed)
    for index in range(max(len(each) for each in (*hands, *things))):
        picture = ground.copy()
        for look, places in zip(looks, things, strict=False):
            x, y = np.int32(places[index] if np.ndim(places) == 2 else places) + MARGIN
            picture[y - 30 : y + 30, x - 30 : x + 30] = look
        for places in hands:
            cv2.circle(picture, (np.int32(places[index]) + MARGIN).tolist(), RADIUS, (255, 0, 255), cv2.FILLED)
        left, top = MARGIN + random.integers(-shake, shake + 1, 2)
        yield picture[top : top + SIZE[1], left : left + SIZE[0]]


def film(file, pictures):
    pictures = list(pictures)
    return write_video(file, pictures, times=[100 * index for index in range(len(pictures))])


def find_hands(picture):
    red, green, blue = picture.astype(np.int16).transpose(2, 0, 1)
    hand = cv2.resize((np.minimum(red, blue) - green > 100).astype(np.float32), None, None, 0.2, 0.2, cv2.INTER_AREA)
    return np.dstack([hand, hand, hand * (1 - np.roll(hand, 3, axis=1))])  # its fingertips are on the left
