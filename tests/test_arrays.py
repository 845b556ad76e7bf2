import numpy as np
from PIL import Image

from affordant.structures.arrays import resize_map


def test_maps_are_resized_as_pillow_does_at_any_size():
    random = np.random.default_rng(0)
    for _ in range(60):
        values, size = random.random(random.integers(1, 60, 2), np.float32), tuple(random.integers(1, 500, 2).tolist())
        expected = Image.fromarray(values).resize(size, Image.Resampling.BILINEAR)
        np.testing.assert_allclose(resize_map(values, size), expected, atol=1e-6)
        assert np.ptp(resize_map(np.full_like(values, 0.5), size)) == 0
