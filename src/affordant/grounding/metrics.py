"""KLD, SIM, NSS and hit, as the affordance-grounding literature computes them."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Floats, resize_map, sample_rows

SIDE = 224
EPSILON = 1e-12
TRUTH_LEVEL = 0.1  # the truth's region: where its min-max scaled map is above this

# How the two maps are brought to one size:
#   published  both to 224 x 224 by plain bilinear sampling, as the code of Cross-view-AG (CVPR) and of LOCATE does
#   journal    the prediction to the truth's own size, as the code of Cross-view-AG+ does
#   averaged   both to 224 x 224, averaging as they shrink, so that a thin part can't fall between the samples
ScoringProtocol: TypeAlias = Literal["published", "journal", "averaged"]


class Scores(NamedTuple):
    kld: float
    sim: float
    nss: float
    hit: float


def score_map(prediction: Floats, truth: Floats, protocol: ScoringProtocol = "published") -> Scores | None:
    """Compare two maps of any sizes. None if the truth is empty. A flat prediction counts as uniform."""
    if protocol == "journal":
        predicted, true = min_max(_sample(prediction, truth.shape)), truth.astype(np.float64)
    else:
        predicted, true = min_max(to_scoring_size(prediction, protocol)), to_scoring_size(truth, protocol)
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


def to_scoring_size(values: Floats, protocol: Literal["published", "averaged"] = "published") -> NDArray[np.float64]:
    if protocol == "averaged":
        return resize_map(np.asarray(values, np.float32), (SIDE, SIDE)).astype(np.float64)
    return _sample(values, (SIDE, SIDE))


def _sample(values: NDArray[np.floating], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """OpenCV's INTER_LINEAR, which the base install lacks: each cell's centre is read from its four neighbours."""
    return np.ascontiguousarray(sample_rows(sample_rows(values.astype(np.float64), shape[0]).T, shape[1]).T)


def truth_region(truth: NDArray[np.float64]) -> NDArray[np.bool_]:
    return min_max(truth) > TRUTH_LEVEL


def min_max(values: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 0 else np.ones_like(values)


def centre_gaussian() -> Floats:
    """The floor that ignores the photo: a Gaussian at the centre, with sigma a quarter of each side."""
    profile = np.exp(-0.5 * ((np.arange(SIDE) - SIDE / 2) / (SIDE / 4)) ** 2)
    return np.outer(profile, profile).astype(np.float32)
