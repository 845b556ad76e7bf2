"""The array types that every layer shares, and resizing them."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels: TypeAlias = NDArray[np.uint8]  # height x width x 3, RGB
Floats: TypeAlias = NDArray[np.float32]
Size: TypeAlias = tuple[int, int]  # width, height
Point: TypeAlias = tuple[int, int]  # x right, y down
Box: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom; ends excluded

_Float = TypeVar("_Float", np.float32, np.float64)
_MANY_PIXELS = 20_000


def fit_within(size: Size, max_side: int | None) -> Size:
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def split_numbers(given: Any) -> Any:
    """A text's numbers, between commas or spaces. Anything else is left as it is."""
    return given.replace(",", " ").split() if isinstance(given, str) else given


def resize_map(values: Floats, size: Size, *, cubic: bool = False) -> Floats:
    """Rows x columns -> `size`, smoothed if it shrinks."""
    (width, height), rows = size, len(values)
    if cubic or height < 2 * rows or values.dtype != np.float32 or width * height < _MANY_PIXELS:
        resampling = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
        return np.array(Image.fromarray(values).resize(size, resampling))
    # The same, in a third of the time: Pillow's result would be copied three times on its way to an array.
    return sample_rows(resize_map(values, (width, rows)), height)


def sample_rows(values: NDArray[_Float], count: int) -> NDArray[_Float]:
    """Rows x columns -> `count` rows, each read between its two neighbours. A flat map stays exactly flat."""
    places = ((np.arange(count) + 0.5) * len(values) / count - 0.5).clip(0)
    above = places.astype(int)
    sampled = np.diff(values, axis=0, append=values[-1:])[above]
    sampled *= (places - above).astype(values.dtype)[:, None]
    sampled += values[above]
    return sampled
