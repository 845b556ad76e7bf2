"""The recogniser that needs no training: every interaction in a video or an RGB-D clip."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affordant.interaction.footage import Footage
from affordant.interaction.measured import measured_interaction
from affordant.interaction.observer import Observer, Seen
from affordant.io.clips import Clip, only_clip
from affordant.recognition.interactions import NamedInteraction, name_interaction
from affordant.recognition.looks import Onlooker
from affordant.recognition.runtime import Recognition
from affordant.structures.camera import Camera


@dataclass(frozen=True, kw_only=True)
class Interactions(Recognition):
    """A clip's `interactions`, in order of time. Its own labels are those of the `main` one."""

    interactions: list[NamedInteraction]
    main: NamedInteraction = field(repr=False)

    @property
    def uncertain(self) -> bool:
        return self.main.uncertain

    def label(self, head: str) -> str | None:
        return self.main.object if head == "object" else self.main.action

    def record(self) -> dict[str, Any]:
        return super().record() | {"action": self.main.action, "interactions": [e.record() for e in self.interactions]}


class UntrainedRecogniser:
    def __init__(self, observer: Observer) -> None:
        self._observer, self._look = observer, Onlooker(observer.predictor.compute)

    def recognize(
        self, clip: str | os.PathLike[str] | Clip, *, camera: Camera | None = None, depth_unit: float | None = None
    ) -> Interactions:
        footage, seen = Footage(clip if isinstance(clip, Clip) else only_clip(Path(clip)), camera, depth_unit), Seen()
        config = self._observer.predictor.config
        found = [
            (name_interaction(each, config, self._look(each)), each.is_first and each.is_uncovered)
            for each in self._observer.interactions(footage, seen)
        ]
        if not found and (measured := measured_interaction(footage, self._observer)):
            found = [(name_interaction(measured, config, self._look(measured)), True)]
        if not found:
            raise seen.nothing_used(footage.name)
        return summarise(footage.name, found, footage.damage)


def summarise(name: str, found: list[tuple[NamedInteraction, bool]], damage: str | None = None) -> Interactions:
    """Each comes with whether it takes its thing from its first rest. The main one does most: the other hand helps."""

    def weight(pair: tuple[NamedInteraction, bool]) -> float:
        each, is_first = pair
        doing = 0.2 if each.action == "hold" else 0.2 + each.action_probabilities[each.action]
        return doing * (each.end_frame - each.start_frame) ** 0.5 * (1 if is_first else 0.4)

    main, in_order = max(found, key=weight)[0], sorted((each for each, _ in found), key=lambda each: each.start_frame)
    probabilities = {"object": main.object_probabilities, "affordance": main.action_probabilities}
    return Interactions(name, probabilities, True, damage=damage, interactions=in_order, main=main)
