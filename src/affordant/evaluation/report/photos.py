"""`evaluate --report`: several models side by side, as one HTML page and one CSV file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

from affordant.datasets import Dataset
from affordant.evaluation.photos import Evaluation, summarise
from affordant.evaluation.report.figures import gallery, inner_workings
from affordant.evaluation.report.page import INTERVAL, PHOTO_COLUMNS, Cell, Section, Table, write_page
from affordant.evaluation.subsets import find_subsets
from affordant.grounding.metrics import Scores

Groups: TypeAlias = Mapping[str, Mapping[str, Any]]  # a group's name -> its summary

_METRICS = dict(zip(Scores._fields, ("KLD ↓", "SIM ↑", "NSS ↑", "hit ↑"), strict=True))


def write_report(
    path: Path, dataset: Dataset, evaluations: Sequence[Evaluation], attribute_file: Path | None = None
) -> None:
    """Write the page, and the scores beside it with the suffix `.csv`. All models share the same pairs."""
    subsets = find_subsets([pair.example for pair in evaluations[0].pairs], attribute_file, dataset.examples)

    def breakdown(evaluation: Evaluation) -> dict[str, Groups]:
        pairs = evaluation.pairs
        return {
            "overall": {"all pairs": summarise(pairs), "mean over actions": summarise(pairs, over_actions=True)},
            "subset": {
                subsets.title(name): summarise([pair for pair in pairs if pair.example in members])
                for name, members in subsets.members.items()
                if members
            },
            "action": evaluation.grouped(lambda example: example.action),
            "object": evaluation.grouped(lambda example: example.object or "(none)"),
        }

    scores = {evaluation.model: breakdown(evaluation) for evaluation in evaluations}
    exocentric = dataset.select("train", "exocentric")
    sections = [
        Section(
            "Scores",
            "Means over (photo, action) pairs, with 95% bootstrap intervals over photos. The best is bold.",
            [*_tables(scores, "overall"), _costs(evaluations)],
            notes=[
                f"Not scored, {cause.replace('_', ' ')}: {len(pairs)} pairs, such as "
                + pairs[0].removeprefix(str(dataset.root))
                for cause, pairs in evaluations[0].not_scored.items()
                if pairs
            ],
        ),
        Section(
            "By subset",
            "Big parts cover over 10% of the photo, and small ones under 3%. A computed attribute is an estimate "
            "from the photo and its truth, since no attribute file gave it.",
            list(_tables(scores, "subset")),
        ),
        Section("By action", "Few pairs make an interval too narrow.", list(_tables(scores, "action"))),
        Section("By object", "Few pairs make an interval too narrow.", list(_tables(scores, "object"))),
        Section(
            "Predictions",
            f"Worst first, by the KLD of {evaluations[0].model}. In a difference map, red is predicted but not "
            "marked, and blue is marked but missed.",
            strips=list(gallery(evaluations)),
        ),
    ]
    if strips := [strip for evaluation in evaluations for strip in inner_workings(evaluation, exocentric)]:
        sections.append(Section("Inside the models", "Brighter means more active.", strips=strips))

    columns = [(metric, part) for metric in _METRICS for part in INTERVAL]
    rows = (
        (model, kind, name, summary["count"], *(round(summary[metric][part], 4) for metric, part in columns))
        for model, kinds in scores.items()
        for kind, groups in kinds.items()
        for name, summary in groups.items()
    )
    write_page(path, f"Affordance grounding on {dataset.root.resolve().name}", sections, PHOTO_COLUMNS, rows)


def _tables(scores: Mapping[str, Mapping[str, Groups]], kind: str) -> Iterator[Table]:
    """One row for each group and model, so that the models of a group lie together."""
    rows = []
    for group, first in next(iter(scores.values()))[kind].items():
        summaries = {model: kinds[kind][group] for model, kinds in scores.items()}
        for index, (model, summary) in enumerate(summaries.items()):
            row = [Cell("") if index else Cell(group, f"{first['count']} pairs"), Cell(model)]
            for metric in _METRICS:
                best = (min if metric == "kld" else max)(each[metric]["mean"] for each in summaries.values())
                mean, low, high = summary[metric].values()
                row.append(Cell(f"{mean:.3f}", f"{low:.2f} to {high:.2f}", len(scores) > 1 and mean == best))
            rows.append(row)
    yield Table("", ["", "model", *_METRICS.values()], rows)


def _costs(evaluations: Sequence[Evaluation]) -> Table:
    rows = []
    for evaluation in evaluations:
        if model := evaluation.grounder:
            parameters = model.config.provenance.get("parameters")
            size = f"{parameters / 1e6:.1f} M" if isinstance(parameters, int) else "-"
            texts = (evaluation.model, model.config.method, size, f"{1000 * median(evaluation.seconds):.0f} ms")
            rows.append([Cell(text) for text in texts])
    return Table("Size and speed", ["model", "method", "parameters in training", "median time a photo"], rows)
