import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from toys import draw_toy, save

import affordant
from affordant import Marked
from affordant.errors import InputError, ModelError, OutputError
from affordant.io import sample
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
def whole(objectless):
    return affordant.load(objectless)


@pytest.fixture(scope="module", params=["fast", "whole"])
def base(request):
    """A model that knows objects, and one that gives maps of the whole photo."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def taught(fast):
    return fast.teach([Marked(photo, "roll", mask=mask) for photo, mask in toys("hold", 3)])


@pytest.mark.parametrize("kind", ["points", "boxes", "mask"])
def test_each_kind_of_mark_teaches(base, kind):
    def marks(mask):
        return {"points": [middle(mask)], "boxes": [Image.fromarray(mask).getbbox()], "mask": mask}[kind]

    model = base.teach(Marked(photo, "Roll It", **{kind: marks(mask)}) for photo, mask in toys("hold", 3))
    assert model.actions == (*base.actions, "roll_it")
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
    assert [model.actions[-1] for model in (fast, first, second)] == [fast.actions[-1], "one", "two"]


def test_a_known_action_improves_on_the_examples_and_stays_on_other_objects(base, coffee):
    model = base.teach([Marked(photo, "HOLD", mask=mask) for photo, mask in toys("sit_on", 3)])
    assert model.actions == base.actions
    assert finds(model, "hold", "sit_on")
    assert not finds(base, "hold", "sit_on")
    assert model.ground(coffee)["hold"].record() == base.ground(coffee)["hold"].record()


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


def clicked(count=5, wrong=0):
    """The first `wrong` are clicked far from the part."""
    pairs = [(photo, np.array(middle(mask))) for photo, mask in toys("hold", count)]
    return [
        Marked(photo, "roll", points=[(at + (n < wrong) * np.array([80, 60])) % SIZE])
        for n, (photo, at) in enumerate(pairs)
    ]


def same_answers(one, other, photo, within=0):
    one, other = one.ground(photo)["roll"], other.ground(photo)["roll"]
    return np.abs(one.grid - other.grid).max() <= within and abs(one.score - other.score) <= within


def test_the_same_examples_again_change_neither_the_model_nor_its_report(base, coffee, tmp_path):
    examples = clicked(wrong=2)
    once = base.teach(examples)
    once.save(tmp_path / "once")
    copies = [
        replace(each, image=save(each.image, tmp_path / f"{n}.jpg", quality=90, subsampling=0))
        for n, each in enumerate(examples)
    ]
    assert once.taught["roll"].hit < 1
    for again in (
        once.teach(examples),
        affordant.load(tmp_path / "once").teach(copies[:1:-1]),
        base.teach(examples + copies),
    ):
        assert again.taught == once.taught
        assert same_answers(again, once, coffee)


def test_known_examples_among_new_ones_are_still_left_out_of_their_own_score(fast):
    examples = clicked(wrong=2)
    assert fast.teach(examples[:4]).teach(examples).taught == fast.teach(examples).taught


def test_a_corrected_annotation_replaces_the_earlier_one(base, coffee, tmp_path):
    base.teach(clicked(wrong=2)).save(tmp_path / "wrong")
    corrected = affordant.load(tmp_path / "wrong").teach(clicked()[:2])
    assert (corrected.taught["roll"].examples, corrected.taught["roll"].hit) == (5, 1)
    assert same_answers(corrected, base.teach(clicked()), coffee, within=1e-3)


def test_annotations_of_one_photo_that_come_together_are_joined(fast):
    places, table = [(465, 225), (560, 385)], sample.table()  # the mug's handle, and the screwdriver's
    model = fast.teach([Marked(table, "roll", points=[place]) for place in places])
    assert model.taught["roll"].examples == 1
    assert {each.name for each in model.ground(table).objects if each["roll"].present} >= {"cup", "screwdriver"}


def in_format_1(model, folder, copies=1):
    """Format 1 has only the sums and the prototypes, and counted an example each time that it was taught."""
    model.save(folder)
    arrays = load_file(folder / "lessons.safetensors")
    old = {"0/moments": arrays["0/moments"] * copies, "0/parts": np.tile(arrays["0/parts"], (copies, 1))}
    save_file(old, folder / "lessons.safetensors")
    return affordant.load(folder)


@pytest.mark.parametrize("copies", [1, 2])
def test_examples_in_format_1_are_known_again_and_can_then_be_corrected(whole, coffee, tmp_path, copies):
    examples = [replace(each, avoid=[(2, 2)]) for each in clicked(wrong=2)]
    once = whole.teach(examples)
    again = in_format_1(once, tmp_path / "old", copies).teach(examples)
    assert (again.taught["roll"].examples, again.taught["roll"].hit) == (5, once.taught["roll"].hit)
    assert same_answers(again, once, coffee, within=1e-3)
    assert same_answers(again.teach(clicked()), whole.teach(clicked()), coffee, within=1e-3)


def test_a_model_in_format_1_takes_new_photos_and_new_negative_clicks(whole, coffee, tmp_path):
    old, examples = in_format_1(whole.teach(clicked(3)), tmp_path / "old"), clicked()
    examples[2] = replace(examples[2], avoid=[(2, 2)])
    old.teach(examples[2:4]).save(tmp_path / "mixed")
    mixed = affordant.load(tmp_path / "mixed").teach(examples)
    assert mixed.taught["roll"].examples == 5
    assert same_answers(mixed, whole.teach(examples), coffee, within=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": np.array([4])}, "upgrade affordant"),
        ({"0/factor": np.zeros((3, 2, 2), np.float32)}, "damaged"),
        ({"0/digest": np.zeros((1, 32), np.uint8)}, "damaged"),
        ({"0/scene": np.array(np.nan)}, "damaged"),
    ],
)
def test_support_sets_that_cannot_be_read_are_refused(taught, tmp_path, change, cause):
    taught.save(tmp_path)
    save_file(load_file(tmp_path / "lessons.safetensors") | change, tmp_path / "lessons.safetensors")
    with pytest.raises(ModelError, match=f"lessons.safetensors.*{cause}"):
        affordant.load(tmp_path).teach(clicked(1))


def test_the_wrong_example_fits_worst(base):
    examples = [Marked(photo, "roll", points=[middle(mask)]) for photo, mask in toys("hold", 5)]
    x, y = examples[2].points[0]
    examples[2] = Marked(examples[2].image, "roll", points=[((x + 80) % 160, (y + 60) % 120)])
    report = base.teach(examples).taught["roll"]
    assert (report.worst, report.hit) == ("example 3", 0.8)


def test_a_negative_click_cools_its_place(fast):
    table, one, other = sample.table(), (92, 377), (150, 412)  # the two rings of the scissors
    before, after = (
        fast.teach([Marked(table, "roll", points=[one], avoid=avoid)]).ground(table)["roll"].heatmap
        for avoid in ([], [other])
    )
    assert after[other[::-1]] < before[other[::-1]] / 2
    assert after[one[::-1]] > after[other[::-1]]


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
