"""A photo, once it has been read."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image

from affordant.errors import InputError
from affordant.structures.arrays import Box, Pixels, Size

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Pixels


@dataclass(frozen=True)
class Photo:
    """An upright RGB photo. A large JPEG is decoded at a fraction of `size`, and in full only on demand."""

    name: str
    size: Size
    decoded: Image.Image
    decode_again: "Callable[[int], Photo] | None" = None  # with at least this many pixels on each side

    @property
    def is_named(self) -> bool:
        return self.name not in ("PIL image", "image bytes", "image array")

    def check_inside(self, x: float, y: float) -> None:
        width, height = self.size
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"{self.name}: ({x:g}, {y:g}) is outside this {width} x {height} photo")

    def with_detail(self, fraction: float) -> "Photo":
        """The same photo with at least `fraction` of its full resolution decoded."""
        if self.decode_again is None or self.decoded.width >= min(1.0, fraction) * self.size[0]:
            return self
        return self.decode_again(math.ceil(min(self.size) * fraction))

    def full(self) -> Image.Image:
        return self.with_detail(1.0).decoded

    def resized(self, size: Size, box: Box | None = None) -> Pixels:
        """The photo, or `box` of it, stretched to `size`. Training and inference both see photos this way."""
        left, top, right, bottom = box or (0, 0, *self.size)
        source = self.with_detail(max(size[0] / (right - left), size[1] / (bottom - top))).decoded
        if box in (None, (0, 0, *self.size)):
            factors = max(1, source.width // (2 * size[0])), max(1, source.height // (2 * size[1]))
            return np.asarray(
                (source if factors == (1, 1) else source.reduce(factors)).resize(size, Image.Resampling.BILINEAR)
            )
        (width, height), (full_width, full_height) = source.size, self.size
        window = (
            left * width / full_width,
            top * height / full_height,
            right * width / full_width,
            bottom * height / full_height,
        )
        return np.asarray(source.resize(size, Image.Resampling.BILINEAR, window, reducing_gap=2.0))
