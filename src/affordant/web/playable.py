"""A small copy of a video, which every browser plays. It needs the `video` extra."""

from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av

from affordant.errors import InputError
from affordant.io.images import read_photo
from affordant.io.video import read_video
from affordant.structures.arrays import fit_within

MAX_SECONDS = 120
_SIDE, _RATE = 640, 15


def as_webm(path: Path) -> tuple[bytes, str | None]:
    """Also gives why the copy ends early, if it does."""
    buffer, last, cause = BytesIO(), -1, None
    with av.open(buffer, "w", "webm") as container:
        options = {"deadline": "realtime", "cpu-used": "-8", "g": str(_RATE), "threads": "1"}  # its threads spin
        stream = container.add_stream("libvpx", rate=_RATE, options=options, bit_rate=2_000_000)
        try:
            for frame in read_video(path):
                if (tick := round((frame.time or 0) * _RATE)) > MAX_SECONDS * _RATE:
                    cause = f"only its first {MAX_SECONDS} s were converted for this browser"
                    break
                if tick > last:
                    photo = read_photo(frame.image)
                    if last < 0:
                        stream.width, stream.height = fit_within(photo.size, _SIDE)
                    small = av.VideoFrame.from_ndarray(photo.resized((stream.width, stream.height)), "rgb24")
                    small.pts, small.time_base, last = tick, Fraction(1, _RATE), tick
                    container.mux(stream.encode(small))
        except InputError as error:
            if last < 0:
                raise
            cause = str(error).removeprefix(f"{path}: ")
        container.mux(stream.encode())
    return buffer.getvalue(), cause
