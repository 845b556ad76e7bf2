"""The scores of photos as the page's tables, and as the rows of its CSV file."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from statistics import median

from affordant.evaluation.bootstrap import LEAST_GROUPS, Estimate
from affordant.evaluation.photos import Evaluation
from affordant.evaluation.report.cases import MAP_SCORES, SHARE_SCORES, Group, Score
from affordant.evaluation.report.page import Cell, Table

_SCORES = (*MAP_SCORES, *SHARE_SCORES)


def means_table(groups: Sequence[Group], scores: Sequence[Score]) -> Table:
    """One row for each group and model, so that the models of a group lie together."""
    rows = []
    for group in groups:
        best, count = [group.clear_best(score) for score in scores], len(group.pairs)
        models = [model for model, own in group.values.items() if any(own[score.key] for score in scores)]
        for index, model in enumerate(models):
            label = Cell("") if index else Cell(group.name, f"{count} pair{'s' * (count != 1)}")
            cells = (_mean_cell(group, model, score, model == each) for score, each in zip(scores, best, strict=True))
            rows.append([label, Cell(model), *cells])
    return Table("", ["", "model", *map(_heading, scores)], rows, labels=2)


def differences_table(group: Group, leader: str, others: Sequence[str]) -> Table:
    rows = []
    for other in others:
        for score in _SCORES:
            if difference := group.difference(leader, other, score):
                mean, low, high = astuple(difference.estimate)
                bounds = f"{low:+.3f} to {high:+.3f}" if math.isfinite(low) else "too few photos"
                verdict = {1: leader, -1: other, 0: "within noise"}[difference.verdict]
                rows.append(
                    [
                        Cell(other if score is _SCORES[0] else ""),
                        Cell(_heading(score)),
                        Cell(f"{mean:+.3f}", bounds, bool(difference.verdict)),
                        *(Cell(str(count)) for count in (difference.better, difference.worse, difference.compared)),
                        Cell(verdict),
                    ]
                )
    header = [f"{leader} minus", "score", "difference", "better in", "worse in", "of", "the better"]
    return Table("", header, rows, labels=2)


def costs_table(evaluations: Sequence[Evaluation]) -> Table:
    rows = []
    for evaluation in evaluations:
        if model := evaluation.grounder:
            parameters = model.config.provenance.get("parameters")
            size = f"{parameters / 1e6:.1f} M" if isinstance(parameters, int) else "-"
            texts = (evaluation.model, model.config.method, size, f"{1000 * median(evaluation.seconds):.0f} ms")
            rows.append([Cell(text) for text in texts])
    return Table("", ["model", "method", "parameters in training", "median time a photo"], rows, labels=2)


def csv_rows(groups: Sequence[Group], leader: str, root: Path) -> Iterator[list[object]]:
    """Each group's means, the leader's differences over the first group, and that group's pairs one by one."""
    everything = groups[0]
    for model in everything.values:
        for group in groups:
            yield _row([model, group.kind, group.name, len(group.pairs)], [group.mean(model, x) for x in _SCORES])
    for other in (model for model in everything.values if model != leader):
        differences = (everything.difference(leader, other, score) for score in _SCORES)
        start = [leader, "difference", f"minus {other}", len(everything.pairs)]
        yield _row(start, [each.estimate if each else None for each in differences])
    for model, scores in everything.values.items():
        for case in everything.pairs:
            values = (scores[score.key].get(case) for score in _SCORES)
            photo = case.example.photo
            start = [model, "photo", (photo.relative_to(root) if photo.is_relative_to(root) else photo).as_posix(), 1]
            alone = [None if each is None else Estimate(each, -math.inf, math.inf) for each in values]
            yield _row(start, alone, case.action, case.example.object)


def _row(
    start: Sequence[object], estimates: Sequence[Estimate | None], action: str = "", kind: str = ""
) -> list[object]:
    numbers = (number for each in estimates for number in (astuple(each) if each else [math.nan] * 3))
    return [*start, *(round(each, 4) if math.isfinite(each) else "" for each in numbers), action, kind]


def _mean_cell(group: Group, model: str, score: Score, is_best: bool) -> Cell:
    if not (estimate := group.mean(model, score)):
        return Cell("-")
    is_enough = len({case.example.photo_key for case in group.values[model][score.key]}) >= LEAST_GROUPS
    is_spread = not math.isclose(estimate.low, estimate.high)  # a bootstrap of equal values says nothing
    return Cell(
        f"{estimate.mean:.3f}", f"{estimate.low:.2f} to {estimate.high:.2f}" * (is_enough and is_spread), is_best
    )


def _heading(score: Score) -> str:
    return f"{score.title} {'↑' if score.sign > 0 else '↓'}"
