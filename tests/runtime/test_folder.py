import json
import shutil

import pytest

import affordant
from affordant.errors import ModelError
from affordant.runtime.folder import locate


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(locate("fast"), tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "upgrade affordant"),
        ({"kind": "recognition"}, "a recognition model"),
        ({"labels": []}, "labels"),
        ({"labels": ["one"]}, "don't match its 1 labels"),
        ({"preprocessing": {"size": 10**6}}, "size"),
        ({"encoder": {"backbone": "../x", "revision": "", "taps": [1]}}, "unknown encoder backbone"),
    ],
)
def test_a_wrong_configuration_is_named(folder, coffee, change, cause):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        affordant.load_grounder(folder).ground(coffee)


@pytest.mark.parametrize("name", ["config.json", "network.onnx"])
def test_a_damaged_file_is_a_model_error(folder, name):
    (folder / name).write_bytes(b"\xff{")
    with pytest.raises(ModelError, match=str(folder)):
        affordant.load(folder)


def test_an_unknown_model_lists_the_shipped_ones():
    with pytest.raises(ModelError, match="accurate or fast"):
        affordant.load("quick")
