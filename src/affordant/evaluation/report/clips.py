"""`evaluate --report` for clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affordant.evaluation.clips import Evaluation
from affordant.evaluation.report.page import CLIP_COLUMNS, Cell, Section, Strip, Table, write_page
from affordant.evaluation.report.plots import matrix_plot
from affordant.recognition.config import HEADS


def write_report(
    path: Path, title: str, evaluations: Sequence[Evaluation], summaries: Sequence[dict[str, Any]]
) -> None:
    """Write the page, and the scores beside it with the suffix `.csv`."""
    sections, lines = [], []
    for head in HEADS:
        scored = [
            (each, summary[head]) for each, summary in zip(evaluations, summaries, strict=True) if head in summary
        ]
        if not scored:
            continue
        columns = [
            {
                "all": scores["accuracy"],
                **scores["by_class"],
                "error reduction over appearance alone": scores.get("error_reduction"),
            }
            for _, scores in scored
        ]
        names = [
            name
            for name in dict.fromkeys(name for column in columns for name in column)
            if any(c.get(name) for c in columns)
        ]
        models = [each.model.name for each, _ in scored]
        rows = [[Cell(name), *(_cell(column.get(name)) for column in columns)] for name in names]
        lines += [
            (model, head, name, *(value.get(part, "") for part in ("count", "mean", "low", "high")))
            for model, column in zip(models, columns, strict=True)
            for name, value in column.items()
            if value
        ]
        matrices = []
        for each, _ in scored:
            counts = each.confusion(head)
            shares = counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            matrices.append((each.model.name, matrix_plot(shares, each.model.config.labels[head])))
        sections.append(
            Section(
                f"{head.capitalize()} recognition",
                "Accuracy, with 95% bootstrap intervals over subjects. With few subjects they are too narrow.",
                [Table("", ["", *models], rows)],
                [Strip("Confusion: the true class by row, the predicted one by column", matrices)],
                [
                    f"{each.model.name}: {len(each.failures)} not scored. {each.failures[0]}"
                    for each, _ in scored
                    if each.failures
                ],
            )
        )
    write_page(path, title, sections, CLIP_COLUMNS, lines)


def _cell(share: dict[str, float] | None) -> Cell:
    return Cell(f"{share['mean']:.1%}", f"{share['low']:.0%} to {share['high']:.0%}") if share else Cell("-")
