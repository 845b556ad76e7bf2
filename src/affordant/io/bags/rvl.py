"""RVL, the run-length and variable-length code for depth (Wilson, 2017), which compressedDepth can hold."""

import numpy as np
from numpy.typing import NDArray

_MAX_NIBBLES = 11  # of three bits each, in a 32-bit number


def decode_rvl(data: bytes, count: int) -> NDArray[np.uint16]:
    """`count` pixels in a row. Raises ValueError unless the data holds exactly that many.

    The numbers come in runs: how many holes, how many values, then each value's difference from the one before.
    """
    numbers = _numbers(data)
    # Only the run lengths have to be followed one by one.
    lengths: list[int] = []
    heads: list[int] = []
    read, at, done = numbers.data, 0, 0
    while done < count and at + 1 < len(numbers):
        holes, values = read[at], read[at + 1]
        lengths += holes, values
        heads += at, at + 1
        at, done = at + 2 + values, done + holes + values
    if done != count or at > len(numbers):
        raise ValueError(f"its RVL data does not hold {count} pixels")
    zigzag = np.delete(numbers[:at], heads)
    pixels = np.zeros(count, np.uint16)
    has_value = np.repeat(np.tile([False, True], len(lengths) // 2), lengths)
    pixels[has_value] = np.cumsum(((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16), dtype=np.uint16)
    return pixels


def _numbers(data: bytes) -> NDArray[np.uint32]:
    """Little-endian words are read from their top nibble. A nibble is three bits, low ones first, and "more follow"."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).byteswap().view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    numbers = nibbles[ends].astype(np.uint32)
    longer = np.flatnonzero(nibbles[ends - 1] >= 8)
    longer = longer[ends[longer] > 0]
    places = ends[longer] - 1
    for _ in range(_MAX_NIBBLES):
        if not len(longer):
            return numbers
        numbers[longer] = numbers[longer] << 3 | nibbles[places] & 7
        goes_on = (nibbles[places - 1] >= 8) & (places > 0)
        longer, places = longer[goes_on], places[goes_on] - 1
    raise ValueError("its RVL data holds a number of more than 32 bits")
