"""Grounding a video, a bag or a camera, with the overlay drawn and encoded alongside."""

import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from affordant.errors import InputError, MissingExtraError, require_extra
from affordant.files import stamp, writing
from affordant.grounding.streaming import Stream
from affordant.io.frames import Topics, is_bag
from affordant.parallel import ahead
from affordant.progress import Track
from affordant.structures.grounding import Grounding
from affordant.workflows.batch.inputs import Inputs
from affordant.workflows.batch.job import Job
from affordant.workflows.batch.outputs import output_stem
from affordant.workflows.outcome import Outcome

log = logging.getLogger(__name__)

_OVERLAY_SIDE = 1920


def run_recordings(
    job: Job[Any], inputs: Inputs, outcome: Outcome, on_frame: Callable[[Grounding], object], track: Track
) -> int:
    """Pass on each frame's result, and count them. A recording that fails stops no other."""
    count = 0
    for source in inputs.recordings:
        try:
            name, is_found = source if isinstance(source, Path) else "the webcam", not job.choice
            with closing(_run_recording(job, source, inputs.depth, inputs.topics)) as frames:
                for result in track(frames, f"Grounding {name}"):
                    count, is_found = count + 1, is_found or bool(result.chosen)
                    on_frame(result)
            if not is_found:
                log.warning("%s: no %s was found in any frame.", name, job.choice)
        except (InputError, MissingExtraError) as error:
            outcome.fail(error)
    return count


def _run_recording(
    job: Job[Any], source: Path | int, depth: Path | None, topics: Topics
) -> Generator[Grounding, None, None]:
    """Each frame's result. `source` is a video, a bag, or a webcam's number."""
    if not (depth or (isinstance(source, Path) and is_bag(source))):  # the camera is for another of the inputs
        job = replace(job, sensor=replace(job.sensor, camera=None))
    stream = job.stream(source, depth, topics)
    name = source if isinstance(source, Path) else Path(time.strftime(f"webcam{source}-%Y%m%d-%H%M%S"))
    path = job.out / f"{output_stem(name, job.box)}.{job.VIDEO}" if job.out and job.pictures else None
    frames, started = 0, time.perf_counter()
    try:
        with closing(stream), closing(_record_overlay(stream, path, job) if path else stream) as results:
            for result in results:
                frames += 1
                yield result
    finally:
        if frames:
            rate = frames / (time.perf_counter() - started)
            live = f" Dropped {stream.dropped}; 99% were done within {1000 * stream.delay():.0f} ms." * stream.live
            log.info("%s: %d frames, %.0f a second.%s", name, frames, rate, live)


def _record_overlay(results: Stream, path: Path, job: Job[Any]) -> Generator[Grounding, None, None]:
    """Pass the results on, and write them as a video. Inference runs on its own thread meanwhile.

    A run that stops early leaves the frames so far, under a name that says so.
    """
    require_extra("video", "Writing video", "av")
    from affordant.io.video import write_video

    name, tag, *suffixes = path.name.rsplit(".", 3)
    partial = path.with_name(".".join((name, "partial", tag, *suffixes)))
    target = path if results.live else partial  # stopping is how a camera's ends
    before, is_final = stamp(target), False
    # The stream can't be closed while that thread is in it, however long a frame takes.
    ready = ahead(results, 1 if results.live else 2, patience=None)
    try:
        with write_video(target) as add, ThreadPoolExecutor(1) as encoder, closing(ready):
            encoder.submit(bool).result()  # a pool doesn't wait for a thread whose start was interrupted
            for result in ready:
                seconds = result.moment.time if result.moment else None
                # Ctrl-C reaches only this thread. A packet that it cut off would spoil the frames after it.
                encoder.submit(add, job.draw(result, _OVERLAY_SIDE), seconds).result()
                yield result
        is_final = True
    except InputError:
        is_final = not path.exists()  # it is all that a damaged recording has
        raise
    finally:
        if stamp(target) not in (None, before):
            with writing(path):
                log.info("Wrote %s", target.replace(path) if is_final else target)
