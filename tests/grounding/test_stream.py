import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

av = pytest.importorskip("av")
from footage import pan, write_video

import affordant
from affordant.errors import InputError
from affordant.grounding.predictor import Prediction
from affordant.io import sample

SIZE = (480, 320)


@pytest.fixture(scope="module")
def toy(objectless):
    """A model without objects, whose noisy maps are hot on what is orange."""
    model = affordant.load(objectless)

    def decode(embedding):
        red, green, blue = np.asarray(Image.fromarray(embedding.pixels).resize((32, 32)), np.float32).transpose(2, 0, 1)
        noise = np.random.default_rng(embedding.pixels.sum()).uniform(0.7, 1, (len(model.actions), 32, 32))
        return Prediction(((red - green - blue).clip(0) * noise).astype(np.float32), np.full(len(noise), 9, np.float32))

    model.predictor.decode = decode
    return model


@pytest.fixture(params=["fast", "toy"])
def model(request):
    """Each has a tracker of its own."""
    return request.getfixturevalue(request.param)


def points(results, action="hold"):
    return np.array([each[action].point for each in results], float)


def test_a_point_is_steady_on_a_still_scene_and_is_the_heatmaps_peak(model):
    frames = list(pan(Image.fromarray(sample.table()), [(60, 40)] * 20, SIZE, noise=8))
    results = list(model.stream(frames))
    alone, followed = (np.abs(np.diff(points(each), axis=0)).mean() for each in (map(model.ground, frames), results))
    assert followed < max(alone / 3, 0.2)
    hold = results[-1]["hold"]
    assert np.unravel_index(hold.heatmap.argmax(), SIZE[::-1])[::-1] == hold.point == hold.regions[0].point
    # The heatmap is made to peak at the point, so ask the network's own map too.
    assert hold.window.paint(hold.grid)[hold.point[::-1]] > 0.6


def test_a_region_follows_a_pan_and_keeps_its_id(toy):
    offsets = [(3 * index, 2 * index) for index in range(20)]
    results = list(toy.stream(pan(Image.fromarray(sample.table()), offsets, SIZE, noise=3), "hold"))
    assert np.ptp(points(results) + offsets, axis=0).max() < 0.03 * np.hypot(*SIZE)
    assert len({each["hold"].regions[0].id for each in results}) == 1
    assert [each.moment.frame for each in results] == list(range(20))


@pytest.mark.parametrize("brightness", [1, 0.15])
def test_a_cut_starts_afresh(model, brightness):
    before = (sample.table() * brightness).astype(np.uint8)
    after = np.ascontiguousarray(before[::-1, ::-1])
    *_, last_before, first_after = model.stream([before] * 6 + [after])
    np.testing.assert_allclose(first_after["hold"].grid, model.ground(after)["hold"].grid, atol=1e-5)
    ids = [{region.id for each in result.values() for region in each.regions} for result in (last_before, first_after)]
    assert all(ids)
    assert ids[0].isdisjoint(ids[1])


def test_a_live_source_drops_stale_frames(fast, coffee):
    first_done, all_sent = threading.Event(), threading.Event()

    def camera():
        yield coffee
        first_done.wait(30)
        yield from [coffee] * 9
        all_sent.set()

    stream = fast.stream(camera(), live=True)
    assert next(stream).moment.frame == 0
    first_done.set()
    all_sent.wait(30)
    assert [each.moment.frame for each in stream] == [9]
    assert stream.dropped == 8
    assert stream.delay(99) > 0


def test_a_frame_without_depth_says_so(fast, coffee):
    depths = [np.full((400, 600), 700, np.uint16), None, np.zeros((400, 600), np.uint16)]
    frames = [affordant.Frame(coffee, depth=depth) for depth in depths]
    holds = [each["hold"] for each in fast.stream(frames, camera=affordant.Camera(500, 500, 300, 200))]
    assert holds[0].point_3d[2] == pytest.approx(0.7)
    assert [each.record()["reason"] for each in holds[1:]] == ["this frame has no depth"] * 2


def test_a_bad_frame_raises_after_the_good_ones(fast, coffee):
    results = []
    with pytest.raises(InputError, match="RGB uint8"):
        results += fast.stream([coffee, coffee[..., 0]])
    assert len(results) == 1


def test_the_overlay_is_a_browsers_video_with_the_inputs_times(cli, tmp_path, coffee):
    times = [0, 40, 60, 500, 533]
    path = write_video(tmp_path / "a.mp4", [coffee[:399, :599]] * 5, times, pixels="yuv444p")
    code, out, _ = cli("ground", path, "--model", "fast", "--action", "hold", "--json", "--out", tmp_path)
    records = [json.loads(line) for line in out.splitlines()]
    assert code == 0
    assert [(each["frame"], round(1000 * each["time"])) for each in records] == list(enumerate(times))
    with av.open(str(next(tmp_path.glob("*.overlay.mp4")))) as overlay:
        frames = list(overlay.decode())
        assert (overlay.streams[0].codec.canonical_name, frames[0].format.name) == ("h264", "yuv420p")
    assert [round(1000 * each.time) for each in frames] == times
    corner = np.s_[-60:-5, 5:60]
    assert np.abs(frames[0].to_ndarray(format="rgb24")[corner].mean((0, 1)) - coffee[corner].mean((0, 1))).max() < 5


def test_ctrl_c_leaves_a_playable_video_and_whole_lines(tmp_path, coffee):
    path = write_video(tmp_path / "a.mp4", [coffee[::2, ::2]] * 600)
    call = [sys.executable, "-m", "affordant", "ground", path, "--model", "fast", "--json", "--out", tmp_path / "out"]
    with subprocess.Popen(
        call, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(2, signal.default_int_handler)
    ) as process:
        lines = [process.stdout.readline() for _ in range(120)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert process.returncode == 130
    (overlay,) = (tmp_path / "out").iterdir()
    with av.open(str(overlay)) as video:
        assert json.loads(lines[-1])["frame"] < len(list(video.decode())) < 600


def test_a_webcam_reports_its_delay(cli, coffee, monkeypatch):
    monkeypatch.setattr("affordant.io.video.read_webcam", lambda device: iter([coffee] * 3))
    code, out, err = cli("ground", "--webcam", 0, "--model", "fast")
    assert (code, "hold" in out, "99% were done within" in err) == (0, True, True)
