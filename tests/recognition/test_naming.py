"""Looks and motion together name an interaction."""

from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cv2")
from affordant.interaction.movement import Movement
from affordant.interaction.things import Thing
from affordant.recognition.interactions import name_interaction
from affordant.recognition.looks import VECTORS_FILE, known_kinds
from affordant.runtime.vit_weights import unpack_weights

TIMES = np.linspace(0, 1, 40)
LIFT, CIRCLES = np.outer(TIMES, (0, -2)), 0.3 * np.column_stack([np.sin(20 * TIMES), 1 - np.cos(20 * TIMES)])


ALOFT = np.outer(np.interp(TIMES, (0, 0.2, 0.8, 1), (0, 1, 1, 0)), (0, -2))
STROKES = np.outer(1 - np.cos(14 * TIMES), (1.5, 0))


def named(model, detected, path=LIFT, turn=0, staying=0.0, helped=0, looks=None):
    names = np.array([detected.get(each, 0) for each in (None, *model.config.objects.names)])
    thing = Thing(np.zeros(2), None, (0, 0, 1, 1), names, *np.zeros((2, len(model.actions))), staying=staying)
    grasp, hand = SimpleNamespace(frame=3, time=0.1, scale=2), SimpleNamespace(grip=np.array([5, 6]))
    movement = Movement(path, turn * TIMES, np.empty((0, 4)), None, helped=helped)
    interaction = SimpleNamespace(thing=thing, movement=movement, grasp=grasp, hand=hand, end_frame=9, end_time=0.3)
    logits = looks and np.array([looks.get(kind.name, 0.0) for kind in known_kinds()])
    return name_interaction(interaction, model.config, logits)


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
        ("bottle", {"helped": 15}, "open"),
        ("cup", {"helped": 15}, "hold"),
        ("cup", {"path": ALOFT, "turn": 40}, "pour"),
        ("spoon", {"path": CIRCLES}, "stir"),
        ("spoon", {"path": STROKES}, "scoop"),
        ("drawer", {}, "open"),
        ("tap", {}, "turn"),
    ],
)
def test_the_same_thing_gets_the_action_that_its_motion_implies(fast, kind, motion, action):
    result = named(fast, {kind: 1}, **motion)
    assert (result.object, result.action) == (kind, action)


def test_motion_settles_what_looks_leave_open(fast):
    detected = {"flashlight": 0.55, "bottle": 0.45}
    assert (named(fast, detected).object, named(fast, detected, turn=80).object) == ("flashlight", "bottle")


def test_clear_looks_overrule_the_detector_and_doubtful_ones_do_not(fast):
    assert named(fast, {"microwave": 0.9}, looks={"safe": 9, "microwave": 3}).object == "safe"
    assert named(fast, {"microwave": 0.9}, looks={"safe": 9, "microwave": 8}).object == "microwave"


def test_each_kind_has_its_vector():
    assert sorted(unpack_weights(VECTORS_FILE.read_bytes())) == sorted(kind.name for kind in known_kinds())


def test_it_says_when_it_is_uncertain(fast):
    assert not named(fast, {"can": 1}).uncertain
    assert named(fast, {"can": 0.4, "jar": 0.3, "box": 0.3}).uncertain
    assert (named(fast, {None: 1}).object, named(fast, {None: 1}).uncertain) == (None, True)
