"""Knowing a photo again by its pixels, even after it was resized or saved anew, without keeping it."""

import hashlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from affordant.structures.arrays import Floats, Pixels, resize_map

LENGTH = 64
_SIDE = 32
_SAME_WITHIN = 0.75  # grey levels, root mean square over the thumbnail


def fingerprint(pixels: Pixels) -> Floats:
    """Random projections of a thumbnail: they keep its distances to others, and are too few to show it."""
    planes = [resize_map(plane, (_SIDE, _SIDE)) for plane in np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")]
    return _projections() @ np.ravel(planes)


def find_photo(wanted: Floats, known: Sequence[Floats]) -> int | None:
    """The index of the same photo's fingerprint."""
    distances = np.linalg.norm(np.reshape(known, (-1, LENGTH)) - wanted, axis=1)
    return int(distances.argmin()) if (distances < _SAME_WITHIN).any() else None


@cache
def _projections() -> Floats:
    """Stored fingerprints depend on these signs, and NumPy's random streams may change between versions."""
    values = 3 * _SIDE**2
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"affordant").digest(LENGTH * values // 8), np.uint8))
    return np.where(bits, 1, -1).reshape(LENGTH, values).astype(np.float32) / (LENGTH * values) ** 0.5
