"""Grounding a video, a bag or a camera, with the overlay drawn and encoded alongside."""

import logging
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from affordant.errors import require_extra
from affordant.files import atomic, stamp
from affordant.grounding.streaming import Stream
from affordant.io.frames import Topics, is_bag
from affordant.parallel import ahead
from affordant.structures.grounding import Grounding
from affordant.workflows.batch.job import Job
from affordant.workflows.batch.outputs import output_stem

log = logging.getLogger(__name__)

_OVERLAY_SIDE = 1920


def ground_recording(
    job: Job, source: Path | int, depth: Path | None, topics: Topics
) -> Generator[Grounding, None, None]:
    """Each frame's result. `source` is a video, a bag, or a webcam's number."""
    camera = job.camera if depth or (isinstance(source, Path) and is_bag(source)) else None
    stream = job.model.stream(
        source,
        job.actions,
        objects=job.choice.names,
        at=job.choice.at,
        follow=job.follow,
        box=job.box,
        depth=depth,
        camera=camera,
        depth_unit=job.depth_unit,
        topics=topics,
    )
    name = source if isinstance(source, Path) else Path(time.strftime(f"webcam{source}-%Y%m%d-%H%M%S"))
    path = job.out / f"{output_stem(name, job.box)}.overlay.mp4" if job.out and job.pictures else None
    frames, started = 0, time.perf_counter()
    try:
        with closing(stream), closing(_record_overlay(stream, path) if path else stream) as results:
            for result in results:
                frames += 1
                yield result
    finally:
        if frames:
            rate = frames / (time.perf_counter() - started)
            live = f" Dropped {stream.dropped}; 99% were done within {1000 * stream.delay():.0f} ms." * stream.live
            log.info("%s: %d frames, %.0f a second.%s", name, frames, rate, live)


def _record_overlay(results: Stream, path: Path) -> Generator[Grounding, None, None]:
    """Pass the results on, and write them as a video. Inference runs on its own thread meanwhile.

    A run that stops early leaves the frames so far, but never in place of an earlier video.
    """
    require_extra("video", "Writing video", "av")
    from affordant.io.video import write_video

    name, tag, *suffixes = path.name.rsplit(".", 3)
    partial = path.with_name(".".join((name, "partial", tag, *suffixes)))
    target = partial if path.exists() else path
    before = stamp(target)
    try:
        with write_video(target) as add, closing(ahead(results, 1 if results.live else 2)) as ready:
            for result in ready:
                add(result.plot(max_side=_OVERLAY_SIDE), result.moment.time if result.moment else None)
                yield result
        if target == partial:
            with atomic(path) as temporary:
                partial.replace(temporary)
            target = path
    finally:
        if stamp(target) not in (None, before):
            log.info("Wrote %s", target)
