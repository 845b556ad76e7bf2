from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from affordant import Camera
from affordant.errors import InputError, UsageError
from affordant.grounding.lifting import AlignedDepth
from affordant.io.depth import count_pages, parse_unit, read_depth, read_pages
from affordant.io.images import read_photo

MILLIMETRES = (800 + np.arange(48 * 64).reshape(48, 64)).astype(np.uint16)
MILLIMETRES[0, 0] = 0
METRES = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan).astype(np.float32)
HOLED = [("d.pgm", "u2"), ("d.tif", "i4"), ("d.npy", "u4"), ("d.npy", "i8"), ("d.tif", "f4")]


def write(path, array):
    np.save(path, array) if path.suffix == ".npy" else Image.fromarray(array).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "array", "unit"),
    [
        ("d.png", MILLIMETRES, None),
        ("d.PNG", np.where(MILLIMETRES > 0, MILLIMETRES, 65535).astype(np.uint16), None),
        ("d.tiff", MILLIMETRES.astype(">u2"), None),
        ("d.tif", METRES, None),
        ("d.npy", np.nan_to_num(METRES, nan=np.inf).astype(float)[..., None], None),
        ("d.npy", MILLIMETRES.astype(np.int32), None),
        ("d.npy", MILLIMETRES.astype(np.float32), "mm"),
        ("d.png", MILLIMETRES * 8, "0.125 MM"),
        ("d.pfm", METRES, None),
        ("d.npy", np.nan_to_num(METRES, nan=1e10), None),
        *((name, np.where(MILLIMETRES > 0, MILLIMETRES, 65535).astype(kind), "mm") for name, kind in HOLED),
    ],
)
def test_every_format_gives_the_same_metres(tmp_path, name, array, unit):
    for source in (write(tmp_path / name, array), array):
        metres, _ = read_depth(source, unit and parse_unit(unit))
        assert metres.dtype == np.float32
        np.testing.assert_allclose(metres, METRES, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("d.png", (MILLIMETRES // 16).astype(np.uint8), "8-bit"),
        ("d.png", MILLIMETRES // 256 * 257, "8-bit picture stretched"),
        ("d.png", np.ones((48, 64, 3), np.uint8), "a colour picture"),
        ("d.npy", np.ones((48, 64, 3), np.float32), "shape"),
        ("d.npy", np.array([{}]), "not a whole .npy file of numbers"),
        ("d.png", MILLIMETRES * 0, "all zero"),
        ("d.npy", MILLIMETRES.astype(np.float32), "probably mm"),
        ("d.png", MILLIMETRES * 8, "0.125mm"),
        ("d.png", MILLIMETRES // 1000, "probably m\\."),
        ("d.npy", np.stack([MILLIMETRES] * 2), "2 depth frames"),
    ],
)
def test_what_is_not_depth_is_refused(tmp_path, name, array, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        read_depth(write(tmp_path / name, array))


def saved(write, *arguments, **options):
    write(file := BytesIO(), *arguments, **options)
    return file.getvalue()


def pgm(maxval):
    return b"P5\n# depth\n64 48\n%d\n" % maxval + MILLIMETRES.astype(">u2").tobytes()


def exr(tmp_path, channels):
    library = pytest.importorskip("OpenEXR")
    library.File({"compression": library.PIZ_COMPRESSION}, channels).write(str(tmp_path / "d.exr"))
    return tmp_path / "d.exr"


FILES = [
    pgm(4095),
    pgm(65535),
    b"P2 64 48 9999\n" + " ".join(map(str, MILLIMETRES.ravel())).encode(),
    b"Pf\n64 48\n1.0\n" + METRES[::-1].astype(">f4").tobytes(),
    saved(np.save, METRES),
    saved(np.savez, METRES),
    saved(np.savez_compressed, confidence=MILLIMETRES // 2, depth=MILLIMETRES),
    saved(np.savez, depth=MILLIMETRES * 5, depth_scale=5000),
]


@pytest.mark.parametrize("content", FILES, ids=range(len(FILES)))
def test_files_as_other_tools_write_them(tmp_path, content):
    (tmp_path / "d").write_bytes(content)
    for source in (tmp_path / "d", content):
        np.testing.assert_allclose(read_depth(source)[0], METRES, rtol=1e-6)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(range(len(FILES))), st.integers(0, 140), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(which, place, cut, inserted):
    try:
        metres, _ = read_depth(FILES[which][:place] + inserted + FILES[which][place + cut :])
        assert (metres.ndim, metres.dtype, np.isinf(metres).any()) == (2, np.float32, False)
    except InputError as error:
        assert str(error).startswith("the depth file: ")


@pytest.mark.parametrize("names", ["Y", "R G B", "R", "ViewLayer.Depth.Z", "Z"])
def test_openexr(tmp_path, names):
    others = {"A": METRES * 0 + 1, "G": np.zeros_like(METRES) if "Z" not in names else METRES * 2}
    path = exr(tmp_path, others | dict.fromkeys(names.split(), METRES) if names != "R" else {"R": METRES})
    for source in (path, path.read_bytes()):
        np.testing.assert_allclose(read_depth(source)[0], METRES)


def test_a_file_that_does_not_say_which_part_is_depth_is_refused(tmp_path):
    (tmp_path / "d.raw").write_bytes(MILLIMETRES.tobytes())
    with pytest.raises(InputError, match=r"d\.raw: raw depth"):
        read_depth(tmp_path / "d.raw")
    with pytest.raises(InputError, match="arrays a, b"):
        read_depth(saved(np.savez, a=METRES, b=METRES))
    with pytest.raises(InputError, match="channels"):
        read_depth(exr(tmp_path, {"R": METRES, "G": METRES * 2, "B": METRES}))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_depth_is_turned_as_a_photo_is(tmp_path, format, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(MILLIMETRES, turns)).save(tmp_path / "d", format, exif=exif)
    np.testing.assert_allclose(read_depth(tmp_path / "d")[0], METRES, rtol=1e-6)


@pytest.mark.parametrize("stated", [Camera(240, 240, 127.5, 95.5), Camera(60, 60, 31.5, 23.5, (64, 48))])
def test_depth_that_is_smaller_than_the_photo(stated):
    photo = read_photo(np.zeros((192, 256, 3), np.uint8))
    points = AlignedDepth.read(photo, MILLIMETRES, stated, None).points()
    np.testing.assert_allclose(points[47, 63], np.array([31.5 / 60, 23.5 / 60, 1]) * METRES[47, 63], rtol=1e-5)
    with pytest.raises(InputError, match="the depth is 64 x 40"):
        AlignedDepth.read(photo, MILLIMETRES[:40], stated, None)


def test_a_multi_page_tiff(tmp_path):
    first, *others = (Image.fromarray(MILLIMETRES + step) for step in range(3))
    first.save(tmp_path / "clip.tiff", save_all=True, append_images=others)
    assert count_pages(tmp_path / "clip.tiff") == 3
    assert [page[0, 0] for page in read_pages(tmp_path / "clip.tiff")] == [0, 1, 2]


@pytest.mark.parametrize("text", ["", "0", "-1", "feet", "1.2.3mm", "nan"])
def test_a_wrong_unit_is_refused(text):
    with pytest.raises(UsageError):
        parse_unit(text)
