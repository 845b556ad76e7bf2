"""Each model's value of each score, case by case, so that models can be compared on the same cases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from affordant.datasets import Example
from affordant.evaluation.bootstrap import Estimate, estimate_difference, estimate_means
from affordant.evaluation.photos import Evaluation


class Score(NamedTuple):
    key: str
    title: str
    sign: int  # 1 if more is better, and -1 if less is
    meaning: str


MAP_SCORES = (
    Score("kld", "KLD", -1, "how much of the marked part the heatmap fails to cover. 0 is perfect."),
    Score("sim", "SIM", 1, "how much the heatmap and the mark overlap, from 0 to 1."),
    Score("nss", "NSS", 1, "how far the heat on the part stands out, in standard deviations. 0 is chance."),
    Score("hit", "hit", 1, "the share of pairs whose strongest point is on the part."),
)
SHARE_SCORES = (
    Score("offered", "offered", 1, "the share of marked actions that the model says are present."),
    Score("wrongly_offered", "wrongly offered", -1, "the same for actions that the photo's object can't offer."),
    Score("found", "object found", 1, "the share of marked parts of which one object's outline holds at least half."),
    Score("named", "object named", 1, "and that object has the dataset's name for it, if the model knows that name."),
)


class Case(NamedTuple):
    """An action in a photo. One that the photo can't offer has the photo's first example."""

    example: Example
    action: str


Values: TypeAlias = Mapping[Case, float]


class Difference(NamedTuple):
    """One model's score minus another's, on the cases that both have."""

    estimate: Estimate
    better: int  # cases
    worse: int
    compared: int
    verdict: int  # 1 if the first is better beyond noise, -1 if it is worse, and else 0


@dataclass(frozen=True)
class Group:
    """The cases of one row of a table."""

    kind: str
    name: str
    values: Mapping[str, Mapping[str, Values]]  # by model, then by score's key
    by_action: bool = False  # each action counts the same, however many cases it has

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation]) -> "Group":
        return cls("overall", "all pairs", {each.model: _values(each) for each in evaluations})

    def where(self, kind: str, name: str, keeps: Callable[[Case], bool], by_action: bool = False) -> "Group":
        values = {
            model: {key: {case: x for case, x in own.items() if keeps(case)} for key, own in scores.items()}
            for model, scores in self.values.items()
        }
        return Group(kind, name, values, by_action)

    @property
    def pairs(self) -> list[Case]:
        return list(next(iter(self.values.values()))["kld"])

    def mean(self, model: str, score: Score) -> Estimate | None:
        if not (own := self.values[model][score.key]):
            return None
        return estimate_means(list(own.values()), *self._keys(list(own)))[0]

    def difference(self, model: str, other: str, score: Score) -> Difference | None:
        ours, theirs = self.values[model][score.key], self.values[other][score.key]
        if not (shared := [case for case in ours if case in theirs]):
            return None
        differences = np.array([ours[case] - theirs[case] for case in shared])
        estimate, gains = estimate_difference(differences, *self._keys(shared)), score.sign * differences
        verdict = score.sign * ((estimate.low > 0) - (estimate.high < 0))
        return Difference(estimate, int((gains > 0).sum()), int((gains < 0).sum()), len(shared), verdict)

    def clear_best(self, score: Score) -> str | None:
        """The model that is better than every other beyond noise, if there is one."""
        if len(ranked := self.ranked(score)) < 2:
            return None
        differences = (self.difference(ranked[0], other, score) for other in ranked[1:])
        return ranked[0] if all(each and each.verdict > 0 for each in differences) else None

    def ranked(self, score: Score) -> list[str]:
        """The models that have this score, the best first."""
        means = dict(self._means(score))
        return sorted(means, key=lambda model: -score.sign * means[model])

    def _means(self, score: Score) -> Iterator[tuple[str, float]]:
        for model, scores in self.values.items():
            classes: dict[str, list[float]] = {}
            for case, value in scores[score.key].items():
                classes.setdefault(case.action if self.by_action else "", []).append(value)
            if classes:
                yield model, float(np.mean([np.mean(each) for each in classes.values()]))

    def _keys(self, cases: Sequence[Case]) -> tuple[list[bytes], list[str] | None]:
        return [each.example.photo_key for each in cases], [each.action for each in cases] if self.by_action else None


def _values(evaluation: Evaluation) -> dict[str, dict[Case, float]]:
    values: dict[str, dict[Case, float]] = {score.key: {} for score in (*MAP_SCORES, *SHARE_SCORES)}
    for pair in evaluation.pairs:
        owner = evaluation.owners.get(pair.example)
        for key, value in (pair.scores._asdict() | (owner._asdict() if owner else {})).items():
            if value is not None:
                values[key][Case(pair.example, pair.example.action)] = float(value)
    for offer in evaluation.offers:
        key = "offered" if offer.is_possible else "wrongly_offered"
        values[key][Case(offer.example, offer.action)] = float(offer.present)
    return values
