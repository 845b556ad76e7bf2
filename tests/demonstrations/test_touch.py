import json

import numpy as np
import pytest

pytest.importorskip("embreex")
from footage import write_bag
from tabletop.recordings import Recording
from tabletop.sensor import CAMERA

import affordant
from affordant.demonstrations import find_demonstrations, find_touch
from affordant.io.clips import Clip, ClipFrames


def as_bag(path, recording, frames=slice(None), **options):
    pairs = [(colour, depth) for colour, depth, _ in recording.frames(0)]
    return write_bag(path, pairs[frames], CAMERA, **options)


@pytest.mark.parametrize(
    ("name", "affordance", "view"), [("hammer", "lift", 0), ("cup", "push", 1), ("knife", "grasp", 2)]
)
def test_the_touch_is_found_in_time_and_space(tmp_path, name, affordance, view):
    recording = Recording(1, name, affordance, seed=5)
    folder = recording.write(tmp_path, view)
    touch = find_touch(ClipFrames(Clip(name, folder / "depth", folder / "rgb", CAMERA)))
    assert np.linalg.norm(recording.contacts(view) - touch.points[0], axis=1).min() < 0.02
    assert abs(touch.frame - recording.take.touch_frame) <= 3
    if affordance == "grasp":
        assert touch.shift is None
    else:  # up, or along the table
        up = np.subtract(*recording.sensor(view).to_camera(np.array([(0, 0, 1), (0, 0, 0)])))
        assert touch.shift @ up / np.linalg.norm(touch.shift) == pytest.approx(float(affordance == "lift"), abs=0.25)
    column, row = CAMERA.project(touch.points[0]).round().astype(int)
    assert not (
        np.load(folder / "truth.npz")["labels"][touch.clear_frame, row - 9 : row + 9, column - 9 : column + 9] == 1
    ).any()


def test_bags_teach_a_model_and_an_untouched_object_is_named(cli, tmp_path):
    clips = tmp_path / "clips"
    clips.mkdir()
    for subject in range(2):
        as_bag(clips / f"{subject}.bag", recording := Recording(subject, "pitcher", "lift", seed=5), dropped={7})
    as_bag(clips / "shy.bag", recording, slice(recording.take.touch_frame * 2 // 3))
    call = ("teach", clips, "--out", tmp_path / "model")
    assert cli(*call)[0] == 2
    code, out, err = cli(*call, "--action", "Take Hold", "--json")
    assert (code, json.loads(out)["examples"]) == (1, 2)
    assert "shy.bag: nothing moves with the hand" in err
    assert (tmp_path / "model/examples/contact-sheet.jpg").exists()
    shapes = json.loads(next((tmp_path / "model/examples").glob("*.json")).read_text())["shapes"]
    assert {(each["shape_type"], each["flags"]["negative"]) for each in shapes} == {
        ("circle", False),
        ("polygon", True),
    }

    unseen = Recording(9, "pitcher", "lift", seed=5)
    photo = next(unseen.frames(0))[0]
    found = affordant.load(tmp_path / "model").ground(photo)["take hold"]
    assert np.linalg.norm(CAMERA.project(unseen.contacts(0)) - found.point, axis=1).min() < 12
    assert affordant.load().teach(tmp_path / "model/examples").ground(photo)["take hold"].point == found.point


def test_teaching_again_keeps_corrections_and_learns_from_them(tmp_path, monkeypatch):
    monkeypatch.setattr("affordant.interaction.observer.Observer.interactions", lambda *_: [])  # depth alone is quicker
    (clips := tmp_path / "clips").mkdir()
    examples, options = tmp_path / "model/examples", {"model": "fast", "action": "take", "overwrite": True}
    as_bag(clips / "b.bag", Recording(0, "pitcher", "lift", seed=5))
    affordant.teach(clips, tmp_path / "model", **options)
    (file,) = examples.glob("*.json")
    document = json.loads(file.read_text())
    corner = {"label": "take", "points": [[20, 20], [90, 90]], "shape_type": "rectangle", "flags": {}}
    file.write_text(corrected := json.dumps(document | {"shapes": [corner]}))

    as_bag(clips / "a.bag", Recording(1, "pitcher", "lift", seed=5))  # it changes the other clip's number
    outcome = affordant.teach(clips, tmp_path / "model", **options)
    assert (file.read_text(), outcome.taught[0].examples, outcome.errors) == (corrected, 2, [])
    by_hand = affordant.load("fast").teach(examples).ground(file.with_suffix(".png"))["take"]
    np.testing.assert_allclose(outcome.model.ground(file.with_suffix(".png"))["take"].grid, by_hand.grid, atol=0.01)

    outcome = affordant.teach(clips, tmp_path / "model", **options | {"action": "push"})
    assert (file.read_text(), outcome.taught[0].examples, len(list(examples.glob("*.json")))) == (corrected, 1, 2)
    assert "your correction has no mark for 'push'" in outcome.errors[0]


def test_a_bag_is_prepared_like_its_frames(cli, tmp_path):
    recording = Recording(0, "ball", "lift", seed=5)
    folder = recording.write(tmp_path / "raw", 0)
    clip = ClipFrames(Clip("", folder / "depth", folder / "rgb", CAMERA))
    pairs = [(colour, np.nan_to_num(depth * 1000).round().astype("u2")) for colour, depth in clip]
    write_bag(tmp_path / "mcap", pairs, CAMERA)
    assert cli("prepare", tmp_path / "raw", tmp_path / "mcap", "--out", tmp_path / "out", "--workers", 1)[0] == 0
    from_bag, from_files = (np.load(path) for path in sorted((tmp_path / "out").rglob("streams.npz")))
    np.testing.assert_array_equal(from_bag["depth"], from_files["depth"])


@pytest.mark.parametrize(
    ("subject", "name", "seed", "view"),
    [(102, "bottle", 13, 0), (102, "hammer", 14, 0), (101, "knife", 11, 1)],
    ids=["sight and depth disagree on the place", "a hand waits at the edge", "a hand is found late"],
)
def test_one_lift_gives_one_demonstration(tmp_path, subject, name, seed, view):
    recording = Recording(subject, name, "lift", seed)
    folder = recording.write(tmp_path, view)
    (found,) = find_demonstrations(Clip(name, folder / "depth", folder / "rgb", CAMERA))
    assert np.linalg.norm(CAMERA.project(recording.contacts(view)) - found.point, axis=1).min() < 8
