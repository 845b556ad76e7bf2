"""The overlay picture: objects' outlines, and each action's heat in its own colour, with its points and its name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from affordant.drawing.labels import Label, draw_labels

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
_NAME_COLOUR = "#202020"
_FEW_LABELS = 8  # with more, the text shrinks


class Layer(NamedTuple):
    """One action, in the picture's pixels."""

    label: str
    colour: str
    grid: NDArray[np.float32]  # from 0 to 1, stretched over `box`
    box: tuple[int, int, int, int]
    points: Sequence[tuple[float, float]]  # the strongest first
    opacity: float = 0.7


class Outline(NamedTuple):
    """One object, in the picture's pixels."""

    label: str
    cells: NDArray[np.float32]  # stretched over `box`; the object is where they pass a half
    box: tuple[int, int, int, int]


def draw_heat(picture: Image.Image, layers: Sequence[Layer]) -> None:
    # Wide maps go underneath, so that a handle stays visible on its cup.
    for _, colour, grid, box, _, opacity in sorted(layers, key=lambda layer: -layer.grid.sum()):
        alpha = Image.fromarray((np.clip(grid * 1.6 - 0.1, 0, 1) * opacity * 255).astype(np.uint8))
        if warm := alpha.getbbox():  # most of a map is cold, and blending all of it would be most of the time
            cells = np.clip(np.reshape(warm, (2, 2)) + np.array([[-1], [1]]), 0, alpha.size)
            scale = np.subtract(box[2:], box[:2]) / alpha.size
            start, end = (cells * scale).round().astype(int)
            if (end > start).all():
                source = np.minimum([start / scale, end / scale], alpha.size).ravel().tolist()
                patch = alpha.resize(tuple((end - start).tolist()), Image.Resampling.BILINEAR, tuple(source))
                picture.paste(colour, tuple((start + box[:2]).tolist()), patch)


def draw_marks(
    picture: Image.Image,
    layers: Sequence[Layer],
    outlines: Sequence[Outline],
    box: tuple[int, int, int, int],
    draw_over: Callable[[Image.Image], list[list[int]]] | None = None,
) -> None:
    """Outlines, points and names, and a frame round `box` if only that was looked at.

    `draw_over` draws over the outlines, and gives the boxes that names should keep off.
    """
    crowding = min(max((len(layers) + len(outlines)) / _FEW_LABELS, 1) ** 0.3, 1.6)
    unit = max(11, round(max(picture.size) / 38 / crowding))
    if box != (0, 0, *picture.size):
        ImageDraw.Draw(picture).rectangle(box, outline="white", width=max(1, unit // 8))
    anchors = [_draw_outline(picture, each, max(1, round(max(picture.size) / 640))) for each in outlines]
    names = [Label(each.label, _NAME_COLOUR, at, is_name=True) for each, at in zip(outlines, anchors, strict=True)]
    taken = draw_over(picture) if draw_over else []
    draw_labels(picture, [*(Label(each.label, each.colour, each.points) for each in layers), *names], unit, taken)


def _draw_outline(picture: Image.Image, outline: Outline, width: int) -> list[tuple[float, float]]:
    """White inside black, which shows on any ground. Gives the topmost, lowest, leftmost and rightmost points."""
    left, top, right, bottom = outline.box
    size = max(1, (right - left) // width), max(1, (bottom - top) // width)  # at which the line is one pixel wide
    levels = Image.fromarray((outline.cells * 255).astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    inside = np.pad(np.asarray(levels) > 127, 1)
    above, below, before, after = inside[:-2, 1:-1], inside[2:, 1:-1], inside[1:-1, :-2], inside[1:-1, 2:]
    inner = inside[1:-1, 1:-1] > (above & below & before & after)
    outer = inside[1:-1, 1:-1] < (above | below | before | after)
    scale = np.divide((right - left, bottom - top), size)
    for colour, edge, opacity in (("black", outer, 150), ("white", inner, 255)):
        line = Image.fromarray(edge * np.uint8(opacity)).resize((right - left, bottom - top), Image.Resampling.NEAREST)
        picture.paste(colour, (left, top), line)
    rows, columns = np.divmod(np.flatnonzero(inner), size[0])
    if not len(rows):
        return [((left + right) / 2, (top + bottom) / 2)]
    ends = [0, -1, int(columns.argmin()), int(columns.argmax())]
    return [(left + columns[end] * scale[0], top + rows[end] * scale[1]) for end in ends]
