"""The directions that a gripper may come in along, the most promising first. Unit vectors in the camera's frame."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.surroundings import Surroundings

Direction: TypeAlias = NDArray[np.float64]

# Degrees from the usual approach, and round it from the camera's side: only that side of the part is seen.
_LEANS = ((45, 0), (80, 0), (70, -45), (70, 45), (25, -90), (25, 90))
_LOW = 0.035  # metres; a part this near the plane leaves a leaning hand no room


def approaches(around: Surroundings, preferred: Direction | None) -> list[Direction]:
    view, plane = _unit(around.middle), around.plane
    usual = -plane.normal.astype(float) if plane else view
    found = [usual]
    if not plane or (around.part @ plane.normal).max() + plane.offset > _LOW:
        forward = view - (view @ usual) * usual
        forward = _unit(forward if np.linalg.norm(forward) > 0.05 else np.cross(usual, (1, 0, 0)))
        for lean, turn in np.radians(_LEANS):
            level = np.cos(turn) * forward + np.sin(turn) * np.cross(usual, forward)
            found.append(np.cos(lean) * usual + np.sin(lean) * level)
    if preferred is None:
        return found
    if -0.9 < preferred @ usual < 0.9:
        found.append(_unit(preferred + usual))
    if preferred @ usual < 0.995:  # or the usual one, which knows its floor, serves
        found.append(preferred)
    return sorted(found, key=lambda each: -each @ preferred)


def _unit(vector: Direction) -> Direction:
    return vector / np.linalg.norm(vector)
