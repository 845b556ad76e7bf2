import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordant.datasets import read_dataset
from affordant.evaluation.photos import evaluate
from affordant.grounding.metrics import SIDE, score_map

maps = st.builds(
    lambda seed, shape: np.random.default_rng(seed).random(shape, dtype=np.float32) ** 4,
    st.integers(0, 999),
    st.tuples(st.integers(2, 300), st.integers(2, 300)),
)


def columns(share):
    values = np.zeros((SIDE, SIDE), np.float32)
    values[:, : int(SIDE * share)] = 1
    return values


def test_scores_worked_by_hand():
    assert score_map(columns(0.5), columns(0.25)) == pytest.approx((np.log(2), 0.5, 1, 1), abs=1e-6)
    assert score_map(columns(0.5), columns(0.5)) == pytest.approx((0, 1, 1, 1), abs=1e-6)
    assert score_map(1 - columns(0.5), columns(0.5))[1:] == pytest.approx((0, -1, 0))


def test_a_flat_prediction_is_uniform_and_an_empty_truth_has_no_score():
    assert score_map(columns(0), columns(0.25)) == pytest.approx((np.log(4), 0.25, 0, 0.25), abs=1e-6)
    assert score_map(columns(0.5), columns(0)) is None


@pytest.mark.parametrize("protocol", ["published", "journal"])
@given(maps, maps)
def test_scores_equal_those_after_opencvs_resizing(protocol, prediction, truth):
    cv2 = pytest.importorskip("cv2")
    size = (SIDE, SIDE) if protocol == "published" else truth.shape[::-1]
    p, q = (cv2.resize(each.astype(float), size) for each in (prediction, truth))
    p, region = (p - p.min()) / np.ptp(p), (q - q.min()) / np.ptp(q) > 0.1
    nss = ((p - p.mean()) / p.std())[region].mean()
    p, q = p / p.sum(), q / q.sum()
    expected = np.sum(q * np.log(q / (p + 1e-12) + 1e-12)), np.minimum(p, q).sum(), nss
    assert score_map(prediction, truth, protocol)[:3] == pytest.approx(expected, abs=2e-4)


def test_only_averaging_keeps_a_part_that_falls_between_the_samples():
    truth = np.zeros((8 * SIDE, 8 * SIDE), np.float32)
    truth[:, 0] = 1
    assert score_map(columns(0.5), truth) is None
    assert score_map(columns(0.5), truth, "averaged").hit == 1


@given(maps, maps)
def test_scores_stay_in_range_and_ignore_scale(prediction, truth):
    scores = score_map(prediction, truth)
    assert scores.kld > -1e-6
    assert 0 <= scores.sim <= 1 + 1e-9
    assert score_map(prediction * 8, truth * 256) == pytest.approx(scores)


@pytest.mark.parametrize(
    ("split", "floor"), [("val", (3.175, 0.105, 0.66, 0.21)), ("test", (2.957, 0.112, 0.80, 0.26))]
)
def test_the_centre_gaussian_reproduces_the_published_floor(shared, split, floor):
    pairs = evaluate([None], read_dataset(shared / "grounding").annotated(split), {}, protocol="averaged")[0].pairs
    assert np.mean([pair.scores for pair in pairs], axis=0) == pytest.approx(floor, abs=0.005)
