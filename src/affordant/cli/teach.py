"""`affordant teach`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import parse_pairs, print_json, print_table, say, track
from affordant.cli.options import (
    ANY_TOPIC,
    CameraSource,
    DepthUnit,
    Device,
    Recogniser,
    TopicOptions,
)
from affordant.workflows.loading import model_argument


def teach(
    *examples: Annotated[Path, Parameter(required=True)],
    out: Path,
    model: str = "accurate",
    action: str | None = None,
    label: list[str] | None = None,
    names: bool = False,
    json: bool = False,
    overwrite: bool = False,
    recogniser: Recogniser = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    device: Device = "cpu",
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Add actions to a model, or improve them on your own objects, from a few marked photos or demonstrations.

    Args:
        examples: Folders of photos with clicks, boxes or masks: LabelMe, COCO, CVAT, VOC, YOLO or AGD20K's layout.
            Or videos, RGB-D clips or bags of a hand that takes hold of the object.
        out: The new model's folder.
        model: The model to start from: accurate, fast, or a model folder. It is not changed.
        action: For clips, what they show. For photos, the one action to teach.
        label: CLASS=ACTION: read marks of this class as this action, and leave unnamed classes out.
        names: Teach names of objects rather than actions: each mark is on a whole object, and its label names it.
        json: Print one JSON line for each taught action or name.
        overwrite: Replace a model in the output folder. Corrections in its examples/ are kept, and taught from.
        recogniser: A recognition model that names each clip's action, in place of --action.
    """
    outcome = affordant.teach(
        examples,
        out,
        model=model,
        action=action,
        labels=parse_pairs(label, "--label"),
        names=names,
        recogniser=recogniser,
        camera=camera,
        depth_unit=depth_unit,
        topics=topics.chosen,
        device=device,
        overwrite=overwrite,
        track=track,
    )
    if json:
        print_json(*map(asdict, outcome.taught), *map(asdict, outcome.named))
    elif names:
        named = [(x.name, x.examples, *((f"{x.hit:.0%}", x.worst) if x.worst else "--")) for x in outcome.named]
        print_table("Each photo, as taught by the others", ("name", "examples", "hit", "fits worst"), named)
    else:
        rows = [
            (each.action, each.examples, *((f"{each.hit:.0%}", f"{each.sim:.2f}", each.worst) if each.worst else "---"))
            for each in outcome.taught
        ]
        print_table("Each photo, as taught by the others", ("action", "examples", "hit", "SIM", "fits worst"), rows)
    say(f"Wrote {out}. Try it: affordant ground photo.jpg --model {shlex.quote(model_argument(out))}")
    return int(bool(outcome.errors))
