"""`evaluate --report`: several models side by side, as one HTML page and one CSV file."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from pathlib import Path

from affordant.datasets import Dataset, Example
from affordant.evaluation.bootstrap import LEAST_GROUPS
from affordant.evaluation.photos import Evaluation
from affordant.evaluation.report import gallery
from affordant.evaluation.report.cases import MAP_SCORES, SHARE_SCORES, Case, Group, Score
from affordant.evaluation.report.conclusion import by_merit, conclude
from affordant.evaluation.report.figures import inner_workings
from affordant.evaluation.report.page import PHOTO_COLUMNS, Section, write_page
from affordant.evaluation.report.tables import costs_table, csv_rows, differences_table, means_table
from affordant.evaluation.subsets import BIG_ABOVE, SMALL_BELOW, find_subsets

_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_FEW = f"A row of under {LEAST_GROUPS} photos gets no interval and no bold."


def write_report(
    path: Path, dataset: Dataset, evaluations: Sequence[Evaluation], attribute_file: Path | None = None
) -> None:
    """Write the page, and the scores beside it with the suffix `.csv`. All models share the same pairs."""
    everything = Group.of(evaluations)
    split, order = _SPLITS[everything.pairs[0].example.split], by_merit(everything)
    counts = Counter(case.action for case in everything.pairs)
    common = {action for action, count in counts.items() if count >= LEAST_GROUPS}
    over_all = everything.where("overall", "mean over actions", lambda case: case.action in counts, by_action=True)
    name = f"mean over the {len(common)} actions with {LEAST_GROUPS} or more pairs"
    over_common = [everything.where("overall", name, lambda case: case.action in common, True)] * (len(common) > 1)

    subsets = find_subsets([case.example for case in everything.pairs], attribute_file, dataset.examples)
    by_subset = [
        everything.where("subset", subsets.title(name), partial(_is_among, members))
        for name, members in subsets.members.items()
        if members
    ]
    by_action = _split_by(everything, "action", lambda case: case.action)
    by_object = _split_by(everything, "object", lambda case: case.example.object or "(none)")

    shares = [score for score in SHARE_SCORES if everything.ranked(score)]
    sections = [
        Section(
            "Scores",
            f"Means over the (photo, action) pairs of the {split} split, with 95% intervals over photos, under the "
            f"{evaluations[0].protocol} protocol. Bold marks a model that beats every other beyond noise, photo by "
            "photo. It can do so even where these intervals overlap, since the same photos are hard for all.",
            [means_table([everything, *over_common], MAP_SCORES)],
            notes=[*_meanings(MAP_SCORES), *_not_scored(evaluations[0], dataset.root)],
        ),
        *_paired(everything, order),
        *_shares(everything, shares),
        *_pictures([next(each for each in evaluations if each.model == model) for model in order]),
        Section(
            "By action",
            f"{_FEW} Among many rows, one bold in twenty is chance.",
            [means_table(by_action, scores) for scores in (MAP_SCORES, shares) if scores],
        ),
        Section("By object", _FEW, [means_table(by_object, MAP_SCORES)]),
        Section(
            "By subset",
            f"Big parts cover over {BIG_ABOVE:.0%} of the photo, and small ones under {SMALL_BELOW:.0%}. A computed "
            "attribute is an estimate from the photo and its truth, since no attribute file gave it.",
            [means_table(by_subset, MAP_SCORES)],
        ),
    ]
    if any(each.grounder for each in evaluations):
        sections.append(Section("Size and speed", "The time leaves decoding out.", [costs_table(evaluations)]))
    exocentric = dataset.select("train", "exocentric")
    if strips := [strip for evaluation in evaluations for strip in inner_workings(evaluation, exocentric)]:
        sections.append(Section("Inside the models", "Brighter means more active.", strips=strips))

    rows = csv_rows([everything, over_all, *over_common, *by_subset, *by_action, *by_object], order[0], dataset.root)
    title = f"Affordance grounding: the {split} split of {dataset.root.resolve().name}"
    write_page(path, title, sections, PHOTO_COLUMNS, rows, conclude(everything, split))


def _is_among(examples: Container[Example], case: Case) -> bool:
    return case.example in examples


def _split_by(everything: Group, kind: str, key: Callable[[Case], str]) -> list[Group]:
    def named(name: str) -> Group:
        return everything.where(kind, name, lambda case: key(case) == name)

    return list(map(named, sorted(set(map(key, everything.pairs)))))


def _paired(everything: Group, order: Sequence[str]) -> Iterator[Section]:
    if len(order) > 1:
        text = (
            "Each pair's score under one model minus its score under the other, with the 95% interval of the mean. "
            "A difference is beyond noise, and bold, if that leaves out 0."
        )
        yield Section("Photo by photo", text, [differences_table(everything, order[0], order[1:])])


def _shares(everything: Group, scores: Sequence[Score]) -> Iterator[Section]:
    if scores:
        text = "The scores above say where an action happens. These say whether it is there at all, and on what."
        yield Section("Presence and objects", text, [means_table([everything], scores)], notes=_meanings(scores))


def _pictures(ranked: Sequence[Evaluation]) -> Iterator[Section]:
    key = "The marked part is green, a model's heat is yellow, and its strongest point is red."
    if strips := list(gallery.most_different(*ranked[:2])) if len(ranked) > 1 else []:
        yield Section("Largest differences", f"By KLD, between the two best models. {key}", strips=strips)
    for each in ranked:
        text = "By KLD. In a difference map, red is predicted but not marked, and blue is marked but missed."
        yield Section(
            f"The worst of {each.model}",
            f"{text} {key}" if len(ranked) == 1 else text,
            strips=list(gallery.worst(each)),
        )
    if strips := list(gallery.typical(ranked)):
        yield Section("Typical pairs", f"Evenly from good to bad, by the KLD of {ranked[0].model}.", strips=strips)


def _meanings(scores: Sequence[Score]) -> list[str]:
    return [f"{score.title}: {score.meaning}" for score in scores]


def _not_scored(evaluation: Evaluation, root: Path) -> list[str]:
    return [
        f"Not scored, {cause.replace('_', ' ')}: {len(pairs)} pairs, such as {pairs[0].removeprefix(str(root))}"
        for cause, pairs in evaluation.not_scored.items()
        if pairs
    ]
