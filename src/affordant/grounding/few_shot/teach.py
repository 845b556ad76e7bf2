"""From a model and annotated photos to a new model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from affordant.datasets.marked import Marked
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.grounding.few_shot.box_graph import BOX_FITTED, BoxFitted
from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.naming import Exemplars, NameExample, including
from affordant.grounding.few_shot.report import is_news, report_action, report_name
from affordant.grounding.few_shot.stages import Stages
from affordant.grounding.few_shot.storage import read_support, write_support
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet, channel_gains
from affordant.grounding.few_shot.targets import Targets
from affordant.grounding.few_shot.views import Viewer, encode
from affordant.grounding.predictor import Predictor
from affordant.grounding.vocabulary import spoken
from affordant.io.annotations.shapes import Annotation
from affordant.progress import Track, silent
from affordant.runtime.folder import (
    LESSONS_FILE,
    NETWORK_FILE,
    UNTAUGHT_FILE,
    Taught,
    TaughtName,
    Teaching,
)
from affordant.runtime.graphs import chain, from_bytes
from affordant.structures.grounding import KNOWS_NO_OBJECTS
from affordant.structures.names import normalise
from affordant.structures.photo import Photo
from affordant.structures.vocabulary import with_names

MAX_EXAMPLES = 2000
MAX_NAME_LENGTH = 200
_ALL_NEGATIVE = "all of its clicks are negative; mark the part in at least one photo"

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
        self._model, self._gains = model, channel_gains(config.encoder)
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
        self.stages = Stages(self.base.config, fitted)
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
        for number, example in enumerate(track(listed, "Encoding", len(listed)), start=1):
            if example.name and example.action:
                raise UsageError(f"example {number} has both an action and a name; mark the part and the object apart")
            try:
                photo = self.base.read(example.image)
                if not photo.is_named:
                    photo = replace(photo, name=f"example {number}")
                annotations, encoded = example.annotations(photo), self.encode(photo)
                if example.name:
                    self._add_named(shown, photo, self.name_example(photo, encoded, example.name, annotations))
                else:
                    shown.append(self.example(photo, encoded, example.action, annotations))
            except (InputError, MissingExtraError) as error:
                problems.append(str(error))
        shown, unmarked = self.teachable(shown)
        return shown, [*dict.fromkeys(problems), *unmarked]

    def teachable(self, examples: Sequence[AnyExample]) -> tuple[list[AnyExample], list[str]]:
        """Without the actions whose part no photo shows, and a message for each of those."""
        marked = [each for each in examples if isinstance(each, SupportExample)]
        shown = {*self._earlier, *(each.action for each in marked if each.targets.positive.any())}
        unshown = dict.fromkeys(each.action for each in marked if each.action not in shown)
        kept = [each for each in examples if not (isinstance(each, SupportExample) and each.action in unshown)]
        return kept, [f"{action}: {_ALL_NEGATIVE}" for action in unshown]

    def _add_named(self, shown: list[AnyExample], photo: Photo, new: NameExample) -> None:
        """One photo's annotations are read together, or each would take the others' objects for something else."""
        earlier = [each for each in shown if isinstance(each, NameExample) and each.name == new.name]
        index = find_photo(new.encoded.fingerprint, [each.encoded.fingerprint for each in earlier])
        if index is None:
            shown.append(new)
        elif not np.array_equal((old := earlier[index]).exemplars.digest, new.exemplars.digest):
            together = [*old.annotations, *new.annotations]
            shown[shown.index(old)] = self.name_example(photo, new.encoded, new.name, together)

    def support(self, action: str, examples: Iterable[SupportExample], start: SupportSet | None = None) -> SupportSet:
        """What the action was taught before, or `start`, with these. A photo's annotation replaces its earlier one."""
        return reduce(SupportSet.including, _one_for_each_photo(examples), start or self._start(action))

    def teach(self, examples: Sequence[AnyExample], track: Track = silent) -> Predictor:
        if not examples:
            raise InputError("there is no usable example to teach with")
        config, base = self._model.config, self.base.config
        sets, actions = self._teach_actions([each for each in examples if isinstance(each, SupportExample)], track)
        exemplars, names = self._teach_names([each for each in examples if isinstance(each, NameExample)], track)
        labels, untaught = list(dict.fromkeys([*base.labels, *sets])), self.base.bundle.file(NETWORK_FILE)
        stages = {"base": from_bytes(untaught, self._model.name), **self.stages.for_actions(sets, labels)}
        teaching = Teaching(base.labels, actions, names)
        if base.objects and exemplars:
            stages |= self.stages.for_names(exemplars)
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
                raise InputError(f"{action}: {_ALL_NEGATIVE}")
            if is_news(action, len(support.prototypes), support.moments is not self._start(action).moments):
                records[action] = report_action(self.stages, support, own, track)
        return sets, tuple(records.values())

    def _teach_names(
        self, examples: Sequence[NameExample], track: Track
    ) -> tuple[dict[str, list[Exemplars]], tuple[TaughtName, ...]]:
        teaching = self._model.config.teaching
        sets, records = dict(self._earlier_names), {each.name: each for each in teaching.names} if teaching else {}
        for name in dict.fromkeys(each.name for each in examples):
            own, earlier = [each for each in examples if each.name == name], sets.get(name, [])
            photos = sets[name] = including(earlier, (each.exemplars for each in own))
            if is_news(name, len(photos), list(map(id, photos)) != list(map(id, earlier))):
                records[name] = report_name(self.stages, photos, own, track)
        return sets, tuple(records.values())

    def _start(self, action: str) -> SupportSet:
        return self._earlier.get(action) or SupportSet.empty(len(self._gains))


def _spelt(name: str, known: Iterable[str], what: str) -> str | None:
    if not 0 < len(normalise(name).strip("_")) <= MAX_NAME_LENGTH:
        raise InputError(f"{what} needs 1 to {MAX_NAME_LENGTH} characters, not {name[:40]!r}")
    return next((each for each in known if normalise(each) == normalise(name)), None)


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
