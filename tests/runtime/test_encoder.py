import hashlib
import os
import re
import subprocess
import sys
from dataclasses import replace

import huggingface_hub
import numpy as np
import onnx
import pytest

from affordant.errors import ModelError, UsageError, has_modules
from affordant.io.images import read_photo
from affordant.parallel import in_order
from affordant.runtime import backends
from affordant.runtime.backbones import BACKBONES, weights_path
from affordant.runtime.compute import Compute
from affordant.runtime.encoder import RANGES_FOLDER, Encoder, EncoderSpec, build_graph
from affordant.runtime.preprocessing import TOKEN_STEP
from affordant.runtime.vit_weights import pack_weights, read_weights

SMALL = "dinov2-small"
BACKENDS = [name for name in backends.BACKENDS if has_modules(name)]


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

    pixels = read_photo(coffee).resized((252, 182))
    overlay = {"file": str(weights_path(SMALL))}
    name = "vit_small_patch14_reg4_dinov2"
    reference = timm.create_model(name, pretrained=True, img_size=(182, 252), pretrained_cfg_overlay=overlay).eval()
    with torch.no_grad():
        blocks = reference.get_intermediate_layers(standardise(torch.tensor(pixels)[None]), [5, 11])
    expected = torch.cat([torch.layer_norm(block[0], [384]) for block in blocks], dim=1).numpy()
    spec = EncoderSpec.of(SMALL, (6, 12))
    for backend in BACKENDS:
        exact, quantised = (
            Encoder(spec, Compute(precision=precision, backend=backend))(pixels)[5:]
            for precision in ("float32", "int8")
        )
        assert np.abs(exact * TOKEN_STEP - expected).mean() < TOKEN_STEP / 3
        assert cosine(quantised, expected) > 0.98


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_crop_gives_the_same_on_any_threads(coffee, backend):
    crops = np.stack([coffee[:56, :84], coffee[200:256, 300:384], np.full((56, 84, 3), 255, np.uint8)])
    wide, narrow = (Encoder(EncoderSpec.of(SMALL, (2,)), Compute(threads, backend=backend)) for threads in (None, 1))
    together = np.array(list(map(wide, crops)))
    assert together.shape == (3, 5 + 4 * 6, 384)
    np.testing.assert_array_equal(together, list(in_order(narrow, crops, 3)))
    with pytest.raises(UsageError, match="multiple of 14"):
        wide(coffee)


def test_tuned_weights_are_added_or_replace_the_backbones(coffee, empty_cache):
    weights, random = read_weights(SMALL, RANGES_FOLDER), np.random.default_rng(0)
    first = {name: values for name, values in weights.items() if not re.match(r"blocks\.[1-9]", name)}
    name, up, down = "blocks.0.mlp.fc2.weight", random.normal(0, 0.2, (384, 4)), random.normal(0, 0.2, (4, 1536))
    whole = first | {name: first[name] + up @ down}
    added = {key: first[key] for key in first if key.endswith(".range")} | {f"{name}.up": up, f"{name}.down": down}

    def encode(tuned, digest=None):
        spec = replace(EncoderSpec.of(SMALL, (1,)), tuned=digest or (tuned and hashlib.sha256(tuned).hexdigest()))
        return Encoder(spec, Compute(precision="float32"), tuned)(coffee[:112, :112])

    stock, one, other = map(encode, (None, pack_weights(whole), pack_weights(added)))
    assert cosine(one, other) > 0.995 > 0.95 > cosine(one, stock)
    with pytest.raises(ModelError, match="damaged"):
        encode(pack_weights(added), digest="0" * 64)


@pytest.mark.parametrize("portable", [False, True])
def test_int8_sums_cannot_saturate_without_vnni(portable):
    graph = onnx.load_from_string(build_graph(EncoderSpec.of(SMALL, (12,)), "int8", portable=portable)).graph
    constants = [onnx.numpy_helper.to_array(constant) for constant in graph.initializer]
    matrices = [each for each in constants if each.dtype == np.int8 and each.ndim == 2]
    assert sum(each.size for each in matrices) == 12 * 12 * 384**2
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in matrices) <= np.iinfo(np.int16).max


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
    Encoder(EncoderSpec.of(SMALL, (1,)))
    place.unlink()  # from here on, the cached graph is enough
    assert Encoder(EncoderSpec.of(SMALL, (1,)))(np.zeros((28, 28, 3), np.uint8)).shape == (9, 384)


@pytest.mark.parametrize("damage", [lambda old: old[:1000], lambda old: old[:-9000] + bytes(4000) + old[-5000:]])
def test_a_damaged_cached_graph_is_rebuilt(empty_cache, damage):
    spec = EncoderSpec.of(SMALL, (1,))
    Encoder(spec)
    (graph,) = (empty_cache / "encoders").iterdir()
    damaged = damage(graph.read_bytes())
    graph.write_bytes(damaged)
    Encoder(spec)
    assert graph.read_bytes() != damaged


@pytest.mark.parametrize(
    ("extensions", "backend"),
    [
        ({"baseline": ["X86_V2"], "found": ["X86_V3"], "not found": ["X86_V4", "AVX512_ICL"]}, "onnxruntime"),
        ({"baseline": ["X86_V2"], "found": ["X86_V3", "X86_V4", "AVX512_ICL"]}, "openvino"),
        ({"baseline": ["NEON", "ASIMD"]}, "onnxruntime"),
    ],
)
def test_openvino_is_the_default_only_where_its_int8_is_faster(monkeypatch, extensions, backend):
    assert "baseline" in np.show_config("dicts")["SIMD Extensions"]
    monkeypatch.delenv("AFFORDANT_BACKEND", raising=False)
    monkeypatch.setattr("affordant.runtime.compute.has_modules", lambda name: True)
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": extensions})
    assert Compute().encoder_backend == backend
    assert Compute(precision="float32").encoder_backend == "onnxruntime"


def test_an_unusable_hub_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "HF_HOME": str(tmp_path / "file"), "AFFORDANT_CACHE": str(tmp_path / "cache")}
    environment.pop("HF_HUB_CACHE", None)
    run = subprocess.run([sys.executable, "-m", "affordant", "demo"], env=environment, capture_output=True, text=True)
    assert (run.returncode, "Traceback" in run.stderr, "save it here as" in run.stderr) == (2, False, True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_first_run_sends_nothing_and_stores_only_its_cache(tmp_path, backend):
    """Without CI=true, which would switch OpenVINO's telemetry off by itself."""
    (tmp_path / "cache" / "backbones").mkdir(parents=True)
    (tmp_path / "cache" / "backbones" / f"{SMALL}.safetensors").symlink_to(weights_path(SMALL))
    script = f"""
import sys
events = []
watched = "socket.", "urllib.", "os.fork", "subprocess."
sys.addaudithook(lambda name, _: name.startswith(watched) and events.append(name))
import numpy as np
from affordant.runtime.encoder import Encoder, EncoderSpec
Encoder(EncoderSpec.of({SMALL!r}, (1,)))(np.zeros((28, 28, 3), np.uint8))
assert {backend!r} in sys.modules
assert not events, events
assert not [name for name in sys.modules if "openvino_telemetry" in name]
"""
    folders = {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "home", "AFFORDANT_CACHE": tmp_path / "cache"}
    (tmp_path / "home").mkdir()
    environment = {**folders, "AFFORDANT_BACKEND": backend, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path / "home", check=True)
    assert not list((tmp_path / "home").iterdir())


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


def test_threads_that_all_make_the_first_call_do_not_hang():
    script = f"""
import sys, threading
import numpy as np
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder, EncoderSpec
encoder, together = Encoder(EncoderSpec.of({SMALL!r}, (1,)), ONE_THREAD), threading.Barrier(8)
sys.setswitchinterval(1e-6)
for _ in range(8):
    threading.Thread(target=lambda: (together.wait(), encoder(np.zeros((28, 28, 3), np.uint8)))).start()
"""
    for _ in range(5):
        subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
