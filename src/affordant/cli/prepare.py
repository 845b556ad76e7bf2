"""`affordant prepare`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import affordant
from affordant.cli.console import only_results_on_stdout, say, track
from affordant.cli.options import ANY_TOPIC, CameraSource, DepthUnit, RayAddress, TopicOptions


def prepare(
    *clips: Annotated[Path, Parameter(required=True)],
    out: Path,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    separation: Literal["geometry", "paper"] = "geometry",
    workers: int | None = None,
    ray: RayAddress = None,
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Turn RGB-D clips and videos into object depth, hand depth and hand flow. Finished clips are skipped.

    Args:
        clips: Raw SOR3D, folders of frames, multi-page TIFF files, ROS bags, videos, or a CSV of clips.
        out: The folder for the prepared clips.
        separation: geometry works on any table and skin; paper is the published crop and HSV thresholds.
        workers: Clips to work on at once. By default, one for each core.
    """
    with only_results_on_stdout():
        outcome = affordant.prepare(
            clips,
            out,
            camera=camera,
            depth_unit=depth_unit,
            topics=topics.chosen,
            separation=separation,
            workers=workers,
            ray=ray,
            track=track,
        )
    say(f"{out}: {outcome.done} prepared, {outcome.skipped} already done, {outcome.failed} failed.")
    return int(bool(outcome.errors))
