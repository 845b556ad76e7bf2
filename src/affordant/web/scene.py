"""A result as the page draws it. Coordinates are pixels of the upright photo."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from affordant.drawing.gripper import Hand
from affordant.grounding.lifting import AlignedDepth
from affordant.io.depth import describe_unit
from affordant.structures.affordance import Affordance, as_grey
from affordant.structures.arrays import Floats, fit_within, resize_map
from affordant.structures.gripper import FRANKA
from affordant.structures.grounding import Grounding
from affordant.structures.layers import FIRST_ACTIONS, action_colours, heat_opacity, main_actions
from affordant.structures.mask import Mask
from affordant.structures.object import Object

_OUTLINE_SIDE = 256
_MAIN_ACTIONS = 3


def describe(result: Grounding, chosen: Sequence[Object] | None, missing: str | None) -> dict[str, Any]:
    """`chosen` are those that were asked about, which the model may not have found by itself.

    For a model that knows no objects, what was looked at stands in as the only one.
    """
    taught = result.scene.taught if result.scene else ()
    colours = action_colours(list(result), taught)
    if result.scene:
        objects = [_object(each, taught, colours) for each in dict.fromkeys([*result.objects, *(chosen or ())])]
    else:
        places = [_place(each, colours, index, 0.7) for index, each in enumerate(result.offered)]
        objects = [{"id": 0, "name": None, "box": result.window.box, "outline": [], "places": places}]
    return {
        "size": result.size,
        "knows_objects": bool(result.scene),
        "objects": objects,
        "chosen": None if chosen is None else [each.id for each in chosen],
        "missing": missing,
        "depth_unit": result.depth_unit and describe_unit(result.depth_unit),
    }


def as_levels(heat: Floats) -> dict[str, Any]:
    """A byte for each cell, row by row, in base64. As PNG files, a frame's maps took as long as finding them."""
    return {"size": heat.shape[::-1], "levels": b64encode(as_grey(heat).tobytes()).decode()}


def _object(thing: Object, taught: Sequence[str], colours: Mapping[str, str]) -> dict[str, Any]:
    main = main_actions(thing, taught, _MAIN_ACTIONS)
    places = [
        _place(each, colours, main.index(each) if each in main else None, heat_opacity(each, thing))
        | (_grasp(each) if each.window.depth and each.action in (*FIRST_ACTIONS, *taught) else {})
        for each in dict.fromkeys([*main, *thing.offered])
    ]
    left, top, right, bottom = thing.box
    inside = thing.extent.nearest((left + right) // 2, (top + bottom) // 2)
    return {**thing.record(), "outline": _outline(thing.extent), "inside": inside, "places": places}


def _place(affordance: Affordance, colours: Mapping[str, str], rank: int | None, opacity: float) -> dict[str, Any]:
    """`rank` counts the object's main actions, each at a place of its own, from 0."""
    return {
        "record": affordance.record(),
        "rank": rank,
        "colour": colours[affordance.action],
        "heat": as_levels(affordance.grid),
        "covers": affordance.window.box,
        "opacity": opacity,
    }


def _grasp(affordance: Affordance) -> dict[str, Any]:
    """The best one for the default gripper, with lines that show it as a fork; or why there is none."""
    if not (grasps := affordance.grasps()):
        return {"no_grasp": grasps.reason}
    best, depth = grasps[0], affordance.window.depth
    assert isinstance(depth, AlignedDepth)
    fork = Hand(FRANKA.boxes(best.width), best.in_camera, is_best=True).fork()
    lines = (depth.camera.project(fork) + 0.5) * np.divide(depth.photo_size, depth.size)
    return {"grasp": {"record": best.record(), "lines": lines.tolist() if np.isfinite(lines).all() else []}}


def _outline(mask: Mask) -> list[list[list[float]]]:
    """Rings of (x, y), those round holes included."""
    start, end = np.reshape(mask.covers, (2, 2))
    size = fit_within(tuple((end - start).tolist()), _OUTLINE_SIDE)
    inside = (resize_map(mask.cells, size) > 0.5).astype(np.uint8)
    rings = (
        cv2.approxPolyDP(each, 0.8, True) for each in cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    )
    return [(start + (ring[:, 0] + 0.5) * (end - start) / size).round(1).tolist() for ring in rings if len(ring) > 2]
