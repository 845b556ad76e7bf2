"""`affordant prepare`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from affordant.cli.console import only_results_on_stdout, say, track
from affordant.cli.options import ANY_TOPIC, CameraSource, DepthUnit, RayAddress, TopicOptions, read_camera_options
from affordant.errors import require_extra
from affordant.io.depth import describe_unit


def prepare(
    *clips: Annotated[Path, Parameter(required=True)],
    out: Path,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    separation: Literal["geometry", "paper"] = "geometry",
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    ray: RayAddress = None,
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Turn RGB-D clips into object depth, hand depth and hand flow. Finished clips are skipped.

    Args:
        clips: Raw SOR3D, folders of frames, multi-page TIFF files, ROS bags, or a CSV of clips.
        out: The folder for the prepared clips.
        separation: geometry works on any table and skin; paper is the published crop and HSV thresholds.
        workers: Clips to work on at once. By default, one for each core.
    """
    require_extra("rgbd", "Preparing clips", "cv2", "scipy")
    from affordant.io.clips import find_clips
    from affordant.recognition.prepare import prepare as run

    intrinsics, unit = read_camera_options(camera, depth_unit)
    found = [clip for source in clips for clip in find_clips(source.absolute() if ray else source, topics.chosen)]
    with only_results_on_stdout():
        outcome = run(
            found,
            out.absolute() if ray else out,
            separation=separation,
            camera=intrinsics,
            depth_unit=unit,
            workers=workers,
            ray=ray,
            track=track,
        )
    for used in sorted({clip.depth_unit for clip in outcome.done}):
        say(f"Read depth in units of {describe_unit(used)}.")
    if whole := sum(not clip.separated for clip in outcome.done):
        say(f"Clips with no camera and no table, whose hand and object were not separated: {whole}")
    for error in (*outcome.damage, *outcome.errors):
        say(f"error: {error}")
    say(f"{out}: {len(outcome.done)} prepared, {len(outcome.skipped)} already done, {len(outcome.errors)} failed.")
    return int(bool(outcome.errors or outcome.damage))
