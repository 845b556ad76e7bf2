"""The paper's hot-map colouring, and the contact sheet that shows what the front end did."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from affordant.interaction.front_end import SAMPLED_FRAMES, Streams
from affordant.interaction.separation import HAND, OBJECT
from affordant.structures.arrays import Pixels

# MATLAB's "hot": black through red and yellow to white.
_RAMPS = [np.interp(np.arange(256), ramp, (0, 255)) for ramp in ((0, 95), (95, 191), (191, 255))]
_HOT = np.stack(_RAMPS, axis=1).round().astype(np.uint8).tobytes()
_TINTS = {HAND: "#E69F00", OBJECT: "#56B4E9"}
_CELL, _SHOWN = 200, 6
_TILE_COLUMNS = 5


@dataclass(frozen=True)
class Ranges:
    """What the hot map spans, in metres. They come from the training clips."""

    nearest: float
    farthest: float
    motion: float

    @classmethod
    def of(cls, streams: Streams) -> "Ranges":
        """The extremes of one clip, without the few stray pixels that would otherwise set them."""
        nearest, farthest = np.percentile(streams.depth[streams.depth > 0], (0.1, 99.9)) / 1000
        return cls(float(nearest), float(farthest), float(np.percentile(streams.motion[streams.motion > 0], 99.5)))

    def __or__(self, other: "Ranges") -> "Ranges":
        return Ranges(
            min(self.nearest, other.nearest), max(self.farthest, other.farthest), max(self.motion, other.motion)
        )

    def colour_depth(self, millimetres: NDArray[np.uint16]) -> Image.Image:
        return _hot(_depth_levels(self.nearest, self.farthest)[millimetres])

    def colour_motion(self, metres: NDArray[np.float32]) -> Image.Image:
        return _hot((metres * (255 / self.motion)).clip(0, 255).round().astype(np.uint8))


@lru_cache(maxsize=4)
def _depth_levels(nearest: float, farthest: float) -> Pixels:
    """By millimetre. Level 0 is kept for the background, so that the nearest pixel does not vanish into it."""
    levels = np.interp(np.arange(2**16) / 1000, (nearest, farthest), (1, 255)).round().astype(np.uint8)
    levels[0] = 0
    return levels


def tile(frames: NDArray[Any]) -> NDArray[Any]:
    """Frames x side x side (x 3) -> one picture, in rows of five frames."""
    return np.vstack([np.hstack(row) for row in frames.reshape(-1, _TILE_COLUMNS, *frames.shape[1:])])


def untile(picture: Pixels) -> Pixels:
    """The inverse of `tile`, for colour."""
    side = picture.shape[1] // _TILE_COLUMNS
    return picture.reshape(-1, side, _TILE_COLUMNS, side, 3).swapaxes(1, 2).reshape(-1, side, side, 3)


def contact_sheet(streams: Streams) -> Image.Image:
    """A few frames with their labels, the depth streams beneath, and the summed motion."""
    ranges, chosen = Ranges.of(streams), np.linspace(0, SAMPLED_FRAMES - 1, _SHOWN).round().astype(int)
    labels, depth = streams.labels[chosen], streams.depth[chosen]
    if streams.colour is None:
        tinted = ranges.colour_depth(np.hstack(depth)).convert("L").convert("RGB")
    else:
        tinted = Image.fromarray(np.hstack(streams.colour[chosen]))
    for label, tint in _TINTS.items() if streams.separated else ():
        tinted.paste(tint, mask=Image.fromarray((np.hstack(labels) == label) * np.uint8(150)))
    if streams.hands is not None:
        tinted.paste("#D53E00", mask=Image.fromarray(np.hstack(streams.hands[chosen]) * np.uint8(130)))
    names = {HAND: "hand depth", OBJECT: "object depth"} if streams.separated else {HAND: "depth"}
    rows = {"hand (red), arm (orange) and object (blue)" if streams.separated else "frames (not separated)": tinted}
    rows |= {name: ranges.colour_depth(np.hstack(depth * (labels == label))) for label, name in names.items()}

    sheet = Image.new("RGB", ((_SHOWN + len(rows)) * _CELL, len(rows) * _CELL))
    pictures = [(name, row, (0, index), (_SHOWN, 1)) for index, (name, row) in enumerate(rows.items())]
    motion = f"summed motion, up to {ranges.motion:.2f} m"
    pictures.append((motion, ranges.colour_motion(streams.motion), (_SHOWN, 0), (len(rows), len(rows))))
    for name, picture, (column, row), (columns, lines) in pictures:
        left, top = column * _CELL, row * _CELL
        sheet.paste(picture.resize((columns * _CELL, lines * _CELL), Image.Resampling.NEAREST), (left, top))
        font = ImageFont.load_default(15)
        ImageDraw.Draw(sheet).text((left + 5, top + 3), name, "white", font, stroke_width=2, stroke_fill="black")
    return sheet


def _hot(levels: Pixels) -> Image.Image:
    picture = Image.fromarray(levels)
    picture.putpalette(_HOT)
    return picture
