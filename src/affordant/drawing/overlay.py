"""The overlay picture: each action's heat in its own colour, with its points and its name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from affordant.grounding.regions import Region, Window
from affordant.structures.arrays import Floats, Size, fit_within
from affordant.structures.photo import Photo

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
    label: str
    colour: str
    grid: Floats
    regions: Sequence[Region]


def draw_heat(photo: Photo, window: Window, layers: Sequence[Layer], size: Size) -> Image.Image:
    picture = photo.full().copy() if size == photo.size else Image.fromarray(photo.resized(size))
    box = window.scaled(size).box
    # Wide maps go underneath, so that a handle stays visible on its cup.
    for _, colour, grid, _ in sorted(layers, key=lambda layer: -layer.grid.sum()):
        alpha = Image.fromarray((np.clip(grid * 1.6 - 0.1, 0, 1) * _OPACITY * 255).astype(np.uint8))
        if warm := alpha.getbbox():  # most of a map is cold, and blending all of it would be most of the time
            cells = np.clip(np.reshape(warm, (2, 2)) + np.array([[-1], [1]]), 0, alpha.size)
            scale = np.subtract(box[2:], box[:2]) / alpha.size
            start, end = (cells * scale).round().astype(int)
            if (end > start).all():
                source = np.minimum([start / scale, end / scale], alpha.size).ravel().tolist()
                patch = alpha.resize(tuple((end - start).tolist()), Image.Resampling.BILINEAR, tuple(source))
                picture.paste(colour, tuple((start + box[:2]).tolist()), patch)
    return picture


def draw_overlay(photo: Photo, window: Window, layers: Sequence[Layer], max_side: int | None = None) -> Image.Image:
    size = fit_within(photo.size, max_side)
    scale = max(size) / max(photo.size)
    picture, box = draw_heat(photo, window, layers, size), window.scaled(size).box
    canvas = ImageDraw.Draw(picture)
    unit = max(11, round(max(size) / 38))
    if box != (0, 0, *size):
        canvas.rectangle(box, outline="white", width=max(1, unit // 8))
    taken: list[Rectangle] = []
    for _, colour, _, regions in layers:
        for index, region in enumerate(regions):
            x, y, radius = region.point[0] * scale, region.point[1] * scale, unit * (0.26 if index else 0.38)
            canvas.circle((x, y), radius, fill=colour, outline="black", width=max(1, unit // 8))
            taken.append((x - radius, y - radius, x + radius, y + radius))
    for label, colour, _, regions in layers:
        x, y = regions[0].point
        taken.append(_label(canvas, size, label, (x * scale, y * scale), colour, unit, taken))
    return picture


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
