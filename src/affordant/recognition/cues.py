"""What an interaction's motion says about the action, as cues from 0 to 1."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from affordant.interaction.movement import Movement
from affordant.interaction.observer import Interaction
from affordant.interaction.onsets import length
from affordant.interaction.things import outline_left
from affordant.structures.camera import Array

_TILT = 32  # degrees
_STROKE, _ALOFT, _STEADY = 0.2, 0.6, 0.06  # hand sizes; the last is for each view
_FAR = 2.0  # hand sizes


class Cues(NamedTuple):
    tilted: float = 0
    lingers: float = 0  # it is held steady for a while, away from where it was taken and where it is left
    repeated: float = 0  # it goes back and forth
    far: float = 0  # it travels well away from where it was
    hinged: float = 0  # only a part of it moves
    helped: float = 0  # the other hand's fingers work on it
    on_opener: float = 0  # the fingers are on the part that opens it, turns or is pressed
    on_knob: float = 0
    on_button: float = 0


def find_cues(interaction: Interaction, touched: Mapping[str, float]) -> Cues:
    """`touched` says for each action how far the fingers are on its part."""
    movement = interaction.movement
    return Cues(
        tilted=expit((np.abs(movement.turn).max() - _TILT) / 6),
        lingers=expit((_steady_views(movement.path) - 8) / 2),
        repeated=expit(2 * (_reversals(movement) - 2.5)),
        far=expit((length(movement.path).max() - _FAR) / 0.3),
        hinged=expit((max(interaction.thing.staying, _outline_left(interaction)) - 0.33) / 0.06),
        helped=expit((movement.helped - 6) / 1.5),
        on_opener=touched["open"],
        on_knob=touched["turn"],
        on_button=touched["press"] * (length(movement.path).max() < 0.5),
    )


def _steady_views(path: Array) -> int:
    is_aloft = np.minimum(length(path), length(path - path[-1]))[1:] > _ALOFT
    speeds = length(np.diff(path, axis=0))
    return int((is_aloft & (speeds < min(_STEADY, 0.3 * speeds.max(initial=0)))).sum())  # a slow move is no pause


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


def _outline_left(interaction: Interaction) -> float:
    """The share of the thing's outline that is still where it rested, while the hand moves: a box's, under its lid."""
    moments = interaction.movement.moments
    shares = (outline_left(interaction.thing, interaction.rest, each.view, each.from_grasp) for each in moments)
    return float(np.median([each for each in shares if each is not None] or 0))
