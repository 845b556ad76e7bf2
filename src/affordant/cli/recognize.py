"""`affordant recognize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import print_json, print_table, track
from affordant.cli.options import ANY_TOPIC, CameraSource, DepthUnit, Device, TopicOptions

if TYPE_CHECKING:
    from affordant.recognition.runtime import Recognition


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
    outcome = affordant.recognize(
        clips,
        model,
        camera=camera,
        depth_unit=depth_unit,
        topics=topics.chosen,
        device=device,
        on_clip=(lambda result: print_json(result.record())) if json else None,
        track=track,
    )
    if outcome.results and not json:
        print_table(model, ("clip", *outcome.results[0].probabilities, "uncertain"), map(_row, outcome.results))
    return int(bool(outcome.errors))


def _row(result: "Recognition") -> tuple[str, ...]:
    labels = (
        f"{result.label(head)} {max(each.values()):.2f}" if result.familiar else "-"
        for head, each in result.probabilities.items()
    )
    doubt = "unlike the training clips" if not result.familiar else "yes" if result.uncertain else "no"
    return result.clip, *labels, doubt
