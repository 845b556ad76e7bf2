import numpy as np
import pytest
from PIL import Image

pytest.importorskip("embreex")
pytest.importorskip("pyarrow")
pytest.importorskip("av")
from footage import write_bag
from resilience import OUT, marked_photos, survive
from tabletop.recordings import Recording

from affordant import Camera
from affordant.io import sample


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
