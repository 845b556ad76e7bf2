"""`affordant evaluate`."""

import math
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
)
from affordant.evaluation.published import three_decimals
from affordant.grounding.metrics import Scores, ScoringProtocol


def evaluate(
    dataset: Path,
    /,
    *,
    model: list[str] | None = None,
    predictions: list[Path] | None = None,
    objects: bool = False,
    split: Literal["train", "val", "test"] = "test",
    protocol: ScoringProtocol = "published",
    json: bool = False,
    report: Path | None = None,
    attributes: AttributeFile = None,
    impossible: ImpossibleFile = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    device: Device = "cpu",
    options: DatasetOptions = WHOLE_DATASET,
) -> int:
    """Score models, with 95% intervals: their places in photos, the objects that they find, or their accuracy on clips.

    Args:
        dataset: The dataset's folder.
        model: accurate (the default), fast, centre-gaussian, or a model folder. Repeat it to compare.
        predictions: A folder of saved heatmaps, laid out like GT, as grey pictures or .npy files. Repeat it, or add
            --model, to compare.
        objects: The dataset marks whole objects: score how many are found and named. That is the default where none
            of its classes is an action, and some are names of objects.
        split: The part of the dataset to score on.
        protocol: How maps are resized for scoring: as in the published code of Cross-view-AG and LOCATE, as in the
            journal version's, or averaged as they shrink.
        json: Print one JSON line for each model.
        report: Write an HTML page with all tables and figures here, and the scores as CSV beside it.
    """
    outcome = affordant.evaluate(
        dataset,
        model,
        predictions=predictions,
        objects=objects,
        split=split,
        protocol=protocol,
        report=report,
        attributes=attributes,
        impossible=impossible,
        camera=camera,
        depth_unit=depth_unit,
        device=device,
        track=track,
        **options.arguments,
    )
    tables = {"grounding": _print_photo_scores, "objects": _print_object_scores, "recognition": _print_clip_scores}
    show = print_json if json else tables[outcome.kind]
    for summary in outcome.summaries:
        show(summary)
    if not json and (published := outcome.summaries[0].get("published")):
        _print_published(published)
    if report:
        say(f"Wrote {report} and {report.with_suffix('.csv')}")
    return int(bool(outcome.errors))


def _print_photo_scores(summary: dict[str, Any]) -> None:
    from affordant.evaluation.bootstrap import Estimate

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


def _print_object_scores(summary: dict[str, Any]) -> None:
    rows = [
        (
            name + " *" * (name in summary["not_in_overall"]),
            scores["found"]["count"] if scores["found"] else 0,
            *(_share(each) if each else "-" for each in scores.values()),
        )
        for name, scores in (("overall", summary["overall"]), *summary["by_class"].items())
    ]
    print_table(summary["model"], ("", "objects", "found", "named", "precision"), rows)
    if summary["not_in_overall"]:
        print("* No model has this name, so overall leaves it out. --label CLASS=NAME gives it another.", end="\n\n")


def _print_published(published: dict[str, Any]) -> None:
    rows = [
        (each["name"], each["learns_from"], *(three_decimals(each[metric]) for metric in ("kld", "sim", "nss")))
        for each in published["scores"]
    ]
    print_table(f"Published on AGD20K, {published['setting']}", ("", "learns from", "KLD", "SIM", "NSS"), rows)
    print(published["caveat"])


def _print_clip_scores(summary: dict[str, Any]) -> None:
    for head in ("object", "affordance"):
        if scores := summary.get(head):
            shares = [("all", scores["accuracy"]), *scores["by_class"].items()]
            if "error_reduction" in scores:
                shares.append(("error reduction over appearance alone", scores["error_reduction"]))
            rows = [(name, each.get("count", ""), _share(each)) for name, each in shares]
            print_table(f"{summary['model']}: {head}", ("", "clips", "accuracy"), rows)
    print(f"Uncertain: {summary['uncertain']} of {summary['clips']}. Not scored: {len(summary['not_scored'])}.")


def _share(estimate: dict[str, float]) -> str:
    """A bootstrap of equal values has no width, which would pass for certainty."""
    interval = " [{low:.1%}, {high:.1%}]" * (not math.isclose(estimate["low"], estimate["high"]))
    return ("{mean:.1%}" + interval).format(**estimate)
