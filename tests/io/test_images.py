from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image

from affordant import errors
from affordant.errors import InputError, MissingExtraError
from affordant.io import images
from affordant.io.images import read_photo
from affordant.io.masks import read_mask

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).transpose(1, 0, 2),
    8: lambda a: np.rot90(a, -1),
}


def encode(image, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    buffer = BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def difference(photo, expected):
    return np.abs(np.asarray(photo.full(), float) - expected).mean()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_every_orientation_comes_out_upright(coffee, kind, orientation):
    upright = coffee[::4, ::4]
    encoded = encode(STORED[orientation](upright), kind, orientation, **({} if kind == "TIFF" else {"quality": 95}))
    for source in (encoded, Image.open(BytesIO(encoded))):
        photo = read_photo(source, min_side=20)
        assert photo.size == (150, 100)
        assert difference(photo, upright) < 7


def test_a_large_jpeg_is_reduced_but_a_box_gets_full_detail():
    stripes = np.zeros((1600, 2400, 3), np.uint8)
    stripes[:, ::2] = 255
    photo = read_photo(encode(stripes, "JPEG", quality=100), min_side=100)
    assert (photo.size, photo.decoded.size) == ((2400, 1600), (300, 200))
    assert photo.resized((100, 100), (800, 800, 900, 900)).std() > 120


@pytest.mark.parametrize("gain", [257, 16, 1])
def test_deep_grey_is_scaled_and_not_clipped(gain):
    grey = np.arange(256, dtype=np.uint16).reshape(16, 16)
    assert difference(read_photo(encode(grey * gain, "PNG")), grey[..., None]) == 0


def test_transparent_pixels_are_white():
    assert read_photo(Image.new("RGBA", (2, 2), (9, 9, 9, 0))).decoded.getpixel((0, 0)) == (255, 255, 255)


def test_the_callers_image_can_change_afterwards():
    image, array = Image.new("RGB", (2, 2)), np.zeros((2, 2, 3), np.uint8)
    photos = [read_photo(image), read_photo(array)]
    image.paste("white", (0, 0, 2, 2))
    array[:] = 255
    assert [difference(photo, 0) for photo in photos] == [0, 0]


def test_heic_needs_its_extra(coffee, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    buffer = BytesIO()
    pillow_heif.from_pillow(Image.fromarray(coffee)).save(buffer, quality=90)
    assert difference(read_photo(buffer.getvalue()), coffee) < 5
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"\[heic\]"):
        read_photo(buffer.getvalue())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((8, 8, 3), np.float32), "uint8"),
        (np.zeros((3, 8, 8), np.uint8), "channels first"),
        (np.zeros((8, 8), np.uint8), r"\(height, width, 3\)"),
        (np.zeros((8, 8, 4), np.uint8), r"\(height, width, 3\)"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        ([1, 2], "not list"),
        (b"", "empty"),
        (b"<html>", "web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not an image"),
        ("no-such.jpg", "no-such.jpg: No such file"),
    ],
)
def test_bad_input_names_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(source)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP"])
def test_a_file_cut_short_is_refused(coffee, kind):
    encoded = encode(coffee, kind)
    with pytest.raises(InputError, match=r"damaged"):
        read_photo(encoded[: len(encoded) // 2], min_side=50)


def test_too_many_pixels_are_refused_and_pillows_limit_is_left_alone(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 99)
    before = Image.MAX_IMAGE_PIXELS
    with pytest.raises(InputError, match="too large: 10 x 10"):
        read_photo(encode(Image.new("L", (10, 10)), "PNG"))
    assert before == Image.MAX_IMAGE_PIXELS


def test_masks_read_alike_however_they_are_stored(tmp_path):
    mask = np.eye(6, dtype=np.uint8)
    black = np.zeros_like(mask)
    palette = Image.fromarray(mask).convert("P")
    palette.putpalette([0, 0, 0, 128, 0, 0])
    forms = [mask, mask * 255, mask.astype(bool), mask.astype(np.uint16) * 65535, palette]
    forms += [np.dstack([black, black, mask]), np.dstack([black, black, black, mask * 255])]
    for form in forms:
        (tmp_path / "mask.png").write_bytes(encode(form, "PNG"))
        np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), mask)
