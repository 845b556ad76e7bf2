"""`affordant.prepare`."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from affordant.errors import UsageError, require_extra
from affordant.io.clips import find_clips
from affordant.io.depth import Unit, describe_unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.progress import Track, silent
from affordant.workflows.arguments import CameraSource, PathLike, Paths, one_or_more, read_calibration
from affordant.workflows.outcome import Outcome

log = logging.getLogger(__name__)


@dataclass
class Prepared(Outcome):
    """
    Attributes:
        done: How many clips were prepared now. One that was cut short counts, and is also in `errors`.
        skipped: How many were there already.
        failed: How many could not be prepared.
    """

    done: int
    skipped: int
    failed: int


def prepare(
    clips: Paths,
    out: PathLike,
    *,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    topics: Topics = ANY_TOPICS,
    separation: Literal["geometry", "paper"] = "geometry",
    workers: int | None = None,
    ray: str | None = None,
    track: Track = silent,
) -> Prepared:
    """Turn RGB-D clips and videos into object depth, hand depth and hand flow, in `out`. Finished clips are skipped.

    Args:
        clips: Raw SOR3D, folders of frames, multi-page TIFF files, ROS bags, videos, or a CSV of clips.
        separation: "geometry" works on any table and skin; "paper" is the published crop and HSV thresholds.
        workers: Processes to start; by default one for each core. With more than one, a script must make this call
            under `if __name__ == "__main__":`.
        ray: Share the work over the Ray cluster at this address.
    """
    require_extra("video", "Preparing clips", "cv2", "scipy")
    from affordant.recognition.prepare import prepare as prepare_clips

    if workers is not None and workers < 1:
        raise UsageError(f"workers must be at least 1, not {workers}")
    intrinsics, unit = read_calibration(camera, depth_unit)
    # Another machine has another working folder.
    folder, *sources = (Path(each).absolute() if ray else Path(each) for each in (out, *one_or_more(clips, "clip")))
    result = prepare_clips(
        [clip for source in sources for clip in find_clips(source, topics)],
        folder,
        separation=separation,
        camera=intrinsics,
        depth_unit=unit,
        workers=workers,
        ray=ray,
        track=track,
    )
    for used in sorted({clip.depth_unit for clip in result.done if clip.depth_unit}):
        log.info("Read depth in units of %s.", describe_unit(used))
    if whole := sum(not clip.separated for clip in result.done):
        log.warning("Clips in which no object was seen to be used, so that none was separated: %d", whole)
    outcome = Prepared(len(result.done), len(result.skipped), len(result.errors))
    outcome.fail(*result.damage, *result.errors)
    return outcome
