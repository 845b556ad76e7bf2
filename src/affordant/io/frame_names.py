"""What a file's name says of its frame: which one it is, and when it was taken."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from pathlib import PurePath
from typing import TypeAlias, TypeVar

from affordant.files import natural_key

Key: TypeAlias = tuple[str | int | Decimal, ...]
_Path = TypeVar("_Path", bound=PurePath)

# Whole words that tell a frame's streams apart, and not one frame from another.
_STREAM_WORDS = frozenset(
    "rgb color colour depth depths depthmap image images img frame frames photo photos aligned registered to jpg png".split()  # noqa: E501, SIM905
)
_TOKEN = re.compile(r"(\d{10})[_-](\d{9}|\d{6})(?!\d)|((?<!\d\.)\d+\.\d+(?!\.?\d))|(\d+)|([^\d_. -]+)")
_EPOCH = (946_684_800, 4_102_444_800)  # the years 2000 to 2100
_TICKS = (1, 10**3, 10**6, 10**9)  # in a second


def name_key(name: str) -> Key:
    """A name's words and numbers, without those of its stream: `Mug_007-color` and `mug7_depth` are ("mug", 7).

    A time is a `Decimal` of seconds. It is written with a decimal point, or as a Unix time in s, ms, µs or ns.
    """
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name)).casefold()
    key: list[str | int | Decimal] = []
    for seconds, fraction, decimal, whole, word in _TOKEN.findall(spaced):
        if word:
            key += [] if word in _STREAM_WORDS else [word]
            continue
        number = Decimal(decimal or whole or f"{seconds}.{fraction}")
        ticks = next((each for each in _TICKS if _EPOCH[0] * each <= number < _EPOCH[1] * each), None)
        key.append(number / ticks if ticks else int(number) if whole else number)
    return tuple(key)


def time_of(key: Key) -> Decimal | None:
    return next((token for token in key if isinstance(token, Decimal)), None)


def in_frame_order(paths: Iterable[_Path]) -> list[_Path]:
    """One folder's frames by number or time: 2 before 10, and 7.125 before 7.25."""
    natural = sorted(paths, key=lambda path: natural_key(path.name))
    keys = {path: name_key(path.stem) for path in natural}
    spellings = {decimal for path in natural for decimal in re.findall(r"\d+\.\d+", path.stem)}
    if len(set(map(Decimal, spellings))) < len(spellings):  # 1.1 beside 1.10 counts frames, and is no time
        return natural
    return sorted(natural, key=lambda path: [(isinstance(token, str), token) for token in keys[path]])
