"""Uploaded videos. Each is on the disk only while it is worked on."""

import asyncio
from collections.abc import Callable
from fractions import Fraction
from io import BytesIO
from pathlib import Path, PureWindowsPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory

from fastapi import UploadFile
from fastapi.concurrency import run_in_threadpool

from affordant.errors import InputError, require_extra
from affordant.io.frames import VIDEO_SUFFIXES
from affordant.io.images import read_photo
from affordant.parallel import Result
from affordant.structures.arrays import fit_within

MAX_SECONDS = 120  # of a video that is converted
_SIDE, _RATE = 640, 15


class Videos:
    """One at a time, and outside the models' pool, since each takes far longer than a photo."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def run(self, upload: UploadFile, work: Callable[[Path], Result]) -> Result:
        name = upload.filename or "video"
        require_extra("video", f"{name}: reading video", "av", "scipy")

        def on_disk() -> Result:
            suffix = PureWindowsPath(name).suffix.lower()
            with TemporaryDirectory() as scratch:
                path = Path(scratch, f"video{suffix if suffix in VIDEO_SUFFIXES else '.mp4'}")
                with path.open("wb") as file:
                    copyfileobj(upload.file, file)
                try:
                    return work(path)
                except InputError as error:
                    raise InputError(str(error).replace(str(path), name)) from error

        async with self._turn:
            return await run_in_threadpool(on_disk)


def as_webm(path: Path) -> bytes:
    """A small copy that every browser plays."""
    import av

    from affordant.io.video import read_video

    buffer, last = BytesIO(), -1
    with av.open(buffer, "w", "webm") as container:
        options = {"deadline": "realtime", "cpu-used": "-8", "g": str(_RATE), "threads": "1"}  # its threads spin
        stream = container.add_stream("libvpx", rate=_RATE, options=options, bit_rate=2_000_000)
        for frame in read_video(path):
            if (tick := round((frame.time or 0) * _RATE)) > MAX_SECONDS * _RATE:
                raise InputError(
                    f"{path}: this browser can't play it, and only {MAX_SECONDS} s of video are converted; "
                    "use `affordant ground`"
                )
            if tick > last:
                photo = read_photo(frame.image)
                if last < 0:
                    stream.width, stream.height = fit_within(photo.size, _SIDE)
                small = av.VideoFrame.from_ndarray(photo.resized((stream.width, stream.height)), "rgb24")
                small.pts, small.time_base, last = tick, Fraction(1, _RATE), tick
                container.mux(stream.encode(small))
        container.mux(stream.encode())
    return buffer.getvalue()
