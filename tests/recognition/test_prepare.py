"""`affordant prepare`, on simulated clips."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("cv2")
pytest.importorskip("embreex")

from tabletop.sensor import CAMERA
from two_recordings import DARK, LIGHT

from affordant.interaction.front_end import FrontEnd
from affordant.interaction.separation import HAND, OBJECT
from affordant.io.clips import Clip, ClipFrames
from affordant.recognition.datasets import read_clips
from affordant.recognition.prepare import read_streams


def test_prepare_writes_three_streams_coloured_with_the_training_range(two_clips, tmp_path, cli):
    code, _, err = cli("prepare", two_clips, "--out", tmp_path)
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
    assert 0.15 < streams.hands[streams.labels == HAND].mean() < 0.6  # the rest is the arm
    assert not streams.hands[streams.labels != HAND].any()

    truth = np.load(two_clips / DARK.folder(0) / "truth.npz")
    left, top, right, bottom = FrontEnd(ClipFrames(Clip("", two_clips / DARK.folder(0) / "depth", None, CAMERA))).box
    speed = np.zeros(truth["labels"].shape)
    speed[truth["labels"] > 0] = np.linalg.norm(truth["flow"] / 1e4, axis=1)
    summed = (speed * (truth["labels"] == HAND)).sum(axis=0)[top:bottom, left:right]
    assert np.corrcoef(summed.ravel(), streams.motion.ravel())[0, 1] > 0.8
    # A plain forearm that slides along its own length shows less motion than it has.
    assert 0.5 < streams.motion.sum() / summed.sum() < 1.2


def test_finished_clips_are_skipped_and_changed_ones_redone(two_clips, tmp_path, cli):
    clip = shutil.copytree(two_clips / DARK.folder(0), tmp_path / "clips" / "one")
    call = ("prepare", tmp_path / "clips", "--out", tmp_path / "clips" / "out")
    assert "1 prepared, 0 already done" in cli(*call)[2]
    assert "0 prepared, 1 already done" in cli(*call)[2]
    shutil.copy(clip / "depth" / "001.png", clip / "depth" / "000.png")
    assert "1 prepared, 0 already done" in cli(*call)[2]
    assert "was prepared with --separation geometry" in cli(*call, "--separation", "paper")[2]
    assert "holds other files" in cli("prepare", clip, "--out", clip)[2]
    namesake = shutil.copytree(clip, tmp_path / "other" / "one")
    assert "another clip of that name" in cli("prepare", namesake, *call[2:])[2]


def test_bad_clips_are_named_and_do_not_stop_the_rest(two_clips, tmp_path, cli):
    source, clips = two_clips / DARK.folder(0) / "depth", tmp_path / "clips"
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


def test_the_object_is_the_can_that_is_lifted_and_not_the_box_that_is_passed(shared, tmp_path, cli):
    assert cli("prepare", shared / "demonstrations/rgbd/lift-can", "--out", tmp_path)[0] == 0
    rows, columns = np.nonzero(read_streams(tmp_path / "lift-can").labels[0] == OBJECT)
    assert (columns.mean(), rows.mean()) == pytest.approx((134, 195), abs=8)


def test_a_thing_that_is_not_used_is_not_called_separated(two_clips, tmp_path, cli):
    (clip := tmp_path / "shy/depth").mkdir(parents=True)
    for path in sorted((two_clips / DARK.folder(0) / "depth").iterdir())[: DARK.take.touch_frame - 1]:
        shutil.copy(path, clip)
    assert "none was separated: 1" in cli("prepare", clip.parent, "--out", tmp_path / "out")[2]
    streams = read_streams(tmp_path / "out/shy")
    assert not streams.separated
    assert not (streams.labels == OBJECT).any()


def test_training_draws_no_pictures_and_a_later_prepare_adds_them(two_clips, tmp_path, cli):
    read_clips(two_clips, tmp_path, splits=["train"])
    folder = tmp_path / DARK.folder(0)
    assert {path.name for path in folder.iterdir()} == {"clip.json", "streams.npz", "colour.jpg"}
    assert "1 already done" in "".join(cli("prepare", two_clips, "--out", tmp_path)[1:])
    assert {"hand.png", "object.png", "flow.png", "contact-sheet.jpg"} < {path.name for path in folder.iterdir()}
