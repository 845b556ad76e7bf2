"""Points and names on a picture, placed so that they don't cover each other."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_MAX_LETTERS = 32
_DIRECTIONS = np.array([(1, -1), (-1, -1), (1, 1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1)])
_GAPS = np.array([0.0, 0.5, 1.3, 2.2, 3.4, 5.0])  # from a label to what it names, in text heights
_font = lru_cache(maxsize=16)(ImageFont.load_default)


class Label(NamedTuple):
    """In the picture's pixels."""

    text: str
    colour: str
    points: Sequence[tuple[float, float]]  # it goes beside the first
    is_name: bool = False  # of an object: light on dark, beside any of its points, which are not marked


def draw_labels(picture: Image.Image, labels: Sequence[Label], unit: int, avoid: Sequence[Sequence[int]] = ()) -> None:
    """`unit` is the text's height. Earlier labels get the nearer places, off the boxes of `avoid`."""
    canvas, line = ImageDraw.Draw(picture), max(1, unit // 8)
    dots = [
        (point, unit * (0.26 if index else 0.38), label.colour)
        for label in labels
        if not label.is_name
        for index, point in enumerate(label.points)
    ]
    taken = np.reshape([(x - radius, y - radius, x + radius, y + radius) for (x, y), radius, _ in dots], (-1, 4))
    taken, placed = np.vstack([taken, *avoid]), []
    for label in labels:
        tile = _tile(label.text, label.colour, "white" if label.is_name else "black", unit)
        anchors = np.array(label.points if label.is_name else label.points[:1])
        anchor, place = place_label(anchors, tile.size, picture.size, unit, taken)
        taken = np.vstack([taken, place])
        canvas.line([*anchor.tolist(), *anchor.clip(place[:2], place[2:]).tolist()], fill="black", width=line)
        placed.append((tile, (int(place[0]), int(place[1]))))
    for point, radius, colour in dots:
        canvas.circle(point, radius, fill=colour, outline="black", width=line)
    for tile, corner in placed:
        picture.paste(tile, corner, tile)


def place_label(
    anchors: np.ndarray, extent: tuple[int, int], size: tuple[int, int], unit: int, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One of N x 2 `anchors`, and the nearest box to it that is in the picture and covers least of M x 4 `taken`."""
    offsets = _DIRECTIONS * (_GAPS[:, None, None] * unit + np.divide(extent, 2)) - np.divide(extent, 2)
    corners = (anchors[:, None] + offsets[:, None]).round().reshape(-1, 2)  # by gap, then anchor, then direction
    corners = np.maximum(np.minimum(corners, np.subtract(size, extent)), 0)
    ends = corners + extent
    near = taken[((taken[:, 2:] >= corners.min(axis=0)) & (taken[:, :2] <= ends.max(axis=0))).all(axis=1)]
    across, down = (
        np.maximum(np.minimum(ends[:, [axis]], near[:, axis + 2]) - np.maximum(corners[:, [axis]], near[:, axis]), 0)
        for axis in (0, 1)
    )
    best = int((across * down).sum(axis=1).argmin())
    return anchors[best // len(_DIRECTIONS) % len(anchors)], np.hstack([corners[best], ends[best]])


def with_caption(picture: Image.Image, text: str) -> Image.Image:
    """Small dark print in the lower left corner, in place."""
    ImageDraw.Draw(picture).text((5, picture.height - 4), text, "#303030", _font(12), anchor="ld")
    return picture


@lru_cache(maxsize=512)  # setting text is most of a picture's time, and the same words come again
def _tile(text: str, colour: str, ink: str, unit: int) -> Image.Image:
    font, text = _font(unit), " ".join(text.split())
    text = text if len(text) <= _MAX_LETTERS else f"{text[: _MAX_LETTERS - 3]}..."
    width, height = round(font.getlength(text) + 0.6 * unit), round(1.35 * unit)
    tile = Image.new("RGBA", (width, height))
    canvas = ImageDraw.Draw(tile)
    canvas.rounded_rectangle((0, 0, width - 1, height - 1), unit // 4, fill=colour, outline="black")
    canvas.text((width / 2, height / 2), text, fill=ink, font=font, anchor="mm")
    return tile
