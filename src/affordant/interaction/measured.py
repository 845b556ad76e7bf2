"""An interaction from depth alone, for an RGB-D clip in whose pictures none is seen."""

from dataclasses import replace

import numpy as np

from affordant.interaction.footage import Footage
from affordant.interaction.hand_tracker import HAND_METRES, HandTrack
from affordant.interaction.movement import Movement
from affordant.interaction.observer import Interaction, Observer
from affordant.interaction.onsets import Rest, length
from affordant.interaction.things import find_thing
from affordant.interaction.touch import touch_if_any
from affordant.interaction.views import look_at

_MOVING = 0.003  # metres a frame


def measured_interaction(footage: Footage, observer: Observer) -> Interaction | None:
    """None unless a thing that stands alone on a table is moved. Its `turn` is its tilt in 3D."""
    if (frames := footage.frames) is None or (camera := frames.camera) is None:
        return None
    if (touch := touch_if_any(frames, to_the_end=True)) is None or touch.shift is None:
        return None
    view = next(look_at(footage, observer.find_hands))
    grip, surface, path = (camera.project(each) / view.scale for each in (touch.points[0], touch.surface, touch.path))
    size = HAND_METRES * camera.fx / float(touch.points[0, 2] * view.scale[0])
    cells = (np.indices(view.maps.shape[:2])[::-1].transpose(1, 2, 0) + 0.5) * view.grey.shape[1] / view.maps.shape[1]
    fingers = length(cells - grip) < size / 4
    hand = HandTrack(fingers, fingers.astype(np.float32), np.tile(grip, 2), grip, grip, size, 0, np.empty((0, 2)))
    points = surface[:: len(surface) // 50 + 1]
    rest = Rest(view, np.eye(3), points, points[:0], points)
    moves = np.linalg.norm(np.diff(touch.path, axis=0), axis=1)
    end = touch.frame + 1 + int(np.flatnonzero(moves >= min(_MOVING, moves.max()))[-1])
    trail = np.column_stack([touch.frame + np.arange(len(path)), path, touch.tilts])
    movement = Movement((path - path[0]) / size, touch.tilts, trail, touch.shift / np.linalg.norm(touch.shift))
    thing = find_thing(observer.predictor, rest, hand)
    return Interaction(replace(view, frame=touch.frame), hand, end, None, movement, rest, thing, True, True)
