import struct
from array import array
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

pytest.importorskip("rosbags")
import zstandard
from footage import encode_rvl

from affordant.errors import InputError
from affordant.io.bags.pixels import LAYOUTS, encoding_of, read_colour, read_raw_depth
from affordant.io.bags.rvl import decode_rvl

RED, BLUE = (215, 45, 45), (40, 90, 200)
PICTURE = np.repeat(np.array([RED, BLUE], np.uint8), 8, axis=0)[:, None].repeat(12, axis=1)  # red above blue


class Raw:
    """As rclpy's: slots, and data in an array.array."""

    __slots__ = ("data", "encoding", "height", "is_bigendian", "step", "width")

    def __init__(self, encoding, values, padding=0, size=(12, 16)):
        rows = np.pad(np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8), ((0, 0), (0, padding)))
        self.encoding, (self.width, self.height), self.step = encoding, size, rows.shape[1]
        self.is_bigendian, self.data = values.dtype.byteorder == ">", array("B", rows.tobytes())


class Compressed:
    __slots__ = ("data", "format")

    def __init__(self, stated, data):
        self.format, self.data = stated, array("B", data)


def saved(values, kind="PNG", **options):
    Image.fromarray(values).save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def mosaic(tile):
    channels = np.tile(np.reshape(["rgb".index(each) for each in tile], (2, 2)), (8, 6))
    return np.take_along_axis(PICTURE, channels[..., None], axis=2)[..., 0]


def encodings():
    to_yuv = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255  # BT.601
    y, u, v = np.moveaxis((PICTURE @ to_yuv.T + (16, 128, 128)).round().astype(np.uint8), 2, 0)
    uv, vu = (np.dstack(pair)[:, ::2].reshape(16, 12) for pair in ((u, v), (v, u)))
    rgba, bgra = (np.dstack([each, 0 * y]) for each in (PICTURE, PICTURE[..., ::-1]))
    plain = {"rgb{}": PICTURE, "bgr{}": bgra[..., :3], "{}UC3": bgra[..., :3], "rgba{}": rgba, "bgra{}": bgra}
    plain |= {"{}UC4": bgra} | {f"bayer_{tile}{{}}": mosaic(tile) for tile in ("rggb", "bggr", "gbrg", "grbg")}
    return {
        **{name.format(8): values for name, values in plain.items()},
        **{name.format(16): (values.astype(int) << 4).astype(">u2") for name, values in plain.items()},
        **dict.fromkeys(("yuv422", "uyvy"), np.dstack([uv, y])),
        **dict.fromkeys(("yuv422_yuy2", "yuyv", "YUYV"), np.dstack([y, uv])),
        "nv12": np.vstack([y, uv[::2]]),
        "nv21": np.vstack([y, vu[::2]]),
        "nv24": np.vstack([y, np.dstack([u, v]).reshape(32, 12)]),
    }


def check_colours(message, expected=(RED, BLUE)):
    pixels = np.asarray(read_colour(message, "a message").decoded, int)
    assert pixels.shape == (16, 12, 3)
    np.testing.assert_allclose(pixels[[3, 12], 5], expected, atol=3)


@pytest.mark.parametrize(("encoding", "values"), encodings().items(), ids=encodings())
def test_every_colour_encoding_gives_the_picture(encoding, values):
    for padding in (0, 0 if encoding == "nv24" else 5):
        check_colours(Raw(encoding, values, padding))


@pytest.mark.parametrize(("encoding", "sample"), [("mono8", "u1"), ("8UC1", "u1"), ("mono16", "<u2"), ("16UC1", ">u2")])
def test_grey_encodings(encoding, sample):
    grey = (PICTURE[..., 0].astype(int) << (8 if "2" in sample else 0)).astype(sample)
    check_colours(Raw(encoding, grey, 3), ([215] * 3, [40] * 3))


def test_planar_yuv_whose_step_counts_both_planes():
    message = Raw("nv12", encodings()["nv12"])
    message.step = 18
    check_colours(message)


def test_compressed_pictures_are_as_the_camera_took_them():
    exif = Image.Exif()
    exif[274] = 6
    check_colours(Compressed("jpeg", saved(PICTURE, "JPEG", exif=exif, quality=98, subsampling=0)))
    check_colours(Compressed("bgra8; png compressed bgra8", saved(encodings()["rgba8"])))
    check_colours(Compressed("rgb8; png compressed rgb8", saved(PICTURE[..., ::-1])))
    check_colours(Compressed("bayer_grbg8; png compressed ", saved(mosaic("grbg"))))
    check_colours(Compressed("YUYV; zstd; 12x16 step=24", zstandard.compress(encodings()["yuyv"].tobytes())))


@pytest.mark.parametrize("sample", ["<u2", ">u2", "<f4", ">f4", "<f8"])
def test_raw_depth_in_either_byte_order(sample):
    depth = np.arange(300, 492).reshape(16, 12).astype(sample)
    encoding = {"u2": "16UC1", "f4": "32FC1", "f8": "64FC1"}[sample[1:]]
    np.testing.assert_array_equal(read_raw_depth(Raw(encoding, depth, 3), "a message"), depth)


def test_a_bare_png_is_known_by_its_header():
    found = [encoding_of(Compressed("png", saved(each))) for each in (PICTURE, PICTURE[..., 0].astype(np.uint16))]
    assert found == ["rgb8", "mono16"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [(Raw("raw10", PICTURE), "encoding 'raw10'"), (Compressed("h264", bytes(99)), "format 'h264'")],
)
def test_what_is_not_understood_is_named(message, cause):
    with pytest.raises(InputError, match=f"a message: can't read the {cause}"):
        read_colour(message, "a message")


def test_rvl_worked_by_hand():
    """Two holes, then two values: 5 is +5, coded 10, in the nibbles A and 1; 4 is -1, coded 1."""
    assert decode_rvl(struct.pack("<I", 0x22A11000), 4).tolist() == [0, 0, 5, 4]


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=20), fill=some.sampled_from([0, 900, 65535])))
def test_rvl_gives_back_any_depth(depth):
    data = bytes(12) + struct.pack("<II", *depth.shape[::-1]) + encode_rvl(depth)
    np.testing.assert_array_equal(read_raw_depth(Compressed("16UC1; compressedDepth rvl", data), "a message"), depth)
    with pytest.raises(InputError, match="a message"):
        read_raw_depth(Compressed("16UC1; compressedDepth rvl", data[:-4]), "a message")


@given(some.binary(max_size=64), some.integers(1, 40))
def test_any_rvl_gives_its_pixels_or_a_value_error(data, count):
    with suppress(ValueError):
        assert decode_rvl(data, count).shape == (count,)


@given(some.sampled_from(sorted(LAYOUTS)), *[some.integers(0, 9)] * 2, some.integers(0, 80), some.integers(0, 900))
def test_any_raw_message_gives_its_stated_size_or_an_input_error(encoding, width, height, step, length):
    message = Raw(encoding, np.ones((1, length), np.uint8), size=(width, height))
    message.step = step
    with suppress(InputError):
        assert read_colour(message, "a message").size == (width, height)
    with suppress(InputError):
        assert read_raw_depth(message, "a message").shape == (height, width)
