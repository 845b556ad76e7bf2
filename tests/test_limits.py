"""Files that claim too much, and model folders from strangers. Each is refused within a cap on memory and time."""

import json
import struct
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image
from toys import save

import affordant
from affordant.errors import ModelError
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.graphs import Graph

resource = pytest.importorskip("resource")


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run(
        [sys.executable, "-m", "affordant", *map(str, arguments)], preexec_fn=cap, capture_output=True, text=True
    )
    assert (done.returncode in (1, 2), "Traceback" in done.stderr, "MemoryError" in done.stderr) == (
        True,
        False,
        False,
    ), done.stderr
    return done.stderr


def tiff_of_many_pages(count):
    tags = ((256, 1), (257, 1), (258, 16), (259, 1), (262, 1), (273, 8), (278, 1), (279, 2))
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags)
    links = [10 + (len(page) + 4) * index for index in range(1, count)] + [0]
    return b"II*\0" + struct.pack("<IH", 10, 900) + b"".join(page + struct.pack("<I", link) for link in links)


@pytest.fixture
def photo(tmp_path):
    return save(Image.new("RGB", (40, 30)), tmp_path / "in/a.png")


@pytest.fixture
def model(fast, tmp_path):
    fast.save(tmp_path / "model")
    return tmp_path / "model"


def test_pixels(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 60000 60000 255\n")
    assert "too large" in refusal("ground", tmp_path / "a.ppm", "--model", "fast")


def test_frames(tmp_path):
    pytest.importorskip("cv2")
    (tmp_path / "a.tiff").write_bytes(tiff_of_many_pages(200_000))
    assert "limit of 20000 frames" in refusal("prepare", tmp_path / "a.tiff", "--out", tmp_path / "out")


def test_nesting_in_marks_cameras_and_classes(photo, tmp_path):
    nested = photo.with_suffix(".json")
    nested.write_text('{"shapes": ' + "[" * 10**5)
    assert "a.json: not a valid" in refusal("dataset", photo.parent)
    assert "a.json: not a usable camera" in refusal("ground", photo, "--depth", photo, "--camera", nested)
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    (photo.parent / "data.yaml").write_text(f"a0: &a0 x\n{doubling}names: *a40")
    nested.unlink()
    photo.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2")
    assert "data.yaml: expected `names`" in refusal("dataset", photo.parent)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"preprocessing": {"size": 14 * 10**5}}, "<= 1344"),
        ({"labels": [str(n) for n in range(10**5)]}, "<= 4096"),
        ({"labels": [str(n) for n in range(4000)]}, "don't match"),
        ({"encoder": {"backbone": "../../x", "revision": "", "taps": [1]}}, "unknown encoder"),
        ({"provenance": "NESTED"}, "not a valid"),
    ],
)
def test_a_configurations_claims(model, photo, change, cause):
    text = json.dumps(json.loads((model / "config.json").read_text()) | change)
    (model / "config.json").write_text(text.replace('"NESTED"', '{"a":' * 10**5 + "1" + "}" * 10**5))
    assert cause in refusal("ground", photo, "--model", model)


def graph_with(weights):
    builder = Graph("g")
    builder.output("maps", builder.input("image", np.uint8, (1, None, None, 3)), (None,))
    graph = builder.model()
    graph.graph.node[0].input[0] = weights.name
    graph.graph.initializer.append(weights)
    return graph.SerializeToString()


def test_weights_that_claim_a_terabyte(model, photo):
    claim = onnx.TensorProto(name="weights", data_type=onnx.TensorProto.UINT8, dims=[10**12], raw_data=b"1")
    (model / "network.onnx").write_bytes(graph_with(claim))
    assert "not a usable ONNX graph" in refusal("ground", photo, "--model", model)


@pytest.mark.parametrize("by_path", [False, True])
@pytest.mark.parametrize("location", ["own", "secret", "../secret", "ABSOLUTE", "link"])
def test_a_graph_reads_no_file_outside_its_folder(tmp_path, monkeypatch, location, by_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    (tmp_path / "secret").write_text("1234")
    (tmp_path / "model/own").write_text("1234")
    (tmp_path / "model/link").symlink_to(tmp_path / "secret")
    weights = onnx.TensorProto(name="weights", data_type=onnx.TensorProto.UINT8, dims=[4], data_location=1)
    weights.external_data.add(key="location", value=location.replace("ABSOLUTE", str(tmp_path / "secret")))
    (path := tmp_path / "model/network.onnx").write_bytes(graph_with(weights))

    def read():
        return Session(path if by_path else path.read_bytes(), "model").run(image=np.zeros((1, 1, 1, 3), "u1"))["maps"]

    if by_path and location == "own":
        assert read().tobytes() == b"1234"
    else:
        with pytest.raises(ModelError):
            read()


@pytest.mark.parametrize("name", ["config.json", "network.onnx"])
def test_a_models_files_may_not_be_links_to_elsewhere(model, tmp_path, name):
    (model / name).rename(tmp_path / name)
    (model / name).symlink_to(tmp_path / name)
    with pytest.raises(ModelError, match="a link out of"):
        affordant.load(model)
