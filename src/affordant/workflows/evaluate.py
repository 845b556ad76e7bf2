"""`affordant.evaluate`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from affordant.datasets import TestSet, read_instances
from affordant.datasets.actions import relabelled
from affordant.datasets.agd20k import agd20k_setting
from affordant.datasets.impossible import read_impossible
from affordant.errors import UsageError, require_extra
from affordant.evaluation import boxes, photos
from affordant.evaluation.published import published_record
from affordant.evaluation.saved import SavedMaps
from affordant.files import scratch_folder
from affordant.grounding.metrics import ScoringProtocol
from affordant.grounding.predictor import Predictor
from affordant.io.depth import Unit
from affordant.io.splits import Split
from affordant.progress import Track, silent
from affordant.runtime.folder import locate, read_kind
from affordant.structures.camera import Camera
from affordant.structures.names import normalise
from affordant.workflows.arguments import (
    CameraSource,
    Names,
    PathLike,
    Paths,
    one_or_more,
    optional_path,
    read_calibration,
    read_datasets,
)
from affordant.workflows.loading import load_grounder, load_recogniser
from affordant.workflows.outcome import Outcome

log = logging.getLogger(__name__)


@dataclass
class Evaluated(Outcome):
    """
    Attributes:
        kind: What was scored: places, whole objects, or clips.
        summaries: Each model's scores, as `affordant evaluate --json` prints them.
    """

    kind: Literal["grounding", "objects", "recognition"]
    summaries: list[dict[str, Any]]


def evaluate(
    dataset: PathLike,
    models: Paths | None = None,
    *,
    predictions: Paths | None = None,
    objects: bool = False,
    split: Split = "test",
    protocol: ScoringProtocol = "published",
    report: PathLike | None = None,
    attributes: PathLike | None = None,
    impossible: PathLike | None = None,
    labels: Mapping[str, str] | None = None,
    hold_out_objects: Names = None,
    test_set: TestSet = "combined",
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    device: str = "cpu",
    track: Track = silent,
) -> Evaluated:
    """Score models, with 95% intervals: their places in photos, the objects that they find, or their accuracy on clips.

    `attributes`, `labels`, `hold_out_objects` and `test_set` are as in `check_dataset`.

    Args:
        models: One or more of "accurate", "fast", "centre-gaussian" and model folders. By default "accurate",
            unless there are `predictions`.
        predictions: One or more folders of saved heatmaps, laid out like `GT`, as grey pictures or `.npy` files.
        objects: The dataset marks whole objects: score how many are found and named. That is the default where none
            of its classes is an action, and some are names of objects.
        protocol: How maps are resized for scoring: as in the "published" code of Cross-view-AG and LOCATE, as in
            the "journal" version's, or "averaged" as they shrink.
        report: Write an HTML page here, and the scores as CSV beside it. Only an earlier report is replaced.
        impossible: A CSV of the actions that each object can't offer, in place of the built-in one.
        camera: For clips. A `Camera`, its file, or "fx,fy,cx,cy".
    """
    if protocol not in get_args(ScoringProtocol):
        raise UsageError(f"unknown protocol {protocol!r}; known: {', '.join(get_args(ScoringProtocol))}")
    if page := optional_path(report):
        require_extra("report", "The report", "jinja2", "matplotlib", "sklearn")
        from affordant.evaluation.report.page import check_destination

        check_destination(page)
    folders = [] if predictions is None else list(dict.fromkeys(map(Path, one_or_more(predictions, "folder"))))
    default = [] if folders else ["accurate"]
    names: Sequence[PathLike] = default if models is None else list(dict.fromkeys(one_or_more(models, "model")))
    if not folders and names[0] != photos.CENTRE_GAUSSIAN and read_kind(locate(names[0])) == "recognition":
        return _on_clips(Path(dataset), names, split, page, *read_calibration(camera, depth_unit), device, track)

    (data,) = read_datasets([dataset], labels, hold_out_objects, test_set)
    marked = data.annotated(split)
    saved = [SavedMaps(folder, marked) for folder in folders]
    predictors = [
        None if name == photos.CENTRE_GAUSSIAN else load_grounder(name, device=device).predictor for name in names
    ]
    grounders = [each for each in predictors if each and each.config.objects]
    if objects or _are_objects({each.action for each in marked}, grounders):
        if saved or page or hold_out_objects or len(grounders) < len(predictors):
            raise UsageError(
                "whole objects are scored only for models that know objects, and without --predictions, --report and "
                "--hold-out-objects"
            )
        return _on_objects(dataset, grounders, split, labels or {}, track)
    refused = read_impossible(optional_path(impossible))
    evaluations = photos.evaluate([*saved, *predictors], marked, refused, track, protocol)
    outcome = Evaluated("grounding", [each.summary() for each in evaluations])
    if split == "test" and (setting := agd20k_setting(data)):
        for summary in outcome.summaries:
            summary["published"] = published_record(
                setting, len(evaluations[0].pairs) + len(evaluations[0].empty_truth), protocol
            )
    for each in (each for each in saved if each.unused):
        log.warning("%d heatmaps match no photo that is scored, such as %s", len(each.unused), each.unused[0])
    for message in data.orphans:
        log.warning("Not scored: %s", message)
    outcome.fail(*dict.fromkeys([*evaluations[0].unreadable, *evaluations[0].no_prediction]))
    if page:
        from affordant.evaluation.report.photos import write_report

        write_report(page, data, evaluations, optional_path(attributes) or data.attribute_file)
    return outcome


def _are_objects(classes: set[str], models: Sequence[Predictor]) -> bool:
    is_action = any(classes & set(map(normalise, model.actions)) for model in models)
    return not is_action and any(boxes.names_for(each, model) for each in classes for model in models)


def _on_objects(
    dataset: PathLike, models: Sequence[Predictor], split: Split, labels: Mapping[str, str], track: Track
) -> Evaluated:
    found = read_instances(dataset)
    for message in found.problems:
        log.warning("Not scored: %s", message)
    summaries = boxes.evaluate(models, relabelled(Path(dataset), found, labels).select(split), track)
    outcome = Evaluated("objects", summaries)
    outcome.fail(*summaries[0]["not_scored"]["unreadable"])
    return outcome


def _on_clips(
    dataset: Path,
    names: Sequence[PathLike],
    split: str,
    page: Path | None,
    camera: Camera | None,
    unit: float | None,
    device: str,
    track: Track,
) -> Evaluated:
    models = [load_recogniser(name, device=device) for name in names]
    from affordant.evaluation import clips
    from affordant.recognition.datasets import read_clips

    with scratch_folder() as work:
        data = {
            separation: read_clips(
                dataset,
                work / separation,
                separation=separation,
                camera=camera,
                depth_unit=unit,
                splits=[split],
                track=track,
            )
            for separation in {model.config.separation for model in models}
        }
        evaluations = [clips.evaluate(model, data[model.config.separation], split, track) for model in models]
    baseline = next((each for each in evaluations if each.model.config.method == "appearance-cnn"), None)
    outcome = Evaluated("recognition", [each.summary(baseline) for each in evaluations])
    outcome.fail(*dict.fromkeys(message for each in evaluations for message in each.failures))
    if page:
        from affordant.evaluation.report.clips import write_report

        write_report(page, f"Recognition on {dataset.resolve().name}", evaluations, outcome.summaries)
    return outcome
