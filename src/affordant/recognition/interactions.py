"""Names an interaction's object and action with no training, from its looks and its motion together.

The shipped model says what the thing looks like and which part is touched, the table of kinds what can be done with
each kind, and the motion which of those was done. As in the sensorimotor paper, each label then supports the other.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit

from affordant.datasets.kinds import UNNAMED, Kind, read_kinds
from affordant.interaction.handling import Movement
from affordant.interaction.observer import Interaction
from affordant.interaction.onsets import length
from affordant.runtime.folder import ModelConfig
from affordant.structures.camera import Array

SURE = 0.5
_LISTED = 5  # of the most likely names
_DOUBTFUL, _UNLISTED = 0.25, 0.01  # how far an action counts if the table doubts it for a kind, or lacks it
_STROKES = ("stir", "brush_with", "cut_with", "hit", "write", "tighten", "scoop")
_TILT = 32  # degrees
_STROKE = 0.2  # hand sizes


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


def name_interaction(interaction: Interaction, config: ModelConfig) -> NamedInteraction:
    assert config.objects
    thing, movement, grasp, names = interaction.thing, interaction.movement, interaction.grasp, [*config.objects.names]
    touched = dict(zip(config.labels, thing.offers * thing.parts, strict=True))
    fits = _fits(
        tilted=expit((np.abs(movement.turn).max() - _TILT) / 6),
        repeated=expit(2 * (_reversals(movement) - 3.5)),
        hinged=expit((thing.staying - 0.4) / 0.1),
        on_opener=touched["open"],
        on_knob=touched["turn"],
        on_button=touched["press"] * (length(movement.path).max() < 0.5),
    )
    joint = thing.names[:, None] * _possible(tuple(names)) * list(fits.values())
    joint /= joint.sum()
    objects, actions = joint.sum(axis=1), joint.sum(axis=0)
    name = [None, *names][objects.argmax()]
    return NamedInteraction(
        grasp.frame,
        interaction.end_frame,
        grasp.time and round(grasp.time, 3),
        interaction.end_time and round(interaction.end_time, 3),
        object=name,
        action=list(fits)[actions.argmax()],
        uncertain=bool(name is None or min(objects.max(), actions.max()) <= SURE),
        object_probabilities=_most_likely(dict(zip(names, objects[1:].tolist(), strict=True))),
        action_probabilities=_most_likely(dict(zip(fits, actions.tolist(), strict=True))),
        point=(interaction.hand.grip * grasp.scale).astype(int).tolist(),
        direction=movement.direction.round(3).tolist(),
        direction_3d=None if movement.direction_3d is None else movement.direction_3d.round(3).tolist(),
    )


def _fits(
    tilted: float = 0,
    repeated: float = 0,
    hinged: float = 0,
    on_opener: float = 0,
    on_knob: float = 0,
    on_button: float = 0,
) -> dict[str, float]:
    """How well each action of a hand fits these cues, each from 0 to 1. `hinged`: only a part of the thing moves."""
    return {
        "hold": 1 - 0.7 * hinged,
        "pour": 0.1 + 8 * tilted,
        "open": (0.4 + 3 * hinged) * (1 + 3 * on_opener),
        "turn": (0.2 + hinged + tilted) * (1 + 3 * on_knob),
        "press": 0.05 + 0.3 * on_button,
        "drag": 0.8 * (1 - tilted),
        "carry": 0.3,
        **dict.fromkeys(_STROKES, 0.3 + 5 * repeated),
    }


def _reversals(movement: Movement) -> int:
    """How often it turns back, along the line on which it does so most."""
    most = 0
    for angle in np.linspace(0, np.pi, 4, endpoint=False):
        count, sign, furthest = -1, 0.0, 0.0
        for at in movement.path @ (np.cos(angle), np.sin(angle)):
            if (at - furthest) * sign > 0:
                furthest = at
            elif abs(at - furthest) > _STROKE:
                count, sign, furthest = count + 1, np.sign(at - furthest), at
        most = max(most, count)
    return most


@cache
def _possible(names: tuple[str, ...]) -> Array:
    """(1 + names) x actions, scaled so that a plain move favours no kind. An unknown thing may also open."""
    table, unknown, plain = read_kinds(), Kind("", (), {**UNNAMED.actions, "open": ()}), _fits()
    rows = []
    for kind in (unknown, *(table.find(name) or unknown for name in names)):
        listed = {action: 1 if parts else _DOUBTFUL for action, parts in kind.actions.items()}
        row = np.array([listed.get(action, _UNLISTED) for action in plain])
        rows.append(row / max(row @ list(plain.values()), _DOUBTFUL))
    return np.array(rows)


def _most_likely(chances: Mapping[str, float]) -> dict[str, float]:
    return {name: round(chances[name], 4) for name in sorted(chances, key=lambda name: -chances[name])[:_LISTED]}
