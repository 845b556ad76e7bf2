"""`evaluate --report` for clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from affordant.evaluation.clips import Evaluation
from affordant.evaluation.report.page import CLIP_COLUMNS, INTERVAL, Cell, Section, Strip, Table, write_page
from affordant.evaluation.report.plots import matrix_plot
from affordant.recognition.config import HEADS, Head

Share: TypeAlias = dict[str, float]  # a mean, its bounds, and perhaps its count


class _Row(NamedTuple):
    place: int  # so that a class may have any name
    name: str


def write_report(
    path: Path, title: str, evaluations: Sequence[Evaluation], summaries: Sequence[dict[str, Any]]
) -> None:
    """Write the page, and the scores beside it with the suffix `.csv`."""
    sections, lines = [], []
    for head in HEADS:
        scored = [(each, _shares(own[head])) for each, own in zip(evaluations, summaries, strict=True) if head in own]
        sections += [_section(head, scored)] if scored else []
        lines += [
            (each.model.name, head, row.name, *(share.get(part, "") for part in ("count", *INTERVAL)))
            for each, shares in scored
            for row, share in shares.items()
        ]
    write_page(path, title, sections, CLIP_COLUMNS, lines)


def _shares(scores: dict[str, Any]) -> dict[_Row, Share]:
    shares = {_Row(0, "all"): scores["accuracy"]} | {_Row(1, name): each for name, each in scores["by_class"].items()}
    if "error_reduction" in scores:
        shares[_Row(2, "error reduction over appearance alone")] = scores["error_reduction"]
    return shares


def _section(head: Head, scored: Sequence[tuple[Evaluation, dict[_Row, Share]]]) -> Section:
    evaluations, columns = zip(*scored, strict=True)
    rows = [[Cell(row.name), *(_cell(each.get(row)) for each in columns)] for row in sorted(set().union(*columns))]
    matrices = [(each.model.name, _confusion(each, head)) for each in evaluations]
    return Section(
        f"{head.capitalize()} recognition",
        "Accuracy, with 95% intervals over subjects.",
        [Table("", ["", *(each.model.name for each in evaluations)], rows)],
        [Strip("Confusion: the true class by row, the predicted one by column", matrices)],
        [
            f"{each.model.name}: {len(each.failures)} not scored. {each.failures[0]}"
            for each in evaluations
            if each.failures
        ],
    )


def _confusion(evaluation: Evaluation, head: Head) -> Image.Image:
    counts = evaluation.confusion(head)
    shares = counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return matrix_plot(shares, evaluation.model.config.labels[head])


def _cell(share: Share | None) -> Cell:
    return Cell(f"{share['mean']:.1%}", f"{share['low']:.0%} to {share['high']:.0%}") if share else Cell("-")
