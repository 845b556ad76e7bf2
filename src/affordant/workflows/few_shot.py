"""From examples to a taught model: the one way that `model.teach` and `affordant.teach` both take."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from affordant.datasets.marked import Marked
from affordant.datasets.teaching import read_examples
from affordant.errors import UsageError
from affordant.grounding.few_shot.naming import NameExample
from affordant.grounding.few_shot.support import SupportExample
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.predictor import Predictor
from affordant.progress import Track, silent
from affordant.runtime.folder import Taught, TaughtName
from affordant.structures.names import normalise

Example: TypeAlias = str | os.PathLike[str] | Marked


def list_examples(examples: Example | Iterable[Example]) -> list[Example]:
    return [examples] if isinstance(examples, str | os.PathLike | Marked) else list(examples)


def learn(
    teacher: Teacher,
    examples: Iterable[Example],
    on_unusable: Callable[[list[str]], None],
    *,
    action: str | None = None,
    labels: Mapping[str, str] | None = None,
    names: bool = False,
    track: Track = silent,
) -> tuple[Predictor, list[Taught], list[TaughtName]]:
    """The taught model, and the reports of the actions and names that it was taught now.

    Args:
        examples: Folders of annotated photos, and single photos.
        on_unusable: Gets the messages of the examples that can't be used, if any, before the rest are learnt.
        names: The folders' labels are names of objects.
    """
    marked: list[Marked] = []
    problems: list[str] = []
    for each in examples:
        if not isinstance(each, str | os.PathLike | Marked):
            raise UsageError(f"examples are a folder, or a list of affordant.Marked, not {type(each).__name__}")
        found, orphans = ([each], []) if isinstance(each, Marked) else read_examples(each, labels, names)
        marked += found
        problems += orphans
    if action and marked:
        found_labels = sorted({each.action or each.name for each in marked})
        if not (marked := [each for each in marked if normalise(each.action or each.name) == normalise(action)]):
            raise UsageError(f"no mark is for {action!r}; they are for {', '.join(found_labels)}. --label renames one.")
    shown, unusable = teacher.look(marked, track)
    if problems or unusable:
        on_unusable([*problems, *unusable])
    taught = teacher.teach(shown, track)
    teaching = taught.config.teaching
    assert teaching
    actions = {each.action for each in shown if isinstance(each, SupportExample)}
    named = {each.name for each in shown if isinstance(each, NameExample)}
    return (
        taught,
        [each for each in teaching.actions if each.action in actions],
        [each for each in teaching.names if each.name in named],
    )
