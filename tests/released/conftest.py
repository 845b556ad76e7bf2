import json
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working folder becomes the one that `make.py` filled."""
    with tarfile.open(HERE / "stored.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def answers():
    return json.loads((HERE / "answers.json").read_text())
