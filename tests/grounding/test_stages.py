"""The graphs that follow a base network, against plain NumPy, on patch grids that are not square."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from affordant.errors import has_modules
from affordant.grounding import zero_shot
from affordant.grounding.few_shot import graph as few_shot
from affordant.grounding.few_shot.fingerprint import fingerprint
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet, channel_gains
from affordant.grounding.few_shot.targets import Targets
from affordant.grounding.vocabulary import unit
from affordant.runtime.backends import open_backend
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import Compute
from affordant.runtime.folder import Calibration
from affordant.runtime.graphs import Graph, chain


@pytest.fixture(params=["onnxruntime", "openvino"])
def start(request):
    if not has_modules(request.param):
        pytest.skip(f"needs {request.param}")
    backend = open_backend(Compute(1, "float32", backend=request.param))

    def start(model):
        onnx.checker.check_model(model, full_check=True)
        assert {node.domain for node in model.graph.node} == {""}
        graph = backend.load(backend.compile(model.SerializeToString()), "test")
        return lambda photo: graph.run(
            image=np.zeros((1, 14 * photo.grid[0], 14 * photo.grid[1], 3), np.uint8),
            features=photo.tokens[None],
            maps=photo.maps[None],
            evidence=photo.logits[None],
        )

    return start


def random_photo(seed, grid, channels):
    random = np.random.default_rng(seed)
    tokens = random.normal(0, 8, (5 + grid[0] * grid[1], channels)).astype(np.int8)
    maps = random.random((2, 4 * grid[0], 4 * grid[1]), np.float32)
    return Encoded(tokens, grid, maps, np.float32([0.5, -1]), fingerprint(random.integers(0, 255, (9, 9, 3), "u1")))


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def softmax(values):
    raised = np.exp(values - values.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def scaled(values):
    return (values - values.min()) / np.ptp(values)


def heat(response, photo, steepness, shoulder):
    kernels = [np.exp(-(((np.arange(4 * n)[:, None] + 0.5) / 4 - np.arange(n) - 0.5) ** 2)) for n in photo.grid]
    down, across = (kernel / kernel.sum(axis=1, keepdims=True) for kernel in kernels)
    fine = down @ response.reshape(photo.grid) @ across.T
    rise = fine.max() - fine.mean()
    return sigmoid((fine - fine.max()) / rise * steepness + shoulder), rise


def test_few_shot(start, fast):
    config = replace(fast.config, labels=("kept", "known"), objects=None, calibration=Calibration(1.5, 0.3))
    gains, width, fitted = channel_gains(config.encoder), config.encoder.width, few_shot.FITTED
    example, positive = random_photo(0, (5, 8), len(gains) + 7), np.zeros((5, 8), np.float32)
    positive[1, 6] = 1
    targets = Targets(positive, 0 * positive, frozenset())
    support = SupportSet.empty(len(gains)).including(SupportExample("a", "known", example, targets, gains))
    run = start(few_shot.few_shot_graph({"new": support, "known": support}, ["kept", "known", "new"], config))

    stranger, gates = random_photo(1, (5, 8), len(gains) + 7), []
    middle = fitted.gate_opens + fitted.gate_width / 2 - fitted.scene_weight * fitted.scene_range
    alike = example._replace(tokens=(middle * example.tokens + (1 - middle**2) ** 0.5 * stranger.tokens).astype("i1"))
    for photo in (example, alike, random_photo(2, (9, 4), len(gains) + 7)):
        patches = photo.tokens[5:, -len(gains) :] / 8 * gains
        weights, bias = support.discriminant
        response = patches @ weights + bias
        taught_map, _ = heat(response, photo, few_shot.STEEPNESS, few_shot.SHOULDER)
        part = unit(softmax(few_shot.SHARPNESS * response) @ patches[:, -width:]) @ unit(support.prototypes[0, -width:])
        logit = (fitted.peak_weight * response.max() + fitted.part_weight * part + fitted.prior - 0.3) / 1.5
        scene = unit(photo.tokens[0, -width:]) @ unit(example.tokens[0, -width:]) - fitted.usual_scene
        similarity = part + fitted.scene_weight * np.clip(scene, -fitted.scene_range, fitted.scene_range)
        gates.append(gate := np.clip((similarity - fitted.gate_opens) / fitted.gate_width, 0, 1))
        kept = sigmoid(-1 * 1.5 + 0.3) * (1 - gate + gate * few_shot.BASE_SHARE)
        known = kept * scaled(photo.maps[1]) + gate * scaled(taught_map) if gate else photo.maps[1]

        found = run(photo)
        np.testing.assert_allclose(found["new_maps"][0], [photo.maps[0], known, taught_map], atol=1e-3)
        np.testing.assert_allclose(found["new_evidence"][0], [0.5, -1 + gate * max(logit + 1, 0), logit], atol=1e-3)
    assert 1 == gates[0] > gates[1] > gates[2] == 0


@pytest.mark.parametrize("grid", [(3, 7), (6, 2)])
def test_zero_shot(start, grid):
    random, photo = np.random.default_rng(0), random_photo(0, grid, 30)
    translator, directions = (random.normal(size=shape).astype(np.float32) for shape in [(21, 6), (3, 6)])
    found = start(zero_shot.zero_shot_graph(translator, directions, Calibration(2, 1)))(photo)

    patches = unit(photo.tokens[5:, -20:])
    responses = softmax(zero_shot.SHARPNESS * patches @ patches.T) @ unit(patches @ translator[:-1] + translator[-1])
    maps, rises = zip(
        *(heat(responses @ each, photo, zero_shot.STEEPNESS, zero_shot.SHOULDER) for each in directions), strict=True
    )
    prior = np.outer(*(np.exp(-0.3 * 8 * ((np.arange(4 * n) + 0.5) / (4 * n) - 0.5) ** 2) for n in grid))
    np.testing.assert_allclose(found["new_maps"][0], [*photo.maps, *(maps * prior)], atol=1e-3)
    np.testing.assert_allclose(found["new_evidence"][0], [0.5, -1, *((40 * np.array(rises) - 3) / 2)], atol=1e-3)


def test_a_networks_further_outputs_pass_through():
    base, tokens = Graph("base"), random_photo(0, (3, 4), 8).tokens[None]
    features = base.input("features", np.int8, (1, None, 8)).astype(np.float32)
    base.output("maps", features.slice(1, 5).reshape(1, 2, 6, 8), (1, 2, 6, 8))
    base.output("evidence", features.slice(2, 6).reduce("Max", 1, keepdims=False), (1, 2))
    base.output("objects", features + 1, (1, None, 8))
    stage = zero_shot.zero_shot_graph(np.ones((9, 2), np.float32), np.ones((1, 2), np.float32), Calibration())
    session = Session(chain({"base": base.model(), "phrases": stage}).SerializeToString(), "test")
    found = session.run(image=np.zeros((1, 42, 56, 3), np.uint8), features=tokens)
    assert (list(found), found["maps"].shape) == (["maps", "evidence", "objects"], (1, 3, 6, 8))
    np.testing.assert_array_equal(found["objects"], tokens + 1)
