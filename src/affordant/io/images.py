"""Photos, however they were saved, as upright RGB."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from affordant.errors import AffordantError, InputError, require_extra
from affordant.files import read_bytes, write_bytes
from affordant.structures.arrays import Pixels, Size
from affordant.structures.photo import ImageSource, Photo

MAX_PIXELS = 250_000_000  # above the 200 megapixels of the largest phone cameras
PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif .jp2 .ppm .pgm".split()  # noqa: SIM905
)
# Pillow knows many more, some of which start other programs (EPS runs Ghostscript).
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_pillow_limit_lock = threading.Lock()


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def read_photo(source: ImageSource | Photo, min_side: int | None = None, name: str | None = None) -> Photo:
    """Read a path, encoded bytes, a PIL image or an RGB `uint8` array.

    With `min_side`, a JPEG may be decoded at a reduced scale that keeps that many pixels on each side. `name` is
    what a file or bytes are called in results and messages.
    """
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        with decoding("PIL image"):
            check_pixel_count(source.size, "PIL image")
            upright = _to_rgb(ImageOps.exif_transpose(source), "PIL image")
        return Photo("PIL image", upright.size, upright)
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(bytes(source), name or "image bytes", min_side)
    if isinstance(source, str | os.PathLike):
        return _decode(read_bytes(Path(source)), name or os.fspath(source), min_side)
    raise InputError(f"an image must be a path, bytes, a PIL image or an RGB uint8 array, not {type(source).__name__}")


def read_square(source: ImageSource | Photo, side: int) -> Pixels:
    """The whole photo as a network sees it."""
    return read_photo(source, min_side=2 * side).resized((side, side))


def write_image(path: Path, image: Image.Image) -> None:
    # Given a file, Pillow takes a write that a full disk cut short for a whole one.
    image.save(buffer := BytesIO(), {".jpg": "JPEG", ".png": "PNG"}[path.suffix], quality=92, compress_level=1)
    write_bytes(path, buffer.getvalue())


@contextmanager
def open_image_file(path: Path) -> Iterator[Image.Image]:
    """An image that is read from disk as it is needed, for files of many pages."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    with file:
        yield open_image(file, str(path))


def open_image(source: bytes | BinaryIO, name: str) -> Image.Image:
    """Read the header and check the size; no pixel is decoded yet."""
    file = BytesIO(source) if isinstance(source, bytes) else source
    start = file.read(256)
    if not start:
        raise InputError(f"{name}: the file is empty")
    formats: tuple[str, ...] = _FORMATS
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start[8:40]:
        require_extra("heic", f"{name}: reading HEIC", "pillow_heif")
        from pillow_heif import register_heif_opener

        register_heif_opener()
        formats = ("HEIF",)
    # Pillow's own limit is a global, and lower than real photos. Ours is checked right after.
    with _pillow_limit_lock:
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            image = Image.open(file, formats=formats)
        except UnidentifiedImageError as error:
            is_page = start.lstrip().startswith(b"<")
            cause = "it holds a web page or other markup" if is_page else "unknown format, or a damaged header"
            raise InputError(f"{name}: not an image: {cause}") from error
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit
    check_pixel_count(image.size, name)
    return image


@contextmanager
def decoding(name: str) -> Iterator[None]:
    try:
        yield
    except AffordantError:
        raise
    except Exception as error:  # Pillow's decoders raise many unrelated types for a broken file
        raise InputError(f"{name}: the image is damaged or cut short ({error})") from error


def _decode(encoded: bytes, name: str, min_side: int | None) -> Photo:
    with decoding(name):
        image = open_image(encoded, name)
        width, height = image.size
        if min_side:
            image.draft(None, (min_side, min_side))
        is_reduced = image.size != (width, height)
        if is_reduced and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        upright = _to_rgb(image, name)
    if is_reduced:
        return Photo(name, (width, height), upright, partial(_decode, encoded, name))
    return Photo(name, upright.size, upright)


def check_pixel_count(size: Size, name: str) -> None:
    width, height = size
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{name}: too large: {width} x {height} is {width * height / 1e6:.0f} megapixels, "
            f"and the limit is {MAX_PIXELS // 10**6}"
        )
    if not width * height:
        raise InputError(f"{name}: the image has no pixels")


def _to_rgb(image: Image.Image, name: str) -> Image.Image:
    if image.mode == "F":
        raise InputError(f"{name}: holds floating-point values, such as depth, and not a photo")
    if image.mode.startswith("I"):
        # convert() would clip at 255. Cameras put 10, 12 or 16 bits in these files; keep the top eight in use.
        grey = np.asarray(image).clip(0, None)
        image = Image.fromarray((grey >> max(0, int(grey.max()).bit_length() - 8)).astype(np.uint8))
    if image.has_transparency_data:
        # Cut-outs keep arbitrary colours under their transparent pixels; viewers show white there.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: Pixels) -> Photo:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        hint = ""
        if array.ndim == 3 and array.shape[0] == 3 and array.shape[2] != 3:
            hint = " For channels first, pass array.transpose(1, 2, 0)."
        elif array.dtype.kind == "f":
            hint = " For values from 0 to 1, pass (array * 255).round().astype('uint8')."
        raise InputError(
            "an image array must be RGB uint8 with shape (height, width, 3), "
            f"not {array.dtype} with shape {array.shape}.{hint}"
        )
    size = (array.shape[1], array.shape[0])
    check_pixel_count(size, "image array")
    return Photo("image array", size, Image.fromarray(array))
