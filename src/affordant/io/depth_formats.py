"""The formats that depth is saved in, told apart by their first bytes. Each gives its raw frames, upright."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from affordant.calibration.units import UNIT_KEYS, stated_unit
from affordant.calibration.values import plain, words
from affordant.errors import InputError, require_extra
from affordant.files import MAX_FILE_BYTES
from affordant.io.images import check_pixel_count, decoding, open_image

Raw: TypeAlias = NDArray[Any]

DEPTH_SUFFIXES = frozenset((".png", ".tif", ".tiff", ".pgm", ".pfm", ".exr", ".npy", ".npz"))
HEADERLESS_SUFFIXES = frozenset((".raw", ".bin", ".depth"))
MAX_FRAMES = 20_000
_PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d{1,9})" * 3 + rb"(?:#[^\r\n]*)?\s")


@dataclass(frozen=True)
class Pages:
    """An open depth file."""

    count: int
    read: Callable[[int], Raw]
    unit: float | None = None  # if the file itself states one


@contextmanager
def open_depth(source: Path | bytes, name: str) -> Iterator[Pages]:
    """Raises `InputError` for what is not depth, as far as the header tells."""
    if isinstance(source, Path) and os.path.exists(source) and not os.path.isfile(source):  # noqa: PTH110, PTH113
        raise InputError(f"{name}: a folder or a pipe, where a depth file is needed")
    try:
        file: BinaryIO = BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    with file, decoding(name):
        start = file.read(8)
        file.seek(0)
        reader = next((reader for magic, reader in _READERS if start.startswith(magic)), None)
        if reader is None and (suffix := Path(name).suffix.lower()) in HEADERLESS_SUFFIXES:
            raise InputError(
                f"{name}: raw depth ({suffix}) has no header to state its size and type, and is not read. Save it as "
                "a 16-bit PNG or as .npy."
            )
        yield (reader or _picture)(file, name)


def check_frame_count(frames: int, clip: Path | str) -> int:
    if frames > MAX_FRAMES:
        raise InputError(f"{clip}: over the limit of {MAX_FRAMES} frames in a clip; cut it into single interactions")
    return frames


def checked(raw: Raw, name: str) -> Raw:
    raw = raw[..., 0] if raw.ndim == 3 and raw.shape[2] == 1 else raw
    if raw.ndim != 2 or raw.dtype.kind not in "uif" or raw.dtype.itemsize < 2:
        raise InputError(
            f"{name}: depth is height x width of 16-bit integers or floats, not {raw.dtype} with shape {raw.shape}"
        )
    check_pixel_count((raw.shape[1], raw.shape[0]), name)
    return raw.astype(raw.dtype.newbyteorder("="), copy=False)


def _not_depth(name: str, kind: str) -> InputError:
    return InputError(f"{name}: {kind} picture, not depth. Depth is saved as 16-bit PNG or TIFF, or as floats.")


def _picture(file: BinaryIO, name: str) -> Pages:
    image = open_image(file, name)

    def seek(page: int) -> None:
        image.seek(page)
        check_pixel_count(image.size, name)
        if image.mode != "F" and not image.mode.startswith("I"):
            raise _not_depth(name, "an 8-bit grey" if image.mode in ("L", "LA", "1") else "a colour")

    def read(page: int) -> Raw:
        seek(page)
        image.load()  # a TIFF turns itself here
        return checked(np.asarray(ImageOps.exif_transpose(image)), name)

    if image.format == "PPM" and image.info.get("scale", 1) != 1:  # some tools multiply by it, and others divide
        raise InputError(f"{name}: a PFM's scale must be 1 or -1, not {image.info['scale']:g}; is it a disparity?")
    for pages in count():  # n_frames would walk through any number of pages
        try:
            seek(check_frame_count(pages, name))
        except EOFError:
            break
    return Pages(pages, read)


def _pgm(file: BinaryIO, name: str) -> Pages:
    """Pillow would stretch the values from the file's maxval to 65535."""
    if not (header := _PGM_HEADER.match(file.read(2**16))):
        raise InputError(f"{name}: a damaged PGM header")
    width, height, maxval = map(int, header.groups()[1:])
    check_pixel_count((width, height), name)
    if maxval < 256:
        raise _not_depth(name, "an 8-bit grey")

    def read(_: int) -> Raw:
        file.seek(header.end())
        if header[1] == b"5":
            values = np.frombuffer(file.read(2 * width * height), ">u2")
        else:
            values = np.array(re.sub(rb"#.*", b"", file.read(MAX_FILE_BYTES)).split(), np.uint16)
        return checked(values.reshape(height, width), name)

    return Pages(1, read)


def _stack(array: Raw, name: str, unit: float | None = None) -> Pages:
    is_one_frame = array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= 4)
    frames = array[None] if is_one_frame else array
    if check_frame_count(len(frames), name):
        checked(frames[0], name)
    return Pages(len(frames), lambda page: checked(np.array(frames[page]), name), unit)


def _npy(file: BinaryIO, name: str) -> Pages:
    try:
        array = np.load(file) if isinstance(file, BytesIO) else np.load(file.name, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{name}: not a whole .npy file of numbers") from error
    return _stack(array, name)


def _npz(file: BinaryIO, name: str) -> Pages:
    with np.load(file) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"{name}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB")
        units = {plain(key): archive[key].tolist() for key in archive if plain(key) in UNIT_KEYS}
        keys = [key for key in archive if plain(key) not in UNIT_KEYS]
        chosen = keys if len(keys) == 1 else _named_depth(keys)
        if len(chosen) != 1:
            raise InputError(f"{name}: holds the arrays {', '.join(keys[:8]) or '(none)'}; name one of them depth")
        return _stack(archive[chosen[0]], name, stated_unit(units))


def _exr(file: BinaryIO, name: str) -> Pages:
    require_extra("rgbd", f"{name}: reading OpenEXR", "OpenEXR")
    import OpenEXR

    header = OpenEXR.File(file, header_only=True).header()
    corners = np.array([header["dataWindow"], header["displayWindow"]], np.int64)
    width, height = (corners[0, 1] - corners[0, 0] + 1).tolist()
    check_pixel_count((width, height), name)
    if (corners[0] != corners[1]).any():
        raise InputError(f"{name}: its data window is not the whole picture; save it uncropped")

    def read(_: int) -> Raw:
        file.seek(0)
        parts = OpenEXR.File(file, separate_channels=True).parts
        channels = {key: channel.pixels for part in parts for key, channel in part.channels.items()}
        if not channels:
            raise InputError(f"{name}: the image is damaged or cut short")
        # Renderers name the channel, or else repeat depth in R, G and B, or put it in R alone.
        filled = [key for key in channels if key.rpartition(".")[2] != "A" and channels[key].any()]
        first, *others = [channels[key] for key in _named_depth(filled) or filled or channels]
        if not all(np.array_equal(first, other, equal_nan=True) for other in others):
            raise InputError(f"{name}: holds the channels {', '.join(list(channels)[:8])}; name one of them Z or depth")
        return checked(first, name)

    return Pages(1, read)


def _named_depth(names: list[str]) -> list[str]:
    """Such as `depth`, `depth_map` or `ViewLayer.Depth.Z`. A lone Z comes second, since normals have one too."""
    return (
        [name for name in names if plain(name) in ("depth", "depths", "depthmap", "depthimage")]
        or [name for name in names if ["depth"] in map(words, name.split("."))]
        or [name for name in names if name in ("Z", "z")]
    )


_READERS: tuple[tuple[bytes | tuple[bytes, ...], Callable[[BinaryIO, str], Pages]], ...] = (
    (np.lib.format.MAGIC_PREFIX, _npy),
    (b"PK\x03\x04", _npz),
    (b"v/1\x01", _exr),
    ((b"P5", b"P2"), _pgm),
)
