"""Features of a whole body's gesture that hold from one person to the next.

People differ most in where and how large they make a gesture. So most of these are measured about the moving limb
itself. Places are (across, down, away) in the cells of `recognition.histograms`.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from affordant.interaction.front_end import SAMPLED_FRAMES
from affordant.recognition.histograms import GRID, Views, oriented_edges, pooled
from affordant.structures.arrays import Floats

LIMB_GROUPS = ("local_flow", "local_outline", "stroke_turns", "stroke_shape", "limb_shape", "posture", "extents")

_DIRECTIONS = np.array([each for each in product((-1, 0, 1), repeat=3) if 0 < np.abs(each).sum() < 3], np.float32)
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
_SWAY = 2.5  # cells: a point this near to the pose at rest is no part of the gesture
_TINY = 1e-6


def describe_limbs(frame: NDArray[np.intp], cells: Floats, views: Views) -> dict[str, Floats]:
    """`frame` (N, rising) and `cells` (N x 3) are the body's points, and `views` their projections."""
    reach = _reach_from_rest(frame, cells)
    tips, middles, spreads = np.zeros((3, SAMPLED_FRAMES, 3), np.float32)
    tip_reach, middle_reach = np.zeros((2, SAMPLED_FRAMES), np.float32)
    shapes, extents = np.zeros((SAMPLED_FRAMES, 125), np.float32), np.zeros((SAMPLED_FRAMES, 3, len(_DIRECTIONS)))
    for index in range(SAMPLED_FRAMES):
        own = frame == index
        own = own if own.any() else frame == frame[0]  # a frame that the camera dropped
        points, reached = cells[own], reach[own]
        out = (reached - _SWAY).clip(0)
        at_tip, in_limb = _shares(np.exp((reached - reached.max()) / 1.2)), _shares(out**2 + 1e-3)
        tips[index], tip_reach[index] = at_tip @ points, at_tip @ reached
        middles[index], middle_reach[index] = in_limb @ points, in_limb @ reached
        offsets = points - middles[index]
        spreads[index] = np.sqrt(in_limb @ offsets**2)
        shapes[index] = _shares(out[out > 0]) @ _in_boxes(offsets[out > 0], np.linspace(-8, 8, 5), 2.2)
        extents[index] = _extents(points)

    spans = np.pad(views.spans, ((0, 0), (1, 0)))  # by frame, and not by step
    while_out = _shares(spans * middle_reach)
    sizes = np.log(np.column_stack([spreads + 0.5, tip_reach + 1, middle_reach + 1]))
    posture = _soft_bins(np.hstack([2 * sizes, (tips - middles) / 3, tips / 8]), np.arange(-3, 9, 0.7), 0.7)
    edges = pooled(oriented_edges(views.pictures), 2)
    outline = np.tensordot(_shares(spans), (edges - 2 * edges[:, :1]).clip(0), (1, 1))  # what is not there at rest
    return {
        "local_flow": _about_the_motion(views.flow, views) ** 0.4,
        "local_outline": _about_the_motion(outline, views) ** 0.35,
        "stroke_turns": _Stroke(middles, middle_reach).turns(),
        "stroke_shape": _Stroke(tips, tip_reach).shape(),
        "limb_shape": np.sqrt(while_out @ shapes),
        "posture": np.sqrt(np.tensordot(while_out, posture, 1)),
        "extents": _changes(extents - extents[0], _shares(spans)),
    }


def vary_gesture(
    frame: NDArray[np.intp], cells: Floats, random: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """The same gesture, with the limb held in another place, drifting, and at an uneven pace."""
    out = (_reach_from_rest(frame, cells) - _SWAY).clip(0, 12)[:, None]
    drift = np.linspace(-1, 1, SAMPLED_FRAMES)[frame, None]
    cells = (cells + out * (random.normal(0, 0.22, 3) + drift * random.normal(0, 0.25, 3))).astype(np.float32)
    pace = np.exp(np.interp(np.linspace(0, 4, SAMPLED_FRAMES), np.arange(5), random.normal(0, 0.35, 5)))
    times, shown = np.cumsum(pace) - pace[0], np.unique(frame)
    taken = [np.flatnonzero(frame == shown[round(time / times[-1] * (len(shown) - 1))]) for time in times]
    return np.repeat(np.arange(SAMPLED_FRAMES), list(map(len, taken))), cells[np.concatenate(taken)]


def _reach_from_rest(frame: NDArray[np.intp], cells: Floats) -> Floats:
    """Each point's distance, in cells, from the body as the first frame shows it."""
    empty = np.ones((GRID // 2,) * 3, bool)
    empty[tuple(cells[frame == frame[0]].clip(0, GRID - 1).astype(int).T // 2)] = False
    distances = 2 * ndimage.distance_transform_edt(empty)
    return ndimage.map_coordinates(distances, (cells / 2 - 0.5).T, np.float32, order=1, mode="nearest")


class _Stroke:
    """The path of one point of the limb, as short segments. Those near the pose at rest count for little."""

    def __init__(self, places: Floats, reach: Floats) -> None:
        out = (2 * (reach - 3) / (max(reach.max(), 4) - 3)).clip(0, 1)
        times = np.linspace(0, len(places) - 1, 3 * len(places) - 2)
        *axes, out = (np.interp(times, np.arange(len(places)), each) for each in (*places.T, out))
        path = np.stack(axes, axis=1)
        steps = np.diff(path, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        self._places = (path[1:] + path[:-1]) / 2
        self._weights = _shares(lengths * (np.minimum(out[1:], out[:-1]) + 0.02))
        self._headings = self._weights[:, None] * np.exp(4 * (steps @ _DIRECTIONS.T / (lengths[:, None] + _TINY) - 1))

    def turns(self) -> Floats:
        """Which heading follows which, soon and a quarter of the path later. A circle has every turn, a swipe few."""
        done = np.cumsum(self._weights) - self._weights / 2
        later = done - done[:, None]
        pairs = [np.exp(-((later - lag) ** 2) / 0.02) * (later > 0) for lag in (0, 0.25)]
        return np.sqrt(self._headings.T @ np.stack(pairs) @ self._headings)

    def shape(self) -> Floats:
        """The headings in each part of the path, whatever its place and size."""
        offsets = self._places - self._weights @ self._places
        offsets /= np.sqrt(self._weights @ (offsets**2).sum(axis=1)) + 1
        return np.sqrt(_in_boxes(offsets, np.arange(-1, 2), 0.6).T @ self._headings)


def _about_the_motion(maps: Floats, views: Views) -> Floats:
    """... x 3 x side x side -> ... x 3 x 5 x 5, pooled over a window that has the motion's centre and spread."""
    places, cell, windows = np.arange(GRID), GRID // maps.shape[-1], []
    for summed_over in (2, 1):
        shares = _shares((views.steps**2).sum(axis=0).sum(axis=summed_over))
        offsets = places - (shares @ places)[:, None]
        offsets /= np.sqrt((shares * offsets**2).sum(axis=1, keepdims=True)) + 1
        windows.append(_soft_bins(offsets.reshape(3, -1, cell).mean(axis=2), np.linspace(-1.6, 1.6, 5), 0.5))
    return windows[0].swapaxes(1, 2) @ maps @ windows[1]


def _extents(points: Floats) -> Floats:
    """3 x directions: how far the top, middle and bottom thirds of the body extend, but for two stray points."""
    thirds = np.array_split(points[np.argsort(points[:, 1])], 3) if len(points) > 8 else [np.tile(points, (3, 1))] * 3
    return np.stack([np.partition(_DIRECTIONS @ third.T, -3)[:, -3] for third in thirds])


def _changes(values: Floats, spans: Floats) -> Floats:
    """Frames x ... -> their rise and fall in each span and at most, and how much they shake, as in a jog."""
    levels = np.concatenate([np.tensordot(spans, values, 1), [values.max(0), values.min(0), np.median(values, 0)]])
    shakes = [3 * np.abs(np.diff(values, order, axis=0)).mean(axis=0) for order in (1, 2)]
    return np.sqrt(np.concatenate([levels.clip(0), (-levels).clip(0), shakes]))


def _in_boxes(offsets: Floats, centres: NDArray[np.number], width: float) -> Floats:
    """N x 3 -> N x centres³."""
    across, down, away = _soft_bins(offsets.T, centres, width)
    return (across[:, :, None, None] * down[:, None, :, None] * away[:, None, None]).reshape(-1, len(centres) ** 3)


def _soft_bins(values: Floats, centres: NDArray[np.number], width: float) -> Floats:
    return np.exp(-0.5 * ((values[..., None] - centres) / width).clip(-6, 6) ** 2).astype(np.float32)


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum(axis=-1, keepdims=True) + _TINY)
