"""`affordant recognize`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from cyclopts import Parameter

import affordant
from affordant.cli.console import print_json, print_table, track
from affordant.cli.options import ANY_TOPIC, CameraSource, DepthUnit, Device, TopicOptions

if TYPE_CHECKING:
    from affordant.recognition.runtime import Recognition
    from affordant.recognition.untrained import Interactions


def recognize(
    *clips: Annotated[Path, Parameter(required=True)],
    model: str | None = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    json: bool = False,
    device: Device = "cpu",
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Name the object in each clip, and what is done with it.

    Args:
        clips: Videos, or raw clips: folders of frames, multi-page TIFF files, ROS bags, or a CSV of clips.
        model: A recognition model's folder. With none, the shipped model names each interaction.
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
    if outcome.results and not json and model is None:
        rows = (row for result in outcome.results for row in _interaction_rows(cast("Interactions", result)))
        print_table("Interactions", ("clip", "start", "end", "object", "action", "uncertain"), rows)
    elif outcome.results and not json:
        print_table(str(model), ("clip", *outcome.results[0].probabilities, "uncertain"), map(_row, outcome.results))
    return int(bool(outcome.errors))


def _interaction_rows(result: "Interactions") -> Iterator[tuple[str, ...]]:
    for each in result.interactions:
        moments = ((each.start, each.start_frame), (each.end, each.end_frame))
        times = (f"frame {frame}" if time is None else f"{time:.1f} s" for time, frame in moments)
        name = f"{each.object} {each.object_probabilities[each.object]:.2f}" if each.object else "-"
        action = f"{each.action} {each.action_probabilities[each.action]:.2f}"
        yield result.clip, *times, name, action, "yes" if each.uncertain else "no"


def _row(result: "Recognition") -> tuple[str, ...]:
    labels = (
        f"{result.label(head)} {max(each.values()):.2f}" if result.familiar else "-"
        for head, each in result.probabilities.items()
    )
    doubt = "unlike the training clips" if not result.familiar else "yes" if result.uncertain else "no"
    return result.clip, *labels, doubt
