"""Grounding frame after frame: video files, bags, cameras, or any iterable of images."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from affordant.errors import UsageError, require_extra
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.predictor import Predictor
from affordant.io.bags import open_bag
from affordant.io.depth import Unit
from affordant.io.frames import Topics, is_bag
from affordant.io.images import read_photo
from affordant.parallel import ahead
from affordant.structures.camera import Camera
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding, Moment
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.window import Window, parse_box

Source: TypeAlias = str | os.PathLike[str] | int | Iterable[ImageSource | Frame]

_DELAYS_KEPT = 10_000


class Stream(Iterator[Grounding]):
    """Made by `model.stream`. The next frames are decoded while this one is worked on."""

    def __init__(
        self,
        model: Predictor,
        source: Source,
        actions: list[str],
        *,
        live: bool,
        follow: bool | None,
        box: Sequence[float] | None,
        camera: Camera | None,
        depth_unit: Unit | None,
        topics: Topics,
    ) -> None:
        self._model, self._actions, self._camera, self._unit = model, actions, camera, depth_unit
        self._box = None if box is None else parse_box(box)
        self.live, self.dropped = live or isinstance(source, int), 0
        self._delays: deque[float] = deque(maxlen=_DELAYS_KEPT)
        is_a_bag = isinstance(source, str | os.PathLike) and is_bag(Path(source))
        self._tracker = None
        if not is_a_bag if follow is None else follow:
            require_extra("video", "Following objects through frames", "cv2")
            from affordant.grounding.tracker import Tracker

            self._tracker = Tracker(model, actions)
        self._results = self._run(_frames(source, topics, camera))

    def __next__(self) -> Grounding:
        return next(self._results)

    def close(self) -> None:
        """Stop reading. Needed only to free a camera at once."""
        self._results.close()

    def delay(self, percentile: float = 99) -> float:
        """Seconds from a frame's arrival to its result, over the latest 10,000 frames."""
        return float(np.percentile(self._delays, percentile)) if self._delays else 0.0

    def _run(self, frames: Iterable[ImageSource | Frame]) -> Generator[Grounding, None, None]:
        def arrivals() -> Iterator[tuple[int, float, Frame, Photo]]:
            for number, item in enumerate(frames):
                arrived, frame = time.perf_counter(), item if isinstance(item, Frame) else Frame(item)
                # A driver may fill the same buffers again, so both are copied now.
                depth = frame.depth.copy() if isinstance(frame.depth, np.ndarray) else frame.depth
                yield number, arrived, replace(frame, depth=depth), read_photo(frame.image)

        start = None
        with closing(ahead(arrivals(), 1 if self.live else 4, drop_stale=self.live)) as waiting:
            for done, (number, arrived, frame, photo) in enumerate(waiting):
                start = arrived if start is None else start
                result = self._ground(frame, photo)
                seconds = arrived - start if frame.time is None and self.live else frame.time
                result.moment, self.dropped = Moment(number, seconds, frame.stamp, frame.frame_id), number - done
                self._delays.append(time.perf_counter() - arrived)
                yield result

    def _ground(self, frame: Frame, photo: Photo) -> Grounding:
        model, camera, window = self._model, frame.camera or self._camera, Window.of(photo, self._box)
        # Cameras drop depth frames, and give empty ones while they start up.
        if frame.depth is not None and (not isinstance(frame.depth, np.ndarray) or (frame.depth > 0).any()):
            window = replace(window, depth=AlignedDepth.read(photo, frame.depth, camera, self._unit))
        elif camera or frame.depth_reason:
            window = replace(window, depth_reason=frame.depth_reason or "this frame has no depth")
        return self._tracker(photo, window) if self._tracker else model.ground(photo, window, self._actions)


def _frames(source: Source, topics: Topics, camera: Camera | None) -> Iterable[ImageSource | Frame]:
    if isinstance(source, str | os.PathLike) and is_bag(Path(source)):
        return open_bag(Path(source), topics, camera).frames()
    if isinstance(source, str | os.PathLike | int):
        require_extra("video", "Reading video", "av")
        from affordant.io.video import read_video, read_webcam

        return read_webcam(source) if isinstance(source, int) else read_video(Path(source))
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UsageError(
            f"frames are a video's or bag's path, a webcam's number, or an iterable, not {type(source).__name__}"
        )
    return source
