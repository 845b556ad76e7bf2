"""A video or an RGB-D clip as one kind of thing: pictures about a tenth of a second apart, with depth if it has any."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from affordant.errors import InputError, require_extra
from affordant.grounding.lifting import AlignedDepth
from affordant.io.clips import Clip, ClipFrames
from affordant.io.frames import is_video
from affordant.io.images import read_photo
from affordant.structures.arrays import Pixels
from affordant.structures.camera import Camera

_LEAST_GAP = 0.075  # seconds
_SHORT_CLIP, _MOST_STRIDE = 60, 3  # frames with no times: a long clip of them is at a camera's full rate
_LEAST_SIDE = 64


class Still(NamedTuple):
    frame: int  # its number in the clip, from 0
    time: float | None  # seconds; only a video states them
    colour: Pixels
    depth: AlignedDepth | None


class Footage:
    """
    Attributes:
        frames: The RGB-D clip, if it is one.
        count: Its frames, and `damage` why they are fewer than were recorded. A video's are known once it is read.
    """

    def __init__(self, clip: Clip, camera: Camera | None = None, unit: float | None = None) -> None:
        self._path = clip.depth
        self.name = str(clip.depth.parent if clip.depth.name.lower() == "depth" else clip.depth)
        self.frames = None if is_video(clip.depth) else ClipFrames(clip, camera, unit)
        self.count, self.damage = (len(self.frames), self.frames.damage) if self.frames else (0, None)

    def __iter__(self) -> Iterator[Still]:
        for still in self._recorded(self.frames) if self.frames else self._filmed():
            if min(still.colour.shape[:2]) < max(_LEAST_SIDE, max(still.colour.shape[:2]) / 8):
                raise InputError(f"{self.name}: its frames are too small or too narrow to show a hand")
            yield still

    def _recorded(self, frames: ClipFrames) -> Iterator[Still]:
        stride = min(max(len(frames) // _SHORT_CLIP, 1), _MOST_STRIDE)
        for number, (colour, depth) in enumerate(frames):
            if colour is None:
                raise InputError(f"{self.name}: has no colour frames, in which hands are found")
            if number % stride == 0:
                has_depth = frames.camera and np.isfinite(depth).any()
                aligned = AlignedDepth.read(read_photo(colour), depth, frames.camera, "m") if has_depth else None
                yield Still(number, None, colour, aligned)

    def _filmed(self) -> Iterator[Still]:
        require_extra("video", f"{self._path}: reading video", "av")
        from affordant.io.video import read_video

        last = None
        try:
            for number, frame in enumerate(read_video(self._path)):
                self.count = number + 1
                if last is None or not 0 <= (frame.time or 0) - last < _LEAST_GAP:
                    last = frame.time or 0
                    yield Still(number, last, np.asarray(read_photo(frame.image).decoded), None)
        except InputError as error:
            if last is None:
                raise
            self.damage = str(error)
