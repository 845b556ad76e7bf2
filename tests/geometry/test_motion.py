import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

pytest.importorskip("cv2")
pytest.importorskip("embreex")

from tabletop.scoring import shirt_frames

from affordant import Camera
from affordant.geometry.flow import SceneFlow
from affordant.geometry.icp import rigid_fit
from affordant.geometry.plane import find_support_plane
from affordant.structures.pose import moved

CAMERA = Camera(150, 150, 79.5, 59.5)
RAYS = CAMERA.ray_grid((160, 120))


@given(st.integers(0, 999))
def test_a_rigid_motion_is_recovered(seed):
    random = np.random.default_rng(seed)
    source = random.normal(size=(10, 3))
    target = Rotation.from_rotvec(random.normal(size=3)).apply(source) + random.normal(size=3)
    np.testing.assert_allclose(moved(rigid_fit(source, target), source), target, atol=1e-9)


@given(st.floats(35, 90), st.floats(0.5, 1.2), st.integers(0, 999))
def test_the_table_is_found_under_clutter_and_noise(pitch, height, seed):
    normal, random = -np.array([0, np.cos(np.radians(pitch)), np.sin(np.radians(pitch))]), np.random.default_rng(seed)
    depth = np.minimum(-height / (RAYS @ normal), 2.5) + random.normal(0, 0.002, (120, 160))  # with a wall behind
    depth[40:70, 60:100] -= 0.15
    plane = find_support_plane(depth.astype(np.float32), CAMERA)
    assert plane.normal @ normal > 0.9999
    assert plane.offset == pytest.approx(height, abs=0.003)


def test_a_lone_figure_is_no_table():
    depth = np.full((120, 160), np.nan, np.float32)
    depth[20:110, 70:90] = 2.8
    assert find_support_plane(depth, CAMERA) is None


def test_scene_flow_is_in_metres_along_all_three_axes():
    texture = gaussian_filter(np.random.default_rng(0).random((120, 160)), 1.5)
    grey = np.interp(texture, (texture.min(), texture.max()), (0, 255)).astype(np.uint8)
    before, after = np.full((120, 160), 1, np.float32), np.full((120, 160), 1.02, np.float32)
    before[0, 0] = np.nan
    flow = SceneFlow()(grey, np.roll(grey, (-3, 6), (0, 1)), before, after, RAYS)
    expected = CAMERA.rays(86, 57) * 1.02 - CAMERA.rays(80, 60)
    np.testing.assert_allclose(flow[60, 80], expected, atol=0.001)
    assert np.isnan(flow[0, 0]).all()


def test_scene_flow_follows_the_real_shirt(shared):
    greys, depths, rays, truth = shirt_frames(shared / "rgbd" / "scene-flow")
    errors = np.linalg.norm(SceneFlow()(*greys, *depths, rays) - truth, axis=2)
    assert np.nanmean(errors) < 0.2 * np.nanmean(np.linalg.norm(truth, axis=2))
