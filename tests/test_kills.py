import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("embreex")
pytest.importorskip("pyarrow")
pytest.importorskip("av")
from footage import write_bag
from resilience import OUT, contents, marked_photos, survive, survive_full_stdout
from tabletop.recordings import Recording

from affordant import Camera
from affordant.demonstrations.folder import ExamplesFolder
from affordant.io import sample
from affordant.io.annotations.clicks import Click, write_clicks


def ground(root):
    return ["ground", marked_photos(root / "photos", 5), "--object", "cup", "--model", "fast", "--coco", "--parquet"]


def grasp(root):
    frame = sample.table(), np.asarray(Image.open(sample.TABLE_DEPTH))
    bag = write_bag(root / "table.mcap", [frame] * 4, Camera.load(sample.TABLE_CAMERA))
    return ["grasp", bag, "--object", "knife", "--model", "fast", "--json"]


def prepare(root):
    Recording(0, "ball", "lift").write(root / "clips", 0)
    return ["prepare", root / "clips"]


def teach(root):
    return ["teach", marked_photos(root / "photos", 1), "--model", "fast"]


@pytest.mark.parametrize(("call", "stops"), [(ground, 2), (grasp, 1), (prepare, 1), (teach, 1)])  # and tests/methods
def test_a_rerun_after_a_full_disk_and_kills_equals_an_unbroken_run(call, stops, tmp_path):
    assert survive([*call(tmp_path), "--out", OUT], tmp_path, stops)


def add_contact(folder):
    ExamplesFolder(folder).add("clip", Image.new("RGB", (9, 9)), [Click("open", 4, 4)])
    return contents(folder)


@pytest.fixture(params=range(4))
def stopped(request, tmp_path, monkeypatch):
    """A folder whose first contact was cut off after this many files."""
    writes, replace = count(), Path.replace
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(Path, "replace", lambda *paths: sys.exit() if next(writes) == request.param else replace(*paths))
        add_contact(tmp_path / "stopped")
    return tmp_path / "stopped"


def test_a_contact_that_was_half_written_does_not_pass_for_a_correction(stopped, tmp_path):
    assert add_contact(stopped) == add_contact(tmp_path / "whole")


def test_marks_that_are_made_after_a_kill_are_kept(stopped):
    write_clicks(stopped / "clip.png", (9, 9), [Click("open", 1, 2)])
    corrected = (stopped / "clip.json").read_bytes()
    add_contact(stopped)
    assert (stopped / "clip.json").read_bytes() == corrected


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_lines_that_a_full_disk_refuses_are_an_error_with_its_cause(tmp_path):
    survive_full_stdout(["ground", sample.COFFEE, "--model", "fast", "--action", "hold", "--json"], tmp_path)
