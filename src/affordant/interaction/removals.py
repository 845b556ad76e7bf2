"""A grasp that is known by what is gone: a hand pauses, leaves, and what stood there is no longer there.

This finds things that the hand hides, plain ones such as doors, and those that move too fast to be tracked.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.onsets import STAYED, Onset, Rest, is_still_there, length, patches, uncovered
from affordant.interaction.point_tracker import warp
from affordant.interaction.views import View, between
from affordant.structures.camera import Array

_AWAY, _AT_GRIP, _AROUND = 0.6, 0.8, 2.2  # hand sizes
_FAR = 40  # pixels, which are far enough for a hand of any size
_CONTRAST = 7  # grey levels: a shadow is enough to hide a fainter patch, such as wood's grain
_LATEST = 15  # views since the pause
_LEAST_GONE = 8
_GONE = 0.35  # a correlation
_SETTLED = 4  # views
_EDGE = 5  # grey levels a pixel


def find_removal(views: Sequence[View], hand: HandTrack) -> Onset | None:
    """`views` are of one shot, and `hand` is in the last. The onset has no points to follow."""
    if (back := _views_since_pause(hand)) is None:
        return None
    grasp, now = views[-1 - back], views[-1]
    then = next(each for each in grasp.hands if each.id == hand.id)
    if not (choices := list(uncovered(views[: len(views) - back], then))):
        return None
    clear, arrival = choices[0], choices[-1]
    before, to_clear = views[clear], np.linalg.inv(between(views[clear : len(views) - back]))
    grip = warp(then.grip[None], to_clear)[0]
    points = _edges(before, grip, then.size)
    is_at_grip = length(points - grip) < _AT_GRIP * then.size
    if is_at_grip.sum() < _LEAST_GONE:
        return None
    likeness, is_seen = is_still_there(points, before, now, between(views[clear:]))
    has_stayed = is_seen & (likeness > STAYED)
    had_gone = np.zeros(len(points), bool)  # it was moving already, or went before the hand came
    for other in {max(clear - _SETTLED, 0), arrival} - {clear}:
        motion = between(views[min(clear, other) : max(clear, other) + 1])
        motion = motion if other > clear else np.linalg.inv(motion)
        earlier, was_seen = is_still_there(points, before, views[other], motion)
        had_gone |= was_seen & (earlier < STAYED)
    is_gone = is_seen & (likeness < _GONE) & ~had_gone
    gone, too_soon, stayed = (int((each & is_at_grip).sum()) for each in (is_gone, had_gone, has_stayed))
    is_local = has_stayed[~is_at_grip].sum() >= 0.7 * is_gone[~is_at_grip].sum()  # or else the picture is blurred
    if gone < max(_LEAST_GONE, too_soon, 0.15 * stayed) or not is_local:
        return None
    if (patches(before.grey, points[is_gone & is_at_grip]).std(axis=1) > _CONTRAST).sum() < _LEAST_GONE / 2:
        return None
    rest = Rest(before, to_clear, points[is_gone & is_at_grip], points[has_stayed], points[is_gone])
    return Onset(views[-1 - back :], then, np.empty(0, np.int64), rest)


def _edges(view: View, middle: Array, hand_size: float) -> Array:
    """N x 2: the sharpest pixel of each small cell round a place, if it is on an edge."""
    cell = max(6, round(hand_size / 7))
    left, top = np.maximum(middle - _AROUND * hand_size, 0).astype(int)
    right, bottom = np.clip(middle + _AROUND * hand_size, 0, view.grey.shape[::-1]).astype(int)
    rows, columns = max(bottom - top, 0) // cell, max(right - left, 0) // cell
    if not rows * columns:
        return np.empty((0, 2))
    window = view.grey[top : top + rows * cell, left : left + columns * cell]
    slopes = np.hypot(*cv2.spatialGradient(window)) / 8
    cells = slopes.reshape(rows, cell, columns, cell).swapaxes(1, 2).reshape(rows, columns, -1)
    row, column = np.nonzero(cells.max(axis=2) > _EDGE)
    down, across = np.divmod(cells.argmax(axis=2)[row, column], cell)
    return np.column_stack([left + column * cell + across, top + row * cell + down]).astype(float)


def _views_since_pause(hand: HandTrack) -> int | None:
    """Back to the latest view in which the hand all but stood, some way from where it is now."""
    speeds, distances = length(hand.steps), length(hand.steps.cumsum(axis=0))
    for back in range(1, min(len(hand.steps), _LATEST)):
        if distances[back - 1] > min(_AWAY * hand.size, _FAR) and speeds[back] < min(
            0.3 * speeds[:back].mean(), 0.2 * hand.size
        ):
            return back
    return None
