import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from affordant import Marked
from affordant.errors import InputError
from affordant.io.images import read_photo
from affordant.io.masks import read_mask


def classes(*values, dtype=np.uint8):
    """Stripes side by side on a background."""
    stripes = np.array(values, dtype)
    padding = ((10, 10), (10, 10), (0, 0))[: stripes.ndim + 1]
    return np.pad(np.repeat(np.repeat(stripes[None], 40, axis=0), 12, axis=1), padding)


def with_palette(indices):
    image = Image.fromarray(indices).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


def with_void_rim():
    mask = np.pad(np.pad(np.ones((30, 30), np.uint8), 1, constant_values=255), 9)
    return Image.fromarray(mask)


@pytest.mark.parametrize(
    ("image", "values"),
    [
        (Image.fromarray(classes(1, 7)), "1, 7"),
        (Image.fromarray(classes(128, 255)), "128, 255"),
        (Image.fromarray(classes(1, 2, 3, 4, 5)), "1, 2, 3, 4, 5"),
        (Image.fromarray(classes(1, 300, dtype=np.uint16)), "1, 300"),
        (Image.fromarray(classes(1, 7)).convert("RGB"), "1, 7"),
        (Image.fromarray(classes((255, 0, 0), (0, 255, 0))), r"\(0, 255, 0\), \(255, 0, 0\)"),
        (with_palette(classes(1, 2)), "1, 2"),
        (with_void_rim(), "1, 255"),
    ],
)
def test_a_picture_of_classes_is_refused_with_its_values(tmp_path, image, values):
    image.save(tmp_path / "m.png")
    with pytest.raises(InputError, match=f"m.png: holds the values {values}, which"):
        read_mask(tmp_path / "m.png")


def test_an_array_of_classes_is_refused_too():
    mask = classes(1, 7)
    photo = read_photo(np.zeros((*mask.shape, 3), np.uint8))
    with pytest.raises(InputError, match="1, 7"):
        Marked(photo, "hold", mask=mask).annotations(photo)


@given(peak=st.integers(8, 255), sigma=st.floats(2, 60))
def test_a_heatmap_is_no_picture_of_classes(tmp_path_factory, peak, sigma):
    heat = (peak * np.exp(-0.5 * (np.hypot(*np.ogrid[-70:90, -100:120]) / sigma) ** 2)).round().astype(np.uint8)
    Image.fromarray(heat).save(path := tmp_path_factory.getbasetemp() / "heat.png")
    np.testing.assert_allclose(read_mask(path), heat / peak, atol=1e-6)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize(
    "soften",
    [
        lambda image: image.reduce(2),
        lambda image: image.resize((47, 91), Image.Resampling.LANCZOS),
        lambda image: image.resize((256, 480), Image.Resampling.BILINEAR),
        lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    ],
)
def test_soft_edges_are_no_classes(tmp_path, soften, suffix):
    soften(Image.fromarray(np.roll(classes(255, 255), 1, (0, 1)))).save(tmp_path / f"m{suffix}")
    assert read_mask(tmp_path / f"m{suffix}").max() == 1
