"""What makes each published method itself. Each test fails if that mechanism is taken out."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from PIL import Image
from sklearn.cluster import KMeans
from sklearn.decomposition import non_negative_factorization
from tiny_backbones import use_tiny_backbones
from torch.nn import functional
from toys import save

from affordant.datasets import read_dataset
from affordant.io import sample
from affordant.io.images import read_square
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingData
from affordant.methods.grounding_paper.baselines.egogaze import nearness
from affordant.methods.grounding_paper.baselines.locate import concentration, k_means, part_iou
from affordant.methods.grounding_paper.baselines.spa import high_order_affinity
from affordant.methods.grounding_paper.cross_view.modules import (
    acp_loss,
    factorise,
    update_coefficients,
    update_dictionary,
)
from affordant.methods.grounding_paper.samplers import CrossViewGroups
from affordant.methods.grounding_paper.transforms import CropReader
from affordant.progress import silent
from affordant.runtime.backends.onnx_runtime import Session
from affordant.training.export import export_onnx
from affordant.training.pretrained import pretrained, standardise
from affordant.training.settings import choose_settings

ACTIONS = torch.tensor([0, 2])


def build(method, preset="laptop", actions=3, **overrides):
    torch.manual_seed(0)
    method_class = FOR_PHOTOS.find(method)
    return method_class(choose_settings(method_class.presets, preset, {"size": 112, **overrides}), actions)


def tokens(*shape):
    return torch.randint(-20, 20, (*shape, 5 + 64, 384), dtype=torch.int8)


def group():
    return {"exocentric": tokens(2, 3), "egocentric": tokens(2), "action": ACTIONS}


def learners(network, loss):
    """The top-level modules that a loss sends a gradient to."""
    network.zero_grad()
    loss.backward(retain_graph=True)
    return {
        name.split(".")[0] for name, each in network.named_parameters() if each.grad is not None and each.grad.any()
    }


def random_matrices(seed):
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(shape, generator=generator, dtype=torch.float64) for shape in ((12, 30), (12, 4), (4, 30)))


@pytest.mark.parametrize(("method", "count"), [("cross-view-ag-plus", 81_228_132), ("cross-view-ag", 120_031_844)])
def test_the_authors_settings_give_their_parameter_counts(method, count):
    with torch.device("meta"):  # the new layers' values are not needed
        network = build(method, "authors", actions=36).eval()
    assert sum(each.numel() for each in network.parameters()) == count
    rates = Counter()
    for name, each in network.named_parameters():
        rates[network.rate_factor(name)] += each.numel()
        assert (network.rate_factor(name) in (2, 20)) == name.endswith("bias")
    assert (rates[10], rates[20]) == (36 * 1024, 36)
    with torch.no_grad():
        assert network.trunk(torch.zeros(1, 224, 224, 3, dtype=torch.uint8)).shape == (1, 2048, 14, 14)


@pytest.mark.parametrize("preset", ["paper", "authors"])
def test_the_full_presets_follow_the_authors_recipe(preset, monkeypatch):
    use_tiny_backbones(monkeypatch)
    network, passes = build("cross-view-ag-plus", preset, temperature=2), []
    settings = network.settings
    assert (settings.schedule, settings.drop_every, settings.rate_drop) == ("step", 33, 0.1)
    assert settings.decay_all and not settings.quantise
    assert network.classifier.convolution.weight.std().item() == pytest.approx((2 / (9 * 1024)) ** 0.5, rel=0.02)
    assert network.classifier.linear.weight.std().item() == pytest.approx(0.01, rel=0.05)
    network.trunk.body[1].register_forward_hook(lambda module, inputs, output: passes.append(len(output)))
    scores = []
    network.classifier.linear.register_forward_hook(lambda module, inputs, output: scores.append(output))
    photos = torch.randint(0, 255, (2, 4, 32, 32, 3), dtype=torch.uint8)
    losses = network.losses({"exocentric": photos[:, :3], "egocentric": photos[:, 3], "action": ACTIONS})
    assert passes == [6, 2]
    torch.testing.assert_close(losses["acp"], acp_loss(*scores, 2) * (4 if preset == "authors" else 1))


@pytest.mark.parametrize(("keep_aspect", "resized"), [(False, (256, 256)), (True, (512, 256))])
def test_a_crop_may_keep_the_photos_shape(keep_aspect, resized, tmp_path):
    path = save(Image.new("RGB", (80, 40)), tmp_path / "wide.png")
    drawn = [CropReader(224, keep_aspect).draw(path, np.random.default_rng(seed)) for seed in range(20)]
    assert {(pixels.shape, crop.stretched) for pixels, crop in drawn} == {((224, 224, 3), resized)}
    assert (max(crop.left for _, crop in drawn) > 32) == keep_aspect


@given(st.integers(0, 999))
def test_the_reconstruction_error_never_rises(seed):
    x, w, _ = (each.float()[None] for each in random_matrices(seed))
    errors = [(x - torch.matmul(*factorise(x, w, rounds))).norm() for rounds in range(8)]
    assert (np.diff(errors) <= 1e-5).all()
    assert errors[-1] < errors[0]


@given(st.integers(0, 999))
def test_the_updates_agree_with_scikit_learn(seed):
    x, w, h = random_matrices(seed)
    # scikit-learn updates its left factor first, so it gets the transposed problem.
    start = {"W": h.T.numpy().copy(), "H": w.T.numpy().copy()}
    theirs = non_negative_factorization(
        x.T.numpy(), **start, n_components=4, init="custom", solver="mu", max_iter=6, tol=0
    )
    for _ in range(6):
        h = update_coefficients(x, w, h)
        w = update_dictionary(x, w, h)
    np.testing.assert_allclose(h.T, theirs[0], rtol=1e-4)
    np.testing.assert_allclose(w.T, theirs[1], rtol=1e-4)


@given(st.integers(0, 999), st.floats(0.5, 8))
def test_acp_equals_its_matrix_definition(seed, temperature):
    s, g = 3 * torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(seed))
    p, q = ((scores.double() / temperature).softmax(1) for scores in (s, g))
    expected = -((p[:, :, None] * p[:, None]) * (q[:, :, None] * q[:, None]).log()).sum((1, 2)).mean()
    assert acp_loss(s, g, temperature).item() == pytest.approx(expected.item(), rel=1e-5)


def test_aim_shares_a_dictionary_within_a_sample_and_keeps_a_running_one():
    aim, features = build("cross-view-ag-plus").aim.eval(), torch.rand(4, 64, 8, 8)
    before, changed = aim.dictionary.clone(), features.clone()
    changed[1] = torch.rand(64, 8, 8) * 3
    (first, w), (second, _) = aim(features, 2), aim(changed, 2)
    assert not torch.allclose(first[0], second[0])  # its partner changed
    assert torch.equal(first[2:], second[2:])
    assert torch.equal(aim.dictionary, before)
    aim.train()(features, 2)
    expected = functional.normalize(0.9 * before + 0.1 * functional.normalize(w.mean(0), dim=0), dim=0)
    torch.testing.assert_close(aim.dictionary, expected)


@pytest.mark.parametrize(
    ("switches", "terms"),
    [({}, "cls acp transfer"), ({"acp": False}, "cls transfer"), ({"aim": False, "cft": False}, "cls acp")],
)
def test_the_modules_switch_off(switches, terms):
    network, batch = build("cross-view-ag-plus", **switches).eval(), group()
    losses = network.losses(batch)
    assert list(losses) == terms.split()
    assert ("aim" in learners(network, losses["cls"])) == switches.get("aim", True)
    torch.testing.assert_close(network.loss(batch), (losses["cls"] + sum(losses.values())) / 2)


def test_cft_carries_the_exocentric_dictionary_to_the_egocentric_map():
    network, batch = build("cross-view-ag-plus").eval(), group()
    transfer = network.losses(batch)["transfer"]
    assert learners(network, transfer) == {"trunk", "aim", "project"}
    assert network.losses(batch | {"exocentric": tokens(2, 3) * 3})["transfer"] != transfer


def test_cft_pulls_on_the_shape_of_the_responses_and_not_on_their_scale():
    network, batch = build("cross-view-ag-plus").eval(), group()
    before = network.losses(batch)["transfer"]
    network.project.register_forward_hook(lambda module, inputs, output: 5 * output)
    torch.testing.assert_close(network.losses(batch)["transfer"], before)


def test_cross_view_ag_pulls_the_pooled_features_together():
    network = build("cross-view-ag")
    assert learners(network, network.losses(group())["transfer"]) == {"trunk", "aim", "project", "classifier"}


def test_a_group_is_of_one_action_and_object(shared):
    class Names:
        def draw(self, photo, random):
            return np.array("/".join(photo.parts[-4:-1])), None

    examples = [each for each in read_dataset(shared / "grounding").examples if each.action == "cut_with"]
    groups = CrossViewGroups([each for each in examples if each.split == "train"], ["cut_with"], Names(), 3)
    drawn = [groups.draw(index, np.random.default_rng(index)) for index in range(len(groups))]
    assert {name for each in drawn for name in each["exocentric"]} == {"exocentric/cut_with/knife"}
    # Scissors have no exocentric photos, so they borrow the knife's.
    egocentric = [str(each["egocentric"]).split("/")[-1] for each in drawn]
    assert (egocentric.count("knife"), egocentric.count("scissors")) == (80, 49)


@pytest.mark.parametrize("method", ["eil", "spa", "ts-cam", "bas"])
def test_localisation_methods_see_no_egocentric_photo(method, toy_dataset, tmp_path, monkeypatch):
    network, seen = build(method), []
    monkeypatch.setattr(network, "reader", lambda examples, data: seen.extend(examples))
    network.samples(
        GroundingData(read_dataset(toy_dataset).examples, ["hold", "sit_on"], {}, tmp_path, tmp_path, silent)
    )
    assert {example.view for example in seen} == {"exocentric"}


def test_hotspots_reads_a_frozen_dilated_resnet_and_sums_as_it_pools(monkeypatch):
    use_tiny_backbones(monkeypatch)
    network = build("hotspots", "paper", hidden=8).train()
    features = network.trunk(torch.zeros(1, 112, 112, 3, dtype=torch.uint8))
    assert (features.shape[2:], features.requires_grad, network.trunk.body.training) == ((14, 14), False, False)
    assert {each.dilation[0] for each in network.trunk.modules() if isinstance(each, torch.nn.Conv2d)} == {1, 2, 4}
    features = torch.rand(2, 4, 14, 14)
    torch.testing.assert_close(network.pool(features), functional.lp_pool2d(features, 2, 14).flatten(1))
    assert (network.settings.optimiser, network.settings.learning_rate) == ("adam", 1e-4)


@pytest.mark.parametrize("pooling", ["mean", "sum"])
def test_hotspots_map_is_the_gradient_through_the_anticipation(pooling):
    network, inputs = build("hotspots", above_mean=False, pooling=pooling), tokens(2)
    assert "anticipate" in learners(network, network.loss(group()))
    network.eval()
    at_rest = network.trunk(inputs)
    scores = network.classify(network.pool(network.anticipate(at_rest))[:, None])[:, 0]
    gradients = [torch.autograd.grad(scores[:, action].sum(), at_rest, retain_graph=True)[0] for action in range(3)]
    expected = (torch.stack(gradients, 1) * at_rest[:, None]).relu().sum(2)
    torch.testing.assert_close(network(inputs)[0], expected, rtol=1e-3, atol=1e-9)
    batch = group()
    pulled, free = (build("hotspots", pooling=pooling, anticipation_weight=each).loss(batch) for each in (1, 0))
    assert pulled > free + 1e-4


def test_hotspots_export_survives_a_dead_channel():
    network, inputs = build("hotspots").eval(), tokens(1)
    torch.nn.init.constant_(network.anticipate[1][1].bias[:1], -1e3)
    graph = export_onnx(network, {"features": inputs}, network.outputs).SerializeToString()
    assert np.isfinite(Session(graph, "hotspots").run(features=inputs.numpy())["maps"]).all()


def test_eil_also_classifies_with_the_strongest_places_erased():
    network, seen = build("eil"), []
    network.classifier.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0].mean(1)))
    network.loss({"photo": tokens(2), "action": ACTIONS})
    whole, erased = seen
    strong = whole > 0.7 * whole.amax((1, 2), keepdim=True)
    assert not erased[strong].any()
    assert torch.equal(erased[~strong], whole[~strong]) and (~strong).any()


def test_spa_restricts_the_map_and_grows_seeds_over_the_object():
    network = build("spa", above_mean=False).eval()
    maps = torch.zeros(1, 3, 4, 4)
    maps[0, 0, 0, 0] = 5
    maps.requires_grad_()
    (gradient,) = torch.autograd.grad(network.restriction(maps, ACTIONS[:1]), maps)
    assert gradient[0, 0, 0, 0] < 0 < gradient[0, 0, 3, 3]
    batch = {"photo": tokens(2), "action": ACTIONS}
    assert network.loss(batch) == (plain := build("spa", restriction_weight=0).eval().loss(batch))
    network.epoch = 2
    assert network.loss(batch) > plain

    features = torch.zeros(1, 2, 4, 4)
    features[0, 0, :2], features[0, 1, 2:] = 1, 1  # the object is the top half; the seed is one corner
    grown = network.grow(maps, features)[0, 0]
    assert grown[:2].min() > 0.2 and not grown[2:].any()
    assert network(tokens(1))[0].min() == 0  # a raw class map would go below
    # Two unlike places, bridged by a third.
    # From the first, the first order is (.586, .414, 0), and the second (.5, 0, .5), which counts twice.
    affinity = high_order_affinity(torch.tensor([[1.0, 1, 0], [0, 1, 1]])[None, :, None])[0]
    assert affinity[0].tolist() == pytest.approx(np.array([1, 0.4142, 1]) / 2.4142, abs=1e-3)
    assert high_order_affinity(torch.rand(2, 5, 4, 4)).sum(2).numpy() == pytest.approx(1)


@given(st.integers(0, 999))
def test_k_means_ends_where_scikit_learn_would_stay(seed):
    torch.manual_seed(seed)
    points, is_active = torch.randn(2, 40, 5), torch.rand(2, 40) < torch.tensor([[0.4], [0.8]])
    for centres, own, chosen in zip(k_means(points, is_active, 3), points, is_active, strict=True):
        theirs = KMeans(3, init=centres.numpy(), n_init=1).fit(own[chosen].numpy())
        np.testing.assert_allclose(centres, theirs.cluster_centers_, atol=1e-5)


def test_locate_selects_the_prototype_that_is_a_part_of_the_object(monkeypatch):
    use_tiny_backbones(monkeypatch)
    network, (person, handle, wall, blade) = build("locate"), torch.eye(4)
    places = torch.stack([handle] * 2 + [blade] * 4 + [wall] * 10)[None]
    attended = (torch.arange(16) < 6).float()[None]

    def select(*seen):
        points = torch.stack([*seen, blade])[None]
        return network.select_part(points, torch.arange(len(seen) + 1)[None] < len(seen), places, attended)

    prototype, is_found = select(person, handle, wall)
    assert is_found and torch.equal(prototype[0], handle)
    assert not select(person, wall, wall)[1]
    assert not select(handle, handle)[1]  # fewer points than clusters
    assert part_iou(torch.tensor([1, 1, 0, 0]) > 0, torch.tensor([0, 1, 1, 1]) > 0) == (1 / 2 + 3 / 4) / 2


def test_locate_guides_the_egocentric_map_after_its_first_epoch_and_keeps_it_compact(monkeypatch):
    use_tiny_backbones(monkeypatch)
    network = build("locate", margin=0, part_above=0)
    features = torch.randn(2, 4, network.trunk.channels, 7, 7)
    batch = {"exocentric": features[:, :3], "egocentric": features[:, 3], "action": ACTIONS}
    assert list(network.losses(batch)) == ["cls", "concentration"]
    network.epoch = 1
    assert learners(network, network.losses(batch)["prototype"]) == {"narrow", "mlp", "egocentric", "classifier"}
    ends = torch.zeros(1, 1, 2, 2)
    ends[..., 0, 0] = 1
    assert concentration(ends).item() == pytest.approx(0, abs=0.005)
    assert concentration(ends + ends.flip(3)).item() == pytest.approx(0.25, abs=0.005)


def test_locate_reads_the_keys_and_attention_of_dinos_last_block():
    network, reference, seen = build("locate", size=224).eval(), pretrained("dino-small").eval(), []
    image, last = torch.tensor(read_square(sample.coffee(), 224))[None], reference.blocks[-1].attn
    last.fused_attn = False
    for layer in (last.qkv, last.attn_drop):
        layer.register_forward_hook(lambda module, _, output: seen.append(output[0]))
    with torch.no_grad():
        reference.forward_features(standardise(image))
        features = network.trunk(image)[0].flatten(1)
    attention = seen[1][[0, 1, 3], 0, 1:]
    torch.testing.assert_close(features[:-1].T, seen[0][1:, 384:768], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(features[-1], (attention > attention.mean(1, keepdim=True)).float().mean(0))


def test_ts_cam_multiplies_class_maps_by_the_class_tokens_attention():
    network, reference = build("ts-cam", size=224, above_mean=False).eval(), pretrained("deit-small").eval()
    image, attention = torch.randint(0, 255, (1, 224, 224, 3), dtype=torch.uint8), []
    for block in reference.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda module, _, out: attention.append(out[0, :, 0, 1:].mean(0)))
    with torch.no_grad():
        patches = reference.forward_features(standardise(image))[:, 1:].mT.unflatten(2, (14, 14))
        expected = network.semantics(patches) * sum(attention).view(14, 14)
        torch.testing.assert_close(network(image)[0], expected, atol=1e-4, rtol=1e-3)


def test_bas_suppression_trains_the_generator_alone():
    network = build("bas")
    middle = network.trunk.middle(tokens(2))
    foreground, scores = network.generator(middle.detach())[:, :1], network.classifier(middle).mean((2, 3))
    assert learners(network, network.suppression(middle, foreground, 2 * scores, ACTIONS)) == {"generator"}
    assert network.suppression(middle, 0 * foreground, scores, ACTIONS).item() == pytest.approx(1)
    batch = {"photo": tokens(2), "action": ACTIONS}
    for term in ("suppression", "area", "foreground"):
        assert network.loss(batch) > build("bas", **{f"{term}_weight": 0}).loss(batch) + 0.1


def test_deepgaze_is_a_density_with_a_learnt_blur_and_the_datas_centre_bias(toy_dataset, tmp_path):
    network = build("deepgaze-ii")
    examples = read_dataset(toy_dataset).annotated("train")
    network.samples(GroundingData(examples, ["hold"], {}, tmp_path, tmp_path, silent))
    assert learners(network, network.loss({"photo": tokens(2), "map": torch.rand(2, 14, 14)})) == {
        "readout",
        "log_sigma",
    }
    density = network(torch.zeros_like(tokens(1)))[0][0, 0]  # nothing to see, so only the bias is left
    assert density.sum().item() == pytest.approx(1)
    assert density[5:9, 5:9].mean() > 3 * density[0, 0]


def test_egogaze_weighs_errors_by_nearness_to_the_gaze():
    network, truth = build("egogaze").eval(), torch.zeros(1, 28, 28)
    truth[0, 4, 20] = 1
    weights, photo = nearness(truth), tokens(1)
    assert [weights[0, 4, 20], weights[0, 4, 17], weights[0, 8, 23]] == pytest.approx([28, 7, 28 / 6])
    errors = functional.binary_cross_entropy(network(photo)[0][:, 0], truth, reduction="none")
    torch.testing.assert_close(network.loss({"photo": photo, "map": truth}), (errors * weights).mean())
