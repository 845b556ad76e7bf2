import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from toys import draw_toy, save

import affordant
from affordant import Marked
from affordant.errors import InputError, OutputError
from affordant.io.annotations.clicks import Click, write_clicks

SIZE = (160, 120)


def toys(kind, count, seed=0):
    random = np.random.default_rng(seed)
    return [(photo, np.asarray(mask)) for photo, mask in (draw_toy(kind, random, SIZE) for _ in range(count))]


def middle(mask):
    return np.argwhere(mask).mean(axis=0)[::-1].tolist()


def finds(model, action, kind):
    results = [(model.ground(photo)[action], mask) for photo, mask in toys(kind, 4, seed=9)]
    return all(each.present and mask[each.point[::-1]] for each, mask in results)


def write_labelme(folder, action="roll", count=3):
    for index, (photo, mask) in enumerate(toys("hold", count)):
        save(photo, folder / f"{index}.png")
        write_clicks(folder / f"{index}.png", SIZE, [Click(action, *middle(mask))])
    return folder


@pytest.fixture(scope="module")
def taught(fast):
    return fast.teach([Marked(photo, "roll", mask=mask) for photo, mask in toys("hold", 3)])


@pytest.mark.parametrize("kind", ["points", "boxes", "mask"])
def test_each_kind_of_mark_teaches(fast, kind):
    def marks(mask):
        return {"points": [middle(mask)], "boxes": [Image.fromarray(mask).getbbox()], "mask": mask}[kind]

    model = fast.teach(Marked(photo, "Roll It", **{kind: marks(mask)}) for photo, mask in toys("hold", 3))
    assert model.actions == (*fast.actions, "roll_it")
    assert finds(model, "roll it", "hold")
    assert model.taught["roll_it"].hit == 1


def test_a_taught_action_is_absent_from_other_photos(taught, coffee):
    assert not any(taught.ground(photo)["roll"].present for photo in (coffee, np.full((90, 90, 3), 180, "u1")))


def test_other_actions_give_exactly_the_same(fast, taught, coffee):
    before, after = fast.ground(coffee), taught.ground(coffee)
    assert "roll" not in fast.actions
    for action in fast.actions:
        assert after[action].score == before[action].score
        np.testing.assert_array_equal(after[action].grid, before[action].grid)


def test_models_taught_from_one_base_stay_apart(fast, coffee):
    first, second = (fast.teach([Marked(coffee, name, points=[(360, 275)])]) for name in ("one", "two"))
    assert [model.actions[-1] for model in (fast, first, second)] == ["type_on", "one", "two"]


def test_a_known_action_improves_on_the_examples_and_stays_on_other_objects(fast, coffee):
    model = fast.teach([Marked(photo, "HOLD", mask=mask) for photo, mask in toys("sit_on", 3)])
    assert model.actions == fast.actions
    assert finds(model, "hold", "sit_on")
    assert not finds(fast, "hold", "sit_on")
    assert model.ground(coffee)["hold"].point == pytest.approx(fast.ground(coffee)["hold"].point, abs=10)


def test_a_saved_model_is_taught_again(fast, taught, tmp_path, coffee):
    taught.save(tmp_path / "first")
    more = [Marked(photo, "roll", mask=mask) for photo, mask in toys("hold", 2, seed=1)]
    boards = [Marked(photo, "stack", mask=mask) for photo, mask in toys("sit_on", 3)]
    again = affordant.load(tmp_path / "first").teach(boards)
    assert finds(again, "stack", "sit_on")
    np.testing.assert_allclose(again.ground(coffee)["roll"].grid, taught.ground(coffee)["roll"].grid, atol=1e-4)

    in_two_steps = again.teach(more)
    at_once = fast.teach([Marked(photo, "roll", mask=mask) for photo, mask in toys("hold", 3)] + more)
    assert in_two_steps.taught["roll"].examples == 5
    np.testing.assert_allclose(in_two_steps.ground(coffee)["roll"].grid, at_once.ground(coffee)["roll"].grid, atol=1e-3)


def test_the_wrong_example_fits_worst(fast):
    examples = [Marked(photo, "roll", points=[middle(mask)]) for photo, mask in toys("hold", 5)]
    x, y = examples[2].points[0]
    examples[2] = Marked(examples[2].image, "roll", points=[((x + 80) % 160, (y + 60) % 120)])
    report = fast.teach(examples).taught["roll"]
    assert (report.worst, report.hit) == ("example 3", 0.8)


def test_a_negative_click_cools_its_place(fast, coffee):
    handle, spoon = (225, 275), (360, 275)
    before, after = (
        fast.teach([Marked(coffee, "grab", points=[handle], avoid=avoid)]).ground(coffee)["grab"].heatmap
        for avoid in ([], [spoon])
    )
    assert after[spoon[::-1]] < before[spoon[::-1]] / 2
    assert after[handle[::-1]] > 0.7


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        ({"points": [(500, 10)]}, "outside the 160 x 120"),
        ({"mask": np.zeros((120, 160))}, "empty"),
        ({"mask": np.ones((160, 120))}, "EXIF"),
        ({"mask": np.ones((4, 4, 4))}, "height x width"),
        ({"boxes": [(1, 2)]}, "rows of 4"),
        ({}, "empty"),
    ],
)
def test_a_bad_example_is_named(fast, marks, cause):
    with pytest.raises(InputError, match=f"example 1.*{cause}"):
        fast.teach([Marked(toys("hold", 1)[0][0], "roll", **marks)])


def test_the_command_names_each_bad_example_and_teaches_with_the_rest(cli, tmp_path):
    folder = write_labelme(tmp_path / "in", count=5)
    (folder / "0.png").unlink()
    write_clicks(folder / "1.png", SIZE, [Click("roll", 900, 5)])
    code, out, err = cli("teach", folder, "--model", "fast", "--out", tmp_path / "out", "--json")
    assert (code, json.loads(out)["examples"]) == (1, 3)
    assert "0.png is missing" in err
    assert "1.json: a mark at (900, 5) is outside" in err


def test_one_example_works_with_a_word_and_any_name_is_a_name(cli, tmp_path):
    name = '../開ける/"it"'
    code, _, err = cli("teach", write_labelme(tmp_path / "in", name, 1), "--model", "fast", "--out", tmp_path / "out")
    assert code == 0
    assert "more photos would help" in err
    assert (
        cli("ground", tmp_path / "in", "--model", tmp_path / "out", "--action", name, "--out", tmp_path / "r")[0] == 0
    )
    assert len(list((tmp_path / "r").glob("*heatmap*"))) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out", "r"}


@pytest.mark.parametrize("layout", ["labelme", "coco", "yolo", "yolo outline", "agd20k"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_marks_on_a_rotated_photo_land_where_they_were_shown(fast, tmp_path, layout, orientation):
    ((photo, mask),) = toys("hold", 1, seed=4)
    left, top, right, bottom = Image.fromarray(mask).getbbox()
    exif = Image.Exif()
    exif[274] = orientation
    place = tmp_path / ("egocentric/roll" if layout == "agd20k" else "images") / "a1.jpg"
    save(photo.rotate({3: 180, 6: 90}[orientation], expand=True), place, exif=exif)
    if layout == "labelme":
        write_clicks(place, SIZE, [Click("roll", *middle(mask))])
    elif layout == "coco":
        document = {
            "images": [{"id": 1, "file_name": "a1.jpg", "width": 160, "height": 120}],
            "categories": [{"id": 1, "name": "roll"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [left, top, 30, 30]}],
        }
        (tmp_path / "marks.json").write_text(json.dumps(document))
    elif layout == "agd20k":
        save(Image.fromarray(mask), tmp_path / "GT/roll/a1.png")
    else:
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        numbers = np.divide(corners if "outline" in layout else [middle(mask), (30, 30)], SIZE).ravel()
        (tmp_path / "classes.txt").write_text("roll")
        (tmp_path / "labels").mkdir()
        (tmp_path / "labels/a1.txt").write_text(" ".join(map(str, [0, *numbers])))
    assert mask[fast.teach(tmp_path).ground(photo)["roll"].point[::-1]]


def test_stated_test_photos_are_not_taught_with(fast, toy_dataset):
    assert fast.teach(toy_dataset).taught["hold"].examples == 6


def test_no_model_is_overwritten_unasked_and_the_base_never(cli, taught, tmp_path):
    taught.save(tmp_path / "base")
    with pytest.raises(OutputError, match="already holds a model"):
        taught.save(tmp_path / "base")
    call = ("teach", write_labelme(tmp_path / "in"), "--model", tmp_path / "base", "--out", tmp_path / "in/../base")
    code, _, err = cli(*call, "--overwrite")
    assert code == 1
    assert "never changed" in err


def test_teaching_imports_no_pytorch(tmp_path):
    script = "import sys, affordant; affordant.load('fast').teach(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, write_labelme(tmp_path)], check=True)
