"""HDR video (ITU-R BT.2100) as the sRGB that the models were trained on."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.structures.arrays import Pixels

Curve = NDArray[np.float64]

_WHITE_NITS = 203  # a sheet of paper, by ITU-R BT.2408
_WHITE = 8192  # the same in 16 linear bits, which leaves three stops above it
_KNEE = 0.75  # brighter tones are squeezed to make room for highlights
_STRIP = 2**15  # pixels at a time, so that the steps between stay in the cache
# The x and y of red, green and blue, by the code for colour primaries in ITU-T H.273. Their white is D65.
_PRIMARIES = {
    1: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),  # BT.709 and sRGB
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}


def _pq_to_nits(signal: Curve) -> Curve:
    root = signal ** (32 / 2523)
    return 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg_to_nits(signal: Curve) -> Curve:
    """On a display of 1,000 nits. Its gamma is applied to each channel, not to luminance, so that a table can do it."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


HDR_TRANSFERS: dict[int, Callable[[Curve], Curve]] = {16: _pq_to_nits, 18: _hlg_to_nits}  # by their H.273 codes


def tone_map(signal: NDArray[np.uint16], transfer: int, primaries: int) -> Pixels:
    """Height x width x 3 of full-range RGB. Tones up to nearly white are kept, and highlights roll off."""
    to_linear, matrix, to_srgb = _tables(transfer, primaries if primaries in _PRIMARIES else 9)
    pixels, rows = np.empty(signal.shape, np.uint8), max(1, _STRIP // signal.shape[1])
    for top in range(0, len(signal), rows):
        linear = cv2.transform(to_linear.take(signal[top : top + rows]), matrix)  # it clips to 16 bits
        pixels[top : top + rows] = to_srgb.take(linear.astype(np.uint16, copy=False))
    return pixels


@cache
def _tables(transfer: int, primaries: int) -> tuple[NDArray[np.uint16], Curve, Pixels]:
    codes = np.arange(2**16, dtype=float)
    to_linear = HDR_TRANSFERS[transfer](codes / 65535) * _WHITE / _WHITE_NITS
    excess = np.maximum(codes / _WHITE - _KNEE, 0)
    light = np.minimum(codes / _WHITE, _KNEE) + excess * (1 - _KNEE) / (excess + 1 - _KNEE)
    to_srgb = 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    matrix = np.linalg.solve(_to_xyz(1), _to_xyz(primaries)).astype(float)
    return to_linear.clip(0, 65535).round().astype(np.uint16), matrix, to_srgb.round().astype(np.uint8)


def _to_xyz(primaries: int) -> Curve:
    columns = np.array([(x, y, 1 - x - y) for x, y in _PRIMARIES[primaries]]).T
    return columns * np.linalg.solve(columns, (0.3127, 0.3290, 0.3583))
