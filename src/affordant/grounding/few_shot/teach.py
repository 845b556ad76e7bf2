"""From a model and annotated photos to a new model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
from onnx import ModelProto

from affordant.datasets.marked import Marked
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.grounding.few_shot.box_graph import BOX_FITTED, BoxFitted, box_graph
from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.graph import few_shot_graph
from affordant.grounding.few_shot.storage import read_support, write_support
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet, channel_gains
from affordant.grounding.few_shot.targets import Targets
from affordant.grounding.few_shot.views import Viewer, encode
from affordant.grounding.metrics import score_map
from affordant.grounding.objects.assembly import Assembly
from affordant.grounding.predictor import Prediction, Predictor
from affordant.io.annotations.shapes import Annotation
from affordant.progress import Track, silent
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.folder import LESSONS_FILE, NETWORK_FILE, UNTAUGHT_FILE, ModelConfig, Taught, Teaching
from affordant.runtime.graphs import chain, from_bytes
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats, fit_within
from affordant.structures.names import normalise
from affordant.structures.peak import as_heatmap
from affordant.structures.photo import Photo
from affordant.structures.window import Window

log = logging.getLogger(__name__)

MAX_EXAMPLES = 2000
MAX_NAME_LENGTH = 200
ENOUGH_EXAMPLES = 3
_PREVIEW_SIDE = 224


class Teacher:
    """Holds what a model has been taught so far. The model itself is never changed."""

    def __init__(self, model: Predictor, fitted: BoxFitted = BOX_FITTED) -> None:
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
        self._kinds = 1 + len(config.objects.names) if config.objects else 0
        if config.teaching:
            untaught = replace(config, labels=config.teaching.base_labels, teaching=None)
            self.base = model.derived(config=untaught, files={NETWORK_FILE: model.bundle.file(UNTAUGHT_FILE)})
            actions, name = [each.action for each in config.teaching.actions], f"{model.name}: its {LESSONS_FILE}"
            sets = read_support(model.bundle.file(LESSONS_FILE), len(actions), len(self._gains), self._kinds, name)
            self._earlier = dict(zip(actions, sets, strict=True))
        self._viewer = Viewer(self.base) if config.objects else None

    def spell(self, action: str) -> str:
        """The model's own spelling, if it knows the action."""
        name = normalise(action)
        if not 0 < len(name.strip("_")) <= MAX_NAME_LENGTH:
            raise InputError(f"an action's name needs 1 to {MAX_NAME_LENGTH} characters, not {action[:40]!r}")
        return next((known for known in self._model.actions if normalise(known) == name), name)

    def encode(self, photo: Photo) -> Encoded:
        return encode(self.base, self.base.embed(photo))

    def example(self, photo: Photo, encoded: Encoded, action: str, annotations: Sequence[Annotation]) -> SupportExample:
        """A model that knows no objects reads only the photo's name and size."""
        targets = Targets.of(photo, encoded.patches(), annotations)
        example = SupportExample(photo.name, self.spell(action), encoded, targets, self._gains)
        if not self._viewer:
            return example
        return self._viewer.with_views(replace(example, kind=np.zeros(self._kinds, np.float32)), photo, annotations)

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

    def decode(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> Iterator[dict[str, Floats]]:
        """The taught stage's outputs for each photo, with this action as their only label."""
        is_known = action in self.base.actions
        base = replace(self.base.config, labels=(action if is_known else "",))
        graph = self._graph({action: support}, [action], base)
        session = Session(graph.SerializeToString(), self._model.name, ONE_THREAD)
        return (session.run(**each.inputs(self.base.actions.index(action) if is_known else 0)) for each in photos)

    def preview(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> list[tuple[Floats, float]]:
        """Each photo's heatmap, at a small size, and its score, as the taught model would give them."""
        outputs = zip(photos, self.decode(action, support, photos), strict=True)
        return [self.answer(photo, each["new_maps"], each["new_evidence"]) for photo, each in outputs]

    def answer(self, photo: Encoded, maps: Floats, logits: Floats) -> tuple[Floats, float]:
        """The heatmap and score of a stage's outputs with one label."""
        config = replace(self.base.config, labels=("",))
        if not photo.candidates:
            (grid,), (score,) = Prediction(maps[0], logits[0]).scaled_maps(), config.calibration.score(logits[0])
            return as_heatmap(grid), float(score)
        size = fit_within((photo.grid[1] * PATCH, photo.grid[0] * PATCH), _PREVIEW_SIDE)
        assembly = Assembly(config, Window(size, (0, 0, *size)), photo.candidates, maps, logits)
        for index in np.flatnonzero(photo.candidates.kept).tolist():
            assembly.object(index, index + 1, config.labels)
        joined = assembly.joined("")
        return joined.heatmap, joined.score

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
            warn_of_missed(action, [each.name for each in own if each.is_missed])
            if support.moments is self._start(action).moments:
                log.warning("%s was taught these examples before, so they add nothing.", action)
            else:
                records[action] = self._leave_one_out(action, support, own, track)

        labels = list(dict.fromkeys([*self.base.actions, *sets]))
        graph = self._graph(sets, labels, self.base.config)
        untaught = self.base.bundle.file(NETWORK_FILE)
        network = chain({"base": from_bytes(untaught, self._model.name), "taught": graph}).SerializeToString()
        teaching = Teaching(self.base.actions, tuple(records.values()))
        return self._model.derived(
            config=replace(self._model.config, labels=tuple(labels), teaching=teaching),
            files={NETWORK_FILE: network, UNTAUGHT_FILE: untaught, LESSONS_FILE: write_support(list(sets.values()))},
        )

    def _start(self, action: str) -> SupportSet:
        return self._earlier.get(action) or SupportSet.empty(len(self._gains))

    def _graph(self, sets: Mapping[str, SupportSet], labels: Sequence[str], base: ModelConfig) -> ModelProto:
        return box_graph(sets, labels, base, self._fitted) if base.objects else few_shot_graph(sets, labels, base)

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


def warn_of_missed(label: str, photos: Sequence[str]) -> None:
    if photos:
        log.warning(
            "%s: the model finds no object under the marks in %s. They are learnt, but in such a photo the thing has "
            "to be pointed out, with --at, at() or your own boxes.",
            label,
            ", ".join(Path(each).name for each in photos[:5]) + (f" and {len(photos) - 5} more" * (len(photos) > 5)),
        )


def _one_for_each_photo(examples: Iterable[SupportExample]) -> list[SupportExample]:
    """Annotations of one photo that come together are joined, since neither is the later one."""
    joined: list[SupportExample] = []
    for example in examples:
        index = find_photo(example.encoded.fingerprint, [each.encoded.fingerprint for each in joined])
        if index is None or joined[index].encoded.grid != example.encoded.grid:
            joined.append(example)
        elif not example.targets.digests <= joined[index].targets.digests:
            joined[index] = joined[index] | example
    return joined
