"""What the `sensorimotor` method sees: frozen encoder features of a few small pictures, and histograms of motion.

Points are first put in a frame of the action's own, so that neither the camera's place nor the action's matters.
"""

from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.interaction.front_end import SAMPLED_FRAMES, Streams
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import SIDE
from affordant.recognition.histograms import GRID, Views, blurred, pooled
from affordant.recognition.limbs import describe_limbs, vary_gesture
from affordant.structures.arrays import Floats, Pixels

Encode: TypeAlias = Callable[[Pixels], NDArray[np.int8]]

VIEW_SIZE = 112
TAPS = (9, 12)
APPEARANCE = ("object_depth", "object_colour", "object_shape")  # every other group needs the motion streams
_TABLE_SPACE = 0.6  # metres
_BODY_DEPTH = 1.6  # metres


def describe(streams: Streams, encode: Encode, variant: int = 0, limbs: bool = False) -> dict[str, Floats]:
    """Groups of features by name. Which groups there are depends on the streams that the clip has.

    A `variant` above 0 is the clip as someone of another build and posture might have done it, for training. With
    `limbs`, a whole body is described by its moving limb, in place of encoded pictures of its motion.
    """
    frame, cells, labels = _in_own_frame(streams)
    limbs = limbs and not streams.separated
    if variant:
        random = np.random.default_rng([variant, len(cells)])
        if limbs:
            frame, cells = vary_gesture(frame, cells, random)
            labels = np.full(len(cells), HAND, np.uint8)
        warp = np.eye(3) + random.normal(0, 0.06, (3, 3))
        cells = ((cells - GRID / 2) @ warp + GRID / 2 + random.normal(0, 1.2, 3)).astype(np.float32)
    hand = Views(frame[labels == HAND], cells[labels == HAND])
    groups = {"hand_flow": hand.flow_histogram(), "hand_edges": hand.swept_edges()}
    groups |= describe_limbs(frame, cells, hand) if limbs else {"hand_history": _history(hand, encode)}
    if streams.separated:
        on_object, rest = labels == OBJECT, rest_frame(streams)
        groups["object_flow"] = Views(frame[on_object], cells[on_object]).flow_histogram()
        groups["grip"] = pooled(blurred(hand.pictures[SAMPLED_FRAMES // 2 :].mean(axis=0), 1), 2)
        groups["paths"] = np.concatenate(
            [_path(frame[labels == each], cells[labels == each]) for each in (HAND, OBJECT)]
        )
        groups["object_shape"] = _shape(cells[on_object & (frame == rest)])
        for name, picture in _object_views(streams, rest).items():
            tokens = encode(picture)
            groups[name] = np.append(tokens[0], _patches(tokens, 8)[2:6, 2:6].mean(axis=(0, 1)))
    return {name: np.asarray(values, np.float32).ravel() for name, values in groups.items()}


def rest_frame(streams: Streams) -> int:
    """The first frame that shows about as much of the object as any early one."""
    areas = (streams.labels[: SAMPLED_FRAMES // 3] == OBJECT).sum(axis=(1, 2))
    return int(np.argmax(areas >= 0.8 * areas.max()))


def _in_own_frame(streams: Streams) -> tuple[NDArray[np.intp], Floats, Pixels]:
    """Each labelled pixel's frame number, its (across, down, away) place in grid cells, and its label."""
    step = 1 if streams.separated else 2
    depth, labels = streams.depth[:, ::step, ::step], streams.labels[:, ::step, ::step]
    frame, row, column = np.unravel_index(pixels := np.flatnonzero(depth > 0), depth.shape)
    distance, label = depth.flat[pixels] / 1000, labels.flat[pixels]
    if not streams.separated:  # a whole body: scale by its height at the start
        start = frame == frame[0]
        top, bottom = np.percentile(row[start], (0.5, 99.5))
        height = max(bottom - top, 0.47 * len(depth[0]))
        across, down = (column - np.median(column[start])) / (1.4 * height) + 0.5, ((row - top) / height + 0.3) / 1.4
        away = (distance - np.median(distance[start])) / _BODY_DEPTH + 0.6
        return frame, (np.stack([across, down, away], axis=1) * GRID).astype(np.float32), label

    rays = np.stack([column - SIDE / 2, row - SIDE / 2, np.full(len(row), streams.focal)], axis=1) / streams.focal
    points = rays * distance[:, None]
    resting = points[(label == OBJECT) & (frame == rest_frame(streams))]
    resting = resting if len(resting) else points
    centre, up = resting.mean(axis=0), streams.up
    centre += up * (np.percentile(resting @ up, 2) - centre @ up)  # down on the table
    away = centre - points[label == HAND].mean(axis=0) if (label == HAND).any() else np.array([0.0, -1, 1])
    away -= up * (away @ up)
    away /= np.linalg.norm(away) + 1e-9
    places = (points - centre) @ np.stack([np.cross(away, up), -up, away]).T / _TABLE_SPACE + (0.5, 0.8, 0.5)
    return frame, (places * GRID).astype(np.float32), label


def _history(hand: Views, encode: Encode) -> Floats:
    """Early, middle and late motion as red, green and blue, from the front, the side and above."""
    pictures = [
        cv2.resize((np.sqrt(each / (each.max() + 1e-6)) * 255).astype(np.uint8), (VIEW_SIZE,) * 2)
        for each in hand.swept(3).transpose(1, 2, 3, 0)
    ]
    return np.stack([_patches(encode(np.asarray(picture, np.uint8)), 4)[..., 0, :] for picture in pictures])


def _path(frame: NDArray[np.intp], cells: Floats) -> Floats:
    """How the middle and the spread of a set of points change over the clip, and how much they shake."""
    summary = np.zeros((SAMPLED_FRAMES, 6), np.float32)
    near = np.abs(cells - GRID * np.array([0.5, 0.7, 0.5])).max(axis=1) < GRID / 3
    for index in range(SAMPLED_FRAMES):
        own = cells[near & (frame == index)]
        summary[index] = np.append(own.mean(axis=0), 2 * own.std(axis=0)) if len(own) > 5 else summary[index - 1]
    late = summary[SAMPLED_FRAMES * 2 // 5 :]  # after the reach
    moved, shaken = (late - late[0])[1:], np.abs(np.diff(late, 2, axis=0)).mean(axis=0, keepdims=True)
    return np.sqrt(
        np.abs(np.concatenate([moved[1::2].clip(0), moved[1::2].clip(None, 0), 6 * shaken, np.abs(moved[-1:])]))
    )


def _shape(cells: Floats) -> Floats:
    """Soft bins of the object's length, width and height, and of its width at each height."""
    if len(cells) < 5:
        cells = np.zeros((5, 3), np.float32)
    flat = cells[:, ::2] - cells[:, ::2].mean(axis=0)
    narrow, long = (flat @ np.linalg.eigh(flat.T @ flat)[1]).T
    height = 0.8 * GRID - cells[:, 1]
    halves = (long < 0, long >= 0, height < np.median(height), height >= np.percentile(height, 85))
    widths = [np.ptp(narrow[half]) if half.any() else 0 for half in halves]
    sizes = np.log(
        np.maximum([np.ptp(long), *sorted(widths[:2]), *widths[2:], *np.percentile(height, (25, 50, 99))], 0.2)
    )
    return np.exp(-0.5 * ((sizes[:, None] - np.linspace(-1.5, 3.9, 22)) / 0.3) ** 2)


def _object_views(streams: Streams, frame: int) -> dict[str, Pixels]:
    """The object as shaded depth and in colour. The scale is fixed, since size tells objects apart."""
    mask = streams.labels[frame] == OBJECT
    depth, kernel = streams.depth[frame] * mask, np.ones((3, 3), np.uint8)
    filled = np.where(mask, depth, cv2.dilate(depth, kernel)).astype(np.float32)
    relief = (150 - 1.5 * (filled - (np.median(depth[mask]) if mask.any() else 0))).clip(40, 255).astype(np.uint8)
    relief *= cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, kernel) > 0
    pictures = {"object_depth": np.dstack([relief] * 3)}
    if streams.colour is not None:
        pictures["object_colour"] = streams.colour[frame]
    row, column = np.argwhere(mask).mean(axis=0) if mask.any() else (SIDE / 2, SIDE / 2)
    return {
        name: np.asarray(
            cv2.getRectSubPix(picture, (VIEW_SIZE, VIEW_SIZE), (round(column) + 0.5, round(row) + 0.5)), np.uint8
        )
        for name, picture in pictures.items()
    }


def _patches(tokens: NDArray[np.int8], side: int) -> Floats:
    """The patch tokens pooled to side x side x taps x channels."""
    return tokens[-64:].reshape(side, 8 // side, side, 8 // side, len(TAPS), -1).mean(axis=(1, 3), dtype=np.float32)
