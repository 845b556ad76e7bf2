import numpy as np
import pytest

torch = pytest.importorskip("torch")

from affordant.errors import TrainingError, UsageError
from affordant.training.features import FeatureCache
from affordant.training.loop import Trainable, fit, loader_workers, start
from affordant.training.optimisers import make_optimiser, set_rate
from affordant.training.settings import LoopSettings, choose_settings

pytestmark = pytest.mark.usefixtures("quick_collections")


class Line(Trainable):
    """Has all the kinds of state that a resumed run could lose: dropout, batch norm and momentum."""

    def __init__(self, fail_at=None, failure=None):
        super().__init__()
        torch.manual_seed(0)
        nn = torch.nn
        self.layers = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
        self.steps, self.fail_at, self.failure = 0, fail_at, failure

    def loss(self, batch):
        self.steps += 1
        error = (self.layers(batch["x"])[:, 0] - batch["x"].sum(1)).square().mean()
        return self.failure(error) if self.steps == self.fail_at else error


class Points:
    def __len__(self):
        return 30

    def draw(self, index, random):
        return {"x": random.normal(index / 30, 1, 3).astype(np.float32)}


def interrupt(error):
    raise KeyboardInterrupt


def run(network, path, validate=lambda: None, name="run", overwrite=False, **settings):
    settings = LoopSettings(epochs=4, batch_size=8, learning_rate=0.02, **settings)
    return fit(
        network,
        Points(),
        settings,
        accelerator=start("cpu"),
        validate=validate,
        checkpoint=path,
        run=name,
        overwrite=overwrite,
    )


def same_weights(a, b):
    return all(torch.equal(value, b.state_dict()[name]) for name, value in a.state_dict().items())


@pytest.mark.parametrize("optimiser", ["adamw", "nesterov"])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, optimiser):
    unbroken, resumed = Line(), Line()
    history = run(unbroken, tmp_path / "a", optimiser=optimiser)
    with pytest.raises(KeyboardInterrupt):
        run(Line(11, interrupt), tmp_path / "b", optimiser=optimiser)
    assert run(resumed, tmp_path / "b", optimiser=optimiser) == history
    assert resumed.steps == 8
    assert same_weights(unbroken, resumed)
    assert history.losses[-1] < history.losses[0]


class Plain(Line):
    """No layer of it looks across a batch or draws at random."""

    def __init__(self):
        super().__init__()
        self.layers[1], self.layers[2], self.sizes = torch.nn.Tanh(), torch.nn.Identity(), set()

    def loss(self, batch):
        self.sizes.add(len(batch["x"]))
        with torch.autocast("cpu", enabled=False):
            return super().loss(batch)


@pytest.mark.parametrize(("micro_batch", "sizes"), [(1, {1}), (3, {2, 3}), (4, {4}), (99, {8})])
def test_accumulated_steps_equal_those_of_the_whole_batch(tmp_path, micro_batch, sizes):
    whole, parted = Plain(), Plain()
    expected = run(whole, tmp_path / "a", optimiser="sgd").losses
    assert run(parted, tmp_path / "b", optimiser="sgd", micro_batch=micro_batch).losses == pytest.approx(expected, 1e-5)
    torch.testing.assert_close(parted.state_dict(), whole.state_dict())
    assert parted.sizes == sizes


def test_workers_change_no_weight_and_do_not_follow_the_threads(tmp_path, monkeypatch):
    alone, helped = Line(), Line()
    run(alone, tmp_path / "a")
    run(helped, tmp_path / "b", workers=1)
    assert same_weights(alone, helped)
    assert LoopSettings(workers=3).identity() == LoopSettings().identity()
    monkeypatch.setattr("affordant.training.loop.usable_cores", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    chosen = [loader_workers(LoopSettings(workers=count), on_gpu) for count in (None, 12) for on_gpu in (False, True)]
    assert chosen == [0, 6, 12, 12]


@pytest.mark.parametrize("decay_all", [False, True])
def test_the_step_schedule_drops_the_rate_and_decay_may_reach_biases(tmp_path, decay_all):
    class Idle(Trainable):
        def __init__(self):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.ones(1))

        def loss(self, batch):
            return 0 * self.bias.sum()

    network, seen = Idle(), []
    options = {"schedule": "step", "rate_drop": 0, "drop_every": 3, "optimiser": "sgd", "decay_all": decay_all}
    run(network, tmp_path / "a", lambda: seen.append(network.bias.item()), **options)
    assert (np.diff([1, *seen]) < 0).tolist() == [decay_all] * 3 + [False]


def test_the_plateau_schedule_halves_the_rate_after_three_epochs_without_a_better_score():
    settings, rates = LoopSettings(schedule="plateau", learning_rate=1), []
    optimiser, scores = make_optimiser(Line(), lambda name: 1, settings), [3, 3, 4, 2, 2, 2, 2, 2, 2, 2]
    for finished in range(1, len(scores) + 1):
        set_rate(optimiser, settings, 0, scores[:finished])
        rates.append(optimiser.param_groups[0]["lr"])
    assert rates == [1] * 6 + [0.5] * 3 + [0.25]


def test_one_process_may_train_in_one_way_and_then_in_another(monkeypatch):
    """As a notebook does that tries the CPU and then its GPU."""
    for has_bfloat16, precision in ((True, "bf16"), (False, "no"), (True, "bf16")):
        monkeypatch.setattr("affordant.training.loop.has_bfloat16", lambda device, has=has_bfloat16: has)
        assert start("cpu").mixed_precision == precision


def test_the_best_validation_epoch_is_kept(tmp_path):
    network, scores, seen = Line(), iter([3.0, 1.0, 2.0, 1.5]), []

    def validate():
        seen.append(network.layers[0].weight.clone())
        return next(scores)

    assert run(network, tmp_path / "a", validate).best_epoch == 2
    assert torch.equal(network.layers[0].weight, seen[1])


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(TrainingError, match=r"NaN in epoch 3.*epoch 2 is kept"):
        run(Line(10, lambda error: error * np.nan), tmp_path / "a")
    resumed, unbroken = Line(), Line()
    run(resumed, tmp_path / "a")
    run(unbroken, tmp_path / "b")
    assert same_weights(resumed, unbroken)


def test_another_runs_checkpoint_is_not_resumed(tmp_path):
    run(Line(), tmp_path / "a")
    with pytest.raises(TrainingError, match="other data or settings"):
        run(Line(), tmp_path / "a", name="other")
    again, other = Line(), Line()
    run(again, tmp_path / "a", overwrite=True)
    run(other, tmp_path / "a", name="other", overwrite=True)
    assert (again.steps, other.steps) == (0, 16)


def test_a_checkpoint_of_another_network_is_not_resumed(tmp_path):
    run(Line(), tmp_path / "a")
    grown = Line()
    grown.added = torch.nn.Linear(1, 1)
    with pytest.raises(TrainingError, match="not this network's"):
        run(grown, tmp_path / "a")


def test_features_are_cached_by_pixels_and_extractor(tmp_path):
    calls = []

    def extract(pixels):
        calls.append(1)
        return pixels.sum(keepdims=True)

    pixels = np.ones((2, 2, 3), np.uint8)
    requests = [("a", pixels), ("a", pixels), ("a", pixels * 2), ("b", pixels)]
    values = [np.load(FeatureCache(tmp_path, name, extract).path(each)).item() for name, each in requests]
    assert (values, len(calls)) == ([12, 12, 24, 12], 3)


def test_settings_are_parsed_and_checked():
    presets = {"first": LoopSettings(), "second": LoopSettings(epochs=2)}
    assert choose_settings(presets, "Second", {"learning-rate": "1e-2"}) == LoopSettings(epochs=2, learning_rate=0.01)
    for preset, overrides in [("third", {}), (None, {"epoch": 1}), (None, {"epochs": "0"}), (None, {"seed": "x"})]:
        with pytest.raises(UsageError):
            choose_settings(presets, preset, overrides)
