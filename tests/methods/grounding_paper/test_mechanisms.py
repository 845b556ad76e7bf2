"""What makes each published method itself. Each test fails if that mechanism is taken out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from sklearn.decomposition import non_negative_factorization
from torch.nn import functional

from affordant.datasets import read_dataset
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingData
from affordant.methods.grounding_paper.baselines.egogaze import nearness
from affordant.methods.grounding_paper.baselines.hotspots import l2_pool
from affordant.methods.grounding_paper.baselines.spa import high_order_correlation
from affordant.methods.grounding_paper.cross_view.modules import (
    acp_loss,
    factorise,
    update_coefficients,
    update_dictionary,
)
from affordant.methods.grounding_paper.samplers import CrossViewGroups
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
    network = build(method, "authors", actions=36).eval()
    assert sum(each.numel() for each in network.parameters()) == count
    with torch.no_grad():
        assert network.trunk(torch.zeros(1, 224, 224, 3, dtype=torch.uint8)).shape == (1, 2048, 14, 14)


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


def test_hotspots_map_is_the_gradient_through_the_anticipation():
    network, inputs = build("hotspots", above_mean=False), tokens(2)
    assert "anticipate" in learners(network, network.loss(group()))
    network.eval()
    at_rest = network.trunk(inputs)
    scores = network.classify(l2_pool(network.anticipate(at_rest))[:, None])[:, 0]
    gradients = [torch.autograd.grad(scores[:, action].sum(), at_rest, retain_graph=True)[0] for action in range(3)]
    expected = (torch.stack(gradients, 1) * at_rest[:, None]).relu().sum(2)
    torch.testing.assert_close(network(inputs)[0], expected, rtol=1e-3, atol=1e-9)
    batch = group()
    assert network.loss(batch) > build("hotspots", anticipation_weight=0).eval().loss(batch) + 1e-5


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
    assert network.loss(batch) > build("spa", restriction_weight=0).eval().loss(batch)

    features = torch.zeros(1, 2, 4, 4)
    features[0, 0, :2], features[0, 1, 2:] = 1, 1  # the object is the top half; the seed is one corner
    grown = network.grow(maps, features)[0, 0]
    assert grown[:2].min() > 0.3 and not grown[2:].any()
    assert network(tokens(1))[0].min() == 0  # a raw class map would go below
    # Two unlike places, bridged by a third.
    assert high_order_correlation(torch.tensor([[1.0, 1, 0], [0, 1, 1]])[None, :, None])[0, 0, 2] > 0.5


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
