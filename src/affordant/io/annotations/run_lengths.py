"""COCO's run-length masks. Its own decoder fills a mask that is too short with whatever was in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.images import check_pixel_count
from affordant.structures.arrays import Size

_RUN = np.dtype("<u4")


@dataclass(frozen=True)
class RunLengths:
    """A mask that stays small until it is drawn."""

    size: Size
    runs: bytes  # down each column in turn; they start with the background and alternate

    @classmethod
    def parse(cls, counts: str | Sequence[int], size: Size, name: str) -> "RunLengths":
        check_pixel_count(size, name)
        runs = list(_unpack(counts, name) if isinstance(counts, str) else counts)
        if min(runs, default=0) < 0:
            raise InputError(f"{name}: a run-length mask is damaged: it has a negative run")
        if (total := sum(runs)) != size[0] * size[1]:
            raise InputError(
                f"{name}: a run-length mask is too {'short' if total < size[0] * size[1] else 'long'}: "
                f"it covers {total} pixels, and {size[0]} x {size[1]} has {size[0] * size[1]}"
            )
        if not any(runs[1::2]):
            raise InputError(f"{name}: a run-length mask is empty")
        return cls(size, np.array(runs, _RUN).tobytes())

    @classmethod
    def encode(cls, mask: NDArray[np.bool_]) -> "RunLengths":
        """`mask` is height x width."""
        changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
        runs = np.diff(changes, prepend=0, append=mask.size)
        return cls((mask.shape[1], mask.shape[0]), runs.astype(_RUN).tobytes())

    def decode(self) -> NDArray[np.bool_]:
        """Height x width."""
        runs = np.frombuffer(self.runs, _RUN)
        return np.ascontiguousarray(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(self.size).T)


def _unpack(text: str, name: str) -> Iterator[int]:
    """Signed numbers in groups of five bits, low first. From the fourth on, each is added to the run two before."""
    before, last, count, value, shift = 0, 0, 0, 0, 0
    for character in text:
        group = ord(character) - ord("0")
        if not 0 <= group < 64 or shift > 32:
            raise InputError(f"{name}: a run-length mask is damaged at {character!r}")
        value, shift = value | (group & 31) << shift, shift + 5
        if group < 32:
            run = value - (1 << shift if group & 16 else 0) + (before if count > 2 else 0)
            yield run
            before, last, count, value, shift = last, run, count + 1, 0, 0
    if shift:
        raise InputError(f"{name}: a run-length mask is too short: it ends within a number")
