"""Scores a model on marked photos, through the same calls that users make, or the heatmaps that one saved."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from affordant.datasets import Example, by_photo
from affordant.datasets.impossible import Impossible, refused_actions
from affordant.errors import DatasetError, InputError, MissingExtraError
from affordant.evaluation.bootstrap import estimate_means
from affordant.evaluation.owners import OwnerScores, score_owner
from affordant.evaluation.saved import SavedMaps
from affordant.grounding.metrics import Scores, ScoringProtocol, centre_gaussian, score_map
from affordant.grounding.predictor import Predictor
from affordant.io.annotations.shapes import MaskFile
from affordant.io.images import read_photo
from affordant.io.masks import read_mask
from affordant.progress import Track, silent
from affordant.structures.arrays import Floats, Size
from affordant.structures.names import normalise

CENTRE_GAUSSIAN = "centre-gaussian"


@dataclass(frozen=True)
class Pair:
    """One photo and action, scored."""

    example: Example
    scores: Scores


@dataclass(frozen=True)
class Offer:
    """Whether the model offered an action that the photo is marked for, or that its object can't offer."""

    action: str
    is_possible: bool
    present: bool
    example: Example  # the photo's, for this action if it has one


@dataclass
class Evaluation:
    model: str
    grounder: Predictor | None
    protocol: ScoringProtocol = "published"
    saved: SavedMaps | None = None  # in place of a model
    pairs: list[Pair] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    owners: dict[Example, OwnerScores] = field(default_factory=dict)  # if the model knows objects
    seconds: list[float] = field(default_factory=list)  # for each photo, decoding left out
    unreadable: list[str] = field(default_factory=list)  # one message for each pair
    empty_truth: list[str] = field(default_factory=list)
    unknown_action: list[str] = field(default_factory=list)
    no_prediction: list[str] = field(default_factory=list)  # one message for each pair

    @property
    def not_scored(self) -> dict[str, list[str]]:
        causes = {"unreadable": self.unreadable, "empty_truth": self.empty_truth, "unknown_action": self.unknown_action}
        return causes | ({"no_prediction": self.no_prediction} if self.no_prediction else {})

    def fixed_map(self, example: Example) -> Floats:
        """The heatmap where there is no `grounder` to ask."""
        return self.saved.read(example) if self.saved else centre_gaussian()

    def summary(self) -> dict[str, Any]:
        """The JSON-ready scores. Each is a mean with its 95% interval over photos."""
        actions = sorted({offer.action for offer in self.offers})
        return {
            "model": self.model,
            "protocol": self.protocol,
            "overall": summarise(self.pairs),
            "mean_over_actions": summarise(self.pairs, over_actions=True),
            "by_action": self.grouped(lambda example: example.action),
            "presence": {
                "overall": _presence(self.offers),
                "by_action": {name: _presence([o for o in self.offers if o.action == name]) for name in actions},
            },
            "not_scored": self.not_scored,
        }

    def grouped(self, key: Callable[[Example], str]) -> dict[str, dict[str, Any]]:
        groups = defaultdict(list)
        for pair in self.pairs:
            groups[key(pair.example)].append(pair)
        return {name: summarise(groups[name]) for name in sorted(groups)}


def evaluate(
    models: Sequence[Predictor | SavedMaps | None],
    marked: Sequence[Example],
    impossible: Impossible,
    track: Track = silent,
    protocol: ScoringProtocol = "published",
) -> list[Evaluation]:
    """Score models on the same pairs: those that they all have a map for. None stands for the centre Gaussian."""
    known = {example.action for example in marked}
    for model in models:
        if isinstance(model, Predictor) and not model.config.action_blind:
            known &= set(map(normalise, model.actions))
            if not known:
                actions = ", ".join(sorted({example.action for example in marked}))
                raise DatasetError(f"with {model.name}, none of the dataset's actions is known: {actions}")
    asked = [example for example in marked if example.action in known]
    folders = [model for model in models if isinstance(model, SavedMaps)]
    missing = {each: problem for folder in folders for each in asked if (problem := folder.problem(each))}
    groups = by_photo(example for example in asked if example not in missing)
    evaluations = []
    for model in models:
        grounder, saved = (None, model) if isinstance(model, SavedMaps) else (model, None)
        evaluation = Evaluation(model.name if model else CENTRE_GAUSSIAN, grounder, protocol, saved)
        evaluation.no_prediction = list(missing.values())
        evaluation.unknown_action = [str(example.photo) for example in marked if example.action not in known]
        for group in track(groups, f"Scoring {evaluation.model}", len(groups)):
            _score_photo(group, impossible, evaluation)
        if not evaluation.pairs:
            cause = next(iter([*evaluation.unreadable, *missing.values()]), "every mask is empty")
            raise DatasetError(f"nothing could be scored: {cause}")
        evaluations.append(evaluation)
    return evaluations


def _score_photo(group: Sequence[Example], impossible: Impossible, evaluation: Evaluation) -> None:
    model = evaluation.grounder
    try:
        photo = model.read(group[0].photo) if model else read_photo(group[0].photo, min_side=1)
    except (InputError, MissingExtraError) as error:
        evaluation.unreadable += [str(error)] * len(group)
        return
    started = time.perf_counter()
    is_blind = model is None or model.config.action_blind
    asked = [each.action for each in group] if is_blind else None
    result = model.ground(photo, actions=asked) if model else None
    evaluation.seconds.append(time.perf_counter() - started)
    for example in group:
        try:
            truth = read_truth(example, photo.size)
        except InputError as error:
            evaluation.unreadable.append(str(error))
            continue
        heatmap = result[example.action].heatmap if result else evaluation.fixed_map(example)
        if scores := score_map(heatmap, truth, evaluation.protocol):
            evaluation.pairs.append(Pair(example, scores))
        else:
            evaluation.empty_truth.append(str(example.photo))
        if scores and result and result.scene:
            evaluation.owners[example] = score_owner(result, example, truth)
    if result is None or is_blind:
        return
    possible, refused = {example.action: example for example in group}, refused_actions(impossible, group)
    for action, affordance in result.items():
        if (name := normalise(action)) in possible.keys() | refused:
            evaluation.offers.append(Offer(name, name in possible, affordance.present, possible.get(name, group[0])))


def read_truth(example: Example, size: Size) -> Floats:
    """A mask file as it is stored, and shapes at `size`, which is the upright photo's."""
    assert example.annotation
    if not isinstance(example.annotation, MaskFile):
        return example.annotation.render(size)
    stored = read_mask(example.annotation.path)
    if stored.shape[::-1] != size:
        example.annotation.render(size)  # refuses a mask that lies on its side
    return stored


def summarise(pairs: Sequence[Pair], over_actions: bool = False) -> dict[str, Any]:
    estimates = estimate_means(
        [pair.scores for pair in pairs],
        [pair.example.photo_key for pair in pairs],
        [pair.example.action for pair in pairs] if over_actions else None,
    )
    return {"count": len(pairs), **dict(zip(Scores._fields, map(asdict, estimates), strict=True))}


def _presence(offers: Sequence[Offer]) -> dict[str, Any]:
    record = {}
    for name, is_possible in (("marked", True), ("impossible", False)):
        answers = [offer.present for offer in offers if offer.is_possible == is_possible]
        record[name] = {"count": len(answers), "offered": float(np.mean(answers)) if answers else None}
    return record
