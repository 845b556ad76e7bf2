"""`affordant evaluate` for recognition models."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import affordant
from affordant.cli.console import print_json, print_table, say, track
from affordant.structures.camera import Camera


def evaluate_clips(
    dataset: Path,
    names: list[str],
    split: str,
    camera: Camera | None,
    unit: float | None,
    json: bool,
    report: Path | None,
    device: str,
) -> int:
    models = [affordant.load_recogniser(name, device=device) for name in names]
    from affordant.evaluation.clips import evaluate
    from affordant.recognition.datasets import read_clips

    with TemporaryDirectory() as work:
        data = {
            separation: read_clips(
                dataset,
                Path(work, separation),
                separation=separation,
                camera=camera,
                depth_unit=unit,
                splits=[split],
                track=track,
            )
            for separation in {model.config.separation for model in models}
        }
        evaluations = [evaluate(model, data[model.config.separation], split, track) for model in models]
    baseline = next((each for each in evaluations if each.model.config.method == "appearance-cnn"), None)
    summaries = [each.summary(baseline) for each in evaluations]
    for summary in summaries:
        (print_json if json else _print_summary)(summary)
    failures = dict.fromkeys(message for each in evaluations for message in each.failures)
    for message in failures:
        say(f"error: {message}")
    if report:
        from affordant.evaluation.report.clips import write_report

        write_report(report, f"Recognition on {dataset.resolve().name}", evaluations, summaries)
        say(f"Wrote {report} and {report.with_suffix('.csv')}")
    return int(bool(failures))


def _print_summary(summary: dict[str, Any]) -> None:
    for head in ("object", "affordance"):
        if scores := summary.get(head):
            shares = [("all", scores["accuracy"]), *scores["by_class"].items()]
            if "error_reduction" in scores:
                shares.append(("error reduction over appearance alone", scores["error_reduction"]))
            rows = [
                (name, each.get("count", ""), "{mean:.1%} [{low:.1%}, {high:.1%}]".format(**each))
                for name, each in shares
            ]
            print_table(f"{summary['model']}: {head}", ("", "clips", "accuracy"), rows)
    print(f"Uncertain: {summary['uncertain']} of {summary['clips']}. Not scored: {len(summary['not_scored'])}.")
