"""Folders of frames, and videos with a folder of depth."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from toys import save

pytest.importorskip("av")
from footage import write_video

import affordant
from affordant.errors import InputError

CAMERA = affordant.Camera(615, 615, 300, 200)
WITH_DEPTH = ("--depth", "depth", "--camera", "615,615,300,200")


@pytest.fixture
def ground(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code, out, err = cli("ground", *arguments, "--model", "fast", "--action", "hold", "--json")
        return code, [json.loads(line) for line in out.splitlines()], err

    return call


def write_depth(folder, names):
    """The first is 0.5 m away, and each next one 0.1 m more."""
    for index, name in enumerate(names):
        save(Image.fromarray(np.full((200, 300), 500 + 100 * index, "u2")), folder / f"{name}.png")


def distances(records):
    return [each["point_3d"] and round(each["point_3d"][2], 2) for each in records]


@pytest.mark.parametrize("first", [0, 1])
def test_each_frame_of_a_video_gets_its_own_depth(ground, tmp_path, coffee, fast, first):
    write_video(tmp_path / "rgb.mp4", [coffee] * 4)
    write_depth(tmp_path / "depth", [f"{first + number:06}" for number in range(4)])
    (tmp_path / f"depth/{first + 2:06}.png").unlink()
    code, records, _ = ground("rgb.mp4", *WITH_DEPTH)
    assert (code, distances(records), records[2]["reason"]) == (0, [0.5, 0.6, None, 0.8], "this frame has no depth")
    assert [each.records()[0] for each in fast.stream("rgb.mp4", "hold", depth="depth", camera=CAMERA)] == records

    (tmp_path / f"depth/{first:06}.png").write_bytes(b"broken")
    code, records, err = ground("rgb.mp4", *WITH_DEPTH)
    assert (code, distances(records), f"{first:06}.png" in err) == (1, [None, 0.6, None, 0.8], True)
    assert ground("rgb.mp4", "--depth", "depth/000001.png", *WITH_DEPTH[2:])[0] == 2


def test_another_cameras_calibration_stops_a_video_at_once(ground, tmp_path, coffee):
    write_video(tmp_path / "rgb.mp4", [coffee] * 3)
    write_depth(tmp_path / "depth", range(3))
    assert ground("rgb.mp4", "--depth", "depth", "--camera", "900,900,960,540")[:2] == (1, [])


def test_a_folder_of_frames_is_followed_in_order(ground, tmp_path, coffee, fast):
    names = ["7.125", "7.25", "7.375", "7.5"]
    for index, name in enumerate(names):
        save(Image.fromarray(np.roll(coffee, 3 * index, axis=1)), tmp_path / f"frames/{name}.jpg")
    write_depth(tmp_path / "depth", names)
    (tmp_path / "frames/7.375.jpg").write_text("broken")
    code, records, err = ground("frames", "--follow", *WITH_DEPTH, "--out", "out")
    assert (code, "7.375.jpg" in err, len(list(tmp_path.glob("out/*.overlay.jpg")))) == (1, True, 3)
    assert [(each["frame"], each["time"]) for each in records] == [(0, 0), (1, 0.125), (3, 0.375)]
    assert (distances(records), {each["regions"][0]["id"] for each in records}) == ([0.5, 0.6, 0.8], {1})
    assert "frame" not in ground("frames", *WITH_DEPTH, "--out", "out")[1][0]

    streamed = []
    with pytest.raises(InputError, match=r"7\.375\.jpg"):
        for result in fast.stream("frames", "hold", depth="depth", camera=CAMERA):
            streamed += result.records()
    assert streamed == records


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_named_and_never_waited_for(ground, tmp_path, coffee, fast):
    save(Image.fromarray(coffee), tmp_path / "cup.jpg")
    for name in ("pipe.jpg", "pipe.mp4", "pipe.bag", "pipe"):
        os.mkfifo(tmp_path / name)
        code, records, err = ground(name, "cup.jpg")
        assert (code, len(records), f"{name}: a pipe" in err) == (1, 1, True)
    assert ground("cup.jpg", "--depth", "pipe.jpg", *WITH_DEPTH[2:])[0] == 1
    assert ground("cup.jpg", "--depth", "cup.jpg", "--camera", "pipe")[0] == 2
    with pytest.raises(InputError, match="a pipe"):
        fast.ground("pipe.jpg")
