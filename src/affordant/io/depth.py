"""Depth, however it was saved, as float32 metres with NaN for holes."""

import math
import os
import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.errors import InputError, UsageError
from affordant.io.images import check_pixel_count, decoding, is_photo, open_image, open_image_file
from affordant.structures.arrays import Floats
from affordant.structures.frame import DepthSource

Unit: TypeAlias = str | float

DEPTH_SUFFIXES = frozenset((".png", ".tif", ".tiff", ".pgm", ".npy"))
MAX_FRAMES = 20_000
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6}
# The scene's median distance in metres. A unit that the user stated gets more trust than an assumed one.
_PLAUSIBLE_ASSUMED, _PLAUSIBLE_STATED = (0.05, 10.0), (0.01, 300.0)


def parse_unit(unit: Unit) -> float:
    """Metres for each step: "mm", "m", "0.125mm", or a bare number of metres."""
    match = re.fullmatch(r"([\d.]+(?:e[-+]?\d+)?)? *(m|cm|mm|um)?", str(unit).strip().lower())
    try:
        metres = float(match[1] or 1) * _METRES[match[2] or "m"] if match and match[0] else 0
    except ValueError:
        metres = 0
    if not 0 < metres < math.inf:
        raise UsageError(f"a depth unit looks like mm, m, 0.125mm or 0.001 (metres), not {unit!r}")
    return metres


def describe_unit(metres: float) -> str:
    return f"{metres:g} m" if metres >= 0.1 else f"{metres * 1000:g} mm"


def read_depth(source: DepthSource, unit: float | None = None) -> tuple[Floats, float]:
    """One frame in metres, and the unit that it was read with."""
    if isinstance(source, np.ndarray):
        name, raw = "depth array", _checked(source, "depth array")
    elif isinstance(source, bytes):
        with decoding(name := "the depth file"):
            is_array = source.startswith(np.lib.format.MAGIC_PREFIX)
            raw = (
                _checked(np.load(BytesIO(source)), name) if is_array else _page(image := open_image(source, name), name)
            )
            if not is_array and getattr(image, "n_frames", 1) > 1:
                raise InputError(f"{name}: holds several depth frames, where one is needed")
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if (count := count_pages(Path(source))) != 1:
            raise InputError(f"{name}: holds {count} depth frames, where one is needed")
        (raw,) = read_pages(Path(source))
    else:
        raise InputError(f"depth must be a path, bytes or an array, not {type(source).__name__}")
    unit = choose_unit(raw, unit, name)
    return to_metres(raw, unit), unit


def is_depth_file(path: Path) -> bool:
    """Whether it has one channel of 16 bits or more. A name doesn't tell a PNG of depth from a photo."""
    if path.suffix.lower() not in DEPTH_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return False
    if not is_photo(path):
        return True
    try:
        with decoding(str(path)), open_image_file(path) as image:
            return image.mode == "F" or image.mode.startswith("I")
    except InputError:
        return False


def count_pages(path: Path) -> int:
    with decoding(str(path)):
        if path.suffix.lower() == ".npy":
            return check_frame_count(len(_stack(path)), path)
        with open_image_file(path) as image:
            for count in range(1, MAX_FRAMES + 1):  # n_frames would walk through any number of pages
                try:
                    image.seek(count)
                except EOFError:
                    return count
    return check_frame_count(MAX_FRAMES + 1, path)


def check_frame_count(count: int, clip: Path) -> int:
    if count > MAX_FRAMES:
        raise InputError(f"{clip}: over the limit of {MAX_FRAMES} frames in a clip; cut it into single interactions")
    return count


def read_pages(path: Path) -> Iterator[NDArray[Any]]:
    """The raw frames of a picture, a multi-page TIFF or a `.npy` file, one at a time."""
    name = str(path)
    with decoding(name):
        if path.suffix.lower() == ".npy":
            yield from (_checked(np.array(frame), name) for frame in _stack(path))
            return
        with open_image_file(path) as image:
            for page in range(getattr(image, "n_frames", 1)):
                image.seek(page)
                yield _page(image, name)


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
        likely = [name for name in ("mm", "m", "0.25mm", "0.125mm", "0.1mm") if 0.2 <= median * parse_unit(name) <= 6]
        hint = f" Its unit is probably {' or '.join(likely)}." if likely else ""
        raise InputError(
            f"{name}: in units of {describe_unit(unit)}, the scene would be {median * unit:.3g} m away.{hint} "
            "State the unit with --depth-unit (depth_unit= in Python)."
        )
    return unit


def to_metres(raw: NDArray[Any], unit: float) -> Floats:
    metres = np.multiply(raw, unit, dtype=np.float32)
    np.copyto(metres, np.nan, where=~_is_valid(raw))
    return metres


def _is_valid(raw: NDArray[Any]) -> NDArray[np.bool_]:
    """Cameras mark holes with 0, NaN, infinity or the largest 16-bit number."""
    return (raw > 0) & (raw < (65535 if raw.dtype == np.uint16 else np.inf))


def _stack(path: Path) -> NDArray[Any]:
    """Frames x height x width, mapped and not read."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a whole .npy file of numbers") from error
    is_one_frame = array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= 4)
    return array[None] if is_one_frame else array


def _page(image: Image.Image, name: str) -> NDArray[Any]:
    check_pixel_count(image.size, name)
    if image.mode != "F" and not image.mode.startswith("I"):
        kind = "an 8-bit grey" if image.mode in ("L", "LA", "1") else "a colour"
        raise InputError(f"{name}: {kind} picture, not depth. Depth is saved as 16-bit PNG or TIFF, or as floats.")
    return _checked(np.asarray(image), name)


def _checked(raw: NDArray[Any], name: str) -> NDArray[Any]:
    raw = raw[..., 0] if raw.ndim == 3 and raw.shape[2] == 1 else raw
    if raw.ndim != 2 or raw.dtype.kind not in "uif" or raw.dtype.itemsize < 2:
        raise InputError(
            f"{name}: depth is height x width of 16-bit integers or floats, not {raw.dtype} with shape {raw.shape}"
        )
    check_pixel_count((raw.shape[1], raw.shape[0]), name)
    return raw.astype(raw.dtype.newbyteorder("="), copy=False)
