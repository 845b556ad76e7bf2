import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affordant.structures.affordance import Affordance
from affordant.structures.window import Window
from affordant.training.calibration import fit_calibration


@st.composite
def frames(draw):
    size = draw(st.tuples(st.integers(1, 200), st.integers(1, 200)))
    left, top = (draw(st.integers(0, side - 1)) for side in size)
    return Window(size, (left, top, draw(st.integers(left + 1, size[0])), draw(st.integers(top + 1, size[1]))))


@given(frames(), st.integers(0, 999))
def test_point_heatmap_and_regions_agree(frame, seed):
    grid = np.random.default_rng(seed).random((16, 16), dtype=np.float32) ** 8
    result = Affordance("hold", 0.9, True, grid / grid.max(), frame)
    heatmap = result.heatmap
    assert (heatmap.shape[::-1], heatmap.dtype, heatmap.max()) == (frame.size, np.float32, 1)
    assert np.unravel_index(heatmap.argmax(), heatmap.shape)[::-1] == result.point == result.regions[0].point
    left, top, right, bottom = frame.box
    assert np.count_nonzero(heatmap) == np.count_nonzero(heatmap[top:bottom, left:right])
    rows, columns = (
        slice(int((at - start) / (end - start) * 16), int(np.ceil((at + 1 - start) / (end - start) * 16)))
        for at, start, end in ((result.point[1], top, bottom), (result.point[0], left, right))
    )
    assert result.grid[rows, columns].max() >= 0.8  # the network's own map, in which nothing is painted
    for region in result.regions:
        x, y = region.point
        assert region.mask[y, x]
        assert left <= region.box[0] <= x < region.box[2] <= right
        assert top <= region.box[1] <= y < region.box[3] <= bottom


def blob(x, y, width, shape=(60, 80)):
    """Flat on top, as the networks' maps are."""
    rows, columns = np.indices(shape) + 0.5
    return np.minimum(1, 2 * np.exp(-(np.hypot(columns - x, rows - y) ** 2) / (2 * width**2))).astype(np.float32)


def result_of(grid):
    return Affordance("hold", 0.9, True, grid / grid.max(), Window((800, 600), (0, 0, 800, 600)))


@given(st.floats(15, 30), st.floats(15, 45), st.integers(0, 999))
def test_noise_moves_neither_the_point_nor_the_heatmaps_own_peak(x, y, seed):
    noise = np.random.default_rng(seed).uniform(0.95, 1, (60, 80)).astype(np.float32)
    result = result_of(np.maximum(blob(x, y, 4), blob(65, 30, 2)) * noise)
    assert np.hypot(*np.subtract(result.point, (10 * x, 10 * y))) < 20  # the flat top has a radius of 47
    assert result.regions[0].point == result.point
    assert result.regions[0].score >= result.regions[1].score
    rest = result.heatmap.copy()
    rest[result.point[::-1]] = 0  # this pixel is set to 1 whatever the map says
    assert np.abs(np.subtract(np.unravel_index(rest.argmax(), rest.shape)[::-1], result.point)).max() <= 25
    np.testing.assert_allclose(result.heatmap, result.window.paint(result.grid), atol=0.06)


def test_the_point_stays_on_a_ring_and_off_a_large_weak_place():
    ring = np.maximum(blob(40, 30, 2.5) - blob(40, 30, 1.2), 0)
    for grid in (ring, np.maximum(0.7 * blob(20, 30, 10), blob(70, 10, 1))):
        x, y = result_of(grid).point
        assert grid[y // 10, x // 10] >= 0.8 * grid.max()


def test_three_handles_are_three_regions_and_an_absent_action_has_none():
    grid = np.zeros((20, 20), np.float32)
    grid[2:4, 2:4], grid[10:12, 15:17], grid[16:18, 5:7], grid[0, 19] = 0.7, 1, 0.5, 0.21
    frame = Window((200, 100), (0, 0, 200, 100))
    regions = Affordance("open", 0.8, True, grid, frame).regions
    assert [region.box for region in regions] == [(150, 50, 170, 60), (20, 10, 40, 20), (50, 80, 70, 90)]
    assert [round(region.score, 2) for region in regions] == [0.8, 0.56, 0.4]
    assert Affordance("open", 0.1, False, grid, frame).regions == ()


def test_calibration_recovers_the_true_odds_whatever_the_class_sizes():
    random = np.random.default_rng(0)
    # Unit Gaussians at 3 and 1 have log odds of 2x - 4.
    calibration = fit_calibration(random.normal(3, 1, 2000), random.normal(1, 1, 20000))
    np.testing.assert_allclose((calibration.slope, calibration.offset), (2, -4), rtol=0.08)
