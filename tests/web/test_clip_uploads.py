import json
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("fastapi")

from fastapi import UploadFile

from affordant.io.clips import Clip, ClipFrames
from affordant.web.clips import Scratch


def upload(name, image):
    image.save(file := BytesIO(), "PNG")
    return UploadFile(BytesIO(file.getvalue()), filename=name)


def test_uploaded_frames_are_paired_by_their_names(tmp_path):
    depth = [upload(f"../d/{n / 8}.png", Image.fromarray(np.full((6, 8), 1000 + n, np.uint16))) for n in (4, 1, 2, 3)]
    colour = [upload(f"C:\\c\\{n / 8}.jpg", Image.new("RGB", (8, 6), (n, 0, 0))) for n in (1, 3, 4, 5)]
    Scratch(tmp_path).store("depth", depth, ".png")
    Scratch(tmp_path).store("colour", colour, ".png")
    frames = ClipFrames(Clip("", tmp_path / "depth", tmp_path / "colour"))
    assert [(red[0, 0, 0], round(metres[0, 0] * 1000)) for red, metres in frames] == [(1, 1001), (3, 1003), (4, 1004)]


def test_a_video_is_recognised_by_the_shipped_model(client, filmed, monkeypatch):
    from affordant.recognition.untrained import UntrainedRecogniser

    taking, _, observer = filmed
    monkeypatch.setattr("affordant.web.clips.Clips.observer", observer)
    answer = client.post("/v1/recognize", files={"clip": ("mine.MP4", taking.read_bytes())})
    expected = UntrainedRecogniser(observer).recognize(taking).record() | {"clip": "mine.MP4"}
    assert answer.json() == json.loads(json.dumps([expected]))


def test_a_long_video_is_converted_as_far_as_the_limit(client, coffee, tmp_path):
    av = pytest.importorskip("av")
    from footage import write_video

    video = write_video(tmp_path / "long.mp4", [coffee[:64, :64]] * 3, [0, 100_000, 130_000])
    answer = client.post("/v1/page/playable", files={"video": video.read_bytes()})
    with av.open(BytesIO(answer.content)) as copy:
        assert ([each.time for each in copy.decode()], "120 s" in answer.headers["Ends-Early"]) == ([0, 100], True)


@pytest.mark.parametrize("size", [10**5, 2 * 10**6])  # the larger is on the disk before its route is called
def test_a_full_disk_is_named_and_nothing_is_left(client, size, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        answer = client.post("/v1/recognize", files={"clip": bytes(size)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (answer.status_code, list(tmp_path.iterdir())) == (409, [])
    assert answer.json()["detail"].endswith("(TMPDIR): can't be written: File too large")
