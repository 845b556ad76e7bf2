"""`affordant.teach`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from affordant.datasets.marked import Marked
from affordant.datasets.teaching import read_examples
from affordant.errors import UsageError, require_extra
from affordant.grounding.few_shot.teach import Teacher
from affordant.io.dataset_kinds import holds_clips
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics, is_video
from affordant.progress import Track, silent
from affordant.runtime.folder import Taught, TaughtName, begin_model
from affordant.structures.names import normalise
from affordant.workflows.arguments import CameraSource, PathLike, read_calibration
from affordant.workflows.few_shot import Example, learn, list_examples
from affordant.workflows.loading import load_grounder, load_recogniser
from affordant.workflows.model import GroundingModel
from affordant.workflows.outcome import Outcome
from affordant.workflows.recognize import list_clips

log = logging.getLogger(__name__)

_EXAMPLES_FOLDER = "examples"


@dataclass
class NewModel(Outcome):
    """
    Attributes:
        model: The taught model, as it was saved.
        taught: For each action that was taught now, its leave-one-out `hit` and `sim`.
        named: For each name of objects that was taught now, its leave-one-out `hit`.
    """

    model: GroundingModel
    taught: list[Taught]
    named: list[TaughtName]


def teach(
    examples: Example | Iterable[Example],
    out: PathLike,
    *,
    model: PathLike | GroundingModel = "accurate",
    action: str | None = None,
    labels: Mapping[str, str] | None = None,
    names: bool = False,
    recogniser: PathLike | None = None,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    topics: Topics = ANY_TOPICS,
    device: str = "cpu",
    overwrite: bool = False,
    track: Track = silent,
) -> NewModel:
    """Add actions to a model from a few marked photos or demonstrations, and save the new model in the folder `out`.

    Args:
        examples: Folders of marked photos, `Marked` photos, or videos, RGB-D clips and bags of a hand that takes hold.
        model: The model to start from. It is not changed.
        action: For clips, what they show. For photos, the one action to teach.
        labels: Reads marks of these classes as these actions, and leaves other classes out.
        names: The folders' marks are on whole objects, and their labels are names for those rather than actions.
        recogniser: A recognition model that names each clip's action, in place of `action`.
        overwrite: Replace a model in `out`. What was corrected in `out/examples` is kept, and taught from.
    """
    base, out = model if isinstance(model, GroundingModel) else load_grounder(model, device=device), Path(out)
    base.predictor.bundle.check_destination(out, overwrite)
    teacher, problems, given = Teacher(base.predictor), Outcome(), list_examples(examples)
    clips = [each for each in given if not isinstance(each, Marked) and _is_demonstration(Path(each))]
    annotated = [each for each in given if each not in clips]
    if clips and names:
        raise UsageError(f"{clips[0]}: holds clips, but names are taught from marked photos")
    if clips:
        require_extra("video", "Teaching from clips", "cv2", "scipy")
        from affordant.demonstrations.examples import SHEET_FILE, write_examples
        from affordant.interaction.observer import Observer

        if bool(action) == bool(recogniser):
            raise UsageError(
                f"{clips[0]}: holds clips (videos, depth or bags), so give either --action NAME, or "
                "--recogniser DIR to name each one's action. For marked photos, give their own folder."
            )
        intrinsics, unit = read_calibration(camera, depth_unit)
        naming = teacher.spell(action) if action else load_recogniser(recogniser or "", device=device)
        found, observer = list_clips(clips, topics, problems), Observer(base.predictor.compute)
        begin_model(out)
        folder = out / _EXAMPLES_FOLDER
        photos, failures = write_examples(
            found, folder, naming, camera=intrinsics, depth_unit=unit, observer=observer, track=track
        )
        problems.fail(*failures)
        if photos:
            annotated = [*_read_touches(folder, photos, action, problems), *annotated]
            log.info("Check the contacts on %s; LabelMe can correct them.", folder / SHEET_FILE)
    predictor, actions, named = learn(
        teacher,
        annotated,
        lambda messages: problems.fail(*messages),
        action=action,
        labels=labels,
        names=names,
        track=track,
    )
    taught = GroundingModel(predictor)
    taught.save(out, overwrite=overwrite)
    return NewModel(taught, actions, named, errors=problems.errors)


def _is_demonstration(path: Path) -> bool:
    return (is_video(path) or holds_clips(path)) and path.suffix.lower() not in (".json", ".jpg", ".png")


def _read_touches(folder: Path, photos: Sequence[Path], action: str | None, problems: Outcome) -> list[Marked]:
    """Of these photos only: an earlier run may have left others there."""
    (found, orphans), wanted = read_examples(folder), set(photos)
    problems.fail(*orphans)
    marked = [each for each in found if each.image in wanted]
    usable = {each.image for each in marked if not action or normalise(each.action) == normalise(action)}
    for photo in dict.fromkeys(each.image for each in marked if each.image not in usable):
        problems.fail(f"{photo!s}: your correction has no mark for {action!r}; delete its .json file to mark it afresh")
    return [each for each in marked if each.image in usable]
