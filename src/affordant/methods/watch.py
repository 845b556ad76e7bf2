"""Our learner from action labels alone: it makes pseudo-labels, then trains the supervised head on them."""

from collections.abc import Sequence
from typing import ClassVar

from affordant.datasets import Example
from affordant.methods.supervised import Settings, Supervised


class Watch(Supervised):
    presets: ClassVar = {
        "accurate": Settings(
            size=406, epochs=4, scenes_per_photo=4, balance=0.25, dropout=0.35, mine=True, temperature=1.3
        ),
        "fast": Settings(size=238, epochs=4, scenes_per_photo=5, balance=0.25, mine=True, temperature=1.3),
    }
    needs = "egocentric photos"
    reads_annotations = False
    validates_on_annotations = False

    @classmethod
    def learnable_actions(cls, examples: Sequence[Example]) -> set[str]:
        return {example.action for example in examples if example.view == "egocentric"}
