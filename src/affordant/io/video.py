"""Video files and cameras in, and an H.264 file out."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image

from affordant.errors import InputError, OutputError
from affordant.files import atomic
from affordant.io.hdr import HDR_TRANSFERS, tone_map
from affordant.structures.arrays import Pixels
from affordant.structures.frame import Frame
from affordant.structures.photo import Photo

MAX_FRAME_PIXELS = 8192 * 8192
# Only formats that hold their own pictures, and no protocol: a playlist can't send us to a file or a host.
_SELF_CONTAINED = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,ogg,asf,flv", "protocol_whitelist": "none"}
# Before 19, which needs Python 3.12, PyAV refuses a file whose tags are not UTF-8.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_SHORTFALL = 0.15  # seconds by which a whole file's packets may end before its stated length
_MAX_STRETCH = 4  # of a pixel's sides; anamorphic lenses reach 2
_POLL, _PATIENCE = 0.002, 10.0  # seconds between asking a camera for a frame, and before giving it up
_TICK = Fraction(1, 90000)


def read_video(path: Path) -> Iterator[Frame]:
    """Frames as a player shows them, with their own times. A damaged file gives those that it has, then an error."""
    try:
        with (
            path.open("rb") as file,
            av.open(file, container_options=_SELF_CONTAINED, **_LENIENT) as container,
        ):
            yield from _decode(container, str(path))
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video, or cut short before its index ({error.strerror})") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def count_frames(path: Path) -> int | None:
    """Without decoding them. None if the file is damaged, which `read_video` will say."""
    try:
        with path.open("rb") as file, av.open(file, container_options=_SELF_CONTAINED, **_LENIENT) as container:
            stream = container.streams.best("video")
            return sum(bool(each.size) and not each.is_discard for each in container.demux(stream)) if stream else None
    except (av.FFmpegError, OSError):
        return None


def read_webcam(device: int) -> Iterator[Frame]:
    """A camera by its number, on Linux or macOS."""
    driver, address = (
        ("avfoundation", f"{device}:none") if sys.platform == "darwin" else ("v4l2", f"/dev/video{device}")
    )
    try:
        with av.open(address, format=driver, options={"framerate": "30"}) as container:
            yield from _decode(container, f"webcam {device}", is_live=True)
    except InputError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"webcam {device}: can't be read ({error})") from error


def _decode(container: Any, name: str, is_live: bool = False) -> Iterator[Frame]:
    stream = container.streams.best("video")
    if stream is None or (decoder := stream.codec_context) is None:
        raise InputError(f"{name}: holds no video that can be decoded")
    if decoder.width * decoder.height > MAX_FRAME_PIXELS:
        raise InputError(f"{name}: its frames are over the limit of 8192 x 8192")
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    decoder.thread_type = "SLICE" if is_live else "AUTO"  # threads that each hold a frame add delay
    aspect = float(stream.sample_aspect_ratio or 1)
    if not 1 / _MAX_STRETCH <= aspect <= _MAX_STRETCH:
        raise InputError(f"{name}: states that its pixels are {aspect:g} times as wide as high, which can't be right")
    reformatter, period = VideoReformatter(), 1 / float(stream.guessed_rate or 30)
    read, lost, start, reached, is_damaged = 0, 0, None, 0.0, False

    def packets() -> Iterator[Any]:
        nonlocal reached, is_damaged
        try:
            for packet in _demux(container, name):
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is stream and packet.size:
                    is_damaged |= packet.is_corrupt
                    yield packet
        except av.FFmpegError:
            is_damaged = True
        yield None  # the decoder then gives up the frames that it holds back

    for packet in packets():
        try:
            decoded = stream.decode(packet)
        except av.FFmpegError:
            is_damaged, lost = True, lost + 1
            continue
        for frame in decoded:
            is_damaged |= frame.is_corrupt
            stamp = frame.best_effort_timestamp
            number, read = read + lost, read + 1
            time = number * period if stamp is None else float(stamp * stream.time_base)
            start = time if start is None else start
            image = Image.fromarray(_upright(_to_srgb(frame, aspect, reformatter), frame))
            yield Frame(Photo(name, image.size, image), time - start, number=number)

    stated = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # its duration is guessed from the file's size
        stated = float(stream.frames * stream.time_base)
    if start is None or is_damaged or reached + max(_SHORTFALL, 2 * period) < stated:
        raise InputError(f"{name}: cut short or damaged; {read} frames could be read")


def _demux(container: Any, name: str) -> Iterator[Any]:
    """AVFoundation doesn't wait for a camera's next frame, but answers EAGAIN."""
    latest = monotonic()
    while True:
        try:
            for packet in container.demux():
                yield packet
                latest = monotonic()
            return
        except av.error.BlockingIOError as error:
            if monotonic() - latest > _PATIENCE:
                raise InputError(f"{name}: gave no frame for {_PATIENCE:g} s") from error
            sleep(_POLL)


def _to_srgb(frame: Any, aspect: float, reformatter: VideoReformatter) -> Pixels:
    """With square pixels, by stretching the side that is too short. The frame states its colour matrix and range."""
    size = round(frame.width * max(aspect, 1)), round(frame.height / min(aspect, 1))
    is_hdr = frame.color_trc in HDR_TRANSFERS
    values: Any = reformatter.reformat(frame, *size, "rgb48le" if is_hdr else "rgb24", threads=1).to_ndarray()
    return tone_map(values, frame.color_trc, frame.color_primaries) if is_hdr else values


def _upright(pixels: Any, frame: Any) -> Pixels:
    """The display matrix sends (x, y) to (ax + cy, bx + dy), which covers a front camera's mirroring too."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    pixels, across, down = (pixels.swapaxes(0, 1), c, b) if abs(b) > abs(a) else (pixels, a, d)
    return pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


@contextmanager
def write_video(path: Path) -> Iterator[Callable[[Image.Image, float | None], None]]:
    """Yields `add(picture, seconds)`. Browsers play it. After Ctrl-C or bad input, the frames so far are kept."""
    stopped: BaseException | None = None
    try:
        with (
            atomic(path) as temporary,
            av.open(f"file:{temporary}", "w", "mp4", {"movflags": "faststart"}) as container,
        ):
            writer = _Writer(container)
            try:
                yield writer.add
            except (KeyboardInterrupt, GeneratorExit, InputError) as error:
                if writer.stream is None:
                    raise
                stopped = error
            if writer.stream:
                container.mux(writer.stream.encode())
    except av.FFmpegError as error:
        raise OutputError(f"{path}: can't be written: {error.strerror}") from error
    if stopped:
        raise stopped


class _Writer:
    def __init__(self, container: Any) -> None:
        self._container, self._reformatter, self._last, self._started = container, VideoReformatter(), -1, monotonic()
        self.stream: Any = None

    def add(self, picture: Image.Image, seconds: float | None) -> None:
        if self.stream is None:
            options = {"preset": "ultrafast", "crf": "23", "colorspace": "bt709", "color_range": "tv"}
            self.stream = self._container.add_stream("libx264", rate=30, options=options, time_base=_TICK)
            encoder = self.stream.codec_context
            # Browsers need 4:2:0, and that needs even sides.
            encoder.width, encoder.height = (side + side % 2 for side in picture.size)
            encoder.pix_fmt = "yuv420p"
        encoder = self.stream.codec_context
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(np.asarray(picture), "rgb24"),
            encoder.width,
            encoder.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            threads=1,
        )
        self._last = max(self._last + 1, round((monotonic() - self._started if seconds is None else seconds) / _TICK))
        frame.pts, frame.time_base = self._last, _TICK
        self._container.mux(self.stream.encode(frame))
