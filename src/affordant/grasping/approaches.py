"""The directions that a gripper may come in along, the most promising first. Unit vectors in the camera's frame."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.height_map import axes_along
from affordant.grasping.surroundings import Surroundings
from affordant.structures.pose import direction_of

Direction: TypeAlias = NDArray[np.float64]

_SLIGHT, _HALFWAY, _STEEP, _LEVEL = np.radians([25, 48, 70, 88])  # leans from the usual approach
_LOW = 0.035  # metres; a part this near the plane leaves a hand no room to lean far
_SAME = np.cos(np.radians(6))
_OFF_CENTRE = 0.025


def usual_approach(around: Surroundings) -> Direction:
    """Straight at the surface behind the part, or as the camera looks."""
    return -around.plane.normal.astype(float) if around.plane else direction_of(around.middle)


def approaches(around: Surroundings, preferred: Direction | None) -> list[Direction]:
    usual, plane = usual_approach(around), around.plane
    along, across, _ = axes_along(usual, around.part)
    # These take the palm away from what is at one end of the part, or beside it.
    leans = [(lean, way * along) for lean in (_SLIGHT, _HALFWAY) for way in (1, -1)]
    leans += [(_SLIGHT * 0.6, way * across) for way in (1, -1)]
    if not plane or plane.above(around.part).max() > _LOW:
        # At the object's faces on the camera's side, which are the ones that are seen, and at a handle from outside.
        ways = [way * np.copysign(1, way @ around.middle) for way in axes_along(usual, around.own)[1::-1]]
        inward = around.middle - around.part.mean(axis=0)
        if np.linalg.norm(inward := inward - (inward @ usual) * usual) > _OFF_CENTRE:
            ways.insert(0, direction_of(inward))
        leans = [(lean, way) for way in ways for lean in (_STEEP, _HALFWAY)] + leans + [(_LEVEL, way) for way in ways]
    found = [usual, *(np.cos(lean) * usual + np.sin(lean) * way for lean, way in leans)]
    if preferred is not None:
        found[1:1] = [preferred, direction_of(preferred + usual)] if preferred @ usual > -0.9 else [preferred]
    is_repeat = np.tril(np.inner(found, found) > _SAME, -1).any(axis=1)
    found = list(np.array(found)[~is_repeat])
    return found if preferred is None else sorted(found, key=lambda each: -each @ preferred)
