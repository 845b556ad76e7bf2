"""Scores recognition models, with intervals over subjects."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, InputError
from affordant.evaluation.bootstrap import Estimate, estimate_means
from affordant.progress import Track, silent
from affordant.recognition.config import Head
from affordant.recognition.datasets import ClipSet, LabelledClip
from affordant.recognition.runtime import Recognition, RecognitionModel


@dataclass(frozen=True)
class Evaluation:
    model: RecognitionModel
    results: dict[LabelledClip, Recognition]
    failures: list[str]

    def scored(self, head: Head) -> list[LabelledClip]:
        return [clip for clip in self.results if head in clip.labels]

    def confusion(self, head: Head) -> NDArray[np.int_]:
        """Truth by row and prediction by column. The last column counts clips that got no label."""
        names = [*self.model.config.labels[head], None]
        counts = np.zeros((len(names) - 1, len(names)), int)
        for clip in self.scored(head):
            counts[names.index(clip.labels[head]), names.index(self.results[clip].label(head))] += 1
        return counts

    def summary(self, baseline: "Evaluation | None" = None) -> dict[str, Any]:
        """`baseline` is an appearance model; without one, a model's own appearance scores serve, if it has them."""
        summary: dict[str, Any] = {"model": self.model.name, "clips": len(self.results), "not_scored": self.failures}
        summary["uncertain"] = sum(result.uncertain for result in self.results.values())
        for head, names in self.model.config.labels.items():
            if clips := self.scored(head):
                right = np.array([self.results[clip].label(head) == clip.labels[head] for clip in clips])
                classes = np.array([clip.labels[head] for clip in clips])
                summary[head] = {
                    "accuracy": _share(clips, right),
                    "mean_confidence": float(
                        np.mean([max(self.results[clip].probabilities[head].values()) for clip in clips])
                    ),
                    "by_class": {name: _share(clips, right, classes == name) for name in names if name in classes},
                    "confusion": self.confusion(head).tolist(),
                }
        if "object" in summary and baseline is not self:
            alone = {
                clip.name: result.object if baseline else result.by_appearance
                for clip, result in (baseline or self).results.items()
            }
            clips = [clip for clip in self.scored("object") if clip.name in alone]
            wrong = [
                [guess != clip.labels["object"] for guess in (self.results[clip].object, alone[clip.name])]
                for clip in clips
            ]
            if any(alone.values()) and any(before for _, before in wrong):
                summary["object"]["error_reduction"] = asdict(error_reduction(wrong, [clip.group for clip in clips]))
        return summary


def error_reduction(wrong: Sequence[Sequence[bool]], subjects: Sequence[str]) -> Estimate:
    """The share of a baseline's errors that a model removes. Each row is (the model erred, the baseline erred)."""
    return estimate_means(wrong, subjects, derive=lambda errors: 1 - errors[:1] / errors[1:])[0]


def evaluate(model: RecognitionModel, data: ClipSet, split: str = "test", track: Track = silent) -> Evaluation:
    clips = data.select(split)
    if not any(head in clip.labels for clip in clips for head in model.config.labels):
        raise DatasetError(
            f"{data.root}: its {split} split has no clip labelled with {' or '.join(model.config.labels)}; "
            "a CSV sets it in the column `split`"
        )
    if data.separation != model.config.separation:
        raise DatasetError(f"{data.root}: prepared with --separation {data.separation}, unlike {model.name}")
    check_known(clips, model.config.labels)
    evaluation = Evaluation(model, {}, list(data.failures))
    for clip in track(clips, f"Scoring {model.name}", len(clips)):
        try:
            evaluation.results[clip] = model.recognize_prepared(clip)
        except InputError as error:
            evaluation.failures.append(str(error))
    if not evaluation.results:
        raise DatasetError(f"nothing could be scored: {evaluation.failures[-1]}")
    return evaluation


def check_known(clips: Sequence[LabelledClip], labels: dict[Head, tuple[str, ...]]) -> None:
    for head, names in labels.items():
        for clip in clips:
            if clip.labels.get(head, names[0]) not in names:
                raise DatasetError(
                    f"{clip.name}: training never saw the {head} {clip.labels[head]!r}; it saw: {', '.join(names)}"
                )


def _share(clips: Sequence[LabelledClip], right: NDArray[np.bool_], chosen: Any = slice(None)) -> dict[str, float]:
    groups = np.array([clip.group for clip in clips])[chosen].tolist()
    return {"count": len(groups), **asdict(estimate_means(right[chosen], groups)[0])}
