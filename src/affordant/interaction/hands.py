"""Finds hands and people in a picture, with a small head on the frozen encoder of the shipped `fast` model."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from affordant.files import read_bytes
from affordant.grounding.objects.candidates import look_size
from affordant.grounding.predictor import Predictor
from affordant.interaction.stage import square_around
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import locate
from affordant.runtime.preprocessing import PATCH, WHOLE_PHOTO_TOKENS
from affordant.structures.arrays import Box, Floats, Pixels
from affordant.structures.boxes import areas, fractions_of, in_pixels, intersections

GRAPH_FILE = Path(__file__).with_name("hands.onnx")
CELLS = 4  # of a look's maps, along a patch's side
_PATCHES, _CLOSER_PATCHES = 252, 100
_MAP_CELLS = 160 * 90
_CLOSER_LOOKS = 2
_HINT = 0.1  # of a hand, that is worth a closer look
_SMALL = 0.2  # a hand that is more than this share of the picture across needs none
_WINDOW = 0.24, 3.2  # a closer look's side: at least this share of the picture's, and this many of the hand's
_TRUST = 0.8  # a closer look's share of the logits
_BRIGHT, _MOST_GAIN = 200, 4  # the level that a picture's brightest parts are raised to


def head_inputs(encoder: Encoder, pixels: Pixels) -> dict[str, np.ndarray]:
    """For RGB in whole patches: their features, and the picture at the maps' size. A dark one is first brightened."""
    gain = _BRIGHT / max(float(np.percentile(pixels[::4, ::4].max(axis=2), 97)), _BRIGHT / _MOST_GAIN)
    pixels = np.asarray(cv2.convertScaleAbs(pixels, alpha=max(gain, 1)), np.uint8)
    rows, columns = (side // PATCH for side in pixels.shape[:2])
    return {
        "patches": encoder(pixels)[WHOLE_PHOTO_TOKENS:].reshape(rows, columns, -1),
        "detail": cv2.resize(pixels, (columns * CELLS, rows * CELLS), interpolation=cv2.INTER_AREA),
    }


def open_fast(compute: Compute = DEFAULT_COMPUTE) -> tuple[Predictor, Encoder]:
    """The shipped model, and its encoder for the hand model to share."""
    bundle = Bundle.read(locate("fast"), "fast")
    assert bundle.config.encoder
    encoder = Encoder(bundle.config.encoder, compute, bundle.tuned_encoder)
    return Predictor(bundle, compute, encoder), encoder


class HandFinder:
    def __init__(self, encoder: Encoder, compute: Compute = DEFAULT_COMPUTE) -> None:
        self._encoder, self._head = encoder, Session(read_bytes(GRAPH_FILE), "the hand model", compute)

    def __call__(self, picture: Pixels) -> Floats:
        """RGB -> rows x columns x 3 over all of it: the probabilities of a person, a hand and a fingertip.

        All of it is looked at coarsely, and then the small or doubtful hands from nearer.
        """
        height, width = picture.shape[:2]
        cells = np.rint(np.multiply((width, height), (_MAP_CELLS / (width * height)) ** 0.5)).astype(int)
        logits = self._look(picture, _PATCHES, cells)
        for window in _closer_windows(expit(logits[..., 1])):
            left, top, right, bottom = in_pixels(fractions_of(window, (0, 0, *cells)), (0, 0, width, height))[0]
            own = logits[window[1] : window[3], window[0] : window[2]]
            closer = self._look(picture[top:bottom, left:right], _CLOSER_PATCHES, own.shape[1::-1])
            own += _trust(window, cells)[..., None] * (closer - own)
        return np.asarray(expit(logits), np.float32)

    def _look(self, picture: Pixels, patches: int, cells: ArrayLike) -> Floats:
        """Logits, at a width and height of `cells`."""
        size = look_size((0, 0, picture.shape[1], picture.shape[0]), patches)
        method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
        inputs = head_inputs(self._encoder, np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8))
        logits = self._head.run(**{name: each[None] for name, each in inputs.items()})["logits"][0]
        return np.asarray(cv2.resize(logits.transpose(1, 2, 0), np.asarray(cells).tolist()), np.float32)


def _closer_windows(hand: Floats) -> list[Box]:
    """Squares of the map round its likeliest small hands."""
    count, labels, boxes, centres = cv2.connectedComponentsWithStats((hand > _HINT).view(np.uint8))
    masses, whole = np.bincount(labels.ravel(), hand.ravel()), hand.size**0.5
    windows: list[Box] = []
    for index in sorted(range(1, count), key=lambda each: -masses[each]):
        own = np.r_[boxes[index, :2], boxes[index, :2] + boxes[index, 2:4]]
        is_seen = (intersections(own, windows) == areas(own)).any()
        if len(windows) < _CLOSER_LOOKS and (across := masses[index] ** 0.5) < _SMALL * whole and not is_seen:
            side = min(round(max(_WINDOW[0] * whole, _WINDOW[1] * across)), *hand.shape)
            windows.append(square_around(centres[index].tolist(), side, (hand.shape[1], hand.shape[0])))
    return windows


def _trust(window: Box, cells: NDArray[np.int_]) -> Floats:
    """A closer look's share, over its window. It fades towards the edges beyond which there is more to see."""
    across, down = (
        np.interp(np.linspace(0, 1, end - start), (0, 0.15, 0.85, 1), (start == 0, 1, 1, end == length))
        for start, end, length in zip(window[:2], window[2:], cells, strict=True)
    )
    return np.asarray(_TRUST * np.outer(down, across), np.float32)
