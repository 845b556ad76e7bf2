"""The array types that every layer shares, and resizing them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels: TypeAlias = NDArray[np.uint8]  # height x width x 3, RGB
Floats: TypeAlias = NDArray[np.float32]
Size: TypeAlias = tuple[int, int]  # width, height
Point: TypeAlias = tuple[int, int]  # x right, y down
Box: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom; ends excluded


def fit_within(size: Size, max_side: int | None) -> Size:
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def split_numbers(given: Any) -> Any:
    """A text's numbers, between commas or spaces. Anything else is left as it is."""
    return given.replace(",", " ").split() if isinstance(given, str) else given


def resize_map(values: Floats, size: Size, *, cubic: bool = False) -> Floats:
    """Rows x columns -> `size`, smoothed if it shrinks."""
    resampling = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    return np.array(Image.fromarray(values).resize(size, resampling))
