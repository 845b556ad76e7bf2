"""Turns a network's logits into probabilities (Platt scaling)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from affordant.runtime.folder import Calibration


def fit_calibration(offered: ArrayLike, refused: ArrayLike) -> Calibration:
    """Fit to the logits of actions that photos do offer and can't offer.

    The two kinds weigh the same, so 0.5 means even odds whatever their numbers in the data.
    """
    yes, no = np.asarray(offered, float), np.asarray(refused, float)
    if not yes.size or not no.size:
        return Calibration()
    # Platt's soft targets keep the slope finite when the two kinds don't overlap.
    targets = ((yes, (yes.size + 1) / (yes.size + 2)), (no, 1 / (no.size + 2)))

    def loss(line: tuple[float, float]) -> float:
        scaled = [(line[0] * logits + line[1], target) for logits, target in targets]
        return sum(np.mean(np.logaddexp(0, logit) - target * logit) for logit, target in scaled)

    slope, offset = minimize(loss, [1.0, 0.0], bounds=[(1e-3, None), (None, None)]).x
    return Calibration(float(slope), float(offset))
