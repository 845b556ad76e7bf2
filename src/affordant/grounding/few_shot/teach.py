"""From a model and annotated photos to a new model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
from onnx import ModelProto

from affordant.datasets.marked import Marked
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.grounding.few_shot.fingerprint import find_photo, fingerprint
from affordant.grounding.few_shot.graph import FITTED, Fitted, few_shot_graph
from affordant.grounding.few_shot.storage import read_support, write_support
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet, channel_gains
from affordant.grounding.few_shot.targets import Targets
from affordant.grounding.metrics import score_map
from affordant.grounding.predictor import Prediction, Predictor
from affordant.io.annotations.shapes import Annotation
from affordant.progress import Track, silent
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.folder import LESSONS_FILE, NETWORK_FILE, UNTAUGHT_FILE, Taught, Teaching
from affordant.runtime.graphs import chain, from_bytes
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats
from affordant.structures.names import normalise
from affordant.structures.peak import as_heatmap
from affordant.structures.photo import Photo

log = logging.getLogger(__name__)

MAX_EXAMPLES = 2000
MAX_NAME_LENGTH = 200
ENOUGH_EXAMPLES = 3


class Teacher:
    """Holds what a model has been taught so far. The model itself is never changed."""

    def __init__(self, model: Predictor, fitted: Fitted = FITTED) -> None:
        config = model.config
        if config.encoder is None or config.action_blind:
            raise UsageError(
                f"{model.name}: can't be taught, since it has a backbone of its own or ignores the action. "
                "Start from accurate, fast, or a supervised or watch model."
            )
        if config.zero_shot:
            raise UsageError(f"{model.name}: teach it first, and add parts afterwards")
        self._model, self._fitted, self._gains = model, fitted, channel_gains(config.encoder)
        self.base, self._earlier = model, {}
        if config.teaching:
            untaught = replace(config, labels=config.teaching.base_labels, teaching=None)
            self.base = model.derived(config=untaught, files={NETWORK_FILE: model.bundle.file(UNTAUGHT_FILE)})
            actions, name = [each.action for each in config.teaching.actions], f"{model.name}: its {LESSONS_FILE}"
            sets = read_support(model.bundle.file(LESSONS_FILE), len(actions), len(self._gains), name)
            self._earlier = dict(zip(actions, sets, strict=True))

    def spell(self, action: str) -> str:
        """The model's own spelling, if it knows the action."""
        name = normalise(action)
        if not 0 < len(name.strip("_")) <= MAX_NAME_LENGTH:
            raise InputError(f"an action's name needs 1 to {MAX_NAME_LENGTH} characters, not {action[:40]!r}")
        return next((known for known in self._model.actions if normalise(known) == name), name)

    def encode(self, photo: Photo) -> Encoded:
        embedding = self.base.embed(photo)
        height, width, _ = embedding.pixels.shape
        prediction, grid = self.base.decode(embedding), (height // PATCH, width // PATCH)
        return Encoded(embedding.tokens, grid, prediction.maps, prediction.logits, fingerprint(embedding.pixels))

    def example(self, photo: Photo, encoded: Encoded, action: str, annotations: Sequence[Annotation]) -> SupportExample:
        """Only the photo's name and size are read."""
        targets = Targets.of(photo, encoded.patches(), annotations)
        return SupportExample(photo.name, self.spell(action), encoded, targets, self._gains)

    def look(self, examples: Iterable[Marked], track: Track = silent) -> tuple[list[SupportExample], list[str]]:
        """The examples that can be used, and a message for each that can't."""
        shown, problems, listed = [], [], list(examples)
        if len(listed) > MAX_EXAMPLES:
            raise UsageError(f"{len(listed)} examples, and teach takes {MAX_EXAMPLES}; use `affordant train`")
        for number, example in enumerate(track(listed, "Encoding", len(listed)), start=1):
            if not isinstance(example, Marked):
                raise UsageError(f"examples are a folder, or a list of affordant.Marked, not {type(example).__name__}")
            try:
                photo = self.base.read(example.image)
                if not photo.is_named:
                    photo = replace(photo, name=f"example {number}")
                annotations = example.annotations(photo)
                shown.append(self.example(photo, self.encode(photo), example.action, annotations))
            except (InputError, MissingExtraError) as error:
                problems.append(str(error))
        return shown, list(dict.fromkeys(problems))

    def support(self, action: str, examples: Iterable[SupportExample], start: SupportSet | None = None) -> SupportSet:
        """What the action was taught before, or `start`, with these. A photo's annotation replaces its earlier one."""
        return reduce(SupportSet.including, _one_for_each_photo(examples), start or self._start(action))

    def preview(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> list[tuple[Floats, float]]:
        """Each photo's heatmap, on the network's grid, and its score, as the taught model would give them."""
        labels, graph = self._graph({action: support})
        session, place = Session(graph.SerializeToString(), self._model.name, ONE_THREAD), labels.index(action)
        previews = []
        for photo in photos:
            outputs = session.run(
                image=np.zeros((1, photo.grid[0] * PATCH, photo.grid[1] * PATCH, 3), np.uint8),  # read for its size
                features=photo.tokens[None],
                maps=photo.maps[None],
                evidence=photo.logits[None],
            )
            prediction = Prediction(outputs["new_maps"][:, place], outputs["new_evidence"][:, place])
            (grid,), (score,) = prediction.scaled_maps(), self.base.config.calibration.score(prediction.logits)
            previews.append((as_heatmap(grid), float(score)))
        return previews

    def teach(self, examples: Sequence[SupportExample], track: Track = silent) -> Predictor:
        if not examples:
            raise InputError("there is no usable example to teach with")
        teaching = self._model.config.teaching
        sets, records = dict(self._earlier), {each.action: each for each in teaching.actions} if teaching else {}
        for action in dict.fromkeys(each.action for each in examples):
            own = _one_for_each_photo(each for each in examples if each.action == action)
            support = sets[action] = self.support(action, own)
            count = len(support.prototypes)
            if not count:
                raise InputError(f"{action}: all of its clicks are negative; mark the part in at least one photo")
            if count < ENOUGH_EXAMPLES:
                log.warning("%s has only %d marked; more photos would help, and five is good.", action, count)
            if support.moments is self._start(action).moments:
                log.warning("%s was taught these examples before, so they add nothing.", action)
            else:
                records[action] = self._leave_one_out(action, support, own, track)

        labels, graph = self._graph(sets)
        untaught = self.base.bundle.file(NETWORK_FILE)
        network = chain({"base": from_bytes(untaught, self._model.name), "taught": graph}).SerializeToString()
        teaching = Teaching(self.base.actions, tuple(records.values()))
        return self._model.derived(
            config=replace(self._model.config, labels=tuple(labels), teaching=teaching),
            files={NETWORK_FILE: network, UNTAUGHT_FILE: untaught, LESSONS_FILE: write_support(list(sets.values()))},
        )

    def _start(self, action: str) -> SupportSet:
        return self._earlier.get(action) or SupportSet.empty(len(self._gains))

    def _graph(self, sets: Mapping[str, SupportSet]) -> tuple[list[str], ModelProto]:
        labels = list(dict.fromkeys([*self.base.actions, *sets]))
        return labels, few_shot_graph(sets, labels, self.base.config, self._fitted)

    def _leave_one_out(self, action: str, support: SupportSet, own: Sequence[SupportExample], track: Track) -> Taught:
        fits, count = [], len(support.prototypes)
        positive = [each for each in own if each.targets.positive.any()] if count > 1 else []
        for each in track(positive, "Leaving one out", len(positive)):
            ((grid, _),) = self.preview(action, support.without(each), [each.encoded])
            # Against the annotation as the patches have it, so that one smaller than a patch can be hit.
            if scores := score_map(grid, each.targets.positive):
                fits.append((scores.hit, scores.sim, Path(each.name).name))
        if not fits:
            return Taught(action, count)
        hits, similarities, _ = zip(*fits, strict=True)
        return Taught(action, count, float(np.mean(hits)), float(np.mean(similarities)), min(fits)[2])


def _one_for_each_photo(examples: Iterable[SupportExample]) -> list[SupportExample]:
    """Annotations of one photo that come together are joined, since neither is the later one."""
    joined: list[SupportExample] = []
    for example in examples:
        index = find_photo(example.encoded.fingerprint, [each.encoded.fingerprint for each in joined])
        if index is None or joined[index].encoded.grid != example.encoded.grid:
            joined.append(example)
        elif not example.targets.digests <= joined[index].targets.digests:
            joined[index] = replace(joined[index], targets=joined[index].targets | example.targets)
    return joined
