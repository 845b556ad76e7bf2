"""Looks and motion together name an interaction."""

from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cv2")
from affordant.interaction.handling import Movement
from affordant.interaction.things import Thing
from affordant.recognition.interactions import name_interaction

TIMES = np.linspace(0, 1, 40)
LIFT, CIRCLES = np.outer(TIMES, (0, -2)), 0.3 * np.column_stack([np.sin(20 * TIMES), 1 - np.cos(20 * TIMES)])


def named(model, looks, path=LIFT, turn=0, staying=0.0):
    names = np.array([looks.get(each, 0) for each in (None, *model.config.objects.names)])
    thing = Thing(np.zeros(2), None, (0, 0, 1, 1), names, *np.zeros((2, len(model.actions))), staying=staying)
    grasp, hand = SimpleNamespace(frame=3, time=0.1, scale=2), SimpleNamespace(grip=np.array([5, 6]))
    movement = Movement(path, turn * TIMES, np.empty((0, 4)), None)
    interaction = SimpleNamespace(thing=thing, movement=movement, grasp=grasp, hand=hand, end_frame=9, end_time=0.3)
    return name_interaction(interaction, model.config)


@pytest.mark.parametrize(
    ("kind", "motion", "action"),
    [
        ("bottle", {}, "hold"),
        ("bottle", {"turn": -80}, "pour"),
        ("hammer", {"turn": -80}, "hold"),
        ("spatula", {}, "hold"),
        ("brush", {"path": CIRCLES}, "brush_with"),
        ("box", {}, "hold"),
        ("box", {"staying": 0.7}, "open"),
        ("chair", {}, "drag"),
    ],
)
def test_the_same_thing_gets_the_action_that_its_motion_implies(fast, kind, motion, action):
    result = named(fast, {kind: 1}, **motion)
    assert (result.object, result.action) == (kind, action)


def test_motion_settles_what_looks_leave_open(fast):
    looks = {"flashlight": 0.55, "bottle": 0.45}
    assert (named(fast, looks).object, named(fast, looks, turn=80).object) == ("flashlight", "bottle")


def test_it_says_when_it_is_uncertain(fast):
    assert not named(fast, {"can": 1}).uncertain
    assert named(fast, {"can": 0.4, "jar": 0.3, "box": 0.3}).uncertain
    assert (named(fast, {None: 1}).object, named(fast, {None: 1}).uncertain) == (None, True)
