import json

import numpy as np
import onnx
import pytest
from PIL import Image

import affordant
from affordant.errors import UsageError
from affordant.grounding.export import export
from affordant.runtime.backends.onnx_runtime import onnxruntime


@pytest.fixture(scope="module")
def taught(fast, coffee):
    return fast.teach([affordant.Marked(coffee, "stir", points=[(360, 275)])])


@pytest.fixture(scope="module")
def session(taught, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    export(taught.predictor, path)
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("size", [(600, 400), (238, 238), (97, 131), (1, 1), (1931, 1447), (3001, 50), (4032, 3024)])
def test_one_file_gives_the_same_points_at_any_size(taught, session, coffee, size):
    image = np.asarray(Image.fromarray(coffee).resize(size))
    points, scores, present, maps = session.run(None, {"image": image})
    expected = taught.ground(image)
    assert json.loads(session.get_modelmeta().custom_metadata_map["actions"]) == list(expected)
    assert points.tolist() == [list(each.point) for each in expected.values()]
    assert present.tolist() == [each.present for each in expected.values()]
    np.testing.assert_allclose(scores, [each.score for each in expected.values()], atol=1e-5)
    np.testing.assert_allclose(maps, [each.grid for each in expected.values()], atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_float_files_have_only_standard_operators_and_agree(cli, tmp_path, coffee, precision):
    assert cli("export", "fast", tmp_path / "m.onnx", "--precision", precision)[0] == 0
    assert {node.domain for node in onnx.load(tmp_path / "m.onnx").graph.node} == {""}
    scores = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["scores"], {"image": coffee})[0]
    for arithmetic in {"float32", precision}:
        expected = affordant.load("fast", precision=arithmetic).ground(coffee)
        np.testing.assert_allclose(scores, [each.score for each in expected.values()], atol=0.02)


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
