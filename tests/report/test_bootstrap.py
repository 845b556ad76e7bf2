import numpy as np
import pytest

from affordant.evaluation.bootstrap import estimate_means


def test_the_interval_matches_the_standard_error():
    values = np.random.default_rng(0).normal(size=400)
    (estimate,) = estimate_means(values, range(400))
    assert estimate.mean == pytest.approx(values.mean())
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_copies_within_a_group_add_no_certainty():
    values = np.random.default_rng(0).normal(size=30)
    (once,), (copied,) = (estimate_means(values, range(30)), estimate_means(np.tile(values, 4), [*range(30)] * 4))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_each_class_counts_once():
    assert estimate_means([0, 0, 0, 1], range(4), "aaab")[0].mean == 0.5
