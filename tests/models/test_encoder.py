import os
import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

from affordant.errors import ModelError
from affordant.io.images import read_photo
from affordant.runtime.backbones import BACKBONES, weights_path
from affordant.runtime.encoder import RANGES_FOLDER, Encoder, EncoderSpec
from affordant.runtime.preprocessing import TOKEN_STEP
from affordant.runtime.session import Compute
from affordant.runtime.vit_graph import VitGraph

SMALL = "dinov2-small"


def cosine(a, b):
    a, b = a.astype(float), b.astype(float)
    return np.mean((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFORDANT_CACHE", str(tmp_path))
    return tmp_path


def test_the_graphs_compute_what_timm_does(coffee, empty_cache):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from affordant.training.pretrained import standardise

    pixels = read_photo(coffee).resized((224, 224))
    overlay = {"file": str(weights_path(SMALL))}
    name = "vit_small_patch14_reg4_dinov2"
    reference = timm.create_model(name, pretrained=True, img_size=224, pretrained_cfg_overlay=overlay).eval()
    with torch.no_grad():
        blocks = reference.get_intermediate_layers(standardise(torch.tensor(pixels)[None]), [5, 11])
    expected = torch.cat([torch.layer_norm(block[0], [384]) for block in blocks], dim=1).numpy()
    spec = EncoderSpec.of(SMALL, (6, 12))
    exact, quantised = (
        Encoder(spec, 224, Compute(precision=precision))(pixels)[5:] for precision in ("float32", "int8")
    )
    assert np.abs(exact * TOKEN_STEP - expected).mean() < TOKEN_STEP / 3
    assert cosine(quantised, expected) > 0.98


def test_int8_sums_cannot_saturate_without_vnni():
    weights, ranges = load_file(weights_path(SMALL)), load_file(RANGES_FOLDER / f"{SMALL}.safetensors")
    graph = onnx.load_from_string(VitGraph(weights, 28, [12], ranges).serialise()).graph
    constants = [onnx.numpy_helper.to_array(constant) for constant in graph.initializer]
    peaks = [np.abs(each.astype(int)).max() for each in constants if each.dtype == np.int8 and each.ndim == 2]
    assert len(peaks) == 4 * 12
    assert 2 * 255 * max(peaks) <= np.iinfo(np.int16).max


def test_offline_says_what_to_fetch_and_where_to_put_it(empty_cache, monkeypatch):
    real = weights_path(SMALL)

    def unreachable(*args, **kwargs):
        raise FileNotFoundError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    place = empty_cache / "backbones" / f"{SMALL}.safetensors"
    with pytest.raises(ModelError) as caught:
        weights_path(SMALL)
    assert f"{BACKBONES[SMALL].revision}/model.safetensors" in str(caught.value)
    assert str(place) in str(caught.value)

    place.parent.mkdir()
    place.write_bytes(b"something else")
    with pytest.raises(ModelError, match="not the recorded"):
        weights_path(SMALL)
    place.unlink()
    place.symlink_to(real)
    Encoder(EncoderSpec.of(SMALL, (1,)), 28)
    place.unlink()  # from here on, the cached graph is enough
    assert Encoder(EncoderSpec.of(SMALL, (1,)), 28)(np.zeros((28, 28, 3), np.uint8)).shape == (9, 384)


def test_a_damaged_cached_graph_is_rebuilt(empty_cache):
    spec, pixels = EncoderSpec.of(SMALL, (1,)), np.zeros((28, 28, 3), np.uint8)
    expected = Encoder(spec, 28)(pixels)
    (graph,) = (empty_cache / "encoders").iterdir()
    graph.write_bytes(graph.read_bytes()[:1000])
    np.testing.assert_array_equal(Encoder(spec, 28)(pixels), expected)


def test_two_first_runs_at_once_agree_and_import_no_torch(empty_cache):
    weights_path(SMALL)
    script = (
        "import sys, affordant, affordant.cli; from PIL import Image;"
        "print(affordant.load('fast').ground(Image.radial_gradient('L')).records());"
        "assert 'torch' not in sys.modules"
    )
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    runs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) for _ in "ab"]
    first, second = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second
    assert len(list((empty_cache / "encoders").iterdir())) == 1
