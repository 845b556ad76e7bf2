"""Teaching from the workspace's marks. Photos stay encoded, so that a click costs only what it changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from affordant.errors import InputError, MissingExtraError
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.predictor import Predictor
from affordant.io.annotations.shapes import Shapes
from affordant.structures.arrays import Floats
from affordant.web.workspace.examples import Example


class Preview(NamedTuple):
    answers: dict[str, tuple[Floats, float]]  # by photo's id: a small heatmap of all of it, and the action's score
    problems: dict[str, str]  # by photo's id


@dataclass
class _Seen:
    encoded: Encoded
    examples: dict[str, tuple[Shapes, SupportExample]] = field(default_factory=dict)  # by action


class LiveTeacher:
    """For one model to start from. One thread at a time."""

    def __init__(self, base: Predictor) -> None:
        self.base, self._teacher = base, Teacher(base)
        self._seen: dict[tuple[Path, object], _Seen] = {}
        self._last_support: tuple[set[object], SupportSet] | None = None  # with its action and photos
        self._last_preview: tuple[object, Preview] | None = None  # with all that it was made from

    def preview(self, photos: Sequence[Example], action: str) -> Preview:
        """What the action's marks together give each photo. Nothing, until one shows the part."""
        shown = action, [(_key(each), each.shapes.get(action)) for each in photos]
        if not (self._last_preview and self._last_preview[0] == shown):  # each open tab asks after each change
            self._last_preview = shown, self._preview(photos, action)
        return self._last_preview[1]

    def _preview(self, photos: Sequence[Example], action: str) -> Preview:
        usable, examples, problems = self._look(photos, [action])
        label = self._teacher.spell(action)
        # A click mostly changes one photo, so the last sums are built on.
        used, last = {(label, _key(each)) for each in usable if action in each.shapes}, self._last_support
        support = self._teacher.support(label, examples, last[1] if last and last[0] <= used else None)
        self._last_support = (set(used), support) if used else None
        if not (examples and len(support.prototypes)):
            return Preview({}, problems)
        answers = self._teacher.stages.preview(label, support, [self._seen[_key(each)].encoded for each in usable])
        return Preview({each.id: answer for each, answer in zip(usable, answers, strict=True)}, problems)

    def teach(self, photos: Sequence[Example]) -> tuple[Predictor, list[str]]:
        """A model of every action that has marks, and a message for each thing that was left out."""
        actions = list(dict.fromkeys(action for each in photos for action in each.shapes))
        _, examples, problems = self._look(photos, actions)
        kept, unshown = self._teacher.teachable(examples)
        left_out = [*(problem for each in photos for problem in each.problems), *problems.values(), *unshown]
        if not kept:
            raise InputError("\n".join(["There is nothing to save yet: mark where an action happens.", *left_out]))
        return self._teacher.teach(kept), left_out

    def _look(
        self, photos: Sequence[Example], actions: Sequence[str]
    ) -> tuple[list[Example], list[SupportExample], dict[str, str]]:
        """The photos that can be used, their examples of these actions, and the others' problems."""
        self._seen = {key: self._seen[key] for key in map(_key, photos) if key in self._seen}
        usable, examples, problems = [], [], {}
        for photo in (each for each in photos if each.size):
            try:
                examples += self._examples(photo, actions)
                usable.append(photo)
            except (InputError, MissingExtraError) as error:
                problems[photo.id] = str(error)
        return usable, examples, problems

    def _examples(self, photo: Example, actions: Sequence[str]) -> list[SupportExample]:
        if _key(photo) not in self._seen:
            self._seen[_key(photo)] = _Seen(self._teacher.encode(self.base.read(photo.path, photo.name)))
        seen, wanted = self._seen[_key(photo)], [action for action in actions if action in photo.shapes]
        seen.examples = {name: each for name, each in seen.examples.items() if photo.shapes.get(name) == each[0]}
        for action in wanted:
            if action not in seen.examples:
                shapes, pixels = photo.shapes[action], self.base.read(photo.path, photo.name)
                seen.examples[action] = shapes, self._teacher.example(pixels, seen.encoded, action, [shapes])
        return [seen.examples[action][1] for action in wanted]


def _key(photo: Example) -> tuple[Path, object]:
    return photo.path, photo.stamps[0]
