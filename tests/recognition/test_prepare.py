"""The front end and `affordant prepare`, on simulated clips."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("cv2")
pytest.importorskip("embreex")

from tabletop.motion import SKIN_TONES
from tabletop.objects import PAIRS
from tabletop.recordings import Recording
from tabletop.scoring import contact_error, overlap
from tabletop.sensor import CAMERA

from affordant.interaction.front_end import FrontEnd
from affordant.interaction.separation import HAND, OBJECT
from affordant.io.clips import SOR3D_AFFORDANCES, SOR3D_OBJECTS, Clip, ClipFrames
from affordant.recognition.prepare import read_streams

DARK = Recording(0, "cup", "lift", seed=2, table="wood", skin=SKIN_TONES[-1])  # subject 0 trains
LIGHT = Recording(1, "bottle", "pour", seed=2, table="green", skin=(200, 175, 150))  # subject 1 tests


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    root = tmp_path_factory.mktemp("raw")
    DARK.write(root, 0)
    LIGHT.write(root, 1)
    return root


def separate(folder, separation="geometry", colour=True, camera=CAMERA):
    front_end = FrontEnd(ClipFrames(Clip("", folder / "depth", folder / "rgb" if colour else None, camera)), separation)
    steps = list(front_end.steps())
    left, top, right, bottom = front_end.box
    truth = np.load(folder / "truth.npz")["labels"][:, top:bottom, left:right]
    truth = np.stack([np.asarray(Image.fromarray(each).resize((300, 300), Image.Resampling.NEAREST)) for each in truth])
    found = front_end.settle(np.stack([step.labels for step in steps]))
    return overlap(found, truth, np.stack([np.isfinite(step.frame.depth) for step in steps]))


def test_the_simulator_has_the_papers_pairs():
    assert len(set(PAIRS)) == 54
    assert [set(names) for names in zip(*PAIRS, strict=True)] == [set(SOR3D_OBJECTS), set(SOR3D_AFFORDANCES)]


def test_no_label_leaks_through_position_length_or_colour():
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score

    recordings = [Recording(subject, *pair) for subject in range(12) for pair in PAIRS]
    features = [[*r.take.place, r.take.heading, r.take.frames, *r.paints["part 0"], *r.cloth] for r in recordings]
    for labels in ([each.name for each in recordings], [each.affordance for each in recordings]):
        accuracy = cross_val_score(RandomForestClassifier(30, random_state=0), features, labels, cv=3).mean()
        assert accuracy < np.unique(labels, return_counts=True)[1].max() / len(labels) + 0.04


def test_the_simulators_flow_and_contacts_are_true():
    frames = [truth for *_, truth in DARK.frames(0)]
    lifted = sum(np.median(each.flow[each.labels[each.labels > 0] == OBJECT], axis=0) for each in frames)
    assert np.linalg.norm(lifted) == pytest.approx(0.16 * DARK.take.vigour, abs=1e-3)
    touch = frames[DARK.take.touch_frame]
    hand = (CAMERA.ray_grid(CAMERA.size) * touch.depth[..., None])[touch.labels == HAND]
    assert np.linalg.norm(hand[:, None] - DARK.contacts(0), axis=2).min() < 0.01


def test_a_3d_point_lies_on_the_simulated_object():
    assert contact_error(DARK, 0) < 0.005


@pytest.mark.parametrize("options", [{}, {"colour": False}, {"camera": None}])
def test_dark_skin_on_wood_is_separated(raw, options):
    assert min(separate(raw / DARK.folder(0), **options)) > 0.85


def test_the_papers_thresholds_need_light_skin_and_green_cloth(raw):
    assert separate(raw / LIGHT.folder(1), "paper")[0] > 0.4  # the sleeve counts as object
    assert separate(raw / DARK.folder(0), "paper")[0] < 0.1


def test_prepare_writes_three_streams_coloured_with_the_training_range(raw, tmp_path, cli):
    code, _, err = cli("prepare", raw, "--out", tmp_path)
    train, test = tmp_path / DARK.folder(0), tmp_path / LIGHT.folder(1)
    records = [json.loads((folder / "clip.json").read_text()) for folder in (train, test)]
    assert (code, "units of 1 mm" in err) == (0, True)
    assert records[0]["ranges"] == records[0]["coloured_with"] == records[1]["coloured_with"] != records[1]["ranges"]
    assert (records[1]["split"], records[1]["labels"]["object"], records[1]["labels"]["affordance"]) == (
        "test",
        "bottle",
        "pour",
    )

    streams, ranges = read_streams(train), records[0]["ranges"]
    levels = np.asarray(Image.open(train / "object.png"))[:300, :300]
    expected = np.interp(streams.depth_of(OBJECT)[0] / 1000, (ranges["nearest"], ranges["farthest"]), (1, 255))
    np.testing.assert_allclose(levels, expected * (streams.labels[0] == OBJECT), atol=0.51)
    assert [Image.open(train / name).size for name in ("hand.png", "flow.png")] == [(1500, 1200), (300, 300)]
    assert (train / "contact-sheet.jpg").exists()

    truth = np.load(raw / DARK.folder(0) / "truth.npz")
    left, top, right, bottom = FrontEnd(ClipFrames(Clip("", raw / DARK.folder(0) / "depth", None, CAMERA))).box
    speed = np.zeros(truth["labels"].shape)
    speed[truth["labels"] > 0] = np.linalg.norm(truth["flow"] / 1e4, axis=1)
    summed = (speed * (truth["labels"] == HAND)).sum(axis=0)[top:bottom, left:right]
    assert np.corrcoef(summed.ravel(), streams.motion.ravel())[0, 1] > 0.8
    # A plain forearm that slides along its own length shows less motion than it has.
    assert 0.5 < streams.motion.sum() / summed.sum() < 1.2


def test_finished_clips_are_skipped_and_changed_ones_redone(raw, tmp_path, cli):
    clip = shutil.copytree(raw / DARK.folder(0), tmp_path / "clips" / "one")
    call = ("prepare", tmp_path / "clips", "--out", tmp_path / "clips" / "out")
    assert "1 prepared, 0 already done" in cli(*call)[2]
    assert "0 prepared, 1 already done" in cli(*call)[2]
    shutil.copy(clip / "depth" / "001.png", clip / "depth" / "000.png")
    assert "1 prepared, 0 already done" in cli(*call)[2]
    assert "was prepared with --separation geometry" in cli(*call, "--separation", "paper")[2]
    assert "holds other files" in cli("prepare", clip, "--out", clip)[2]
    namesake = shutil.copytree(clip, tmp_path / "other" / "one")
    assert "another clip of that name" in cli("prepare", namesake, *call[2:])[2]


def test_bad_clips_are_named_and_do_not_stop_the_rest(raw, tmp_path, cli):
    source, clips = raw / DARK.folder(0) / "depth", tmp_path / "clips"
    shutil.copytree(source, clips / "good" / "depth")
    Image.fromarray(np.zeros((424, 512), np.uint16)).save(clips / "good" / "depth" / "000.png")  # a start-up frame
    figure = np.zeros((5, 60, 80), np.uint16)
    figure[:, 10:50, 35:45] = 2800
    np.save(clips / "still.npy", figure)
    np.save(clips / "blank.npy", figure * 0)
    np.save(clips / "nobody.npy", [np.asarray(Image.open(source / f"00{index}.png")) for index in (0, 1, 2, 1, 0)])
    code, _, err = cli("prepare", clips, "--out", tmp_path / "out", "--workers", "1")
    assert code == 1
    for message in ("still.npy: no motion", "blank.npy: the depth is all zero", "nobody.npy: no hand", "1 prepared"):
        assert message in err


def test_a_clip_with_no_camera_and_no_table_sums_depth_differences(tmp_path, cli):
    figure = np.zeros((6, 60, 60), np.uint16)
    figure[:, 10:50, 25:35] = 2800
    figure[:, 20:30, 25:35] -= np.arange(0, 120, 20, dtype=np.uint16)[:, None, None]
    np.save(tmp_path / "push.npy", figure)
    assert cli("prepare", tmp_path / "push.npy", "--out", tmp_path / "out")[0] == 0
    streams = read_streams(tmp_path / "out" / "push")
    assert not streams.separated
    assert (streams.motion[125, 150], streams.motion[200, 150]) == pytest.approx((0.1, 0), abs=1e-5)


def test_the_real_clip_finds_the_arm_and_not_the_noise(shared, tmp_path, cli):
    assert cli("prepare", shared / "rgbd" / "realsense-clip", "--out", tmp_path)[0] == 0
    streams = read_streams(tmp_path / "realsense-clip")
    assert not (streams.labels[:, :, 160:] == HAND).any()  # nobody is in the right half
    assert (streams.labels[-1] == HAND).sum() > 500
