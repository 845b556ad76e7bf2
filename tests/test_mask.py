import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordant.structures.mask import Mask, label_components

bitmaps = st.builds(
    lambda shape, share, seed: np.random.default_rng(seed).random(shape) < share,
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.floats(0, 1),
    st.integers(0, 999),
)


@given(bitmaps, st.booleans())
def test_components_are_scipys(bitmap, diagonal):
    ndimage = pytest.importorskip("scipy.ndimage")
    expected, count = ndimage.label(bitmap, np.ones((3, 3)) if diagonal else None)
    labels, found = label_components(bitmap, diagonal=diagonal)
    assert found == count
    np.testing.assert_array_equal(labels, expected)


@given(bitmaps)
def test_a_mask_gives_back_its_bitmap(bitmap):
    np.testing.assert_array_equal(Mask.from_bitmap(bitmap).bitmap(), bitmap)


def test_coarse_cells_are_stretched_over_their_box():
    bitmap = Mask((100, 50), (20, 10, 60, 30), np.array([[0, 1]], np.float32)).bitmap()
    assert bitmap[10:30, 40:60].all()
    assert bitmap.sum() == 400
