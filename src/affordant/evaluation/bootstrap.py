"""Means and paired differences with 95% intervals. Rows of one group, such as a photo, are drawn together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_DRAWS = 1000
LEAST_GROUPS = 6  # with fewer, even differences that all go one way come by chance more than one time in twenty
_HALVES = 4000
_AT_ONCE = 100  # draws or halves


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def in_percent(self) -> "Estimate":
        return Estimate(100 * self.mean, 100 * self.low, 100 * self.high)


def estimate_means(
    values: ArrayLike, groups: Sequence[Hashable], classes: Sequence[Hashable] | None = None
) -> list[Estimate]:
    """One estimate for each column of `values`. With `classes`, the mean of the classes' means.


    Groups get Dirichlet weights (the Bayesian bootstrap), so no draw can lose a class that has few rows.
    """
    table = np.asarray(values, float).reshape(len(groups), -1)
    group_ids, class_ids = _number(groups), _number(classes or [0] * len(groups))
    sums = np.zeros((group_ids.max() + 1, class_ids.max() + 1, table.shape[1] + 1))  # the last column counts rows
    np.add.at(sums, (group_ids, class_ids), np.column_stack([table, np.ones(len(table))]))

    def means(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Draws x groups -> draws x columns."""
        totals = np.tensordot(weights, sums, 1)
        return (totals[..., :-1] / totals[..., -1:]).mean(axis=1)

    random = np.random.default_rng(0)
    draws = np.vstack([means(random.exponential(size=(_AT_ONCE, len(sums)))) for _ in range(_DRAWS // _AT_ONCE)])
    columns = np.vstack([means(np.ones((1, len(sums)))), np.percentile(draws, [2.5, 97.5], axis=0)]).T
    return [Estimate(*column) for column in columns.tolist()]


def estimate_difference(
    differences: ArrayLike, groups: Sequence[Hashable], classes: Sequence[Hashable] | None = None
) -> Estimate:
    """The mean of paired differences, or with `classes` the mean of the classes' means. It may have no bounds.

    The interval is that of the means of random halves of the groups (Hartigan's subsamples). It leaves out 0 just when
    a sign-flip test does, which holds for few groups too. A bootstrap is sure of any three wins without a loss.
    """
    class_ids = _number(classes or [0] * len(groups))
    weights, group_ids = 1 / np.bincount(class_ids)[class_ids], _number(groups)
    sums = np.stack([np.bincount(group_ids, each) for each in (weights * np.asarray(differences, float), weights)], 1)
    mean, random = float(np.divide(*sums.sum(axis=0))), np.random.default_rng(0)
    if len(sums) < LEAST_GROUPS:
        return Estimate(mean, -np.inf, np.inf)
    halves = (random.random((_AT_ONCE, len(sums))) < 0.5 for _ in range(_HALVES // _AT_ONCE))
    total, weight = np.vstack([each @ sums for each in halves]).T
    means = np.sort(total[weight > 0] / weight[weight > 0])
    beyond = max(_HALVES // 40 - (_HALVES - len(means)), 0)  # an empty half counts against both bounds
    return Estimate(mean, float(means[beyond]), float(means[-1 - beyond]))


def _number(keys: Sequence[Hashable]) -> NDArray[np.int_]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
