"""Frozen features on disk, so that each is computed once and memory does not grow with the data."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.files import atomic
from affordant.structures.arrays import Pixels

_RELEASE = version("affordant")  # a new release may compute features differently


class FeatureCache:
    """Entries are named by the extractor and the content that it saw, so none can be stale."""

    def __init__(self, folder: Path, extractor_name: str, extract: Callable[[Any], NDArray[Any]]) -> None:
        self._folder, self._extract = folder / _RELEASE / extractor_name, extract

    def path(self, pixels: Pixels) -> Path:
        """The `.npy` file of these pixels' features, computed now if need be."""
        return self.derived_path(repr(pixels.shape).encode() + pixels.tobytes(), lambda: pixels)

    def derived_path(self, source: bytes, make_input: Callable[[], Any]) -> Path:
        """The same without making the extractor's input first. `source` must hold all that it depends on."""
        path = self._folder / f"{hashlib.sha256(source).hexdigest()[:32]}.npy"
        if not path.exists():
            features = self._extract(make_input())
            with atomic(path) as temporary:
                np.save(temporary, features)
        return path
