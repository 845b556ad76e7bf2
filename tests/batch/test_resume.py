import json
import sqlite3
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from toys import save

import affordant
from affordant.files import walk_lazily
from affordant.workflows.batch.finding import find_photos


@pytest.fixture
def photos(tmp_path, coffee):
    for index in range(4):
        save(Image.fromarray(coffee[:, 20 * index :]), tmp_path / "in" / f"{index}.jpg")
    return tmp_path / "in"


@pytest.fixture
def ground(cli, photos, tmp_path, monkeypatch):
    """Gives the names of the photos that were really worked on, and the records."""
    real = affordant.GroundingModel.ground

    def call(*options, model="fast"):
        worked = []
        monkeypatch.setattr(
            affordant.GroundingModel, "ground", lambda m, p, *a, **k: worked.append(p.name[-5]) or real(m, p, *a, **k)
        )
        out = cli("ground", photos, "--out", tmp_path / "out", "--json", "--model", model, *options)[1]
        return "".join(sorted(worked)), [json.loads(line) for line in out.splitlines()]

    return call


def test_a_rerun_does_only_what_is_missing_or_changed(ground, photos, tmp_path, coffee):
    worked, records = ground()
    assert worked == "0123"
    assert ground() == ("", records)
    next((tmp_path / "out").glob("1.*overlay.jpg")).unlink()
    next((tmp_path / "out").glob("2.*heatmap*")).write_text("damaged")
    assert ground() == ("12", records)
    save(Image.fromarray(coffee[::-1]), photos / "0.jpg")
    save(Image.fromarray(coffee), photos / "4.jpg")
    assert ground()[0] == "04"


def test_other_settings_never_get_the_old_results(ground, tmp_path, fast, coffee):
    ground()
    worked, records = ground("--action", "hold")
    assert (worked, len(records)) == ("0123", 4)  # the overlays showed other actions too
    assert ground("--action", "contain", "--no-pictures")[0] == ""
    for x in (100, 360):  # another model under the same name
        fast.teach([affordant.Marked(coffee, "hold", points=[(x, 275)])]).save(tmp_path / "model", overwrite=True)
        assert ground("--action", "hold", model=tmp_path / "model")[0] == "0123"


def test_parquet_and_coco_hold_the_same_results(ground, photos, tmp_path, fast):
    parquet = pytest.importorskip("pyarrow.parquet")
    from pycocotools.coco import COCO

    ground("--no-pictures")
    worked, records = ground("--no-pictures", "--parquet", "--coco")
    assert (worked, len(list((tmp_path / "out").iterdir()))) == ("", 4)
    rows = parquet.read_table(tmp_path / "out/results.parquet").to_pylist()
    keys = ("image", "action", "present", "score", "point")
    assert [[row[key] for key in keys] for row in rows] == [[each[key] for key in keys] for each in records]
    coco = COCO(tmp_path / "out/results.coco.json")
    assert len(coco.anns) == sum(len(each["regions"]) for each in records) > 0
    results = {key: fast.ground(fast.predictor.read(image["file_name"])) for key, image in coco.imgs.items()}
    for annotation in coco.anns.values():
        result = results[annotation["image_id"]][coco.cats[annotation["category_id"]]["name"]]
        (region,) = (
            each
            for each in result.regions
            if [*each.point, each.object] == [*annotation["point"], annotation["object"]["id"]]
        )
        np.testing.assert_array_equal(coco.annToMask(annotation), region.mask)
    assert ground()[0] == "0123"  # the pictures were missing


def test_files_of_others_are_left_alone(cli, photos, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/results.coco.json").write_text("mine")
    assert "not written by affordant" in cli("ground", photos, "--model", "fast", "--out", tmp_path / "a", "--coco")[2]
    assert cli("ground", photos, "--model", "fast", "--out", tmp_path / "a")[0] == 0
    assert (tmp_path / "a/results.coco.json").read_text() == "mine"
    sqlite3.connect(tmp_path / "results.sqlite").execute("CREATE TABLE results (mine)")
    assert "another program's" in cli("ground", photos, "--model", "fast", "--out", tmp_path)[2]


def test_each_photo_is_found_once_however_the_inputs_overlap(photos):
    hidden = save(Image.new("RGB", (4, 4)), photos / ".hidden/a.jpg")
    inputs = [photos / "2.jpg", photos, photos / "../in/1.jpg", photos, hidden, hidden]
    assert [path.name for path in find_photos(inputs)] == ["2.jpg", "0.jpg", "1.jpg", "3.jpg", "a.jpg"]


def test_listing_is_lazy_and_whole(photos):
    found = find_photos([photos, photos.parent / "later"])
    assert len(list(islice(found, 4))) == 4
    save(Image.new("RGB", (4, 4)), photos.parent / "later/a.jpg")
    assert [path.name for path in found] == ["a.jpg"]
    assert sorted(walk_lazily(photos, sort_up_to=2)) == sorted(photos.iterdir())
