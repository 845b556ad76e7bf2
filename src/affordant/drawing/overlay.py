"""The overlay picture: each action's heat in its own colour, with its points and its name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Rectangle: TypeAlias = tuple[float, float, float, float]

# The light colours of Okabe and Ito's palette for colour-blind readers, then Tol's light scheme.
COLOURS = (
    "#56B4E9",
    "#F0E442",
    "#00C896",
    "#E69F00",
    "#E08FBD",
    "#FF7A3D",
    "#BBCC33",
    "#99DDFF",
    "#FFAABB",
    "#EEDD88",
    "#77AADD",
    "#DDDDDD",
)
_OPACITY = 0.7
_font = lru_cache(maxsize=16)(ImageFont.load_default)


class Layer(NamedTuple):
    """One action, in the picture's pixels."""

    label: str
    colour: str
    grid: NDArray[np.float32]  # from 0 to 1, stretched over `box`
    box: tuple[int, int, int, int]
    points: Sequence[tuple[float, float]]  # the strongest first


def draw_heat(picture: Image.Image, layers: Sequence[Layer]) -> None:
    # Wide maps go underneath, so that a handle stays visible on its cup.
    for _, colour, grid, box, _ in sorted(layers, key=lambda layer: -layer.grid.sum()):
        alpha = Image.fromarray((np.clip(grid * 1.6 - 0.1, 0, 1) * _OPACITY * 255).astype(np.uint8))
        if warm := alpha.getbbox():  # most of a map is cold, and blending all of it would be most of the time
            cells = np.clip(np.reshape(warm, (2, 2)) + np.array([[-1], [1]]), 0, alpha.size)
            scale = np.subtract(box[2:], box[:2]) / alpha.size
            start, end = (cells * scale).round().astype(int)
            if (end > start).all():
                source = np.minimum([start / scale, end / scale], alpha.size).ravel().tolist()
                patch = alpha.resize(tuple((end - start).tolist()), Image.Resampling.BILINEAR, tuple(source))
                picture.paste(colour, tuple((start + box[:2]).tolist()), patch)


def draw_labels(picture: Image.Image, layers: Sequence[Layer], box: Rectangle) -> None:
    """Points and names, and a frame round `box` if only that was looked at."""
    size, canvas = picture.size, ImageDraw.Draw(picture)
    unit = max(11, round(max(size) / 38))
    if box != (0, 0, *size):
        canvas.rectangle(box, outline="white", width=max(1, unit // 8))
    taken: list[Rectangle] = []
    for _, colour, _, _, points in layers:
        for index, (x, y) in enumerate(points):
            radius = unit * (0.26 if index else 0.38)
            canvas.circle((x, y), radius, fill=colour, outline="black", width=max(1, unit // 8))
            taken.append((x - radius, y - radius, x + radius, y + radius))
    for label, colour, _, _, points in layers:
        taken.append(_label(canvas, size, label, points[0], colour, unit, taken))


def _label(
    canvas: ImageDraw.ImageDraw,
    size: tuple[int, int],
    text: str,
    point: tuple[float, float],
    colour: str,
    unit: int,
    taken: Sequence[Rectangle],
) -> Rectangle:
    """Write `text` at the nearest place to `point` that is inside the picture and covers the least."""
    font = _font(unit)
    width, height = font.getlength(text) + 0.7 * unit, 1.4 * unit
    places = []
    for rise in (-1.3, 1.3, -2.5, 2.5, -3.7, 3.7):
        for left in (point[0] + unit, point[0] - unit - width):
            left = max(0, min(left, size[0] - width))
            top = max(0, min(point[1] + (rise - 0.5) * height, size[1] - height))
            places.append((left, top, left + width, top + height))
    place = min(places, key=lambda candidate: sum(_overlap(candidate, other) for other in taken))
    nearest = (min(max(point[0], place[0]), place[2]), min(max(point[1], place[1]), place[3]))
    canvas.line((point, nearest), fill="black", width=max(1, unit // 8))
    canvas.rounded_rectangle(place, unit // 4, fill=colour, outline="black")
    canvas.text((place[0] + width / 2, place[1] + height / 2), text, fill="black", font=font, anchor="mm")
    return place


def _overlap(a: Rectangle, b: Rectangle) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
