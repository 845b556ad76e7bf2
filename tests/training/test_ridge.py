import numpy as np
import pytest

torch = pytest.importorskip("torch")

from sklearn import linear_model
from sklearn.preprocessing import normalize

from affordant.training.ridge import Ridge


def problem(rows, width, rank=20):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, rank))
    features = hidden @ random.normal(size=(rank, width)) + random.normal(0, 0.1, (rows, width)) + 3
    return torch.tensor(features).float(), torch.tensor(hidden[:, :3] > 0).float(), torch.arange(rows) % 4


@pytest.mark.parametrize("width", [10, 300])
def test_it_is_ridge_regression_and_each_fold_is_held_out(width):
    features, wanted, folds = problem(60, width)
    ridge = Ridge(lambda rows: [features[rows]], wanted, 0.1, folds)
    unit, centred = normalize(features - features.mean(0)), (wanted - wanted.mean(0)).numpy()
    reference, held = linear_model.Ridge(0.1, fit_intercept=False), folds.numpy() == 2
    np.testing.assert_allclose(ridge(features)[0], reference.fit(unit, centred).predict(unit), atol=5e-3)
    np.testing.assert_allclose(
        ridge.held_out[held], reference.fit(unit[~held], centred[~held]).predict(unit[held]), atol=5e-3
    )


def test_groups_weigh_the_same_whatever_their_scale():
    features, wanted, folds = problem(60, 100)
    plain, scaled = (
        Ridge(lambda rows, scale=scale: [features[rows, :10] * scale, features[rows, 10:]], wanted, 0.1, folds)
        for scale in (1, 1000)
    )
    torch.testing.assert_close(plain.held_out, scaled.held_out, atol=1e-3, rtol=0)


def test_many_rows_are_read_a_few_at_a_time_and_give_nearly_the_exact_fit():
    (features, wanted, folds), asked = problem(4000, 200), []
    few = Ridge(lambda rows: asked.append(len(rows)) or [features[rows]], wanted, 0.1, folds, landmarks=100)
    exact = Ridge(lambda rows: [features[rows]], wanted, 0.1, folds)
    assert max(asked) <= 512
    assert sum(asked) == 100 + 2 * 4000
    assert ((few.held_out > 0) == (exact.held_out > 0)).float().mean() > 0.93
