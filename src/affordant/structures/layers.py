"""What a result's picture shows: which actions, where, and in which colours."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, cycle
from math import dist

import numpy as np

from affordant.drawing.gripper import Hand
from affordant.drawing.overlay import COLOURS, Layer, Outline
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Size
from affordant.structures.grasp import Grasp
from affordant.structures.object import Affordances, Object
from affordant.structures.window import Window

FIRST_ACTIONS = ("hold", "open")  # what a hand does before anything else
_COMMON_ACTIONS = (*FIRST_ACTIONS, "contain", "pour", "press", "cut_with", "turn", "drink_with", "sit_on")
_CLOSE_UP, _CROWD = 3, 20  # objects: up to the first each gets three actions, and beyond the second one
_SAME_HEAT = 0.75  # two maps with this cosine are of one place,
_SAME_POINT = 0.1  # as are two points this near, as a share of the object's diagonal


def photo_layers(result: Affordances, named: Sequence[str], size: Size, is_video: bool) -> list[Layer]:
    """For a model that knows no objects: the present actions, or those of `named`."""
    shown = [each for each in [result[action] for action in named] or result.offered if each.present]
    # The likeliest actions get the clearest colours, but in a video each must keep its own.
    colours = dict(zip(result if is_video else (each.action for each in shown), cycle(COLOURS)))
    return [_layer(each, colours[each.action], size, has_score=True) for each in shown]


def object_layers(
    objects: Sequence[Object], actions: Sequence[str], named: Sequence[str], taught: Sequence[str], size: Size
) -> list[Layer]:
    """The `named` actions on each object that offers them; by default its main ones, the `taught` first."""
    colours = action_colours(actions, taught)
    is_close_up = len(objects) <= _CLOSE_UP
    most = 3 if is_close_up else 2 if len(objects) <= _CROWD else 1
    named = named or (actions if len(actions) <= most else ())
    return [
        _layer(affordance, colours[affordance.action], size, is_close_up)._replace(
            opacity=heat_opacity(affordance, each)
        )
        for each in objects
        for affordance in ([each[action] for action in named] or main_actions(each, taught, most))
        if affordance.present
    ]


def action_colours(actions: Sequence[str], taught: Sequence[str]) -> dict[str, str]:
    """Colours repeat, but not those of the first actions, which stand beside any other on one object."""
    colours = chain(COLOURS[: len(FIRST_ACTIONS)], cycle(COLOURS[len(FIRST_ACTIONS) :]))
    return dict(zip(dict.fromkeys([*_COMMON_ACTIONS, *taught, *actions]), colours, strict=False))


def outlines(objects: Sequence[Object], window: Window, size: Size) -> list[Outline]:
    """Namesakes are labelled with their ids too, as tables and records have them."""
    counts = Counter(each.name for each in objects)
    return [
        Outline(
            (each.name or "object") + f" {each.id}" * (counts[each.name] > 1),
            each.extent.cells,
            Window(window.size, each.extent.covers).scaled(size).box,
        )
        for each in objects
    ]


def hands(grasps: Sequence[Grasp], in_camera: bool = True) -> list[Hand]:
    best = {each.object: each for each in reversed(grasps)}
    return [
        Hand(each.gripper.boxes(each.width), each.in_camera if in_camera else each.pose, each is best[each.object])
        for each in grasps
    ]


def main_actions(thing: Object, taught: Sequence[str], most: int) -> list[Affordance]:
    """Each at a place of its own."""
    reach, main = _SAME_POINT * dist(thing.box[:2], thing.box[2:]), list[Affordance]()
    for each in sorted(thing.offered, key=lambda each: (each.action not in taught, each.action not in FIRST_ACTIONS)):
        if len(main) < most and not any(_is_same_place(each, other, reach) for other in main):
            main.append(each)
    return main


def heat_opacity(affordance: Affordance, thing: Object) -> float:
    """Heat over all of an object is faint, so that the object still shows."""
    share = affordance.grid.mean() / max(thing.extent.cells.mean(), 1e-6)
    return float(np.interp(share, (0.3, 0.8), (0.7, 0.4)))


def _is_same_place(one: Affordance, other: Affordance, reach: float) -> bool:
    shared = np.vdot(one.grid, other.grid) / np.linalg.norm(one.grid) / np.linalg.norm(other.grid)
    return bool(shared > _SAME_HEAT) or dist(one.point, other.point) < reach


def _layer(affordance: Affordance, colour: str, size: Size, has_score: bool) -> Layer:
    scale = max(size) / max(affordance.window.size)
    return Layer(
        affordance.action + " (guess)" * affordance.zero_shot + f" {affordance.score:.2f}" * has_score,
        colour,
        affordance.grid,
        affordance.window.scaled(size).box,
        [(region.point[0] * scale, region.point[1] * scale) for region in affordance.regions],
    )
