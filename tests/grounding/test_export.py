import json
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest
from PIL import Image

import affordant
from affordant.datasets import read_dataset
from affordant.errors import UsageError, has_modules
from affordant.grounding.export.file import export
from affordant.grounding.export.objects import joining_graph
from affordant.grounding.export.resizing import resize_graph
from affordant.grounding.export.results import results_graph
from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.predictor import Prediction
from affordant.io.images import read_photo
from affordant.runtime.backends import open_backend
from affordant.runtime.backends.onnx_runtime import Session, onnxruntime
from affordant.runtime.compute import ONE_THREAD, Compute
from affordant.structures.arrays import resize_map
from affordant.structures.boxes import ious
from affordant.structures.window import Window


@pytest.fixture(scope="module")
def taught(fast, coffee):
    return fast.teach([affordant.Marked(coffee, "sip", points=[(230, 259)])])


@pytest.fixture(scope="module")
def session(taught, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    export(taught.predictor, path, objects=True)
    onnx.checker.check_model(path)
    assert path.stat().st_size < 32e6  # both looks share one encoder
    return onnxruntime.InferenceSession(path)


def in_onnx_runtime(graph):
    return Session(graph, "test", ONE_THREAD).run


def in_openvino(graph, **options):
    if not has_modules("openvino"):
        pytest.skip("needs openvino")
    backend = open_backend(Compute(threads=1, backend="openvino", **options))  # bfloat16 on CPUs that have it
    return backend.load(backend.compile(graph), "test").run


RUNTIMES = pytest.mark.parametrize("start", [in_onnx_runtime, in_openvino])


@RUNTIMES
def test_resizing_is_close_to_pillows_and_white_stays_white(start, coffee):
    run = start(resize_graph(154, 238).SerializeToString())
    for size in [(600, 400), (238, 154), (97, 131), (1, 1), (1280, 720), (3001, 50), (2, 9000)]:
        photo = Image.fromarray(coffee).resize(size)
        found = run(image=np.asarray(photo))
        errors = np.abs(found["new_image"][0].astype(int) - np.asarray(photo.resize((238, 154), Image.BILINEAR)))
        assert (found["photo_size"].tolist(), errors.max() <= 3, errors.mean() < 0.5) == (list(size), True, True)
        assert run(image=np.full((*size[::-1], 3), 255, np.uint8))["new_image"].min() >= 253


@pytest.mark.parametrize(("start", "pixels"), [(in_onnx_runtime, 1), (in_openvino, 12)])
def test_the_graph_picks_the_librarys_point(objectless, start, pixels):
    rows, columns = np.indices((40, 56)) + 0.5
    ring = np.exp(-((np.hypot(rows - 20.2, (columns - 30.3) / 1.3) - 2.5) ** 2)) * (1 + columns / 400)
    blobs = [np.exp(-(np.hypot(rows - y, columns - x) ** 2) / 20) for x, y in [(0, 0), (56, 40), (13.3, 29.1)]]
    maps = np.float32([ring, *blobs, np.maximum(0.7 * blobs[2] ** 0.1, blobs[1]), np.zeros_like(ring)]) * 3 - 1
    logits, labels = np.linspace(-3, 3, len(maps), dtype=np.float32), list("abcdef")
    base = affordant.load(objectless).predictor
    model = base.derived(replace(base.config, labels=tuple(labels)), base.bundle.files)
    run = start(results_graph(model.config, labels).SerializeToString())
    found = run(maps=maps[None], evidence=logits[None], photo_size=np.array([1280, 720]))
    window = Window((1280, 720), (0, 0, 1280, 720))
    expected = model.result(None, window, Prediction(maps, logits), labels).values()
    np.testing.assert_allclose(found["points"][:-1], [each.point for each in expected][:-1], atol=pixels)
    assert np.all(np.abs(found["points"][-1] - (640, 360)) < (640, 360))  # a flat map has no better place
    np.testing.assert_allclose(found["new_maps"], [each.grid for each in expected], atol=0.01)
    assert found["present"].tolist() == [each.present for each in expected]


@pytest.mark.parametrize("seed", range(6))
def test_the_graph_joins_objects_as_the_library_does(fast, seed):
    random, config, count, size = np.random.default_rng(seed), fast.config, 1 + seed, (640, 480)
    corners = random.uniform(0, 0.6, (count, 2))
    boxes = np.float32(np.hstack([corners, corners + random.uniform(0.15, 0.4, (count, 2))]))
    centres, cells = random.uniform(3, 17, (2, count, len(fast.actions), 1, 1)), np.indices((20, 20))[:, None, None]
    maps = np.float32(np.exp(-np.minimum(np.square(cells - centres).sum(axis=0) / 12, 20)))
    names = np.float32(random.dirichlet(np.full(len(config.objects.names) + 1, 0.01), count))
    scores, masks = np.float32(random.uniform(0.2, 1, count)), np.float32(random.random((count, 20, 20)))
    candidates = Candidates(boxes, boxes, scores, names, masks, scores > 0.7)
    logits = np.float32(random.normal(-1, 3, maps.shape[:2]))
    image = np.zeros((1, 14 * 30, 14 * 40, 3), np.uint8)
    run = in_onnx_runtime(joining_graph(config).SerializeToString())
    survey = np.float32(-np.square(np.indices((60, 80)).T - random.uniform(9, 50, 2)).sum(axis=2).T / 50).clip(-20)
    survey = np.tile(np.exp(survey)[None, :, :, None], len(fast.actions))
    inputs = {"maps": maps, "evidence": logits, "survey": survey, **candidates._asdict()}
    found = run(image=image, photo_size=np.array(size), **inputs)
    result = fast.predictor.result(
        None, Window(size, (0, 0, *size)), Prediction(maps, logits, candidates), fast.actions, survey=survey
    )

    np.testing.assert_allclose(found["points"], [each.point for each in result.values()], atol=2)
    np.testing.assert_allclose(found["new_scores"], [each.score for each in result.values()], atol=1e-4)
    assert found["present"].tolist() == [each.present for each in result.values()]
    assert np.abs(found["new_maps"][0] - resize_map(result[fast.actions[0]].heatmap, (120, 90))).max() < 0.25
    assert [[*config.objects.names, None][at] for at in found["object_names"]] == [each.name for each in result.objects]
    for box, points, each in zip(found["object_boxes"], found["object_points"], result.objects, strict=True):
        np.testing.assert_allclose(box, each.box, atol=0.51)
        np.testing.assert_allclose(points, [own.point for own in each.values()], atol=2)


@pytest.mark.parametrize("size", [(600, 400), (300, 201), (1280, 720), (4032, 3024)])
def test_one_file_gives_the_librarys_results_at_any_size(taught, session, coffee, size):
    image = np.asarray(Image.fromarray(coffee).resize(size))
    points, scores, boxes = session.run(["points", "scores", "object_boxes"], {"image": image})
    expected = taught.ground(image)
    assert json.loads(session.get_modelmeta().custom_metadata_map["actions"]) == list(expected)
    assert np.abs((points[taught.actions.index("sip")] - expected["sip"].point) / size).max() < 0.03
    for action in ("contain", "drink_with", "sip"):  # on a wide part, int8's noise picks among equally good places
        x, y = points[taught.actions.index(action)]
        assert expected[action].heatmap[y, x] > 0.7
        assert scores[taught.actions.index(action)] == pytest.approx(expected[action].score, abs=0.15)
    assert ious(expected.objects[0].box, boxes).max() > 0.8


@pytest.mark.parametrize("size", [(1, 1), (5, 900), (1280, 720)])
def test_a_blank_picture_of_any_shape_has_no_objects(session, size):
    present, boxes = session.run(["present", "object_boxes"], {"image": np.full((*size[::-1], 3), 200, np.uint8)})
    assert (present.any(), boxes.shape) == (False, (0, 4))


@pytest.mark.parametrize("start", [in_onnx_runtime, partial(in_openvino, precision="float32")])
def test_a_float_file_gives_the_librarys_points_on_real_photos(shared, start, tmp_path):
    examples = read_dataset(shared / "grounding").annotated("val")[::4]
    model = affordant.load("fast", precision="float32").teach(
        [affordant.Marked(examples[0].photo, "new", boxes=[(90, 90, 200, 200)])]
    )
    export(model.predictor, tmp_path / "m.onnx")
    run, moves = start((tmp_path / "m.onnx").read_bytes()), []
    for example in examples:
        photo = read_photo(example.photo).full()
        point = run(image=np.asarray(photo))["points"][model.actions.index(example.action)]
        moves.append(np.abs((point - model.ground(photo)[example.action].point) / photo.size).max())
    assert np.median(moves) < 0.005
    assert np.sum(np.greater(moves, 0.03)) <= 1


def test_an_exported_file_needs_no_64_bit_numbers(taught, tmp_path):
    export(taught.predictor, tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    casts = {each.i for node in graph.node if node.op_type == "Cast" for each in node.attribute if each.name == "to"}
    assert onnx.TensorProto.DOUBLE not in casts | {each.data_type for each in graph.initializer}
    ours = [each for each in graph.initializer if each.data_type == each.INT64]
    assert max(np.abs(onnx.numpy_helper.to_array(each)).max() for each in ours) < 2**31


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_float_files_have_only_standard_operators_and_agree(cli, tmp_path, coffee, precision):
    assert cli("export", "fast", tmp_path / "m.onnx", "--precision", precision)[0] == 0
    assert {node.domain for node in onnx.load(tmp_path / "m.onnx").graph.node} == {""}
    scores = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["scores"], {"image": coffee})[0]
    for arithmetic in {"float32", precision}:
        expected = affordant.load("fast", precision=arithmetic).ground(coffee)
        np.testing.assert_allclose(scores, [each.score for each in expected.values()], atol=0.06)


def test_nothing_is_overwritten_and_a_huge_model_is_refused(cli, fast, tmp_path):
    fast.save(tmp_path / "model")
    (tmp_path / "mine.onnx").write_text("mine")
    assert "already exists" in cli("export", "fast", tmp_path / "mine.onnx")[2]
    assert "part of the model" in cli("export", tmp_path / "model", tmp_path / "model/network.onnx", "--overwrite")[2]
    with (tmp_path / "model/network.onnx.data").open("wb") as sparse:
        sparse.truncate(2**31)
    code, _, err = cli("export", tmp_path / "model", tmp_path / "big.onnx")
    assert code == 2
    assert "too large for one ONNX file" in err


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="this machine has CUDA")
@pytest.mark.parametrize("device", ["cuda", "cuda:1", "tpu"])
def test_a_missing_device_is_an_error(cli, device):
    with pytest.raises(UsageError, match=device):
        affordant.load("fast", device=device)
    assert cli("demo", "--device", device)[0] == 2


def test_a_device_that_fails_to_start_is_no_silent_fall_back(monkeypatch):
    monkeypatch.setattr("affordant.runtime.backends.onnx_runtime._providers", lambda self: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="can't be used"):
        affordant.load("fast", device="cuda")
