"""`affordant evaluate`."""

from pathlib import Path
from typing import Any, Literal

import affordant
from affordant.cli.console import print_json, print_table, say, track
from affordant.cli.options import (
    WHOLE_DATASET,
    AttributeFile,
    CameraSource,
    DatasetOptions,
    DepthUnit,
    Device,
    ImpossibleFile,
    read_camera_options,
)
from affordant.errors import UsageError, require_extra
from affordant.files import read_text
from affordant.runtime.folder import locate, read_kind


def evaluate(
    dataset: Path,
    /,
    *,
    model: list[str] | None = None,
    split: Literal["train", "val", "test"] = "test",
    json: bool = False,
    report: Path | None = None,
    attributes: AttributeFile = None,
    impossible: ImpossibleFile = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    device: Device = "cpu",
    options: DatasetOptions = WHOLE_DATASET,
) -> int:
    """Score models, with 95% intervals: KLD, SIM, NSS and hit on photos, or accuracy on clips.

    Args:
        dataset: The dataset's folder.
        model: accurate (the default), fast, centre-gaussian, or a model folder. Repeat it to compare.
        split: The part of the dataset to score on.
        json: Print one JSON line for each model.
        report: Write an HTML page with all tables and figures here, and the scores as CSV beside it.
    """
    from affordant.datasets.impossible import read_impossible
    from affordant.evaluation import photos as evaluation

    if report:
        require_extra("report", "The report", "jinja2", "matplotlib", "sklearn")
        if report.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"--report {report}: the name must end in .html")
        scores = report.with_suffix(".csv")
        if scores.exists() and not read_text(scores).startswith("model,"):
            raise UsageError(
                f"--report {report}: its scores would overwrite {scores}, which is not an earlier report's"
            )
    names = list(dict.fromkeys(model or ["accurate"]))
    if names[0] != evaluation.CENTRE_GAUSSIAN and read_kind(locate(names[0])) == "recognition":
        from affordant.cli.evaluate_clips import evaluate_clips

        return evaluate_clips(dataset, names, split, *read_camera_options(camera, depth_unit), json, report, device)

    (data,) = options.read(dataset)
    models = [
        None if name == evaluation.CENTRE_GAUSSIAN else affordant.load_grounder(name, device=device).predictor
        for name in names
    ]
    evaluations = evaluation.evaluate(models, data.annotated(split), read_impossible(impossible), track)
    for scored in evaluations:
        (print_json if json else _print_summary)(scored.summary())
    for message in data.orphans:
        say(f"Not scored: {message}")
    for message in dict.fromkeys(evaluations[0].unreadable):
        say(f"error: {message}")
    if report:
        from affordant.evaluation.report.photos import write_report

        write_report(report, data, evaluations, attributes or data.attribute_file)
        say(f"Wrote {report} and {report.with_suffix('.csv')}")
    return int(bool(evaluations[0].unreadable))


def _print_summary(summary: dict[str, Any]) -> None:
    from affordant.evaluation.bootstrap import Estimate
    from affordant.grounding.metrics import Scores

    groups = [("overall", summary["overall"]), ("mean over actions", summary["mean_over_actions"])]
    rows = [
        (name, scores["count"], *(f"{Estimate(**scores[metric]):.3f}" for metric in Scores._fields))
        for name, scores in (*groups, *summary["by_action"].items())
    ]
    print_table(summary["model"], ("", "pairs", "KLD (lower is better)", "SIM", "NSS", "hit"), rows)
    presence = summary["presence"]
    if presence["by_action"]:
        shares = [
            (name, *(f"{kind['offered']:.0%} of {kind['count']}" if kind["count"] else "-" for kind in kinds.values()))
            for name, kinds in (("overall", presence["overall"]), *presence["by_action"].items())
        ]
        print_table("How often the action is offered", ("", "where marked", "where impossible"), shares)
    for cause, pairs in summary["not_scored"].items():
        if pairs:
            print(f"Pairs not scored, {cause.replace('_', ' ')}: {len(pairs)}")
