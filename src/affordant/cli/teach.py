"""`affordant teach`."""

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
    read_camera_options,
)
from affordant.errors import UsageError, require_extra
from affordant.runtime.folder import begin_model
from affordant.structures.names import normalise


def teach(
    *examples: Annotated[Path, Parameter(required=True)],
    out: Path,
    model: str = "accurate",
    action: str | None = None,
    label: list[str] | None = None,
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
        examples: Folders of photos with clicks, boxes or masks: LabelMe, COCO, YOLO or AGD20K's layout.
            Or RGB-D clips or bags of a hand that takes hold of the object.
        out: The new model's folder.
        model: The model to start from: accurate, fast, or a model folder. It is not changed.
        action: For clips, what they show. For photos, the one action to teach.
        label: CLASS=ACTION: read marks of this class as this action, and leave unnamed classes out.
        json: Print one JSON line for each taught action.
        overwrite: Replace a model in the output folder.
        recogniser: A recognition model that names each clip's action, in place of --action.
    """
    from affordant.datasets.teaching import read_examples
    from affordant.grounding.few_shot.teach import Teacher
    from affordant.io.clips import find_clips, holds_clips

    base = affordant.load_grounder(model, device=device)
    base.predictor.bundle.check_destination(out, overwrite)
    teacher = Teacher(base.predictor)
    marked: list[affordant.Marked] = []
    problems: list[str] = []
    clips = [path for path in examples if holds_clips(path) and path.suffix.lower() not in (".json", ".jpg", ".png")]
    if clips:
        require_extra("rgbd", "Teaching from clips", "cv2", "scipy")
        from affordant.demonstrations import write_examples

        if bool(action) == bool(recogniser):
            raise UsageError(
                f"{clips[0]}: holds clips (depth or bags), so give either --action NAME, or --recogniser DIR to name "
                "each one's action. For marked photos, give their own folder."
            )
        intrinsics, unit = read_camera_options(camera, depth_unit)
        naming = teacher.spell(action) if action else affordant.load_recogniser(recogniser or "", device=device)
        found_clips = [clip for path in clips for clip in find_clips(path, topics.chosen)]
        begin_model(out)
        photos, problems = write_examples(
            found_clips, out / "examples", naming, camera=intrinsics, depth_unit=unit, track=track
        )
        if photos:  # an earlier run may have left others there
            marked = [each for each in read_examples(out / "examples")[0] if each.image in photos]
            say(f"Check the touches on {out / 'examples' / 'contact-sheet.jpg'}; LabelMe can correct them.")
    for folder in (path for path in examples if path not in clips):
        found, orphans = read_examples(folder, parse_pairs(label, "--label"))
        marked += found
        problems += orphans
    if action and marked:
        names = sorted({each.action for each in marked})
        if not (marked := [each for each in marked if each.action == normalise(action)]):
            raise UsageError(f"no mark is for {action!r}; they are for {', '.join(names)}. --label renames one.")
    shown, unusable = teacher.look(marked, track)
    for problem in (*problems, *unusable):
        say(f"error: {problem}")
    taught = affordant.GroundingModel(teacher.teach(shown, track))
    taught.save(out, overwrite=overwrite)

    records = [taught.taught[name] for name in dict.fromkeys(each.action for each in shown)]
    if json:
        for record in records:
            print_json(asdict(record))
    else:
        rows = [
            (each.action, each.examples, *((f"{each.hit:.0%}", f"{each.sim:.2f}", each.worst) if each.worst else "---"))
            for each in records
        ]
        print_table("Each photo, as taught by the others", ("action", "examples", "hit", "SIM", "fits worst"), rows)
    say(f"Wrote {out}. Try it: affordant ground photo.jpg --model {out}")
    return int(bool(problems or unusable))
