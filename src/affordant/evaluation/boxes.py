"""Scores a model's objects against a dataset's own: whether each is found and named, and how many are false."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from affordant.errors import DatasetError, InputError, MissingExtraError, UnknownNameError
from affordant.evaluation.bootstrap import estimate_means
from affordant.evaluation.objects import MATCH
from affordant.grounding.predictor import Predictor
from affordant.io.annotations.instances import AnnotatedPhoto
from affordant.progress import Track, silent
from affordant.structures.boxes import ious
from affordant.structures.vocabulary import names_meant


class _Case(NamedTuple):
    score: str  # which one it counts towards
    labels: set[str]  # a reported object's name may be one for several classes
    photo: Path
    is_right: bool


def names_for(label: str, model: Predictor) -> set[str]:
    """The model's names that `find(label)` would look for. Empty if it doesn't know the word."""
    try:
        return names_meant(label, model.synonyms or {})
    except UnknownNameError:
        return set()


def evaluate(
    models: Sequence[Predictor], photos: Sequence[AnnotatedPhoto], track: Track = silent
) -> list[dict[str, Any]]:
    """Each model's JSON-ready scores. `overall` is of the classes that some model has a name for, or else of all."""
    labels = sorted({each.label for photo in photos for each in photo.instances})
    counted = {label for label in labels if any(names_for(label, model) for model in models)} or set(labels)
    return [_summary(model, photos, labels, counted, track) for model in models]


def _summary(
    model: Predictor, photos: Sequence[AnnotatedPhoto], labels: list[str], counted: set[str], track: Track
) -> dict[str, Any]:
    meant, cases, unreadable = {label: names_for(label, model) for label in labels}, list[_Case](), []
    for photo in track(photos, f"Scoring {model.name}", len(photos)):
        try:
            cases += _cases(model, photo, meant)
        except (InputError, MissingExtraError) as error:
            unreadable.append(str(error))
    if len(unreadable) == len(photos):
        raise DatasetError(f"nothing could be scored: {unreadable[0]}")
    return {
        "model": model.name,
        "overall": _shares([each for each in cases if each.labels & counted]),
        "by_class": {label: _shares([each for each in cases if label in each.labels]) for label in labels},
        "not_in_overall": [label for label in labels if label not in counted],
        "not_scored": {"unreadable": unreadable},
    }


def _cases(model: Predictor, annotated: AnnotatedPhoto, meant: dict[str, set[str]]) -> list[_Case]:
    """Crowds and difficult objects need not be found, and one that is found among them is not false."""
    photo, instances = model.read(annotated.path), annotated.instances
    for instance in instances:
        instance.shapes.check_fits(photo.size)
    reported = model.ground(photo).objects
    boxes = np.reshape([each.box for each in instances], (-1, 4)) * np.tile(photo.size, 2)
    matches, cases = ious(boxes, [each.box for each in reported]) >= MATCH, []
    for instance, row in zip(instances, matches, strict=True):
        if not (instance.is_crowd or instance.is_difficult):
            names = {each.name for each, is_match in zip(reported, row, strict=True) if is_match}
            cases.append(_Case("found", {instance.label}, annotated.path, bool(names)))
            cases.append(_Case("named", {instance.label}, annotated.path, bool(names & meant[instance.label])))
    crowds = {name for each in instances if each.is_crowd for name in meant[each.label]}
    for each, column in zip(reported, matches.T, strict=True):
        labels = {label for label, names in meant.items() if each.name in names}
        if labels and (column.any() or each.name not in crowds):
            cases.append(_Case("precision", labels, annotated.path, bool(column.any())))
    return cases


def _shares(cases: Sequence[_Case]) -> dict[str, dict[str, float] | None]:
    """Each with its 95% interval over photos. None where there is no case."""
    shares: dict[str, dict[str, float] | None] = {}
    for score in ("found", "named", "precision"):
        own = [each for each in cases if each.score == score]
        estimates = estimate_means([each.is_right for each in own], [each.photo for each in own]) if own else []
        shares[score] = {"count": len(own), **asdict(estimates[0])} if own else None
    return shares
