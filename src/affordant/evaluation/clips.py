"""Scores recognition models, with intervals over subjects."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, InputError
from affordant.evaluation.bootstrap import Estimate
from affordant.evaluation.subjects import error_reduction, estimate_accuracy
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
        summary |= {head: self._scores(head) for head in self.model.config.labels if self.scored(head)}
        if "object" in summary and baseline is not self and (reduction := self._error_reduction(baseline)):
            summary["object"]["error_reduction"] = asdict(reduction)
        return summary

    def _scores(self, head: Head) -> dict[str, Any]:
        def accuracy(clips: Sequence[LabelledClip]) -> dict[str, float]:
            is_right = [self.results[clip].label(head) == clip.labels[head] for clip in clips]
            return {"count": len(clips), **asdict(estimate_accuracy(is_right, [clip.group for clip in clips]))}

        clips = self.scored(head)
        classes = {
            name: [each for each in clips if each.labels[head] == name] for name in self.model.config.labels[head]
        }
        return {
            "accuracy": accuracy(clips),
            "mean_confidence": float(np.mean([max(self.results[clip].probabilities[head].values()) for clip in clips])),
            "by_class": {name: accuracy(own) for name, own in classes.items() if own},
            "confusion": self.confusion(head).tolist(),
        }

    def _error_reduction(self, baseline: "Evaluation | None") -> Estimate | None:
        """None if appearance alone gives no answers, or makes no errors."""
        results = (baseline or self).results.items()
        alone = {clip.name: result.object if baseline else result.by_appearance for clip, result in results}
        clips = [clip for clip in self.scored("object") if clip.name in alone]
        was_right = [alone[clip.name] == clip.labels["object"] for clip in clips]
        if all(was_right) or not any(alone.values()):
            return None
        is_right = [self.results[clip].object == clip.labels["object"] for clip in clips]
        return error_reduction(is_right, was_right, [clip.group for clip in clips])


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
