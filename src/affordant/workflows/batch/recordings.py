"""Grounding a video, a bag or a camera, with the overlay drawn and encoded alongside."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from affordant.errors import require_extra
from affordant.grounding.streaming import Stream
from affordant.parallel import ahead
from affordant.structures.grounding import Grounding

_OVERLAY_SIDE = 1920


def record_overlay(results: Stream, path: Path) -> Generator[Grounding, None, None]:
    """Pass the results on, and write them as a video. Inference runs on its own thread meanwhile."""
    require_extra("video", "Writing video", "av")
    from affordant.io.video import write_video

    with write_video(path) as add, closing(ahead(results, 1 if results.live else 2)) as ready:
        for result in ready:
            add(result.plot(max_side=_OVERLAY_SIDE), result.moment.time if result.moment else None)
            yield result
