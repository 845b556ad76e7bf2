import numpy as np
import pytest

pytest.importorskip("scipy")

from scipy.stats import binomtest

from affordant.evaluation.subjects import error_reduction, estimate_accuracy, estimate_gain


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("count", [2, 4, 30])
def test_the_intervals_hold_the_truth_with_few_subjects_who_differ(count):
    """On average a baseline gets 70% right, and a model mends half of its errors."""
    random, subjects, covered = np.random.default_rng(count), np.repeat(np.arange(count), 50).tolist(), []
    for _ in range(300):
        before, mended = (random.random(50 * count) < random.beta(*own, count)[subjects] for own in ((14, 6), (9, 9)))
        after = before | mended
        estimates = (
            estimate_accuracy(after, subjects),
            estimate_gain(after, before, subjects),
            error_reduction(after, before, subjects),
        )
        covered.append(list(map(covers, estimates, (0.85, 0.15, 0.5))))
    assert np.mean(covered, axis=0).min() > 0.92
    assert count < 30 or np.mean(covered, axis=0).max() < 0.985  # and they are not needlessly wide


@pytest.mark.parametrize("right", [0, 150, 200])
def test_one_subjects_clips_get_the_binomial_interval(right):
    estimate = estimate_accuracy(np.arange(200) < right, ["a"] * 200)
    assert (estimate.low, estimate.high) == pytest.approx(binomtest(right, 200).proportion_ci(), abs=1e-3)


def test_subjects_who_agree_by_chance_give_no_certainty():
    is_right, subjects = np.tile(np.arange(50) < 43, 4), np.repeat(list("abcd"), 50).tolist()
    assert estimate_accuracy(is_right, subjects).low < binomtest(172, 200).proportion_ci().low
    assert error_reduction(np.ones(200, bool), is_right, subjects).low < 0.9


def test_error_reduction_counts_new_errors_against_the_mended_ones():
    assert error_reduction([1, 0, 1, 1, 0], [0, 0, 0, 0, 1], list("abcde")).mean == pytest.approx(0.5)
