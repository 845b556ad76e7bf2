"""Choosing objects, on the command line and in batches."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from toys import save

import affordant
from affordant.io import sample

ON_MUG, ON_BANANA = (410, 235), (260, 200)


@pytest.fixture
def ground(cli, tmp_path, monkeypatch):
    """In a folder `in` with the sample table and a small blank wall."""
    monkeypatch.chdir(tmp_path)
    save(Image.new("RGB", (320, 240), "#d8d4cc"), tmp_path / "in/blank.png")
    shutil.copy(sample.TABLE, "in")

    def call(*arguments, model="accurate"):
        code, out, err = cli("ground", *arguments, "--model", model, "--json")
        return code, [json.loads(line) for line in out.splitlines()], err

    return call


@pytest.fixture(scope="module")
def table(accurate):
    return accurate.ground(sample.TABLE)


def test_each_chosen_object_and_action_is_a_line(ground, accurate):
    result = accurate.ground("in/table.jpg", ["hold", "pour"])
    mug, banana, call = (
        result.at(*ON_MUG),
        result.at(*ON_BANANA),
        ("in/table.jpg", "--action", "hold", "--action", "pour"),
    )
    assert ground(*call, "--at", "410.7,235") == (0, result.records([mug]), "")
    assert ground(*call, "--object", "ALL")[1] == result.records(result.objects)
    assert ground(*call, "--object", "Mug", "--object", "cup")[1] == result.records(result.find("cup"))
    records = ground(*call, "--object", "mug", "--at", "260,200")[1]
    assert records == result.records([banana, *result.find("mug")])
    assert {"id": mug.id, "name": "cup", "box": list(mug.box)}.items() <= records[2]["object"].items()
    assert (
        affordant.ground("in/table.jpg", ["hold", "pour"], model="accurate", objects="mug", at=ON_BANANA).records
        == records
    )


def test_unasked_the_lines_keep_their_shape(ground, table):
    records = ground("in/table.jpg")[1]
    assert [list(each) for each in records] == [["image", "action", "present", "score", "point", "regions"]] * len(
        table
    )
    assert table.at(*ON_MUG).id in {region["object"] for each in records for region in each["regions"]}


def test_what_is_not_there_is_said_and_stops_no_other_photo(ground):
    code, records, err = ground("in", "--object", "mug", "--object", "toothbrush", "--action", "hold")
    assert (code, {each["image"] for each in records}) == (0, {"in/table.jpg"})
    assert "blank.png: no objects were found" in err
    assert "table.jpg: no toothbrush was found, only:" in err
    code, records, err = ground("in", "--at", "410,235", "--action", "hold")
    assert (code, len(records)) == (1, 1)
    assert "blank.png: (410, 235) is outside this 320 x 240 photo" in err
    assert ground("in/table.jpg", "--at", "-3,5")[:2] == (1, [])


@pytest.mark.parametrize(
    ("option", "cause"),
    [(("--object", "mugg"), "nearest are: mug"), (("--at", "3"), "two numbers"), (("--at", "nan,2"), "two numbers")],
)
def test_a_wrong_choice_is_refused_before_any_work(ground, tmp_path, option, cause):
    code, records, err = ground("in", "--out", "out", *option)
    assert (code, records, cause in err, (tmp_path / "out").exists()) == (2, [], True, False)


def test_a_model_without_objects_grounds_and_says_so(ground, cli, objectless, tmp_path):
    assert ground("in", "--out", "out", "--coco", model=objectless)[0] == 0
    assert not (tmp_path / "out/objects.coco.json").exists()
    assert "present" in cli("ground", "in/table.jpg", "--model", objectless)[1]
    assert cli("demo", "--model", objectless)[0] == 0
    for option in (("--object", "all"), ("--at", "5,5")):
        code, _, err = ground("in", *option, model=objectless)
        assert (code, "knows no objects" in err) == (2, True)


def test_the_table_lists_every_object_and_stays_short(ground, cli, table):
    code, out, err = cli("ground", "in", "--model", "accurate")
    rows = out.strip().splitlines()[2:]
    assert (code, "blank.png: no objects" in err) == (0, True)
    assert [int(row[:5]) for row in rows if row[:5].strip()] == [each.id for each in table.objects]
    assert len(rows) <= max(12, len(table.objects))
    assert all(each.action in out for each in table.offered)


def test_a_rerun_keeps_choices_apart_and_remembers_an_absence(ground, tmp_path):
    call = ("in", "--out", "out", "--no-pictures", "--object", "mug", "--object", "bowl")
    _, both, _ = ground(*call, "--action", "hold", "--action", "contain")
    _, again, err = ground(*call, "--action", "contain", "--action", "hold")
    assert ("2 were there already" in err, "blank.png: no objects" in err) == (True, True)
    assert (again[::2], again[1::2]) == (both[1::2], both[::2])
    assert ground(*call, "--action", "pour")[1]
    assert ground(*call, "--action", "hold")[1] == both[::2]
    _, others, err = ground(*call[:-2], "--action", "hold")
    assert ({each["object"]["name"] for each in others}, "already" in err) == ({"cup"}, False)


def test_pictures_are_of_the_chosen_object(ground, tmp_path, table):
    ground("in/table.jpg", "--out", "out", "--at", "410,235")
    mug, heatmaps = table.at(*ON_MUG), list(tmp_path.glob("out/*.heatmap-*"))
    assert {path.stem.split("-")[-1] for path in heatmaps} == {each.action for each in mug.offered} != set()
    for path in heatmaps:
        assert not np.asarray(Image.open(path))[:, :300].any()


@pytest.mark.parametrize("choice", [(), ("--object", "all")])
def test_tables_carry_the_objects(ground, tmp_path, table, choice):
    parquet = pytest.importorskip("pyarrow.parquet")
    from pycocotools.coco import COCO

    ground("in", "--out", "out", "--no-pictures", "--coco", "--parquet", *choice)
    regions, objects = COCO("out/results.coco.json"), COCO("out/objects.coco.json")
    assert regions.imgs == objects.imgs
    assert len(objects.imgs) == 2
    by_id = {each["object_id"]: each for each in objects.anns.values()}
    assert list(by_id) == [each.id for each in table.objects]
    for each in table.objects:
        assert objects.cats[by_id[each.id]["category_id"]]["name"] == (each.name or "object")
        assert (objects.annToMask(by_id[each.id]) != each.mask).sum() < 0.02 * each.mask.sum()
    expected = {(each.id, action.action) for each in table.objects for action in each.offered}
    assert {
        (each["object"]["id"], regions.cats[each["category_id"]]["name"]) for each in regions.anns.values()
    } == expected

    rows = [row for row in parquet.read_table("out/results.parquet").to_pylist() if row["present"]]
    listed = [(each, row["action"]) for row in rows for each in row["objects"] or [row["object"]]]
    assert {(each["id"], action) for each, action in listed} == expected
    assert all(each in [known.record() for known in table.objects] for each, _ in listed)


def test_a_video_has_the_chosen_object_or_says_that_it_has_none(ground, cli, tmp_path):
    pytest.importorskip("av")
    from footage import write_video

    write_video(tmp_path / "clip.mp4", [sample.table()] * 2)
    code, records, _ = ground("clip.mp4", "--at", "410,235", "--action", "hold")
    assert (code, [(each["frame"], each["object"]["name"]) for each in records]) == (0, [(0, "cup"), (1, "cup")])
    assert "banana  100% of frames" in cli("ground", "clip.mp4", "--object", "banana")[1]
    code, records, err = ground("clip.mp4", "--object", "toothbrush")
    assert (code, records, "clip.mp4: no toothbrush was found in any frame" in err) == (0, [], True)
    assert "blank.png: no mug was found" in ground("in/blank.png", "--follow", "--object", "mug")[2]
