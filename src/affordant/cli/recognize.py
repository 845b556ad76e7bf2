"""`affordant recognize`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import print_json, print_table, say, track
from affordant.cli.options import ANY_TOPIC, CameraSource, DepthUnit, Device, TopicOptions, read_camera_options
from affordant.errors import DatasetError, InputError


def recognize(
    *clips: Annotated[Path, Parameter(required=True)],
    model: str,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    json: bool = False,
    device: Device = "cpu",
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Name the object in each clip, and what is done with it.

    Args:
        clips: Raw clips: folders of frames, multi-page TIFF files, ROS bags, or a CSV of clips.
        model: A recognition model's folder.
        json: Print one JSON line for each clip.
    """
    from affordant.io.clips import find_clips

    recogniser = affordant.load_recogniser(model, device=device)
    intrinsics, unit = read_camera_options(camera, depth_unit)
    found, rows, failed = [], [], False
    for source in clips:
        try:
            found += find_clips(source, topics.chosen)
        except (DatasetError, InputError) as error:
            say(f"error: {error}")
            failed = True
    for clip in track(found, "Recognising", len(found)):
        try:
            result = recogniser.recognize(clip, camera=intrinsics, depth_unit=unit)
        except InputError as error:
            say(f"error: {error}")
            failed = True
            continue
        if result.damage:
            say(f"error: {result.damage}")
            failed = True
        if json:
            print_json(result.record())
        else:
            labels = (
                f"{result.label(head)} {max(each.values()):.2f}" if result.familiar else "-"
                for head, each in result.probabilities.items()
            )
            doubt = "unlike the training clips" if not result.familiar else "yes" if result.uncertain else "no"
            rows.append((result.clip, *labels, doubt))
    if rows:
        print_table(recogniser.name, ("clip", *recogniser.config.labels, "uncertain"), rows)
    return int(failed)
