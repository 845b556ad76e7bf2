"""Depth, however it was saved, as float32 metres with NaN for holes."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.calibration.units import parse_unit as parse_unit
from affordant.errors import InputError, MissingExtraError
from affordant.io.depth_formats import DEPTH_SUFFIXES, checked, open_depth
from affordant.structures.arrays import Floats
from affordant.structures.frame import DepthSource

Unit: TypeAlias = str | float

USUAL_UNITS = ("mm", "m", "0.25mm", "0.2mm", "0.125mm", "0.1mm", "cm")
STATE_THE_UNIT = "State the unit with --depth-unit (depth_unit= in Python)."

# The scene's median distance in metres. A unit that the user stated gets more trust than an assumed one.
_PLAUSIBLE_ASSUMED, _PLAUSIBLE_STATED = (0.05, 10.0), (0.01, 300.0)


def describe_unit(metres: float) -> str:
    return f"{metres:g} m" if metres >= 0.1 else f"{metres * 1000:g} mm"


def read_depth(source: DepthSource, unit: float | None = None) -> tuple[Floats, float]:
    """One frame in metres, and the unit that it was read with."""
    return read_and_assume(source, unit)[:2]


def read_and_assume(source: DepthSource, unit: float | None) -> tuple[Floats, float, bool]:
    """As `read_depth`, and whether the unit was assumed, since neither the caller nor the file states one."""
    if isinstance(source, np.ndarray):
        name, raw = "depth array", checked(source, "depth array")
    elif isinstance(source, bytes | str | os.PathLike):
        name = "the depth file" if isinstance(source, bytes) else os.fspath(source)
        with open_depth(source if isinstance(source, bytes) else Path(source), name) as pages:
            if pages.count != 1:
                raise InputError(f"{name}: holds {pages.count} depth frames, where one is needed")
            raw, unit = pages.read(0), unit or pages.unit
    else:
        raise InputError(f"depth must be a path, bytes or an array, not {type(source).__name__}")
    used = choose_unit(raw, unit, name)
    return to_metres(raw, used), used, not unit


def is_depth_file(path: Path) -> bool:
    """Whether it has one channel of 16 bits or more. A name doesn't tell a PNG of depth from a photo."""
    try:
        return path.suffix.lower() in DEPTH_SUFFIXES and count_pages(path) > 0
    except InputError:
        return False
    except MissingExtraError:
        return True


def count_pages(path: Path) -> int:
    with open_depth(path, str(path)) as pages:
        return pages.count


def read_pages(path: Path) -> Iterator[NDArray[Any]]:
    """The raw frames of a picture, a multi-page TIFF or an array, one at a time."""
    with open_depth(path, str(path)) as pages:
        yield from map(pages.read, range(pages.count))


def choose_unit(raw: NDArray[Any], stated: float | None, name: str) -> float:
    """Integers are millimetres and floats are metres, unless stated. A unit that makes no sense is refused."""
    values = raw[::8, ::8][_is_valid(raw[::8, ::8])]
    values = values if values.size > 100 else raw[_is_valid(raw)]
    if not values.size:
        raise InputError(f"{name}: the depth is all zero or missing")
    if raw.dtype == np.uint16 and not (values % 257).any() and np.ptp(values):
        raise InputError(f"{name}: an 8-bit picture stretched to 16 bits, not depth")
    unit = stated or (1.0 if raw.dtype.kind == "f" else 1e-3)
    nearest, farthest = _PLAUSIBLE_STATED if stated else _PLAUSIBLE_ASSUMED
    median = float(np.median(values))
    if not nearest <= median * unit <= farthest:
        likely = [name for name in USUAL_UNITS if 0.2 <= median * parse_unit(name) <= 6]
        hint = f" Its unit is probably {' or '.join(likely)}." if likely else ""
        raise InputError(
            f"{name}: in units of {describe_unit(unit)}, the scene would be {median * unit:.3g} m away.{hint} "
            + STATE_THE_UNIT
        )
    return unit


def to_metres(raw: NDArray[Any], unit: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # only holes are that large
        metres = np.multiply(raw, unit, dtype=np.float32)
    np.copyto(metres, np.nan, where=~_is_valid(raw))
    return metres


def _is_valid(raw: NDArray[Any]) -> NDArray[np.bool_]:
    """Cameras mark holes with 0, NaN, infinity, 65535 or their type's largest number. Blender's sky is at 1e10."""
    largest = float(np.finfo(raw.dtype).max) if raw.dtype.kind == "f" else np.iinfo(raw.dtype).max
    valid = (raw > 0) & (raw < min(largest, 10**9))
    return valid & (raw != 65535) if raw.dtype.itemsize > 2 else valid
