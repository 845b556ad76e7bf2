"""95% intervals for scores on clips. One subject's clips fail together, and there are often only a few subjects.

A bootstrap of so few is far too sure, so these rest on Student's t. None is narrower than independent clips would give.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from affordant.evaluation.bootstrap import Estimate

_TAIL = 0.025


def estimate_accuracy(is_right: ArrayLike, subjects: Sequence[str]) -> Estimate:
    """Clopper and Pearson's interval, for as many independent clips as these are worth (Korn and Graubard, 1998)."""
    share, variance, quantile = _ratio(is_right, np.ones(len(subjects)), subjects)
    worth = share * (1 - share) / variance if variance else len(subjects)
    worth *= (ndtri(1 - _TAIL) / quantile) ** 2
    right, wrong = worth * share, worth * (1 - share)
    low = betaincinv(right, wrong + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong else 1
    return Estimate(share, float(low), float(high))


def estimate_gain(is_right: ArrayLike, was_right: ArrayLike, subjects: Sequence[str]) -> Estimate:
    """One model's accuracy minus another's, on the same clips."""
    return _symmetric(np.subtract(is_right, was_right, dtype=float), np.ones(len(subjects)), subjects)


def error_reduction(is_right: ArrayLike, was_right: ArrayLike, subjects: Sequence[str]) -> Estimate:
    """The share of a baseline's errors that a model removes. The baseline must have made some."""
    return _symmetric(np.subtract(is_right, was_right, dtype=float), np.logical_not(was_right), subjects)


def _symmetric(gains: ArrayLike, chances: ArrayLike, subjects: Sequence[str]) -> Estimate:
    """Of a ratio that is at most 1. Its error is at least one clip's worth, so that agreement is not certainty."""
    ratio, variance, quantile = _ratio(gains, chances, subjects)
    reach = quantile * max(variance**0.5, 1 / float(np.sum(chances)))
    return Estimate(ratio, ratio - reach, min(ratio + reach, 1.0))


def _ratio(numerators: ArrayLike, denominators: ArrayLike, subjects: Sequence[str]) -> tuple[float, float, float]:
    """The ratio of two sums over the clips, its variance, and the standard errors in half an interval."""
    above, below = np.asarray(numerators, float), np.asarray(denominators, float)
    ratio = above.sum() / below.sum()
    by_clip = (above - ratio * below) / below.sum()
    by_subject = np.bincount(np.unique(subjects, return_inverse=True)[1], by_clip)
    units = by_subject if len(by_subject) > 1 else by_clip  # of one subject, it is about that subject's other clips
    freedom = max(len(units) - 1, 1)
    variance = max(units @ units * len(units) / freedom, by_clip @ by_clip)
    return float(ratio), float(variance), float(stdtrit(freedom, 1 - _TAIL))
