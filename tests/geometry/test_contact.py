import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from toys import save

from affordant import Camera
from affordant.errors import InputError, UsageError
from affordant.grounding.lifting import AlignedDepth
from affordant.structures.affordance import Affordance
from affordant.structures.window import Window

SIZE = (640, 480)
CAMERA = Camera(600, 600, 319.5, 239.5, distortion=(0.1, -0.05, 0, 0))


def lift(depth, grid, box=(0, 0, *SIZE)):
    frame = Window(SIZE, box, AlignedDepth(depth.astype(np.float32), CAMERA, SIZE, 1.0))
    return Affordance("open", 1, True, (grid / grid.max()).astype(np.float32), frame)


def blob(rows, columns):
    grid = np.zeros((60, 80))
    grid[rows, columns] = 1
    return gaussian_filter(grid, 1)


@given(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8), st.floats(0.4, 2), st.integers(8, 68))
def test_a_slanted_plane_gives_its_own_point_and_normal(tilt_x, tilt_y, distance, column):
    normal = np.array([tilt_x, tilt_y, -1]) / np.linalg.norm([tilt_x, tilt_y, 1])
    result = lift(
        distance * normal[2] / (CAMERA.ray_grid(SIZE) @ normal), blob(slice(25, 30), slice(column, column + 5))
    )
    assert np.dot(result.point_3d, normal) == pytest.approx(distance * normal[2], abs=1e-4)
    assert np.dot(result.normal, normal) > 0.999
    assert np.dot(result.axis, result.normal) == pytest.approx(0, abs=1e-6)
    assert np.abs(CAMERA.project(result.point_3d) - result.point).max() <= 17


@pytest.mark.parametrize("offset", [0, 1])
def test_a_thin_handle_gets_its_own_depth_axis_and_width(offset):
    depth = 1 + np.random.default_rng(0).normal(0, 0.001, SIZE[::-1])
    depth[160:320, 320:328] -= 0.04
    depth[160:320:3, 328] -= 0.02  # flying pixels
    result = lift(depth, blob(slice(20, 40), 40 + offset))  # with the offset, the peak is on the wall
    assert result.point_3d[2] == pytest.approx(0.96, abs=0.003)
    assert result.axis == pytest.approx((0, 1, 0), abs=0.1)
    assert result.width == pytest.approx(8 * 0.96 / 600, abs=0.002)


def test_a_handle_without_depth_is_not_put_on_the_wall():
    depth = np.ones(SIZE[::-1])
    depth[160:320, 320:328] = np.nan
    result = lift(depth, blob(slice(20, 40), 40))
    assert (result.point_3d, result.normal, result.axis, result.width) == (None,) * 4
    assert "only the surface behind" in result.record()["reason"]
    depth[100:400, 200:400] = np.nan
    assert lift(depth, blob(slice(20, 40), 40)).reason == "no valid depth on the part"


def test_each_region_has_its_own_contact_also_inside_a_box():
    depth = np.where(np.arange(640) < 400, 1.0, 2.0) * np.ones((480, 1))
    grid = blob(slice(20, 30), slice(5, 15)) + 0.8 * blob(slice(20, 30), slice(60, 70))
    assert [region.point_3d[2] for region in lift(depth, grid, (200, 100, 600, 400)).regions] == pytest.approx([1, 2])


def test_the_command_gives_3d_records_the_unit_and_a_cloud(cli, coffee, tmp_path):
    save(Image.fromarray(coffee), tmp_path / "rgb" / "7_color.png")
    save(Image.fromarray(np.full((400, 600), 4000, np.uint16)), tmp_path / "depth" / "7_depth.png")
    call = ("ground", tmp_path / "rgb", "--depth", tmp_path / "depth", "--camera", "500,500,300,200", "--model", "fast")
    code, out, err = cli(*call, "--depth-unit", "0.125mm", "--json", "--out", tmp_path / "out")
    records = {record["action"]: record for record in map(json.loads, out.splitlines())}
    hold, (x, y) = records["hold"], records["hold"]["point"]
    assert (code, "units of 0.125 mm" in err) == (0, True)
    assert (
        hold["point_3d"] == hold["regions"][0]["point_3d"] == pytest.approx([(x - 300) / 1000, (y - 200) / 1000, 0.5])
    )
    assert (records["sit_on"]["point_3d"], records["sit_on"]["reason"]) == (None, "the action is not present")

    trimesh = pytest.importorskip("trimesh")
    cloud = trimesh.load(next((tmp_path / "out").glob("*.cloud.ply")), process=False)
    assert cloud.vertices[y * 600 + x] == pytest.approx(hold["point_3d"], abs=1e-5)
    assert tuple(cloud.colors[y * 600 + x, :3]) != tuple(coffee[y, x])
    assert tuple(cloud.colors[0, :3]) == tuple(coffee[0, 0])
    assert cli(*call[:4])[0] == 2


@pytest.mark.parametrize(
    ("shape", "camera", "error", "cause"),
    [
        ((240, 300), Camera(500, 500, 300, 200), InputError, "colour is 600 x 400 but the depth is 300 x 240"),
        ((400, 600), Camera(500, 500, 300, 200, (640, 480)), InputError, "camera, which is for 640 x 480"),
        ((400, 600), Camera(1000, 1000, 640, 360), InputError, "about 1280 x 720"),
        ((400, 600), None, UsageError, "needs its camera"),
    ],
)
def test_sizes_must_match_the_camera(fast, coffee, shape, camera, error, cause):
    with pytest.raises(error, match=cause):
        fast.ground(coffee, depth=np.ones(shape, np.float32), camera=camera)


def test_without_depth_there_is_no_3d(fast, coffee):
    hold = fast.ground(coffee)["hold"]
    assert hold.point_3d is None and "point_3d" not in hold.record()
