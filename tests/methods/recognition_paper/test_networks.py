"""The paper's networks: one contract for all, their published shapes, and the fusion rules."""

import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

from devices import as_on_a_gpu
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import affordant
from affordant.errors import InputError, UsageError
from affordant.evaluation.clips import evaluate
from affordant.methods import FOR_CLIPS
from affordant.methods.base.recognition import RecognitionData
from affordant.progress import silent
from affordant.recognition.datasets import LabelledClip, read_clips
from affordant.training.settings import choose_settings
from affordant.workflows.training import clips as training

pytestmark = pytest.mark.usefixtures("quick_collections", "quick_exports")
SMALL = {"size": 32, "frames": 3, "epochs": 2, "width": 8, "hidden": 16}
LABELS = {"object": tuple("abcdefghijklmn"), "affordance": tuple("abcdefghijklm")}
PAPER_METHODS = [name for name in FOR_CLIPS if name != "sensorimotor"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


def build(method, preset, **overrides):
    method_class = FOR_CLIPS.find(method)
    labels = {head: LABELS[head] for head in method_class.learns}
    return method_class(
        choose_settings(method_class.presets, preset, overrides), RecognitionData([], labels, None, None, silent)
    )


def pictures(network, size, frames):
    shapes = {name: (2, frames if name.endswith("frames") else 1, size, size, 3) for name in network.inputs}
    return {name: torch.randint(0, 255, shape, dtype=torch.uint8) for name, shape in shapes.items()}


@pytest.mark.parametrize("method", FOR_CLIPS)
def test_every_method_trains_exports_and_recognises(
    method, raw_clips, prepared_clips, tmp_path, cache, networks, monkeypatch
):
    monkeypatch.setattr("affordant.methods.recognition_paper.vgg.has_native_bfloat16", lambda: False)
    overrides = {"epochs": 2} if method == "sensorimotor" else SMALL
    training.train(prepared_clips, tmp_path, method, overrides=overrides, cache=cache)
    assert {path.name for path in tmp_path.iterdir()} == {"config.json", "network.onnx", "familiar.safetensors"}

    model, clip = affordant.load(tmp_path), read_clips(prepared_clips, tmp_path).select("train")[0]
    expected = networks[0].predict([clip])
    results = model.recognize_prepared(clip), model.recognize(raw_clips / clip.name)
    for head, temperature in model.config.temperatures.items():
        chances = softmax(expected[f"{head}_logits"][0] / temperature)
        for result, tolerance in zip(results, (0.02, 0.1), strict=True):  # prepared colour went through a JPEG
            np.testing.assert_allclose(list(result.probabilities[head].values()), chances, atol=tolerance)
    assert set(model.config.temperatures) == set(model.config.labels) == set(networks[0].learns or LABELS)


@pytest.mark.parametrize(
    ("method", "overrides", "shapes"),
    [
        ("appearance-cnn", {}, "25088>4096 4096>4096 4096>14"),
        ("affordance-cnn", {}, "25088>4096 4096>4096 4096>13"),
        ("affordance-cnn-lstm", {}, "25088>4096 4096>4096 lstm:4096>4096x3 4096>13"),
        ("gtm-ls", {"layer": "FC6"}, "25088>4096 25088>4096 4096>14 8192>4096"),
        ("gtm-ls", {"convs": 1, "fcs": 1}, "4096>14 1x1:1024>512 25088>4096"),
        ("gtm-ls", {"convs": 2, "fcs": 2}, "4096>14 1x1:1024>512 1x1:512>512 25088>4096 4096>4096"),
        ("gtm-ssl", {"app": "RL3_3", "aff": "RL3_3"}, "4096>14 1x1:512>256 25088>4096 4096>4096"),
        ("gtm-ssl", {"app": "RL4_3", "aff": "RL4_1"}, "4096>14 1x1:1024>512 25088>4096 4096>4096"),
        ("gtm-sml", {}, "4096>14 1x1:1024>512 25088>4096 25088>4096 8192>4096"),
        ("gst-ls", {}, "25088>4096 4096>4096 " * 2 + "4096>14 lstm:4096>4096x3 8192>4096 4096>4096 4096>4096"),
        ("gst-ssl", {}, "25088>4096 4096>4096 " * 2 + "4096>14 8192>4096 lstm:4096>4096x3 4096>4096 4096>4096"),
    ],
)
def test_the_paper_preset_has_the_papers_layers(method, overrides, shapes, monkeypatch):
    import timm

    monkeypatch.setattr(
        "affordant.methods.recognition_paper.vgg.pretrained", lambda *a, **k: timm.create_model("vgg16")
    )
    with torch.device("meta"):  # shapes without gigabytes
        network = build(method, "paper", **overrides)
        logits = network(*pictures(network, 224, 20).values())[0]
    found = []
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):
            found.append(f"{layer.in_features}>{layer.out_features}")
        elif isinstance(layer, torch.nn.LSTM):
            found.append(f"lstm:{layer.input_size}>{layer.hidden_size}x{layer.num_layers}")
        elif isinstance(layer, torch.nn.Conv2d) and layer.kernel_size == (1, 1):
            found.append(f"1x1:{layer.in_channels}>{layer.out_channels}")
    assert (found, len(logits)) == (shapes.split(), 2)


@pytest.mark.parametrize(
    ("method", "overrides"),
    [
        *((name, {}) for name in PAPER_METHODS if name not in ("svm", "naive-bayes")),
        ("affordance-cnn", {"input": "hand"}),
        ("gtm-ls", {"layer": "RL6"}),
        ("gtm-ssl", {"app": "RL3_3", "aff": "RL3_3"}),
        ("gtm-sml", {"aff": "RL5_1"}),
    ],
)
def test_the_gradient_reaches_the_first_layer_of_each_stream_on_any_device(method, overrides):
    network = build(method, "paper", size=32, hidden=32, frames=3, **overrides)
    batch = pictures(network, 32, 3) | dict.fromkeys(LABELS, torch.tensor([0, 1]))
    with as_on_a_gpu(network):
        network.loss(batch).backward()
    assert [name for name, each in network.named_parameters() if each.grad is None] == []
    assert all(tower.body[0].weight.grad.any() for tower in network._towers.values())


def test_the_paper_preset_starts_from_imagenets_vgg():
    from affordant.training.pretrained import pretrained, standardise

    tower, image = (
        build("appearance-cnn", "paper").stream.eval(),
        torch.randint(0, 255, (1, 224, 224, 3), dtype=torch.uint8),
    )
    vgg = pretrained("vgg16", shared=True).eval()
    with torch.no_grad():
        expected = vgg.pre_logits(vgg.features(standardise(image))).flatten(1)
        torch.testing.assert_close(tower(image[None])[0], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("delay", [0, 2, 4])
def test_a_delay_pairs_frame_t_with_the_state_of_t_minus_tau(delay):
    network = build("gst-la", "laptop", delay=delay, hidden=1)
    network.recurrence = network.mixed = network.fused = torch.nn.Identity()
    numbers = torch.arange(10.0)[None, :, None]
    assert network.fuse(numbers, numbers)[0].tolist() == [[t, t - delay] for t in range(delay, 10)]


@pytest.mark.parametrize(("method", "overrides"), [("gtm-ssl", {"app": "RL4_3"}), ("gst-la", {"delay": 10})])
def test_impossible_fusions_are_refused(method, overrides):
    with pytest.raises(UsageError):
        build(method, "laptop", **overrides)


def test_the_classical_rules_match_their_definitions(monkeypatch):
    random = np.random.default_rng(0)
    features, classes = random.normal(size=(40, 6)).astype(np.float32), [0, 1] * 20
    svm, bayes, product = (build(name, "laptop") for name in ("svm", "naive-bayes", "product-rule"))
    for network in (svm, bayes):
        monkeypatch.setattr(network, "training_set", lambda: (features, classes))
        network.finish()
    tensor = torch.from_numpy(features)
    np.testing.assert_allclose(
        svm.rule(None, None, tensor)[:, 1], SVC().fit(features, classes).decision_function(features), atol=5e-3
    )
    expected = GaussianNB(var_smoothing=1e-2).fit(features, classes).predict_proba(features)
    np.testing.assert_allclose(bayes.rule(None, None, tensor).softmax(1), expected, atol=1e-4)
    product.keep(pairs=[[1, 0], [1, 1]])
    fused = product.rule(torch.tensor([[0.6, 0.4]]).log(), torch.tensor([[0.25, 0.75]]).log(), None)
    np.testing.assert_allclose(fused.exp(), [[0.6 * 0.25, 0.4]], rtol=1e-5)


def test_a_large_network_keeps_its_weights_beside_its_graph(prepared_clips, tmp_path, cache, monkeypatch):
    monkeypatch.setattr("affordant.training.export.MAX_GRAPH_BYTES", 1e6)
    training.train(
        prepared_clips, tmp_path / "a", "affordance-cnn-lstm", overrides=SMALL | {"input": "flow"}, cache=cache
    )
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert (moved / "network.onnx").stat().st_size < 1e6 < (moved / "network.onnx.data").stat().st_size
    assert len(evaluate(affordant.load(moved), read_clips(prepared_clips, tmp_path)).results) == 4


def test_prepared_sor3d_trains_the_networks_that_its_pictures_allow(prepared_sor3d, tmp_path, cache):
    training.train(prepared_sor3d, tmp_path / "model", "gtm-sml", overrides=SMALL, cache=cache)
    assert len(evaluate(affordant.load(tmp_path / "model"), read_clips(prepared_sor3d, tmp_path)).results) == 4
    with pytest.raises(InputError, match="only the appearance and flow pictures"):
        training.train(prepared_sor3d, tmp_path / "other", "gst-ls", overrides=SMALL, cache=cache)
    with pytest.raises(InputError, match=r"001\.png is not the flow"):
        training.train(prepared_sor3d / "appearance", tmp_path / "other", "gtm-sml", overrides=SMALL, cache=cache)


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_motion_in_any_corner_is_seen(preset, tmp_path):
    network = build("affordance-cnn", preset, hidden=8)
    flow = np.zeros((300, 300, 3), np.uint8)
    flow[:8, :8] = flow[-8:, -8:] = 255
    Image.fromarray(flow).save(tmp_path / "flow.png")
    clip = LabelledClip("", tmp_path, "", {}, "", None, finished={"flow": tmp_path / "flow.png"})
    (seen,) = network.pictures(clip, ["flow"])["flow"]
    assert seen[0, 0].all() and seen[-1, -1].all()
    side = network.parts.side("RL5_3")
    maps = torch.rand(1, network.parts.channels("RL5_3"), side, side)
    maps[..., -1, -1] = 2
    assert network.parts.flattened()[0](maps).max() == 2


@pytest.mark.parametrize("size", [36, 50])
def test_no_pooling_drops_a_row(size):
    network = build("appearance-cnn", "laptop", size=size)
    frames = pictures(network, size, 1)["appearance"]
    assert network.stream.body(frames[0].permute(0, 3, 1, 2).float()).shape[-1] * 16 >= size
    assert network(frames)[0].shape == (2, 14)


def test_last_frame_and_all_frames_score_one_network():
    losses, validated, scored = [], [], []
    for decide in ("all-frames", "last-frame"):
        torch.manual_seed(0)
        network = build("gst-ls", "laptop", decide=decide, **SMALL).eval()
        batch = pictures(network, 32, 3)
        losses.append(network.loss(batch | {"object": torch.tensor([0, 1])}))
        validated.append(network.before_finish(*batch.values())[0])
        scored.append(network(*batch.values())[0].exp())
    chances = network.by_frame(*batch.values())[0].softmax(2)
    assert torch.equal(*losses) and torch.equal(*validated)
    torch.testing.assert_close(scored, [chances.mean(1), chances[:, -1]])


def test_the_lstm_is_outside_autocast_on_every_device():
    recurrence, seen = build("affordance-cnn-lstm", "laptop", **SMALL).recurrence, []
    recurrence.lstm.register_forward_pre_hook(lambda *_: seen.extend(map(torch.is_autocast_enabled, ("cpu", "cuda"))))
    torch.set_autocast_enabled("cuda", True)
    try:
        with torch.autocast("cpu"):
            recurrence(torch.rand(2, 3, 16).bfloat16())
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert seen == [False, False]
