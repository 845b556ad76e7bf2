"""sensor_msgs' Image and CompressedImage as pictures and depth. Messages may come from rosbags or from rclpy."""

import re
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.errors import InputError
from affordant.io.bags.rvl import decode_rvl
from affordant.io.images import check_pixel_count, decoding, open_image
from affordant.structures.arrays import Size
from affordant.structures.photo import Photo


class Layout(NamedTuple):
    """How an encoding stores its pixels."""

    sample: str  # NumPy's name for the type of one number
    channels: int
    to_rgb: Callable[[NDArray[Any]], NDArray[Any]] | None  # from rows x width x channels of bytes
    rows: float = 1  # stored for each row of the picture: planar YUV keeps its colour below its brightness
    is_grey: bool = False

    @property
    def can_be_depth(self) -> bool:
        return self.is_grey and self.sample != "u1"


def _converter(name: str) -> Callable[[NDArray[Any]], NDArray[Any]]:
    return partial(cv2.cvtColor, code=getattr(cv2, f"COLOR_{name}"))


def _nv24_to_rgb(planes: NDArray[Any]) -> NDArray[Any]:
    """OpenCV has no 4:4:4 of video range, so this goes by way of 4:2:2."""
    luma = planes[: len(planes) // 3, :, 0]
    chroma = planes[len(luma) :].reshape(len(luma), -1, 2)[:, ::2].reshape(luma.shape)
    return cv2.cvtColor(np.dstack([luma, chroma]), cv2.COLOR_YUV2RGB_YUY2)


_GREY, _BGR, _BGRA = map(_converter, ("GRAY2RGB", "BGR2RGB", "BGRA2RGB"))
_SAMPLES = {8: "u1", 16: "u2"}
LAYOUTS: dict[str, Layout] = {
    name: layout
    for bits, sample in _SAMPLES.items()
    for names, layout in {
        f"rgb{bits}": Layout(sample, 3, np.asarray),
        f"rgba{bits}": Layout(sample, 4, _converter("RGBA2RGB")),
        # The bare matrix types come from cv_bridge, so they are in OpenCV's order.
        f"bgr{bits} {bits}uc3": Layout(sample, 3, _BGR),
        f"bgra{bits} {bits}uc4": Layout(sample, 4, _BGRA),
        f"mono{bits} {bits}uc1": Layout(sample, 1, _GREY, is_grey=True),
        **{
            f"bayer_{tile}{bits}": Layout(sample, 1, _converter(f"Bayer{tile.upper()}2RGB"))
            for tile in ("rggb", "bggr", "gbrg", "grbg")
        },
    }.items()
    for name in names.split()
} | {
    **dict.fromkeys(("uyvy", "yuv422"), Layout("u1", 2, _converter("YUV2RGB_UYVY"))),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), Layout("u1", 2, _converter("YUV2RGB_YUY2"))),
    "nv12": Layout("u1", 1, _converter("YUV2RGB_NV12"), rows=1.5),
    "nv21": Layout("u1", 1, _converter("YUV2RGB_NV21"), rows=1.5),
    "nv24": Layout("u1", 1, _nv24_to_rgb, rows=3),
    "32fc1": Layout("f4", 1, None, is_grey=True),
    "64fc1": Layout("f8", 1, None, is_grey=True),
}
_FILE_ENCODINGS = {"L": "mono8", "I;16": "mono16", "I;16B": "mono16", "I": "mono16", "F": "32fc1"}  # by Pillow's mode
_FILE_FORMATS = {"", "jpeg", "jpg", "png", "tiff", "tif", "webp", "bmp"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's format, then the two numbers of its inverse-depth scale
_RVL_HEADER = struct.Struct("<II")  # width, height
_ZSTD_FORMAT = re.compile(r"\w+; zstd; (\d+)x(\d+) step=(\d+)")  # the RealSense SDK's, for what PNG can't hold


def encoding_of(message: Any) -> str:
    """In lower case. Where a CompressedImage states only its kind of file, that file's header is asked."""
    if hasattr(message, "encoding"):
        return message.encoding.lower()
    stated = message.format.split(";")[0].strip().lower()
    if stated not in _FILE_FORMATS:
        return stated
    try:
        with decoding("a message"):
            return _FILE_ENCODINGS.get(open_image(bytes(message.data), "a message").mode, "rgb8")
    except InputError:
        return stated


def read_colour(message: Any, name: str) -> Photo:
    """The pixels as stored, which is what the calibration is for: a JPEG's EXIF does not turn them."""
    with decoding(name):
        values, layout = _unpack(message, name)
        if layout.to_rgb is None:
            raise InputError(f"{name}: holds floating-point values, such as depth, and not a picture")
        if values.dtype != np.uint8:  # cameras use 10, 12 or 16 of the bits; keep the top eight in use
            values = (values >> max(0, int(values.max()).bit_length() - 8)).astype(np.uint8)
        image = Image.fromarray(layout.to_rgb(values))
    return Photo(name, image.size, image)


def read_raw_depth(message: Any, name: str) -> NDArray[Any]:
    """Height x width. Unless the bag states a unit, integers are millimetres and floats are metres (REP 118)."""
    with decoding(name):
        values, layout = _unpack(message, name)
    if not layout.can_be_depth:
        raise InputError(f"{name}: a picture, not depth; record depth raw or as compressedDepth")
    return values[..., 0]


def _unpack(message: Any, name: str) -> tuple[NDArray[Any], Layout]:
    """Rows x width x channels, in this machine's byte order."""
    if hasattr(message, "encoding"):
        size, layout = (message.width, message.height), _layout(message.encoding, name)
        return _from_rows(message.data, layout, size, message.step, bool(message.is_bigendian), name), layout
    data, (encoding, _, codec) = bytes(message.data), message.format.lower().partition(";")
    if match := _ZSTD_FORMAT.fullmatch(message.format):
        from zstandard import ZstdDecompressor

        (width, height, step), layout = map(int, match.groups()), _layout(encoding, name)
        check_pixel_count((max(width, step // 8), height), name)
        rows = ZstdDecompressor().stream_reader(data).read(int(step * height * layout.rows))
        return _from_rows(rows, layout, (width, height), step, False, name), layout
    if "compresseddepth" in codec.split():
        values = _from_compressed_depth(data, encoding, "rvl" in codec.split(), name)
        return values[..., None], LAYOUTS["32fc1" if values.dtype.kind == "f" else "16uc1"]
    if not codec and encoding not in _FILE_FORMATS and encoding not in LAYOUTS:
        raise InputError(f"{name}: can't read the format {message.format!r}; republish it as JPEG, PNG or raw")
    values, found = _from_file(data, name)
    if encoding.startswith("bayer_") and LAYOUTS[found].is_grey:  # the mosaic was compressed as a grey picture
        return values, _layout(encoding, name)
    # image_transport hands its encoder BGR. Where it says that it handed over RGB, the file has red and blue swapped.
    is_swapped = found == "rgb8" and codec.split()[-2:] in (["compressed", "rgb8"], ["compressed", "rgb16"])
    return values, LAYOUTS["bgr8" if is_swapped else found]


def _layout(encoding: str, name: str) -> Layout:
    if encoding.lower() not in LAYOUTS:
        raise InputError(f"{name}: can't read the encoding {encoding!r}; known: {', '.join(sorted(LAYOUTS))}")
    return LAYOUTS[encoding.lower()]


def _from_rows(data: Any, layout: Layout, size: Size, step: int, is_big_endian: bool, name: str) -> NDArray[Any]:
    """Each row takes `step` bytes, which may end in padding."""
    check_pixel_count(size, name)
    octets, sample = np.frombuffer(data, np.uint8), np.dtype("<>"[is_big_endian] + layout.sample)
    rows, used = int(size[1] * layout.rows), size[0] * layout.channels * sample.itemsize
    if layout.rows > 1 and len(octets) == step * size[1]:  # a step that counts a row of every plane
        step = len(octets) // rows
    if step < used or len(octets) < step * rows:
        raise InputError(f"{name}: its data does not fill its {size[0]} x {size[1]} pixels")
    values = np.ascontiguousarray(octets[: step * rows].reshape(rows, step)[:, :used]).view(sample)
    return values.astype(sample.newbyteorder("=")).reshape(rows, size[0], layout.channels)


def _from_file(data: bytes, name: str) -> tuple[NDArray[Any], str]:
    """A JPEG's, PNG's or TIFF's height x width x channels, and their encoding."""
    image = open_image(data, name)
    encoding = _FILE_ENCODINGS.get(image.mode, "rgb8")
    values = np.asarray(image.convert("RGB") if encoding == "rgb8" else image, LAYOUTS[encoding].sample)
    return np.atleast_3d(values), encoding


def _from_compressed_depth(data: bytes, encoding: str, is_rvl: bool, name: str) -> NDArray[Any]:
    """Float depth is stored as inverse depth, in 16 bits."""
    has_header = not data.startswith(b"\x89PNG")
    body = data[_DEPTH_HEADER.size * has_header :]
    if is_rvl:
        width, height = _RVL_HEADER.unpack_from(body)
        check_pixel_count((width, height), name)
        values = decode_rvl(body[_RVL_HEADER.size :], width * height).reshape(height, width)
    else:
        stored, found = _from_file(body, name)
        if not LAYOUTS[found].can_be_depth:
            raise InputError(f"{name}: its compressedDepth holds an 8-bit picture, not depth")
        values = stored[..., 0]
    if encoding != "32fc1":
        return values
    if not has_header:
        raise InputError(f"{name}: its compressedDepth lacks the header that gives its scale")
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(scale) / (values - np.float32(offset)), np.float32("nan"))
