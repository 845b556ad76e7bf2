"""One training on clips, its check, and its stored scores for the test clips."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, InputError
from affordant.evaluation.clips import check_known
from affordant.files import write_json
from affordant.methods import FOR_CLIPS
from affordant.methods.base.recognition import RecognitionMethod, RecognitionSettings
from affordant.methods.recognition_paper.gst import Sequences
from affordant.methods.recognition_paper.vgg import PaperNetwork
from affordant.recognition.config import Head
from affordant.recognition.datasets import ClipSet, LabelledClip
from affordant.recognition.runtime import RecognitionModel
from affordant.training.loop import start, try_step
from affordant.training.workspace import Workspace
from affordant.workflows.reproduction.plan import FORMAT_VERSION, Request, Run
from affordant.workflows.training.clips import choose_data, fit_method, write_trained
from affordant.workflows.training.fingerprints import clip_fingerprint

log = logging.getLogger(__name__)

LAST_FRAME = "object, by the last frame"
Logits = dict[str, list[float]]  # by label


@dataclass(frozen=True, kw_only=True)
class Scores:
    """`scores.json`. A clip that got no label has no logits, and counts as wrong."""

    format_version: int = FORMAT_VERSION
    labels: dict[Head, tuple[str, ...]]
    logits: dict[str, Logits] = field(default_factory=dict)  # by clip

    def right(self, clips: Sequence[LabelledClip], head: Head, output: str | None = None) -> NDArray[np.bool_]:
        found = (self.logits.get(clip.name, {}).get(output or head) for clip in clips)
        guesses = (logits and self.labels[head][np.argmax(logits)] for logits in found)
        return np.array([guess == clip.labels[head] for guess, clip in zip(guesses, clips, strict=True)])

    def told_the_affordance(self, training: Sequence[LabelledClip], test: Sequence[LabelledClip]) -> "Scores":
        """The oracle: each object's logit gains the log of how often that object has the clip's true affordance."""
        names = self.labels["object"]
        pairs = {affordance: np.zeros(len(names)) for affordance in self.labels["affordance"]}
        for clip in training:
            pairs[clip.labels["affordance"]][names.index(clip.labels["object"])] += 1
        totals = np.sum(list(pairs.values()), axis=0)
        told = {
            clip.name: {
                "object": (np.log(pairs[clip.labels["affordance"]] / totals + 1e-9) + logits["object"]).tolist()
            }
            for clip in test
            if (logits := self.logits.get(clip.name)) and "affordance" in clip.labels
        }
        return replace(self, logits=told)


def plan_run(request: Request, name: str, clips: ClipSet, method: str, exported: bool = False, **own: object) -> Run:
    """The network is scored in PyTorch or, if `exported`, as the model that `recognize` would load."""
    settings = request.settings(FOR_CLIPS.find(method).presets, **own)
    splits = [clips.select(split) for split in ("train", "val", "test")]
    digest = clip_fingerprint(
        f"{method} {exported} {[clip.name for clip in splits[2]]}", settings, splits[0], splits[1] + splits[2]
    )
    result = request.folder / f"{method.rpartition(':')[2]}-{digest[:10]}" / "scores.json"
    job = (request, clips, method, settings)
    return Run(name, result, partial(_check, *job), partial(_execute, *job, exported, result))


def _check(request: Request, clips: ClipSet, method: str, settings: RecognitionSettings) -> None:
    kind, test = FOR_CLIPS.find(method), clips.select("test")
    data, validation = choose_data(clips, kind, request.features)
    for head in data.labels:
        if not any(head in clip.labels for clip in test):
            raise DatasetError(f"{clips.root}: its test split has no clip with an {head} label")
    check_known(test, data.labels)
    if issubclass(kind, PaperNetwork):
        network = kind(settings, data)  # type: ignore[arg-type]
        network.check([*data.clips, *validation])
        try_step(network, network, settings, start(request.device))
    else:  # building the default is most of its training
        data.clips[0].streams()


def _execute(
    request: Request, clips: ClipSet, method: str, settings: RecognitionSettings, exported: bool, result: Path
) -> None:
    out = result.with_name("model")
    workspace = Workspace(out, request.features, overwrite=True)
    trained = fit_method(clips, method, settings, workspace, request.device, request.track)
    score: Callable[[LabelledClip], Logits]
    if exported:
        write_trained(trained, clips, method, workspace, out)
        score = partial(_by_model, RecognitionModel(out))
    else:
        score = partial(_by_network, trained.network.to(start(request.device).device))
    scores, test = Scores(labels=trained.data.labels), clips.select("test")
    for clip in request.track(test, "Scoring", len(test)):
        try:
            scores.logits[clip.name] = score(clip)
        except (DatasetError, InputError) as error:
            log.warning("Counted as wrong: %s", error)
    write_json(result, scores)
    workspace.clean_up()


def _by_model(model: RecognitionModel, clip: LabelledClip) -> Logits:
    result = model.recognize_prepared(clip)
    chances = result.probabilities if result.familiar else {}
    return {head: np.log(np.maximum(list(each.values()), 1e-30)).tolist() for head, each in chances.items()}


def _by_network(network: RecognitionMethod, clip: LabelledClip) -> Logits:
    outputs = network.predict([clip])
    logits: Logits = {head: outputs[f"{head}_logits"][0].tolist() for head in network.data.labels}
    if isinstance(network, Sequences):
        by_last_frame = network.predict([clip], partial(network.decided, "last-frame"))
        logits[LAST_FRAME] = by_last_frame["object_logits"][0].tolist()
    return logits
