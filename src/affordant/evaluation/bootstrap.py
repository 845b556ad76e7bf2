"""Means with 95% bootstrap intervals. Rows of one group (a photo, a subject) are drawn together."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

DRAWS = 1000


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def estimate_means(
    values: ArrayLike,
    groups: Sequence[Hashable],
    classes: Sequence[Hashable] | None = None,
    derive: Callable[[NDArray[np.float64]], NDArray[np.float64]] = np.asarray,
) -> list[Estimate]:
    """One estimate for each column of `values`. With `classes`, the mean of the classes' means.

    `derive` turns each draw's means into the quantities wanted, such as their ratio.

    Groups get Dirichlet weights (the Bayesian bootstrap), so no draw can lose a class that has few rows.
    """
    table = np.asarray(values, float).reshape(len(groups), -1)
    group_ids = _number(groups)
    members = np.eye(len(set(classes)))[_number(classes)] if classes else np.ones((len(table), 1))

    def mean(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return derive(((members.T @ (table * weights[:, None])) / (weights @ members)[:, None]).mean(axis=0))

    random = np.random.default_rng(0)
    draws = [mean(random.exponential(size=group_ids.max() + 1)[group_ids]) for _ in range(DRAWS)]
    columns = np.stack([mean(np.ones(len(table))), *np.percentile(draws, [2.5, 97.5], axis=0)], axis=1)
    return [Estimate(*column) for column in columns.tolist()]


def _number(keys: Sequence[Hashable]) -> NDArray[np.int_]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
