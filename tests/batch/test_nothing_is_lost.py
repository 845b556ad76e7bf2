"""A rerun removes a result only when its replacement is written."""

import json
import signal
import threading
import time

import numpy as np
import pytest
from PIL import Image
from toys import save

import affordant

parquet = pytest.importorskip("pyarrow.parquet")
CAMERA = "615,615,300,200"


@pytest.fixture
def ground(tmp_path, coffee, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(3):
        save(Image.fromarray(np.roll(coffee, 9 * index, axis=1)), tmp_path / f"in/{index}.jpg")
        save(Image.fromarray(np.full((400, 600), 700, "u2")), tmp_path / f"depth/{index}.png")

    def call(inputs="in", *actions, **options):
        return affordant.ground(inputs, *actions, **{"model": "fast", "out": "out"} | options)

    return call


def files(tmp_path):
    return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir() if path.suffix != ".sqlite"}


def rows(path):
    return parquet.read_table(path).to_pylist()


def lose_the_pipe(result):
    raise BrokenPipeError


def test_a_rerun_that_fails_changes_nothing(ground, tmp_path):
    ground(depth="depth", camera=CAMERA, parquet=True, coco=True)
    before = files(tmp_path)
    (tmp_path / "wrong").mkdir()
    for options in ({"depth": "wrong", "camera": CAMERA}, {"depth": "depth", "camera": "61,61,30,20"}):
        assert len(ground(parquet=True, **options).errors) == 3
        assert files(tmp_path) == before
    with pytest.raises(BrokenPipeError):
        ground(pictures=False, on_photo=lose_the_pipe)
    assert files(tmp_path) == before


def test_asking_for_less_removes_nothing(ground, tmp_path):
    ground(depth="depth", camera=CAMERA, parquet=True, coco=True)
    before = files(tmp_path)
    ground("in/0.jpg", pictures=False)
    ground("in/1.jpg", "hold", pictures=False, depth="depth", camera=CAMERA, parquet=True)
    assert files(tmp_path) == before
    batch = ground("in", "hold", depth="depth", camera=CAMERA)
    assert [each["action"] for each in batch.records] == ["hold"] * 3
    after = files(tmp_path)
    assert after.keys() == before.keys()
    assert {name.split(".", 2)[2] for name in after if after[name] != before[name]} == {"overlay.jpg", "cloud.ply"}


def test_a_table_is_of_one_run_and_the_one_it_displaces_is_kept(ground, tmp_path):
    ground(parquet=True, coco=True)
    table = tmp_path / "out/results.parquet"
    earlier = rows(table)
    ground("in/0.jpg", depth="depth", camera=CAMERA, parquet=True)
    (kept,) = (tmp_path / "out").glob("results.*.parquet")
    assert (rows(kept), len(rows(table))) == (earlier, len(earlier) // 3)
    old, new = (json.loads(parquet.read_schema(path).metadata[b"affordant.run"]) for path in (kept, table))
    assert (old["model"], old["camera"], new["camera"]["fx"]) == ("fast", None, 615)
    assert json.loads((tmp_path / "out/results.coco.json").read_text())["info"]["run"] == old

    ground(depth="depth", camera=CAMERA)  # now every result has its replacement
    assert json.loads((tmp_path / "out/results.coco.json").read_text())["info"]["run"] == new
    assert len(list((tmp_path / "out").glob("results.*"))) == 4


def test_a_moved_photo_keeps_its_rows_and_a_changed_ones_are_set_aside(ground, tmp_path):
    ground(parquet=True)
    before, table = files(tmp_path), tmp_path / "out/results.parquet"
    (tmp_path / "in/0.jpg").write_text("broken")
    (tmp_path / "in/1.jpg").unlink()
    for _ in range(2):
        assert len(ground().errors) == 1
    assert {row["image"] for row in rows(table)} == {"in/1.jpg", "in/2.jpg"}
    after = files(tmp_path)
    assert (len(after), set(before.values()) <= set(after.values())) == (len(before) + 1, True)


def test_a_video_that_stops_early_is_named_so_and_replaces_no_whole_one(ground, tmp_path, coffee):
    pytest.importorskip("av")
    from footage import write_video

    write_video(tmp_path / "clip.mp4", [coffee] * 6)
    with pytest.raises(BrokenPipeError):
        ground("clip.mp4", on_frame=lose_the_pipe)
    assert [name.split(".")[1] for name in files(tmp_path)] == ["partial"]
    assert ground("clip.mp4").frames == 6
    before = files(tmp_path)
    assert [name.count(".") for name in before] == [3]
    with pytest.raises(BrokenPipeError):
        ground("clip.mp4", on_frame=lose_the_pipe)
    assert before.items() < files(tmp_path).items()


def test_a_video_can_be_stopped_during_a_slow_frame(ground, tmp_path, coffee, monkeypatch):
    pytest.importorskip("av")
    from footage import write_video

    from affordant.grounding.streaming import Stream

    process = Stream.process

    def slow(stream, frame, number):
        time.sleep(1.3 * (number == 1))
        return process(stream, frame, number)

    monkeypatch.setattr(Stream, "process", slow)
    with pytest.raises(BrokenPipeError):
        ground(write_video(tmp_path / "clip.mp4", [coffee] * 2), on_frame=lose_the_pipe)


def test_ctrl_c_never_falls_between_a_frames_encoding_and_its_writing(ground, tmp_path, coffee, monkeypatch):
    av = pytest.importorskip("av")
    from footage import write_video

    from affordant.io.video import _Writer

    def interrupted(writer, *frame, add=_Writer.add):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        add(writer, *frame)

    monkeypatch.setattr(_Writer, "add", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        ground(write_video(tmp_path / "clip.mp4", [coffee] * 3))
    signal.signal(signal.SIGINT, before)
    with av.open(str(next(tmp_path.glob("out/*.mp4")))) as video:
        assert len(list(video.decode())) == 1


def test_a_clip_that_now_fails_stays_prepared(tmp_path):
    pytest.importorskip("cv2")
    frames = np.full((6, 60, 80), 0, "u2")
    for number, frame in enumerate(frames):
        frame[10:50, 8 * number : 8 * number + 30] = 900 + 30 * np.arange(30) % 170
    np.save(tmp_path / "wave.npy", frames)
    assert affordant.prepare(tmp_path / "wave.npy", tmp_path / "out").done == 1
    np.save(tmp_path / "wave.npy", frames[[0] * 7])
    assert "no motion" in affordant.prepare(tmp_path / "wave.npy", tmp_path / "out").errors[0]
    assert list(tmp_path.glob("out/*/clip.json"))
