"""From a model and marked photos to a new model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import isqrt
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from safetensors import SafetensorError
from safetensors.numpy import load, save

from affordant.datasets.marked import Marked
from affordant.errors import InputError, MissingExtraError, ModelError, UsageError
from affordant.grounding.few_shot.graph import lesson_graph
from affordant.grounding.few_shot.lesson import Lesson, Sample, channel_gains
from affordant.grounding.metrics import score_map
from affordant.grounding.predictor import Predictor
from affordant.progress import Track, silent
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.folder import LESSONS_FILE, NETWORK_FILE, UNTAUGHT_FILE, Taught, Teaching
from affordant.runtime.graphs import chain, from_bytes
from affordant.structures.arrays import Floats
from affordant.structures.names import normalise
from affordant.structures.photo import Photo

log = logging.getLogger(__name__)

MAX_EXAMPLES = 2000
MAX_NAME_LENGTH = 200
ENOUGH_EXAMPLES = 3


class Encoded(NamedTuple):
    """What the encoder and the untaught network make of one photo."""

    tokens: NDArray[np.int8]
    maps: Floats
    logits: Floats


@dataclass(frozen=True, eq=False)
class Shown:
    """An example, encoded."""

    name: str
    action: str
    encoded: Encoded
    sample: Sample


class Teacher:
    """Holds what a model has been taught so far. The model itself is never changed."""

    def __init__(self, model: Predictor) -> None:
        config = model.config
        if config.encoder is None or config.action_blind:
            raise UsageError(
                f"{model.name}: can't be taught, since it has a backbone of its own or ignores the action. "
                "Start from accurate, fast, or a supervised or watch model."
            )
        if config.zero_shot:
            raise UsageError(f"{model.name}: teach it first, and add parts afterwards")
        self._model, self._gains = model, channel_gains(config.encoder)
        self.base, self._earlier = model, {}
        if config.teaching:
            untaught = replace(config, labels=config.teaching.base_labels, teaching=None)
            self.base = model.derived(config=untaught, files={NETWORK_FILE: model.bundle.file(UNTAUGHT_FILE)})
            self._earlier = self._read_lessons(config.teaching)

    def spell(self, action: str) -> str:
        """The model's own spelling, if it knows the action."""
        name = normalise(action)
        if not 0 < len(name.strip("_")) <= MAX_NAME_LENGTH:
            raise InputError(f"an action's name needs 1 to {MAX_NAME_LENGTH} characters, not {action[:40]!r}")
        return next((known for known in self._model.actions if normalise(known) == name), name)

    def encode(self, photo: Photo) -> Encoded:
        embedding = self.base.embed(photo)
        return Encoded(embedding.tokens, *self.base.decode(embedding))

    def look(self, examples: Iterable[Marked], track: Track = silent) -> tuple[list[Shown], list[str]]:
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
                marks, encoded = example.annotations(photo), self.encode(photo)
                sample = Sample.of(photo, encoded.tokens, marks)
                shown.append(Shown(photo.name, self.spell(example.action), encoded, sample))
            except (InputError, MissingExtraError) as error:
                problems.append(str(error))
        return shown, list(dict.fromkeys(problems))

    def lesson(self, sample: Sample) -> Lesson:
        return Lesson.of(sample, self._gains)

    def combined(self, action: str, lessons: Iterable[Lesson]) -> Lesson | None:
        """These with what the action was taught before. None if that leaves no mark on the part."""
        earlier = self._earlier.get(action)
        empty = Lesson(np.zeros((len(self._gains) + 1,) * 2, np.float32), np.zeros((0, len(self._gains)), np.float32))
        lesson = reduce(add, lessons, earlier or empty)
        return lesson if len(lesson.parts) else None

    def preview(self, action: str, lesson: Lesson, photos: Sequence[Encoded]) -> list[tuple[Floats, float]]:
        """Each photo's map and score, as the taught model would give them."""
        labels, graph = self._graph({action: lesson}, photos[0])
        session, place = Session(graph.SerializeToString(), self._model.name, ONE_THREAD), labels.index(action)
        previews = []
        for photo in photos:
            outputs = session.run(features=photo.tokens[None], maps=photo.maps[None], evidence=photo.logits[None])
            score = self.base.config.calibration.score(outputs["new_evidence"][0, place])
            previews.append((outputs["new_maps"][0, place] / outputs["new_maps"][0, place].max(), float(score)))
        return previews

    def teach(self, shown: Sequence[Shown], track: Track = silent) -> Predictor:
        if not shown:
            raise InputError("there is no usable example to teach with")
        teaching = self._model.config.teaching
        lessons, records = dict(self._earlier), {each.action: each for each in teaching.actions} if teaching else {}
        for action in dict.fromkeys(each.action for each in shown):
            own = [each for each in shown if each.action == action]
            lesson = self.combined(action, (self.lesson(each.sample) for each in own))
            if lesson is None:
                raise InputError(f"{action}: all of its clicks are negative; mark the part in at least one photo")
            if len(lesson.parts) < ENOUGH_EXAMPLES:
                log.warning(
                    "%s has only %d marked; more photos would help, and five is good.", action, len(lesson.parts)
                )
            lessons[action], records[action] = lesson, self._leave_one_out(action, lesson, own, track)

        labels, graph = self._graph(lessons, shown[0].encoded)
        untaught = self.base.bundle.file(NETWORK_FILE)
        network = chain({"base": from_bytes(untaught, self._model.name), "taught": graph}, ("maps", "evidence"))
        arrays = {f"{i}/{name}": array for i, each in enumerate(lessons.values()) for name, array in vars(each).items()}
        teaching = Teaching(self.base.actions, tuple(records.values()))
        return self._model.derived(
            config=replace(self._model.config, labels=tuple(labels), teaching=teaching),
            files={NETWORK_FILE: network.SerializeToString(), UNTAUGHT_FILE: untaught, LESSONS_FILE: save(arrays)},
        )

    def _graph(self, lessons: Mapping[str, Lesson], photo: Encoded) -> tuple[list[str], ModelProto]:
        labels = list(dict.fromkeys([*self.base.actions, *lessons]))
        return labels, lesson_graph(lessons, labels, self.base.config, photo.maps.shape[1:])

    def _leave_one_out(self, action: str, lesson: Lesson, own: Sequence[Shown], track: Track) -> Taught:
        fits = []
        marked = [each for each in own if each.sample.part.any()] if len(lesson.parts) > 1 else []
        for each in track(marked, "Leaving one out", len(marked)):
            ((grid, _),) = self.preview(action, lesson - self.lesson(each.sample), [each.encoded])
            # Against the marks as the patches have them, so that a mark smaller than a patch can be hit.
            if scores := score_map(grid, each.sample.part.reshape(isqrt(len(each.sample.part)), -1)):
                fits.append((scores.hit, scores.sim, Path(each.name).name))
        if not fits:
            return Taught(action, len(lesson.parts))
        hits, similarities, _ = zip(*fits, strict=True)
        return Taught(action, len(lesson.parts), float(np.mean(hits)), float(np.mean(similarities)), min(fits)[2])

    def _read_lessons(self, teaching: Teaching) -> dict[str, Lesson]:
        channels = len(self._gains)
        try:
            arrays = load(self._model.bundle.file(LESSONS_FILE))
            lessons = {
                each.action: Lesson(arrays[f"{index}/moments"], arrays[f"{index}/parts"])
                for index, each in enumerate(teaching.actions)
            }
            for lesson in lessons.values():
                if lesson.moments.shape != (channels + 1,) * 2 or lesson.parts.shape[1:] != (channels,):
                    raise ValueError("wrong shapes")
        except (SafetensorError, KeyError, ValueError) as error:
            raise ModelError(f"{self._model.name}: its {LESSONS_FILE} is damaged ({error})") from error
        return lessons
