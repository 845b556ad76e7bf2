"""How a trunk gets its training photos: cropped afresh, or from the cache of frozen features."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from affordant.files import read_bytes
from affordant.io.images import read_photo
from affordant.parallel import in_order, usable_cores
from affordant.progress import Track
from affordant.structures.arrays import Pixels, Size
from affordant.training.features import FeatureCache


@dataclass(frozen=True)
class Crop:
    """Resize to `stretched`, cut out `size` at (left, top), and perhaps mirror."""

    size: int
    stretched: Size
    left: int = 0
    top: int = 0
    mirror: bool = False

    def of(self, stretched: NDArray[Any]) -> NDArray[Any]:
        cut = stretched[self.top : self.top + self.size, self.left : self.left + self.size]
        return np.array(cut[:, ::-1] if self.mirror else cut)

    def of_photo(self, path: Path) -> Pixels:
        return self.of(read_photo(path, min_side=2 * self.size).resized(self.stretched))


class Reader(Protocol):
    def draw(self, photo: Path, random: np.random.Generator) -> tuple[NDArray[Any], Crop]:
        """An augmented input for the trunk, and the crop that made it."""
        ...


class CropReader:
    """The paper's augmentation: a random 224 of 256, and a flip. With `keep_aspect`, only the shorter side is 256."""

    def __init__(self, size: int, keep_aspect: bool = False) -> None:
        self._size, self._short, self._keep_aspect = size, size * 256 // 224, keep_aspect

    def draw(self, photo: Path, random: np.random.Generator) -> tuple[NDArray[Any], Crop]:
        decoded = read_photo(photo, min_side=2 * self._size)
        width, height = decoded.size if self._keep_aspect else (1, 1)
        stretched = self._short * width // min(width, height), self._short * height // min(width, height)
        left, top = random.integers(np.subtract(stretched, self._size - 1)).tolist()
        crop = Crop(self._size, stretched, left, top, random.random() < 0.5)
        return crop.of(decoded.resized(stretched)), crop


class CachedReader:
    """The frozen features of the whole photo or of its mirror image."""

    def __init__(self, photos: Iterable[Path], size: int, cache: FeatureCache, track: Track) -> None:
        self._crops = (Crop(size, (size, size)), Crop(size, (size, size), mirror=True))

        def encode(photo: Path) -> list[Path]:
            content = read_bytes(photo)
            return [
                cache.derived_path(repr(crop).encode() + content, partial(crop.of_photo, photo)) for crop in self._crops
            ]

        unique = list(dict.fromkeys(photos))
        files = track(in_order(encode, unique, usable_cores()), "Encoding photos", len(unique))
        self._files = dict(zip(unique, files, strict=True))

    def draw(self, photo: Path, random: np.random.Generator) -> tuple[NDArray[Any], Crop]:
        choice = random.integers(len(self._crops))
        return np.load(self._files[photo][choice]), self._crops[choice]
