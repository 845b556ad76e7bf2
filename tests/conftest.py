import gc
import os
import re
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from toys import write_toy_dataset

import affordant
from affordant.cli import run
from affordant.io import sample
from affordant.runtime.folder import SHIPPED
from affordant.workflows import loading

# With tests side by side, PyTorch's idle threads would spin on each other's cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    data = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not data.is_dir():
        pytest.skip("needs the real photos in ../shared/data")
    return data


@pytest.fixture(scope="session")
def fast():
    return affordant.load("fast")


@pytest.fixture(scope="session")
def accurate():
    return affordant.load("accurate")


@pytest.fixture(scope="session", params=["accurate", "fast"])
def shipped(request):
    return affordant.load(request.param)


@pytest.fixture(scope="session")
def coffee():
    return sample.coffee()


@pytest.fixture(scope="session")
def toy_dataset(tmp_path_factory):
    return write_toy_dataset(tmp_path_factory.mktemp("toys"))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that `fill` writes once for all of xdist's workers. Tests must leave it as it is."""
    import fcntl

    own = tmp_path_factory.getbasetemp()
    root = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def made(name, fill):
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (done := root / f"{name}.done").exists():
                fill(root / name)
                done.touch()
        return root / name

    return made


@pytest.fixture(scope="session")
def raw_clips(made_once):
    """Simulated SOR3D: subjects 0, 4 and 8 train, 2 validates and 1 tests."""
    pytest.importorskip("embreex")
    from tabletop.recordings import Recording

    def record(root):
        for subject in (0, 4, 8, 2, 1):
            for pair in (("ball", "lift"), ("ball", "push"), ("hammer", "lift"), ("hammer", "hammer")):
                Recording(subject, *pair, seed=3).write(root, 1)

    return made_once("raw-sor3d", record)


@pytest.fixture(scope="session")
def prepared_clips(raw_clips, made_once):
    from affordant.io.clips import find_clips
    from affordant.recognition.prepare import prepare

    def fill(out):
        assert prepare(find_clips(raw_clips), out).errors == []

    return made_once("prepared-clips", fill)


@pytest.fixture
def networks(monkeypatch, quick_collections, quick_exports):
    """Collects each network that gets trained on clips."""
    from affordant.workflows.training import clips

    found, fit = [], clips.fit
    monkeypatch.setattr(clips, "fit", lambda network, *a, **k: found.append(network) or fit(network, *a, **k))
    return found


@pytest.fixture(scope="session")
def prepared_sor3d(prepared_clips, tmp_path_factory):
    """The same clips in the authors' two roots."""
    from affordant.recognition.datasets import read_clips

    out = tmp_path_factory.mktemp("SOR3D")
    for clip in read_clips(prepared_clips, out).clips:
        recording = f"{clip.split}/{clip.labels['object']}/{clip.labels['affordance']}_{clip.group}"
        (looks,), (flow,) = clip.pictures(["appearance", "flow"], clip.ranges, 1).values()
        for root, pictures in (("appearance", [looks] * 3), ("affordance", [flow])):
            (out / root / recording).mkdir(parents=True)
            for number, picture in enumerate(pictures, 1):
                picture.save(out / root / recording / f"{number:03}.png")
    return out


@pytest.fixture(scope="session")
def two_clips(tmp_path_factory):
    pytest.importorskip("embreex")
    from two_recordings import DARK, LIGHT

    root = tmp_path_factory.mktemp("raw")
    DARK.write(root, 0)
    LIGHT.write(root, 1)
    return root


@pytest.fixture(scope="session")
def quick_exports():
    """For each export, PyTorch would parse the source of all 500 operators that it can translate."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ONNXRegistry, "from_torchlib", staticmethod(cache(ONNXRegistry.from_torchlib)))
        yield


@pytest.fixture
def quick_collections():
    """Each training ends with a garbage collection, which would walk all of PyTorch's objects."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def loaded_models():
    return {}


@pytest.fixture
def cli(capsys, monkeypatch, loaded_models):
    """Runs a command in this process, and gives its exit code, stdout and stderr. A shipped model is loaded once."""

    def predictor(bundle, compute, make=loading.Predictor):
        if bundle.name not in SHIPPED or any(name.startswith("AFFORDANT_") for name in os.environ):
            return make(bundle, compute)
        if (key := (bundle.name, compute)) not in loaded_models:
            loaded_models[key] = make(bundle, compute)
        return loaded_models[key]

    monkeypatch.setattr(loading, "Predictor", predictor)

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def serve():
    """Starts the real command on a free loopback port, and gives its address."""
    pytest.importorskip("fastapi")

    @contextmanager
    def start(workspace, *options, env=None):
        call = [sys.executable, "-m", "affordant", "serve", "--model", "fast", "--port", "0", "--workspace", workspace]
        with subprocess.Popen([*call, *options], stderr=subprocess.PIPE, text=True, env=env) as server:
            try:
                yield re.search(r"http://\S+", server.stderr.readline())[0]
            finally:
                server.terminate()

    return start


@pytest.fixture(scope="session")
def objectless(tmp_path_factory):
    """The folder of a small model from release 0.1.0, which knows no objects."""
    root = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "released/stored.tar.xz") as archive:
        archive.extractall(root, [each for each in archive if each.name.startswith("model/")], filter="data")
    return root / "model"
