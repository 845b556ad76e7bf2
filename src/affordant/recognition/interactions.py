"""Names an interaction's object and action with no training, from its looks and its motion together.

The looks say which kind the thing is, the table of kinds what can be done with each kind, and the motion and the
touched part which of those was done. As in the sensorimotor paper, each label then supports the other.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from affordant.interaction.observer import Interaction
from affordant.interaction.things import Thing
from affordant.recognition.cues import Cues, find_cues
from affordant.recognition.looks import known_kinds
from affordant.runtime.folder import ModelConfig
from affordant.structures.camera import Array

SURE = 0.5
_LISTED = 5  # of the most likely names
_DOUBTFUL, _UNLISTED = 0.25, 0.01  # how far an action counts if the table doubts it for a kind, or lacks it
_DOUBTS = {"hold": 0.15, "pour": 0.5}  # the table doubts that fixtures are held, but only where open vessels pour
_STROKES = ("stir", "brush_with", "cut_with", "hit", "write", "tighten")
_DETECTOR_WEIGHT = 0.75  # of its logits, beside SigLIP's
_DETECTOR_DOUBT = 0.01  # the least that it is taken to give a kind


@dataclass(frozen=True)
class NamedInteraction:
    """One time that a hand takes a thing and moves it.

    Attributes:
        start_frame: Of the grasp, and `end_frame` of the thing's last move. `start` and `end` are a video's seconds.
        object: None if it is of no kind that the model knows.
        uncertain: The object or the action has a probability of a half or less.
        point: Where the fingers are at the grasp, in that frame's pixels.
        direction: A unit vector in that frame: the way that the thing first moves. `direction_3d` needs depth.
    """

    start_frame: int
    end_frame: int
    start: float | None
    end: float | None
    object: str | None
    action: str
    uncertain: bool
    object_probabilities: dict[str, float]
    action_probabilities: dict[str, float]
    point: list[int]
    direction: list[float]
    direction_3d: list[float] | None

    def record(self) -> dict[str, Any]:
        return dict(vars(self))


def name_interaction(interaction: Interaction, config: ModelConfig, looks: Array | None = None) -> NamedInteraction:
    """`looks` are logits for the `known_kinds`. Without them, the detector alone says what the thing looks like."""
    thing, movement, grasp = interaction.thing, interaction.movement, interaction.grasp
    names, kinds = [kind.name for kind in known_kinds()], _detected(thing, config)
    if looks is not None:
        kinds = np.exp(looks - looks.max()) * (kinds + _DETECTOR_DOUBT) ** _DETECTOR_WEIGHT
    fits = _fits(find_cues(interaction, dict(zip(config.labels, thing.offers * thing.parts, strict=True))))
    joint = kinds[:, None] * _possible() * list(fits.values())
    joint /= joint.sum()
    objects, actions = joint.sum(axis=1), joint.sum(axis=0)
    name = names[objects.argmax()] or None
    return NamedInteraction(
        grasp.frame,
        interaction.end_frame,
        grasp.time and round(grasp.time, 3),
        interaction.end_time and round(interaction.end_time, 3),
        object=name,
        action=list(fits)[actions.argmax()],
        uncertain=bool(name is None or min(objects.max(), actions.max()) <= SURE),
        object_probabilities=_most_likely(dict(zip(names[1:], objects[1:].tolist(), strict=True))),
        action_probabilities=_most_likely(dict(zip(fits, actions.tolist(), strict=True))),
        point=(interaction.hand.grip * grasp.scale).astype(int).tolist(),
        direction=movement.direction.round(3).tolist(),
        direction_3d=None if movement.direction_3d is None else movement.direction_3d.round(3).tolist(),
    )


def _detected(thing: Thing, config: ModelConfig) -> Array:
    """The detector's probability of each of the known kinds. Those that it lacks share that of no known kind."""
    assert config.objects
    said = dict(zip(("", *config.objects.names), thing.names.tolist(), strict=True))
    return np.array([said.get(kind.name, 0.1 * said[""]) for kind in known_kinds()])


def _fits(cues: Cues) -> dict[str, float]:
    """How well each action of a hand fits the cues."""
    return {
        "hold": 1 - 0.85 * cues.hinged,
        "pour": 0.15 + 3 * cues.tilted + (1.3 + 6 * cues.tilted) * cues.lingers,
        "open": (0.4 + 3 * (cues.hinged + cues.helped)) * (1 + 3 * cues.on_opener),
        "turn": (0.3 + 2 * (cues.hinged + cues.tilted + cues.helped)) * (1 + 3 * cues.on_knob),
        "press": 0.05 + 0.3 * cues.on_button,
        "drag": 0.8 * (1 - cues.tilted),
        "carry": 0.3,
        "scoop": 0.6 + 5 * cues.repeated * cues.far + 2 * cues.tilted,
        **dict.fromkeys(_STROKES, 0.5 + 4 * cues.repeated),
    }


@cache
def _possible() -> Array:
    """Known kinds x actions, scaled so that a plain move favours no kind."""
    plain, rows = _fits(Cues()), []
    for kind in known_kinds():
        listed = {action: 1 if parts else _DOUBTS.get(action, _DOUBTFUL) for action, parts in kind.actions.items()}
        if kind.actions.get("open") and kind.actions["open"] == kind.actions.get("turn"):  # one deed, by either name
            listed[max("open", "turn", key=list(listed).index)] = _DOUBTFUL
        row = np.array([listed.get(action, _UNLISTED) for action in plain])
        rows.append(row / max(row @ list(plain.values()), _DOUBTFUL))
    return np.array(rows)


def _most_likely(chances: Mapping[str, float]) -> dict[str, float]:
    return {name: round(chances[name], 4) for name in sorted(chances, key=lambda name: -chances[name])[:_LISTED]}
