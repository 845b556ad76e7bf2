import errno
import socket
from fractions import Fraction

import numpy as np
import pytest

av = pytest.importorskip("av")
from footage import write_video

from affordant.errors import InputError
from affordant.io.video import read_video, read_webcam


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


def test_frames_keep_their_numbers_after_one_that_cant_be_decoded(tmp_path):
    path = write_video(tmp_path / "a.avi", noisy_frames(4), codec="mjpeg", pixels="yuvj420p")
    with av.open(path) as container:
        packet = bytes([*container.demux()][1])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    numbers = []
    with pytest.raises(InputError, match="3 frames could be read"):
        numbers += (each.number for each in read_video(path))
    assert numbers == [0, 2, 3]


def write_flat(path, signal, weights, bits=8, is_full=False, aspect=None, **tags):
    """One colour, from R'G'B' of 0 to 1 and a colour matrix's weights of red and blue."""
    luma = np.dot(signal, (weights[0], 1 - sum(weights), weights[1]))
    chroma = np.array([signal[2] - luma, signal[0] - luma]) / (2 - 2 * np.array(weights[::-1]))
    codes = [255 * luma, *(128 + 255 * chroma)] if is_full else [16 + 219 * luma, *(128 + 224 * chroma)]
    with av.open(str(path), "w") as container:
        options = {"qp": "0", "color_range": "pc" if is_full else "tv", **tags}
        stream = container.add_stream("libx264", rate=30, options=options)
        stream.width, stream.height, stream.pix_fmt = 48, 48, "yuv420p" if bits == 8 else "yuv420p10le"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        frame = av.VideoFrame(48, 48, stream.pix_fmt)
        for plane, code in zip(frame.planes, codes, strict=True):
            sample = np.array(round(code * 2 ** (bits - 8)), "u1" if bits == 8 else "<u2").tobytes()
            plane.update(sample * (plane.buffer_size // len(sample)))
        container.mux(stream.encode(frame) + stream.encode())
    return path


def only_colour(path):
    (frame,) = read_video(path)
    return np.asarray(frame.image.decoded, int)[20, 20]


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("matrix", "weights"), [("bt709", (0.2126, 0.0722)), ("smpte170m", (0.299, 0.114))])
def test_the_colour_matrix_and_range_are_honoured(tmp_path, matrix, weights, is_full):
    path = write_flat(tmp_path / "a.mp4", np.array([215, 45, 45]) / 255, weights, is_full=is_full, colorspace=matrix)
    np.testing.assert_allclose(only_colour(path), (215, 45, 45), atol=4)


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    scene = (nits / 1000) ** (1 / 1.2)
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize(("transfer", "encode"), [("smpte2084", pq), ("arib-std-b67", hlg)])
def test_hdr_keeps_ordinary_colours_and_tells_highlights_apart(tmp_path, transfer, encode):
    def shown(nits):
        tags = {"color_trc": transfer, "color_primaries": "bt2020", "colorspace": "bt2020nc"}
        return only_colour(write_flat(tmp_path / "a.mov", encode(nits), (0.2627, 0.0593), 10, **tags))

    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # BT.2087
    for colour in np.array([(215, 45, 45), (60, 120, 200), (128, 128, 128), (20, 20, 20)]):
        np.testing.assert_allclose(shown(203 * to_2020 @ ((colour / 255 + 0.055) / 1.055) ** 2.4), colour, atol=7)
    paper, lamp = (shown(np.full(3, nits))[1] for nits in (203.0, 900.0))
    assert 235 < paper < lamp - 8


@pytest.mark.parametrize(("aspect", "size"), [(Fraction(4, 3), (64, 48)), (Fraction(8, 9), (48, 54))])
def test_pixels_are_made_square(tmp_path, aspect, size):
    (frame,) = read_video(write_flat(tmp_path / "a.mp4", (0.5, 0.5, 0.5), (0.299, 0.114), aspect=aspect))
    assert frame.image.size == size


class ImpatientCamera:
    """A file that answers as AVFoundation does: EAGAIN before each frame, and after the last if it `stalls`."""

    def __init__(self, path, stalls):
        self._file, self._stalls = av.open(str(path)), stalls
        self._answers = iter([each for packet in self._file.demux() for each in (None, None, packet)])

    def __getattr__(self, name):
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._file.close()

    def demux(self):
        for packet in self._answers:
            if packet is None:
                break
            yield packet
        else:
            if not self._stalls:
                return
        raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


def test_a_webcam_that_is_not_ready_is_asked_again_but_not_for_ever(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", corner_frames(5))
    cameras = [ImpatientCamera(path, stalls) for stalls in (True, False)]
    monkeypatch.setattr(av, "open", lambda *_, **__: cameras.pop())
    assert len(list(read_webcam(0))) == 5
    monkeypatch.setattr("affordant.io.video._PATIENCE", 0.05)
    with pytest.raises(InputError, match=r"^webcam 0: gave no frame"):
        list(read_webcam(0))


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
