"""`affordant teach`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import parse_pairs, print_json, print_table, say, track
from affordant.errors import UsageError
from affordant.grounding.names import normalise


def teach(
    *examples: Annotated[Path, Parameter(required=True)],
    out: Path,
    model: str = "accurate",
    action: str | None = None,
    label: list[str] | None = None,
    json: bool = False,
    overwrite: bool = False,
) -> int:
    """Add actions to a model, or improve them on your own objects, from a few marked photos.

    Args:
        examples: Folders of photos with clicks, boxes or masks: LabelMe, COCO, YOLO or AGD20K's layout.
        out: The new model's folder.
        model: The model to start from: accurate, fast, or a model folder. It is not changed.
        action: Teach only this action.
        label: CLASS=ACTION: read marks of this class as this action, and leave unnamed classes out.
        json: Print one JSON line for each taught action.
        overwrite: Replace a model in the output folder.
    """
    from affordant.grounding.teaching.examples import read_examples
    from affordant.grounding.teaching.teach import Teacher

    base = affordant.load_grounder(model)
    base.check_destination(out, overwrite)
    teacher = Teacher(base)
    marked, problems = [], []
    for folder in examples:
        found, orphans = read_examples(folder, parse_pairs(label, "--label"))
        marked += found
        problems += orphans
    if action:
        names = sorted({each.action for each in marked})
        if not (marked := [each for each in marked if each.action == normalise(action)]):
            raise UsageError(f"no mark is for {action!r}; they are for {', '.join(names)}. --label renames one.")
    shown, unusable = teacher.look(marked, track)
    for problem in (*problems, *unusable):
        say(f"error: {problem}")
    taught = teacher.teach(shown, track)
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
