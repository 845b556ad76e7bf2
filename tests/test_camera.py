import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordant import Camera, Frame
from affordant.errors import InputError

cv2 = pytest.importorskip("cv2")

MATRIX = np.array([[600.5, 0, 320.25], [0, 610, 240], [0, 0, 1]])
PLAIN = Camera(600.5, 610, 320.25, 240)
ROS = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [600.5, 0, 320.25, 0, 610, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0.1, -2e-1, 0, 0, 0.]}
"""
ROS_ECHO = """header: {frame_id: camera}
height: 480
width: 640
distortion_model: "plumb_bob"
D: [0.1, -0.2, 0.0, 0.0, 0.0]
K: [600.5, 0.0, 320.25, 0.0, 610.0, 240.0, 0.0, 0.0, 1.0]
---
"""
OPEN3D = {"width": 640, "height": 480, "intrinsic_matrix": MATRIX.T.ravel().tolist()}
SIZED = Camera(600.5, 610, 320.25, 240, (640, 480))
DISTORTED = Camera(600.5, 610, 320.25, 240, (640, 480), (0.1, -0.2, 0, 0, 0))


@given(
    st.integers(0, 999),
    st.sampled_from([(0, False), (4, False), (5, False), (8, False), (12, False), (14, False), (4, True)]),
)
def test_projection_agrees_with_opencv_and_rays_undo_it(seed, lens):
    random, (count, fisheye) = np.random.default_rng(seed), lens
    scales = [0.05] * 4 if fisheye else [0.1, 0.05, 0.005, 0.005, 0.02, 0.05, 0.02, 0.01, *[0.01] * 4, 0.1, 0.1][:count]
    distortion = random.uniform(-1, 1, count) * scales
    camera = Camera(600.5, 610, 320.25, 240, distortion=distortion.tolist(), fisheye=fisheye)
    points = np.append(random.uniform(-0.5, 0.5, (20, 2)), np.ones((20, 1)), 1) * random.uniform(0.3, 5, (20, 1))
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    pixels = project(points[:, None], np.zeros(3), np.zeros(3), MATRIX, distortion if count else None)[0][:, 0]
    np.testing.assert_allclose(camera.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(camera.rays(*pixels.T) * points[:, 2:], points, atol=1e-4)


def test_points_behind_or_far_beside_the_lens_never_land_in_the_picture():
    assert np.isnan(DISTORTED.project([[0, 0, -1], [1.58, 0, 1]])).all()


@pytest.mark.parametrize(
    ("distortion", "fisheye", "reach"),
    [((0.02, -0.01, 0, 0), True, 8), ((-0.3, 0.05, 0, 0), False, 1.6), ((0.9, 0.5, 0, 0), False, 1)],
)
def test_rays_undo_a_strong_lens(distortion, fisheye, reach):
    camera = Camera(300, 300, 320, 240, distortion=distortion, fisheye=fisheye)
    rays = np.linspace((0, 0, 1), (0.8 * reach, 0.6 * reach, 1), 50)
    np.testing.assert_allclose(camera.rays(*camera.project(rays).T), rays, atol=1e-4)


def test_a_window_keeps_each_ray():
    half = PLAIN.window((100, 50, 400, 350), (150, 150))
    np.testing.assert_allclose(half.rays(0, 149), PLAIN.rays(100.5, 348.5))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps(OPEN3D, indent="\t"), SIZED),
        (json.dumps({"class_name": "PinholeCameraParameters", "intrinsic": OPEN3D}), SIZED),
        (json.dumps(OPEN3D | {"depth_scale": 4000}), Camera(600.5, 610, 320.25, 240, (640, 480), depth_unit=0.00025)),
        ('{"FX": 600.5, "fy": 610, "ppx": 320.25, "ppy": 240}', PLAIN),
        (ROS, DISTORTED),
        (ROS.replace("\n", "\r\n"), DISTORTED),
        (ROS_ECHO, DISTORTED),
        ("600.5 0 320.25\n0 610 240\n0 0 1\n", PLAIN),
        ("# K\n6.005e+02,0,320.25,0\n0,610,240,0\n\n0,0,1,0\n0,0,0,1", PLAIN),
        ("600,5;0;320,25\n0;610;240\n0;0;1", PLAIN),
        (json.dumps(MATRIX.tolist()), PLAIN),
        ("600.5 610 320.25 240", PLAIN),
    ],
)
def test_camera_files(tmp_path, text, expected):
    (tmp_path / "camera").write_text(text, encoding="utf-8-sig", newline="")
    assert Camera.load(tmp_path / "camera") == expected


def test_four_numbers():
    assert Camera.load("600.5,610,320.25,240") == PLAIN
    assert Camera.load("600, 610, 320, 240") == Camera.load("600,610,320,240") == Camera(600, 610, 320, 240)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4 5", "4, 9 or 16"),
        ("1 2 3 4 5 6 7 8 9", "not an intrinsics matrix"),
        ("0 0 320 240", "calibrated"),
        ("", "expected JSON"),
        ('{"width": 640}', "expected intrinsic_matrix"),
        (ROS.replace("plumb_bob", "omni"), "omni"),
        ("a: &a [1, 1]\nk: [*a, *a]", "aliases"),
        ('{"k": ' + "[" * 10**5, "not a usable camera"),
    ],
    ids=range(8),
)
def test_a_wrong_camera_names_its_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "camera.txt").write_text(text)
    with pytest.raises(InputError, match=rf"camera.txt.*{cause}"):
        Camera.load(tmp_path / "camera.txt")


def test_a_program_may_give_opencvs_arrays_or_a_files_keys():
    distortion = np.array([DISTORTED.distortion])
    assert Camera.load(MATRIX) == Camera.load((600.5, 610, 320.25, 240)) == Camera.load(PLAIN) == PLAIN
    assert Camera.load({"width": 640, "height": np.int64(480), "K": MATRIX, "D": distortion}) == DISTORTED
    assert Camera(600.5, 610, 320.25, 240, np.array([640, 480]), distortion) == DISTORTED
    assert Camera(600, 600, 320, 240, depth_unit="0.25mm").depth_unit == 0.00025
    assert Frame("a.jpg", camera=MATRIX).camera == PLAIN
    with pytest.raises(InputError, match="camera: not a usable camera: not an intrinsics matrix"):
        Camera.load(np.ones((3, 3)))
