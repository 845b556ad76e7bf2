"""How the picture has moved since the network last saw it. Places are (x, y), as fractions of the window."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.grounding.tracking.grids import sample
from affordant.structures.arrays import Floats
from affordant.structures.photo import Photo
from affordant.structures.window import Window

_SIDE = 160
_PIXELS = np.dstack(np.meshgrid(*[np.arange(_SIDE, dtype=np.float32)] * 2))
_CHANGED = 20  # grey levels between a pixel and the one that flow says it was
_CUT_SHARE = 0.25  # of pixels that changed
_CUT_LIKENESS = 0.7  # the correlation of the two pictures, which tells a cut between dim scenes too
_PLAIN = 3  # grey levels of standard deviation
_BLOCK, _SAME_BLOCK = 20, 0.9  # pixels, and the correlation from which a block shows what it did


@dataclass(frozen=True, eq=False)
class Motion:
    """From the key frame, which the network saw `age` frames ago, to this one."""

    age: int
    _colours: NDArray[Any]
    _key_colours: NDArray[Any]
    _grey: NDArray[Any]
    _expected: NDArray[Any]  # the key frame, carried here
    _shift: NDArray[Any]  # in pixels, from this frame back to the key frame,
    _earlier: NDArray[Any]  # and the same from the frame before

    @cached_property
    def changed(self) -> float:
        """The share of the picture that flow can't explain."""
        return float(np.mean(cv2.absdiff(self._grey, self._expected) > _CHANGED))

    @cached_property
    def is_broken(self) -> bool:
        """By a cut, or by something that covers much of the picture."""
        if self.changed > _CUT_SHARE:
            return True
        is_plain = max(self._grey.std(), self._expected.std()) < _PLAIN
        return not (is_plain or cv2.matchTemplate(self._grey, self._expected, cv2.TM_CCOEFF_NORMED) > _CUT_LIKENESS)

    @property
    def intact(self) -> float:
        """The share of the key frame's detail that is still there, which is next to none after a cut."""
        blocks = np.stack([self._grey, self._expected]).reshape(2, _SIDE // _BLOCK, _BLOCK, -1, _BLOCK).astype(float)
        now, before = blocks - blocks.mean(axis=(2, 4), keepdims=True)
        shared, new, old = np.mean([now * before, now * now, before * before], axis=(2, 4))
        has_detail = old > _PLAIN**2
        return float((has_detail & (shared > _SAME_BLOCK * np.sqrt(new * old))).sum() / max(has_detail.sum(), 1))

    @cached_property
    def _steps(self) -> NDArray[Any]:
        return cv2.blur(self._earlier - self._shift, (5, 5)) / _SIDE

    def step(self, places: NDArray[Any]) -> NDArray[Any]:
        """How far what is at ... x 2 places has come since the frame before."""
        return sample(self._steps, places)

    def travel(self, places: NDArray[Any]) -> NDArray[Any]:
        """How far what is at ... x 2 places has come since the key frame."""
        return -sample(self._shift, places) / _SIDE

    @cached_property
    def pan(self) -> NDArray[Any]:
        """How far most of the picture has come since the key frame."""
        return -np.median(self._shift[4::8, 4::8], axis=(0, 1)) / _SIDE

    def differences(self, places: NDArray[Any], shifts: NDArray[Any]) -> NDArray[Any]:
        """K x S x N, in levels: how the colours at K x N x 2 places of the key frame differ K x S x 2 shifts away."""
        there = _colours_at(self._colours, places[:, None] + shifts[:, :, None])
        return np.abs(there - _colours_at(self._key_colours, places)[:, None]) @ np.full(3, 1 / 3, np.float32)

    def carry(self, grids: Floats) -> Floats:
        """The key frame's N x rows x columns maps of the whole window, as they lie in this frame."""
        cells = grids.shape[:0:-1]
        sources = (cv2.resize(_PIXELS + self._shift, cells) + 0.5) * np.array(cells, np.float32) / _SIDE - 0.5
        return np.stack([_remap(grid, sources) for grid in grids])


class Flow:
    """Flow is always measured to the key frame, so that errors and blur don't add up in between."""

    _colours: NDArray[Any]
    _key_colours: NDArray[Any]
    _grey: NDArray[Any]
    _shift: NDArray[Any]
    _age: int

    def __init__(self, is_fine: bool) -> None:
        """Coarse flow moves whole objects in a third of the time, but lets points slide along thin parts."""
        self._flow, scale = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST), 0 if is_fine else 1
        self._flow.setFinestScale(scale)
        self._flow.setPatchSize(16 >> scale)
        self._flow.setPatchStride(8 >> scale)
        self._key: NDArray[Any] | None = None

    def __call__(self, photo: Photo, window: Window) -> Motion | None:
        """None until there is a key frame."""
        left, top, right, bottom = window.box
        factor = max(1, min(right - left, bottom - top) // _SIDE)
        reduced = np.asarray(photo.full().reduce(factor, window.box))
        self._colours = cv2.resize(reduced, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        self._grey = cv2.cvtColor(self._colours, cv2.COLOR_RGB2GRAY)
        if self._key is None:
            return None
        earlier, self._age = self._shift, self._age + 1
        self._shift = self._flow.calc(self._grey, self._key, earlier.copy())
        expected = _remap(self._key, _PIXELS + self._shift)
        return Motion(self._age, self._colours, self._key_colours, self._grey, expected, self._shift, earlier)

    def anchor(self) -> None:
        """Make the latest frame the key frame."""
        self._key, self._key_colours = self._grey, self._colours
        self._age, self._shift = 0, np.zeros_like(_PIXELS)


def _remap(picture: NDArray[Any], sources: NDArray[Any]) -> NDArray[Any]:
    return cv2.remap(picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _colours_at(picture: NDArray[Any], places: NDArray[Any]) -> Floats:
    sources = (places * _SIDE - 0.5).astype(np.float32).reshape(-1, places.shape[-2], 2)
    return _remap(picture, sources).reshape(*places.shape[:-1], 3).astype(np.float32)
