"""Finds hands and people in a picture, with a small head on the frozen encoder of the shipped `fast` model."""

from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from affordant.files import read_bytes
from affordant.grounding.objects.candidates import look_size
from affordant.grounding.predictor import Predictor
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import locate
from affordant.runtime.preprocessing import PATCH, WHOLE_PHOTO_TOKENS
from affordant.structures.arrays import Floats, Pixels

GRAPH_FILE = Path(__file__).with_name("hands.onnx")
CELLS = 4  # of the maps, along a patch's side
FAINT = 0.3  # a probability that is too high to be passed over
_PATCHES = 390


def detail(pixels: Pixels) -> Pixels:
    """The encoder's input at the size of the maps."""
    height, width = (side // PATCH * CELLS for side in pixels.shape[:2])
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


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
        """RGB -> rows x columns x 3 over all of it: the probabilities of a person, a hand and a fingertip."""
        size = look_size((0, 0, picture.shape[1], picture.shape[0]), _PATCHES)
        pixels = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
        patches = self._encoder(pixels)[WHOLE_PHOTO_TOKENS:].reshape(1, size[1] // PATCH, size[0] // PATCH, -1)
        return expit(self._head.run(patches=patches, detail=detail(pixels)[None])["logits"][0].transpose(1, 2, 0))
