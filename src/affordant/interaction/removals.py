"""A grasp that is known by what is gone: a hand pauses, leaves, and what stood there is no longer there.

This finds things that the hand hides, and those that move too far between two frames to be tracked.
"""

from collections.abc import Sequence

import numpy as np

from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.onsets import Onset, Rest, is_still_there, length, patches, uncovered
from affordant.interaction.point_tracker import warp
from affordant.interaction.views import View, between

_AWAY, _AT_GRIP, _AROUND = 0.6, 0.55, 2.0  # hand sizes
_LATEST = 15  # views since the pause
_LEAST_GONE = 4


def find_removal(views: Sequence[View], hand: HandTrack) -> Onset | None:
    """`views` are of one shot, and `hand` is in the last. The onset has no points to follow."""
    if (back := _views_since_pause(hand)) is None:
        return None
    grasp, now = views[-1 - back], views[-1]
    then = next(each for each in grasp.hands if each.id == hand.id)
    if (clear := next(uncovered(views[: len(views) - back], then), None)) is None:
        return None
    before, to_clear = views[clear], np.linalg.inv(between(views[clear : len(views) - back]))
    distances = length(before.points.at - warp(then.grip[None], to_clear)) / then.size
    points, is_at_grip = before.points.at[distances < _AROUND], distances[distances < _AROUND] < _AT_GRIP
    if is_at_grip.sum() < _LEAST_GONE:
        return None
    likeness, new, is_seen = is_still_there(points, before, now, between(views[clear:]))
    # What is put down, or a shadow, adds edges. Only a thing that has gone takes them away.
    is_gone = is_seen & (likeness < 0.35) & (patches(before.grey, points).std(axis=1) > 1.5 * new.std(axis=1) + 3)
    earlier, _, was_seen = is_still_there(points, before, grasp, np.linalg.inv(to_clear))
    if (is_gone & was_seen & (earlier < 0.35)).sum() > 0.3 * is_gone.sum():  # it had gone by the pause already
        return None
    has_stayed = is_seen & (likeness > 0.6)
    gone = int((is_gone & is_at_grip).sum())
    is_local = has_stayed[~is_at_grip].sum() >= 0.5 * is_gone[~is_at_grip].sum()  # or else the picture is blurred
    if gone < max(_LEAST_GONE, 0.4 * (has_stayed & is_at_grip).sum()) or not is_local:
        return None
    rest = Rest(before, to_clear, points[is_gone & is_at_grip], points[has_stayed], points[is_gone])
    return Onset(views[-1 - back :], then, np.empty(0, np.int64), rest)


def _views_since_pause(hand: HandTrack) -> int | None:
    """Back to the latest view in which the hand all but stood, some way from where it is now."""
    speeds, distances = length(hand.steps), length(hand.steps.cumsum(axis=0))
    for back in range(1, min(len(hand.steps), _LATEST)):
        if distances[back - 1] > _AWAY * hand.size and speeds[back] < min(0.3 * speeds[:back].mean(), 0.2 * hand.size):
            return back
    return None
