import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from toys import write_toy_dataset

import affordant
from affordant.cli import run
from affordant.io import sample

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


@pytest.fixture(scope="session", params=["accurate", "fast"])
def shipped(request):
    return affordant.load(request.param)


@pytest.fixture(scope="session")
def coffee():
    return sample.coffee()


@pytest.fixture(scope="session")
def toy_dataset(tmp_path_factory):
    return write_toy_dataset(tmp_path_factory.mktemp("toys"))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit code, stdout and stderr."""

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
