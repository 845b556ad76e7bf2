"""KLD, SIM, NSS and hit, as the affordance-grounding literature computes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats, resize_map

SIDE = 224
EPSILON = 1e-12
TRUTH_LEVEL = 0.1  # the truth's region: where its min-max scaled map is above this


class Scores(NamedTuple):
    kld: float
    sim: float
    nss: float
    hit: float


def score_map(prediction: Floats, truth: Floats) -> Scores | None:
    """Compare two maps of any sizes. None if the truth is empty. A flat prediction counts as uniform."""
    predicted, true = min_max(to_scoring_size(prediction)), to_scoring_size(truth)
    if not true.any():
        return None
    region = truth_region(true)
    p, q = predicted / predicted.sum(), true / true.sum()
    kld = np.sum(q * np.log(EPSILON + q / (p + EPSILON)))
    sim = np.minimum(p, q).sum()
    if predicted.min() == 1:  # no peak and no spread: chance level
        return Scores(float(kld), float(sim), 0.0, float(region.mean()))
    nss = (predicted[region].mean() - predicted.mean()) / predicted.std()
    return Scores(float(kld), float(sim), float(nss), float(region.flat[predicted.argmax()]))


def to_scoring_size(values: Floats) -> NDArray[np.float64]:
    """Pillow's bilinear filter averages as it shrinks, so a thin part can't fall between the samples."""
    return resize_map(np.asarray(values, np.float32), (SIDE, SIDE)).astype(np.float64)


def truth_region(truth: NDArray[np.float64]) -> NDArray[np.bool_]:
    return min_max(truth) > TRUTH_LEVEL


def min_max(values: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 0 else np.ones_like(values)


def centre_gaussian() -> Floats:
    """The floor that ignores the photo: a Gaussian at the centre, with sigma a quarter of each side."""
    profile = np.exp(-0.5 * ((np.arange(SIDE) - SIDE / 2) / (SIDE / 4)) ** 2)
    return np.outer(profile, profile).astype(np.float32)
