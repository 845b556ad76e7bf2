"""From a model and annotated photos to a new model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import numpy as np
from onnx import ModelProto

from affordant.datasets.marked import Marked
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.grounding.few_shot.box_graph import BOX_FITTED, BoxFitted, box_graph
from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.graph import few_shot_graph
from affordant.grounding.few_shot.naming import SAME_OBJECT, Exemplars, NameExample, including, naming_graph, with_names
from affordant.grounding.few_shot.storage import Arrays, read_support, write_support
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet, channel_gains
from affordant.grounding.few_shot.targets import Targets
from affordant.grounding.few_shot.unboxed import unboxed_places, unboxed_things
from affordant.grounding.few_shot.views import Viewer, encode
from affordant.grounding.metrics import score_map
from affordant.grounding.objects.assembly import Assembly
from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.predictor import Prediction, Predictor
from affordant.grounding.vocabulary import spoken
from affordant.io.annotations.shapes import Annotation
from affordant.progress import Track, silent
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.folder import (
    LESSONS_FILE,
    NETWORK_FILE,
    UNTAUGHT_FILE,
    ModelConfig,
    Taught,
    TaughtName,
    Teaching,
)
from affordant.runtime.graphs import chain, from_bytes
from affordant.structures.arrays import Floats, fit_within
from affordant.structures.boxes import ious
from affordant.structures.grounding import KNOWS_NO_OBJECTS
from affordant.structures.names import normalise
from affordant.structures.peak import as_heatmap
from affordant.structures.photo import Photo
from affordant.structures.window import Window

log = logging.getLogger(__name__)

MAX_EXAMPLES = 2000
MAX_NAME_LENGTH = 200
ENOUGH_EXAMPLES = 3
_PREVIEW_SIDE = 224

AnyExample: TypeAlias = SupportExample | NameExample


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
        self.base, self._earlier, self._earlier_names = model, {}, {}
        if teaching := config.teaching:
            untaught = replace(config, labels=teaching.base_labels, teaching=None)
            if config.objects:
                known = {name: words for name, words in config.objects.names.items() if name not in teaching.new_names}
                untaught = replace(untaught, objects=replace(config.objects, names=known))
            self.base = model.derived(config=untaught, files={NETWORK_FILE: model.bundle.file(UNTAUGHT_FILE)})
            actions, names = [each.action for each in teaching.actions], [each.name for each in teaching.names]
            content, file = model.bundle.file(LESSONS_FILE), f"{model.name}: its {LESSONS_FILE}"
            sets, exemplars = read_support(content, len(actions), len(names), untaught, file)
            self._earlier = dict(zip(actions, sets, strict=True))
            self._earlier_names = dict(zip(names, exemplars, strict=True))
        self._viewer = Viewer(self.base) if config.objects else None

    def spell(self, action: str) -> str:
        """The model's own spelling, if it knows the action."""
        return _spelt(action, self._model.actions, "an action's name") or normalise(action)

    def encode(self, photo: Photo) -> Encoded:
        return encode(self.base, self.base.embed(photo))

    def example(self, photo: Photo, encoded: Encoded, action: str, annotations: Sequence[Annotation]) -> SupportExample:
        """A model that knows no objects reads only the photo's name and size."""
        targets = Targets.of(photo, encoded.patches(), annotations)
        example = SupportExample(photo.name, self.spell(action), encoded, targets, self._gains)
        return self._viewer.with_views(example, photo, annotations) if self._viewer else example

    def name_example(self, photo: Photo, encoded: Encoded, name: str, annotations: Sequence[Annotation]) -> NameExample:
        if not (self._viewer and self._model.config.objects):
            raise UsageError(f"{self._model.name}: {KNOWS_NO_OBJECTS}")
        spelt = _spelt(name, self._model.config.objects.names, "an object's name") or spoken(name)
        return self._viewer.named(photo, encoded, spelt, annotations)

    def look(self, examples: Iterable[Marked], track: Track = silent) -> tuple[list[AnyExample], list[str]]:
        """The examples that can be used, and a message for each that can't."""
        problems, listed = [], list(examples)
        if len(listed) > MAX_EXAMPLES:
            raise UsageError(f"{len(listed)} examples, and teach takes {MAX_EXAMPLES}; use `affordant train`")
        shown: list[AnyExample] = []
        named: dict[str, list[tuple[int, Floats, list[Annotation]]]] = {}  # each with its place in `shown`
        last: tuple[object, Encoded] | None = None  # a folder's examples come photo by photo
        for number, example in enumerate(track(listed, "Encoding", len(listed)), start=1):
            if bool(example.name) and bool(example.action):
                raise UsageError(f"example {number} has both an action and a name; mark the part and the object apart")
            try:
                photo = self.base.read(example.image)
                if not photo.is_named:
                    photo = replace(photo, name=f"example {number}")
                annotations = example.annotations(photo)
                is_same = last and isinstance(example.image, Path) and example.image == last[0]
                encoded = last[1] if last and is_same else self.encode(photo)
                last = example.image if isinstance(example.image, Path) else None, encoded
                if not example.name:
                    shown.append(self.example(photo, encoded, example.action, annotations))
                    continue
                # One photo's annotations are read together, or each would call the others' objects something else.
                made, earlier = (
                    self.name_example(photo, encoded, example.name, annotations),
                    named.setdefault(normalise(example.name), []),
                )
                if (index := find_photo(encoded.fingerprint, [each[1] for each in earlier])) is None:
                    earlier.append((len(shown), encoded.fingerprint, annotations))
                    shown.append(made)
                else:
                    place, _, together = earlier[index]
                    together += annotations
                    shown[place] = self.name_example(photo, encoded, example.name, together)
            except (InputError, MissingExtraError) as error:
                problems.append(str(error))
        return shown, list(dict.fromkeys(problems))

    def support(self, action: str, examples: Iterable[SupportExample], start: SupportSet | None = None) -> SupportSet:
        """What the action was taught before, or `start`, with these. A photo's annotation replaces its earlier one."""
        return reduce(SupportSet.including, _one_for_each_photo(examples), start or self._start(action))

    def decode(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> Iterator[Arrays]:
        """What the taught network would give for each photo, with this action as its only label."""
        is_known = action in self.base.actions
        stages = self._stages({action: support}, [action], replace(self.base.config, labels=(action * is_known,)))
        return self._run(stages.values(), photos, self.base.actions.index(action) if is_known else 0)

    def decode_names(self, sets: Mapping[str, Sequence[Exemplars]], photos: Sequence[Encoded]) -> Iterator[Arrays]:
        return self._run(self._name_stages(sets).values(), photos, 0)

    def preview(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> list[tuple[Floats, float]]:
        """Each photo's heatmap, at a small size, and its score, as the taught model would give them."""
        return [self.answer(outputs) for outputs in self.decode(action, support, photos)]

    def answer(self, outputs: Arrays) -> tuple[Floats, float]:
        """The heatmap and score of outputs with one label."""
        config, maps, logits = replace(self.base.config, labels=("",)), outputs["maps"], outputs["evidence"]
        if not config.objects:
            (grid,), (score,) = Prediction(maps[0], logits[0]).scaled_maps(), config.calibration.score(logits[0])
            return as_heatmap(grid), float(score)
        candidates = Candidates._make(outputs[name] for name in Candidates._fields)
        size = fit_within((outputs["image"].shape[2], outputs["image"].shape[1]), _PREVIEW_SIDE)
        assembly = Assembly(config, Window(size, (0, 0, *size)), candidates, maps, logits)
        for index in np.flatnonzero(candidates.kept).tolist():
            assembly.object(index, index + 1, config.labels)
        joined = assembly.joined("")
        return joined.heatmap, joined.score

    def teach(self, examples: Sequence[AnyExample], track: Track = silent) -> Predictor:
        if not examples:
            raise InputError("there is no usable example to teach with")
        config, base = self._model.config, self.base.config
        sets, actions = self._teach_actions([each for each in examples if isinstance(each, SupportExample)], track)
        exemplars, names = self._teach_names([each for each in examples if isinstance(each, NameExample)])
        labels, untaught = list(dict.fromkeys([*base.labels, *sets])), self.base.bundle.file(NETWORK_FILE)
        stages = {"base": from_bytes(untaught, self._model.name), **(self._stages(sets, labels, base) if sets else {})}
        teaching = Teaching(base.labels, actions, names)
        if base.objects and exemplars:
            stages |= self._name_stages(exemplars)
            config = replace(config, objects=replace(base.objects, names=with_names(base.objects.names, exemplars)))
            teaching = replace(teaching, new_names=tuple(name for name in exemplars if name not in base.objects.names))
        return self._model.derived(
            config=replace(config, labels=tuple(labels), teaching=teaching),
            files={
                NETWORK_FILE: chain(stages).SerializeToString(),
                UNTAUGHT_FILE: untaught,
                LESSONS_FILE: write_support(list(sets.values()), list(exemplars.values()), base),
            },
        )

    def _teach_actions(
        self, examples: Sequence[SupportExample], track: Track
    ) -> tuple[dict[str, SupportSet], tuple[Taught, ...]]:
        teaching = self._model.config.teaching
        sets, records = dict(self._earlier), {each.action: each for each in teaching.actions} if teaching else {}
        for action in dict.fromkeys(each.action for each in examples):
            own = _one_for_each_photo(each for each in examples if each.action == action)
            support = sets[action] = self.support(action, own)
            if not len(support.prototypes):
                raise InputError(f"{action}: all of its clicks are negative; mark the part in at least one photo")
            if _is_news(action, len(support.prototypes), support.moments is not self._start(action).moments):
                records[action] = self._leave_one_out(action, support, own, track)
            if missed := [each.name for each in own if each.is_missed]:
                log.warning(
                    "%s: the model finds no object under the marks in %s. In each photo, the best such place will be "
                    "an object of its own, with no name.",
                    action,
                    _some(missed),
                )
        return sets, tuple(records.values())

    def _teach_names(
        self, examples: Sequence[NameExample]
    ) -> tuple[dict[str, list[Exemplars]], tuple[TaughtName, ...]]:
        teaching = self._model.config.teaching
        sets, records = dict(self._earlier_names), {each.name: each for each in teaching.names} if teaching else {}
        for name in dict.fromkeys(each.name for each in examples):
            own, earlier = [each for each in examples if each.name == name], sets.get(name, [])
            photos = sets[name] = including(earlier, (each.exemplars for each in own))
            if _is_news(name, len(photos), list(map(id, photos)) != list(map(id, earlier))):
                hits = [(self._named_share(each, photos), Path(each.photo).name) for each in own if len(photos) > 1]
                report = (float(np.mean([share for share, _ in hits])), min(hits)[1]) if hits else (None, None)
                records[name] = TaughtName(name, len(photos), *report)
            if missed := [each.photo for each in own if self._named_share(each, photos, leave_out=False) < 1]:
                log.warning(
                    "%s: even now, the model doesn't find each marked object in %s. Such an object can be pointed out "
                    "with --at, at() or your own boxes.",
                    name,
                    _some(missed),
                )
        return sets, tuple(records.values())

    def _named_share(self, example: NameExample, photos: Sequence[Exemplars], leave_out: bool = True) -> float:
        """Of the example's objects, those that are found and given the name."""
        index = find_photo(example.exemplars.fingerprint, [each.fingerprint for each in photos])
        others = [each for at, each in enumerate(photos) if (at != index) == leave_out]
        (outputs,) = self.decode_names({example.name: others}, [example.encoded])
        assert self.base.config.objects
        number = 1 + list(with_names(self.base.config.objects.names, [example.name])).index(example.name)
        found = outputs["boxes"][outputs["kept"] & (outputs["names"][:, number] == 1)]
        return float((ious(example.boxes, found) > SAME_OBJECT).any(axis=1).mean())

    def _start(self, action: str) -> SupportSet:
        return self._earlier.get(action) or SupportSet.empty(len(self._gains))

    def _stages(
        self, sets: Mapping[str, SupportSet], labels: Sequence[str], base: ModelConfig
    ) -> dict[str, ModelProto]:
        if not base.objects:
            return {"taught": few_shot_graph(sets, labels, base)}
        stages = {"taught": box_graph(sets, labels, base, self._fitted)}
        if missed := {action: support for action, support in sets.items() if support.missed_share}:
            stages["unboxed places"] = unboxed_places(missed, labels, base, self._fitted)
        return stages

    def _name_stages(self, sets: Mapping[str, Sequence[Exemplars]]) -> dict[str, ModelProto]:
        base = self.base.config
        assert base.objects
        stages = {"naming": naming_graph(sets, base, self._fitted)}
        if missed := {name: own for name, own in sets.items() if any(each.is_missed.any() for each in own)}:
            names = list(with_names(base.objects.names, sets))
            stages["unboxed things"] = unboxed_things(missed, names, base, self._fitted)
        return stages

    def _run(self, stages: Iterable[ModelProto], photos: Sequence[Encoded], label: int) -> Iterator[Arrays]:
        sessions = [Session(each.SerializeToString(), self._model.name, ONE_THREAD) for each in stages]
        for photo in photos:
            values = photo.inputs(label)
            for session in sessions:
                values |= {name.removeprefix("new_"): each for name, each in session.run(**values).items()}
            yield values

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


def _spelt(name: str, known: Iterable[str], what: str) -> str | None:
    if not 0 < len(normalise(name).strip("_")) <= MAX_NAME_LENGTH:
        raise InputError(f"{what} needs 1 to {MAX_NAME_LENGTH} characters, not {name[:40]!r}")
    return next((each for each in known if normalise(each) == normalise(name)), None)


def _is_news(label: str, count: int, has_changed: bool) -> bool:
    """Says so if the examples are few, or were all known."""
    if count < ENOUGH_EXAMPLES:
        log.warning("%s has only %d marked; more photos would help, and five is good.", label, count)
    if not has_changed:
        log.warning("%s was taught these examples before, so they add nothing.", label)
    return has_changed


def _some(photos: Sequence[str]) -> str:
    return ", ".join(Path(each).name for each in photos[:5]) + f" and {len(photos) - 5} more" * (len(photos) > 5)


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
