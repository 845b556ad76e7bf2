"""One contract for every method in the table, and the training command around it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tiny_backbones import use_tiny_backbones
from toys import write_toy_dataset

torch = pytest.importorskip("torch")

from devices import as_on_a_gpu
from exports import keep_networks, mismatch

import affordant
from affordant.datasets import read_dataset
from affordant.errors import UsageError
from affordant.evaluation.photos import evaluate
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingData
from affordant.progress import silent
from affordant.training.settings import choose_settings
from affordant.workflows.reproduction.grounding import COMPARED
from affordant.workflows.training.photo_job import Job
from affordant.workflows.training.photos import train

pytestmark = pytest.mark.usefixtures("quick_collections", "quick_exports")
SMALL = {"size": 112, "epochs": 2, "batch_size": 4}
QUICK = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


def train_and_keep_network(monkeypatch, *args, **options):
    networks = keep_networks(monkeypatch)
    train(*args, **options)
    return networks[0]


@pytest.mark.parametrize("method", COMPARED)
def test_the_compared_methods_take_a_laptop_step(method, toy_dataset, monkeypatch):
    """The test of `reproduce` exports each, and compares that with PyTorch."""
    use_tiny_backbones(monkeypatch)
    settings = choose_settings(FOR_PHOTOS.find(method).presets, "laptop", {"size": 112})
    Job.of(method, settings, read_dataset(toy_dataset).examples, {}).rehearse("cpu", export=False)


@pytest.mark.parametrize("method", ["egogaze", *(name for name in FOR_PHOTOS if name not in COMPARED)])
def test_every_method_trains_exports_and_grounds(method, toy_dataset, tmp_path, cache, monkeypatch):
    dataset = read_dataset(toy_dataset)
    network = train_and_keep_network(monkeypatch, [dataset], tmp_path, method, overrides=SMALL, cache=cache)
    assert {path.name for path in tmp_path.iterdir()} - {"insights.onnx"} == {"config.json", "network.onnx"}
    assert str(toy_dataset).encode() not in (tmp_path / "config.json").read_bytes()

    model, examples = affordant.load(tmp_path), dataset.annotated("test")
    assert model.actions == ("hold", "sit_on")
    assert model.ground(examples[0].photo)["hold"].heatmap.shape == (80, 96)
    assert mismatch(model, network, examples[0].photo) < 1e-3
    (evaluation,) = evaluate([model.predictor], examples, {})
    assert np.isfinite([pair.scores for pair in evaluation.pairs]).all()
    assert (len(evaluation.pairs), model.config.validation.get("count")) == (8, None if method == "watch" else 4)


def test_watch_is_the_default_without_masks_and_learns_the_same_with_them(toy_dataset, tmp_path, cache, cli):
    bare = shutil.copytree(toy_dataset, tmp_path / "bare", ignore=shutil.ignore_patterns("GT"))
    assert not list(bare.rglob("*.png"))
    assert cli("train", bare, "--out", tmp_path / "a", "--cache", cache, *QUICK)[0] == 0
    train([read_dataset(toy_dataset)], tmp_path / "b", "watch", overrides=SMALL, cache=cache)
    without, beside_masks = (affordant.load(tmp_path / name) for name in "ab")
    assert without.config.method == "watch"
    assert (tmp_path / "a/network.onnx").read_bytes() == (tmp_path / "b/network.onnx").read_bytes()
    assert without.config.calibration == beside_masks.config.calibration


def test_a_fine_tuned_network_exports_as_int8_and_still_matches(toy_dataset, tmp_path, monkeypatch):
    dataset = read_dataset(toy_dataset)
    overrides = SMALL | {"backbone": "resnet18", "size": 64, "hidden": 32, "epochs": 1, "quantise": True}
    network = train_and_keep_network(
        monkeypatch, [dataset], tmp_path, "cross-view-ag-plus", preset="paper", overrides=overrides
    )
    assert (tmp_path / "network.onnx").stat().st_size < 1.3 * sum(each.numel() for each in network.parameters())
    assert mismatch(affordant.load(tmp_path), network, dataset.annotated("test")[0].photo) < 0.08


@pytest.mark.parametrize("method", [name for name in FOR_PHOTOS if name not in ("supervised", "watch")])
def test_the_paper_preset_reaches_every_trainable_weight_on_any_device(method, toy_dataset, tmp_path, monkeypatch):
    use_tiny_backbones(monkeypatch)
    method_class, dataset = FOR_PHOTOS.find(method), read_dataset(toy_dataset)
    network = method_class(choose_settings(method_class.presets, "paper", {"size": 64}), 2)
    examples = [example for example in dataset.examples if example.split == "train"]
    samples = network.samples(GroundingData(examples, ["hold", "sit_on"], {}, tmp_path, tmp_path, silent))
    drawn = [samples.draw(index, np.random.default_rng(0)) for index in (0, -1)]
    batch, inputs = torch.utils.data.default_collate(drawn), network.inputs(np.zeros((64, 64, 3), np.uint8))
    network.epoch = network.settings.epochs - 1  # by then, every loss has started
    with as_on_a_gpu(network):
        network.train().loss(batch).backward()
        network.eval()(*inputs.values())
    trainable = {name: each.grad for name, each in network.named_parameters() if each.requires_grad}
    assert [name for name, gradient in trainable.items() if gradient is None or not gradient.isfinite().all()] == []
    assert any(name.startswith("trunk") for name in trainable) == (method not in ("deepgaze-ii", "hotspots", "locate"))


def test_the_paper_preset_overfits_a_handful_of_real_photos(shared, tmp_path):
    dataset, method = read_dataset(shared / "grounding"), FOR_PHOTOS.find("cross-view-ag-plus")
    actions = ["cut_with", "look_at", "sit_on"]
    examples = [
        next(each for each in dataset.select("train", view) if each.action == action)
        for action in actions
        for view in ("egocentric", "exocentric")
    ]
    settings = choose_settings(method.presets, "paper", {"size": 64, "epochs": 10, "exocentric_photos": 1})
    torch.manual_seed(0)
    network = method(settings, 3)
    samples = network.samples(GroundingData(examples, actions, {}, tmp_path, tmp_path, silent))
    optimiser = torch.optim.SGD(network.parameters(), settings.learning_rate, momentum=0.9, nesterov=True)
    random, losses = np.random.default_rng(0), []
    for _ in range(settings.epochs):
        batch = torch.utils.data.default_collate([samples.draw(index, random) for index in range(len(samples))])
        terms = network.losses(batch)
        losses.append(terms["cls"].item())
        optimiser.zero_grad()
        network.weighted(terms).backward()
        optimiser.step()
    assert losses[0] > 1.5
    assert losses[-1] < 0.2


def test_supervised_learns_where_and_whether(toy_dataset, tmp_path, cache, cli):
    call = ("train", toy_dataset, "--out", tmp_path, "--cache", cache, *QUICK)
    assert cli(*call)[0] == 0
    summary = json.loads(cli("evaluate", toy_dataset, "--model", tmp_path, "--json")[1])
    assert summary["overall"]["hit"]["mean"] == 1
    assert [kind["offered"] for kind in summary["presence"]["overall"].values()] == [1, 0]

    before = (tmp_path / "network.onnx").read_bytes()
    code, _, err = cli(*call, "--seed", "1")
    assert (code, (tmp_path / "network.onnx").read_bytes()) == (1, before)
    assert "--overwrite" in err


def test_a_killed_run_resumes_to_the_same_model(toy_dataset, tmp_path, cache, cli):
    call = ["train", toy_dataset, "--method", "cross-view-ag-plus", "--cache", cache, *QUICK, "--set", "epochs=12"]
    command = [sys.executable, "-m", "affordant", *map(str, call), "--out", tmp_path / "killed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.kill()
    assert "Resuming after epoch" in cli(*call, "--out", tmp_path / "killed")[2]
    cli(*call, "--out", tmp_path / "unbroken")
    for name in ("network.onnx", "config.json"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_training_names_what_it_leaves_out(tmp_path, cache, cli):
    root = write_toy_dataset(tmp_path / "data") / "Seen"
    shutil.copytree(root / "trainset/egocentric/hold", root / "trainset/egocentric/pour")
    (root / "trainset/exocentric/hold/cup/broken.jpg").write_bytes(b"nonsense")
    shutil.rmtree(root / "valset")
    code, _, err = cli("train", root, "--method", "EIL", "--out", tmp_path / "model", "--cache", cache, *QUICK)
    assert code == 0
    for message in ("broken.jpg: not an image", "lack of exocentric photos: pour", "the last epoch is kept"):
        assert message in err


def test_a_saliency_model_trains_on_photos_and_maps_and_answers_any_action(toy_dataset, tmp_path, cache):
    for source, target in (("egocentric", "images"), ("GT", "maps")):
        shutil.copytree(toy_dataset / "Seen/trainset" / source / "hold/cup", tmp_path / "gaze" / target / "train")
    train([read_dataset(tmp_path / "gaze")], tmp_path / "model", "deepgaze-ii", overrides=SMALL, cache=cache)
    (evaluation,) = evaluate(
        [affordant.load(tmp_path / "model").predictor], read_dataset(toy_dataset).annotated("test"), {}
    )
    assert len(evaluation.pairs) == 8


def test_cft_without_aim_is_refused():
    with pytest.raises(UsageError, match="cft=false"):
        choose_settings(FOR_PHOTOS.find("cross-view-ag-plus").presets, None, {"aim": "false"})


def test_the_report_compares_models_and_keeps_labels_as_text(tmp_path, cache, cli, monkeypatch):
    root = write_toy_dataset(tmp_path / "data")
    label = "=<b>$x^$"
    for folder in list(root.glob("Seen/*/*/hold")):
        folder.rename(folder.with_name(label))
    (root / "attributes.csv").write_text("Image;BC;hand on object\ncup_testset_0.jpg;1;yes\nsofa_testset_1;0;x\n")
    model = tmp_path / "model"
    dataset = read_dataset(root)
    network = train_and_keep_network(monkeypatch, [dataset], model, "cross-view-ag-plus", overrides=SMALL, cache=cache)
    assert mismatch(affordant.load(model), network, dataset.annotated("test")[0].photo) < 1e-3
    code, _, _ = cli("evaluate", root, "--model", model, "--model", "centre-gaussian", "--report", tmp_path / "r.html")
    page, table = (tmp_path / "r.html").read_text(), (tmp_path / "r.csv").read_text()
    assert code == 0
    assert "<b>" not in page and "=&lt;b&gt;$x^$" in page
    for part in ("t-SNE", "co-relation", "basis maps", "feature maps", "difference", "off_centre (computed)"):
        assert part in page
    assert f",action,'{label},4," in table
    assert ",subset,hand_on_object,2," in table and ",subset,background_clutter,1," in table
