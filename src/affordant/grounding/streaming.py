"""Grounding frame after frame: video files, bags, cameras, or any iterable of images."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from affordant.errors import InputError, UsageError, require_extra
from affordant.forks import keep_in_forks
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.predictor import Predictor
from affordant.grounding.sources import Source, open_frames
from affordant.grounding.unit_check import DepthUnitError, UnitCheck
from affordant.io.bags.robot_frame import RobotFrame
from affordant.io.depth import Unit, parse_unit, read_depth
from affordant.io.frames import Topics, is_bag
from affordant.io.images import read_photo
from affordant.io.poses import read_pose
from affordant.parallel import ahead
from affordant.structures.camera import Camera
from affordant.structures.choice import Choice
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding, Moment
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.pose import PoseSource
from affordant.structures.window import Window, parse_box

if TYPE_CHECKING:
    from affordant.grounding.tracking.maps import MapTracker
    from affordant.grounding.tracking.objects import ObjectTracker

_DELAYS_KEPT = 10_000
_FAILURES_NAMED = 20


class Stream(Iterator[Grounding]):
    """Made by `model.stream`. The next frames are decoded while this one is worked on."""

    def __init__(
        self,
        model: Predictor,
        source: Source,
        actions: list[str],
        *,
        choice: Choice,
        live: bool,
        follow: bool | None,
        box: Sequence[float] | None,
        depth: str | os.PathLike[str] | None,
        camera: Camera | None,
        depth_unit: Unit | None,
        camera_pose: PoseSource | None,
        frame: str | None,
        topics: Topics,
    ) -> None:
        choice.check(model.synonyms)
        self._choice = choice
        self._model, self._actions, self._camera, self._unit = model, actions, camera, depth_unit
        self._pose = None if camera_pose is None else read_pose(camera_pose)
        self._check_unit = UnitCheck()
        self._box = None if box is None else parse_box(box)
        self.live, self.dropped = live or isinstance(source, int), 0
        self._delays: deque[float] = deque(maxlen=_DELAYS_KEPT)
        is_a_bag = isinstance(source, str | os.PathLike) and is_bag(Path(source))
        self._tracker: ObjectTracker | MapTracker | None = None
        if (choice or not is_a_bag) if follow is None else follow:
            self._tracker = _make_tracker(model, actions, choice)
        self._next_number, self._grounded, self._has_read_depth = 0, 0, False
        frames = open_frames(
            source, None if depth is None else Path(depth), camera, topics, RobotFrame(self._pose, frame)
        )
        self._results = self._run(frames, are_files=isinstance(source, str | os.PathLike))
        self._process_id = os.getpid()
        keep_in_forks(self)  # its reader's and decoder's threads

    def __next__(self) -> Grounding:
        if os.getpid() != self._process_id:
            raise UsageError("this stream is read by the parent process; make a new one after forking")
        return next(self._results)

    def process(self, frame: ImageSource | Frame, number: int | None = None) -> Grounding:
        """Ground one more frame of this scene, for a caller who has the frames. Make the stream with `()` as those.

        Args:
            number: The frame's, from 0, unless it states one. By default the next.
        """
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        number = next(each for each in (frame.number, number, self._next_number) if each is not None)
        result = self._check_unit(self._ground(frame, read_photo(frame.image)))
        result.moment, self._next_number = Moment(number, frame.time, frame.stamp, frame.frame_id), number + 1
        return result

    def close(self) -> None:
        """Stop reading. Needed only to free a camera at once."""
        if os.getpid() == self._process_id:
            self._results.close()

    @property
    def looks(self) -> int:
        """On how many frames the network has run."""
        return self._tracker.looks if self._tracker else self._grounded

    def delay(self, percentile: float = 99) -> float:
        """Seconds from a frame's arrival to its result, over the latest 10,000 frames."""
        return float(np.percentile(self._delays, percentile)) if self._delays else 0.0

    def _run(self, frames: Iterable[ImageSource | Frame], are_files: bool) -> Generator[Grounding, None, None]:
        """One of many files that can't be used doesn't end the rest, and is raised after the last frame."""
        failures: list[InputError] = []

        def arrivals() -> Iterator[tuple[int, float, Frame]]:
            for number, item in enumerate(frames):
                arrived, frame = time.perf_counter(), item if isinstance(item, Frame) else Frame(item)
                # A driver may fill the same buffers again, so both are copied now.
                depth = frame.depth.copy() if isinstance(frame.depth, np.ndarray) else frame.depth
                try:
                    yield number, arrived, replace(frame, image=read_photo(frame.image), depth=depth)
                except InputError as error:
                    if not are_files:
                        raise
                    failures.append(error)

        start = None
        with closing(ahead(arrivals(), 1 if self.live else 4, drop_stale=self.live)) as waiting:
            for done, (number, arrived, frame) in enumerate(waiting):
                start = arrived if start is None else start
                if frame.time is None and self.live:
                    frame = replace(frame, time=arrived - start)
                try:
                    result = self.process(frame, number)
                except InputError as error:
                    if isinstance(error, DepthUnitError) or not (are_files and self._is_depth_at_fault(frame)):
                        raise
                    failures.append(error)
                    result = self.process(replace(frame, depth=None, depth_reason=str(error)), number)
                self.dropped = (number - done) * self.live
                self._delays.append(time.perf_counter() - arrived)
                yield result
        if failures:
            more = f"\nand {len(failures) - _FAILURES_NAMED} more" * (len(failures) > _FAILURES_NAMED)
            raise InputError("\n".join(map(str, failures[:_FAILURES_NAMED])) + more)

    def _is_depth_at_fault(self, frame: Frame) -> bool:
        """And not the camera or the box, which would fail every frame."""
        if frame.depth is None or self._has_read_depth:
            return frame.depth is not None
        try:
            stated = camera.depth_unit if (camera := frame.camera or self._camera) else None
            read_depth(frame.depth, stated if self._unit is None else parse_unit(self._unit))
        except InputError:
            return True
        return False

    def _ground(self, frame: Frame, photo: Photo) -> Grounding:
        model, camera, window = self._model, frame.camera or self._camera, Window.of(photo, self._box)
        # Cameras drop depth frames, and give empty ones while they start up.
        if frame.depth is not None and (not isinstance(frame.depth, np.ndarray) or (frame.depth > 0).any()):
            pose = self._pose if frame.camera_pose is None else frame.camera_pose
            depth = AlignedDepth.read(photo, frame.depth, camera, self._unit).placed(pose, frame.frame_id)
            window = replace(window, depth=depth)
            self._has_read_depth = True
        elif camera or frame.depth_reason:
            window = replace(window, depth_reason=frame.depth_reason or "this frame has no depth")
        if self._tracker:
            return self._tracker(photo, window)
        result = model.ground(photo, window, self._actions)
        self._grounded += 1
        if self._choice:
            result.chosen = self._choice.of(result).objects
        return result


def _make_tracker(model: Predictor, actions: list[str], choice: Choice) -> "ObjectTracker | MapTracker":
    require_extra("video", "Following objects through frames", "cv2")
    from affordant.grounding.tracking import maps, objects

    return objects.ObjectTracker(model, actions, choice) if model.config.objects else maps.MapTracker(model, actions)
