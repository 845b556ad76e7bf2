import socket

import numpy as np
import pytest

av = pytest.importorskip("av")
from footage import write_video

from affordant.errors import InputError
from affordant.io.video import read_video


def corner_frames(count, size=(64, 48)):
    frame = np.full((size[1], size[0], 3), 40, np.uint8)
    frame[:16, :16] = (255, 0, 0)
    return [frame] * count


def noisy_frames(count):
    return np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phones_rotation_is_honoured(tmp_path, degrees, mirrored):
    (stored,) = corner_frames(1)
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    (frame,) = read_video(write_video(tmp_path / "phone.MOV", [stored], turn=(degrees, mirrored)))
    assert np.abs(np.asarray(frame.image.decoded, int) - shown).mean() < 8


def test_a_variable_frame_rate_and_odd_sizes_are_kept(tmp_path):
    times = [0, 33, 50, 400, 433, 1000]
    frames = list(read_video(write_video(tmp_path / "a.mp4", corner_frames(6, (65, 47)), times, pixels="yuv444p")))
    assert [round(1000 * each.time) for each in frames] == times
    assert frames[0].image.size == (65, 47)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.webm", {"codec": "libvpx"}),
    ],
)
def test_a_video_that_is_cut_short_gives_its_frames_and_says_so(tmp_path, name, options):
    path = write_video(tmp_path / name, noisy_frames(60), **options)
    assert len(list(read_video(path))) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = []
    with pytest.raises(InputError, match=f"{name}: cut short"):
        frames += read_video(path)
    assert 10 < len(frames) < 60


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = write_video(tmp_path / "a.mp4", corner_frames(3))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(list(read_video(path))) == 3


@pytest.mark.parametrize("content", [b"", b"<html>", b"\0\0\0\x18ftypisom" + bytes(500)])
def test_what_is_no_video_is_named(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4"):
        list(read_video(tmp_path / "a.mp4"))


def test_a_path_is_never_an_address_or_a_playlist(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.ts", noisy_frames(3))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        playlists = {
            "hls.mp4": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{address}/a.ts\n#EXT-X-ENDLIST\n",
            "local.mp4": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate.ts\n#EXT-X-ENDLIST\n",
            "concat.mp4": "ffconcat version 1.0\nfile private.ts\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
        for name in (*playlists, f"http://{address}/a.mp4", f"tcp:{address}/a.mp4", "concat:private.ts"):
            assert cli("ground", name, "--model", "fast", "--json")[:2] == (1, "")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
