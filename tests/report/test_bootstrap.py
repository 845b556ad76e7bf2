import numpy as np
import pytest

from affordant.evaluation.bootstrap import estimate_difference, estimate_means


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


@pytest.mark.parametrize("count", [6, 12, 100])
def test_a_difference_that_is_only_noise_is_seldom_beyond_it(count):
    draws = np.random.default_rng(count).standard_t(3, size=(200, count))
    estimates = [estimate_difference(each, range(count)) for each in draws]
    assert 0.01 < np.mean([each.low > 0 or each.high < 0 for each in estimates]) < 0.085


@pytest.mark.parametrize(("wins", "ties", "is_beyond_noise"), [(3, 126, False), (5, 0, False), (8, 121, True)])
def test_a_few_wins_without_a_loss_are_judged_as_by_the_sign_test(wins, ties, is_beyond_noise):
    assert (estimate_difference([1] * wins + [0] * ties, range(wins + ties)).low > 0) == is_beyond_noise


def test_a_difference_counts_each_group_and_class_once():
    values = np.random.default_rng(0).normal(size=400)
    once, copied = estimate_difference(values, range(400)), estimate_difference(np.tile(values, 2), [*range(400)] * 2)
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert estimate_difference([0, 0, 0, 1], range(4), "aaab").mean == 0.5
