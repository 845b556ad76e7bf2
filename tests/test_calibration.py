"""Each tool's camera file, written out small."""

import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affordant import Camera
from affordant.errors import InputError
from affordant.io.cameras import parse_camera
from affordant.structures.camera_fit import fit_camera

K = [300, 0, 160, 0, 310, 120, 0, 0, 1]
D = [-0.35, 0.12, 0.001, 0.002, 0.0]
KEYS = {"fx": 300, "fy": 310, "cx": 160, "cy": 120}
NAMED = {"k1": -0.35, "k2": 0.12, "p1": 0.001, "p2": 0.002, "k3": 0}
SIZE = {"width": 320, "height": 240}
PLAIN = Camera(300, 310, 160, 120)
BENT = replace(PLAIN, distortion=D)
FULL = replace(BENT, size=(320, 240))
FISHEYE = replace(PLAIN, distortion=D[:4], fisheye=True)


def spaced(numbers):
    return " ".join(map(str, numbers))


def lines(prefix, fields, sign=": "):
    return "".join(f"{prefix}{key}{sign}{value}\n" for key, value in fields.items())


def saved(write, *arrays, **named):
    write(file := BytesIO(), *arrays, **named)
    return file.getvalue()


def content(layout):
    return layout if isinstance(layout, bytes) else (layout if isinstance(layout, str) else json.dumps(layout)).encode()


def azure(purpose, size, parameters):
    return {
        "Purpose": f"CALIBRATION_CameraPurpose{purpose}",
        "SensorWidth": size[0],
        "SensorHeight": size[1],
        "Rt": {"Rotation": np.eye(3).ravel().tolist(), "Translation": [-0.032, 0, 0]},
        "Intrinsics": {"ModelType": "CALIBRATION_LensDistortionModelBrownConrady", "ModelParameters": parameters},
    }


AZURE = {
    "CalibrationInformation": {
        "Cameras": [
            azure("Depth", (1024, 1024), [0.5, 0.5, 0.5, 0.5, *[0] * 10]),
            azure("PhotoVideo", (4096, 3072), [0.5, 0.5, 0.48, 0.64, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0, 0, 0.002, 0.001]),
        ]
    }
}
ROS_INI = f"# oST\n[image]\nwidth\n320\nheight\n240\n[left]\ncamera matrix\n{spaced(K)}\ndistortion\n{spaced(D)}\n"
KALIBR = {"camera_model": "pinhole", "intrinsics": [300, 310, 160, 120], "distortion_coeffs": D[:4]}
REALSENSE = {"fx": 300, "fy": 310, "ppx": 160, "ppy": 120, "coeffs": D}
LAYOUTS = {
    "keys": (KEYS | {"distortion": D}, BENT),
    "named coefficients": (KEYS | NAMED, BENT),
    "k1 and k2 alone": (KEYS | {"k1": 0.1, "k2": 0.2}, replace(PLAIN, distortion=(0.1, 0.2, 0, 0))),
    "sections": ({"intrinsics": KEYS, "distortion": NAMED, "resolution": SIZE}, FULL),
    "nested": ({"camera": KEYS, "depth": {"scale": 0.0001}}, replace(PLAIN, depth_unit=0.0001)),
    "opencv tutorial": ({"camera_matrix": np.reshape(K, (3, 3)).tolist(), "dist_coeff": [D]}, BENT),
    "opencv fisheye": (f"%YAML:1.0\nfisheye_model: 1\ncamera_matrix: {K}\ndistortion_coefficients: {D[:4]}", FISHEYE),
    "opencv 14": ({"K": K, "D": D + [0.01] * 9}, replace(PLAIN, distortion=D + [0.01] * 9)),
    "opencv xml": (
        f"<?xml version='1.0'?><opencv_storage><image_Width>320</image_Width><image_Height>240</image_Height>"
        f"<Camera_Matrix><rows>3</rows><cols>3</cols><data>\n{spaced(K)}</data></Camera_Matrix>"
        f"<Distortion_Coefficients><data>{spaced(D)}</data></Distortion_Coefficients></opencv_storage>",
        FULL,
    ),
    "realsense": (REALSENSE | SIZE | {"model": "distortion.inverse_brown_conrady"}, FULL),
    "realsense by number": (REALSENSE | {"model": 4}, BENT),
    "realsense fisheye": (REALSENSE | {"model": "RS2_DISTORTION_KANNALA_BRANDT4"}, FISHEYE),
    "realsense none": (REALSENSE | {"model": "distortion.none"}, PLAIN),
    "a product's name": (KEYS | {"model": "D435", "camera_type": "rgbd"}, PLAIN),
    "orb-slam 2": (
        "%YAML:1.0\n" + lines("Camera.", KEYS | NAMED | SIZE) + "DepthMapFactor: 5000.0\t\nViewer.PointSize:2",
        replace(FULL, depth_unit=0.0002),
    ),
    "orb-slam 3": (
        lines("Camera1.", KEYS | NAMED) + lines("Camera.", SIZE | {"type": '"PinHole"'}) + "RGBD.DepthMapFactor: 50",
        replace(FULL, depth_unit=0.02),
    ),
    "orb-slam fisheye": (
        lines("Camera.", KEYS | {"type": "KannalaBrandt8"} | {f"k{n + 1}": D[n] for n in range(4)}),
        FISHEYE,
    ),
    "bop": ({"cam_K": K, "depth_scale": 1.0}, replace(PLAIN, depth_unit=0.001)),
    "bop scene": (
        {n: {"cam_K": K, "depth_scale": 0.1, "cam_t_w2c": [n, 0, 0]} for n in (1, 2)},
        replace(PLAIN, depth_unit=1e-4),
    ),
    "ros ini": (ROS_INI, FULL),
    "ros binning": (
        {"k": [600, 0, 330, 0, 620, 260, 0, 0, 1], "d": D, "width": 800, "height": 600, "binning_x": 2, "binning_y": 2}
        | {"roi": {"x_offset": 10, "y_offset": 20, "width": 640, "height": 480}},
        FULL,
    ),
    "kalibr": ("cam0:\n" + lines("  ", KALIBR | {"distortion_model": "equidistant"}), FISHEYE),
    "nerfstudio": (
        {"fl_x": 300, "fl_y": 310, "cx": 160, "cy": 120, "w": 320, "h": 240, "frames": [{"a": 1}]} | NAMED,
        FULL,
    ),
    "colmap": (
        f"# Camera list\n1 FULL_OPENCV 320 240 300 310 160.5 120.5 {spaced(D)} 0 0 0",
        replace(FULL, distortion=D + [0] * 3),
    ),
    "ini": ("[LEFT_CAM]\n" + lines("", KEYS | NAMED, "="), BENT),
    "arkitscenes": ("320 240 300 310 160 120", replace(PLAIN, size=(320, 240))),
    "npy": (saved(np.save, np.reshape(K, (3, 3))), PLAIN),
    "npz": (saved(np.savez, mtx=np.reshape(K, (3, 3)), dist=[D], rvecs=np.ones((9, 3, 1))), BENT),
}


@pytest.mark.parametrize(("layout", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(tmp_path, layout, expected):
    (tmp_path / "camera").write_bytes(content(layout))
    assert Camera.load(tmp_path / "camera") == parse_camera(content(layout), "camera") == expected


@pytest.mark.parametrize(
    ("scale", "unit"), [(0.1, 1e-4), (0.001, 1e-3), (5000, 2e-4), (10, 0.01), (1, None), ("mm", 1e-3)]
)
def test_depth_scale(scale, unit):
    assert parse_camera(json.dumps(KEYS | {"depth_scale": scale}), "").depth_unit == pytest.approx(unit)


@pytest.mark.parametrize(
    ("layout", "first", "second"),
    [
        ({"K1": K, "D1": D, "K2": [190, *K[1:]], "D2": [0] * 5, "P1": [1] * 12, "R": [1] * 9}, "K1", "K2"),
        ({"M1": K, "D1": D, "M2": [190, *K[1:]]}, "M1", "M2"),
        ({"cameraMatrixL": K, "distCoeffsL": D, "cameraMatrixR": [190, *K[1:]]}, "cameraMatrixL", "cameraMatrixR"),
        ({"color": KEYS | NAMED, "depth": KEYS | {"fx": 190}}, "color", "depth"),
        (
            {"rgb_intrinsics": KEYS | NAMED, "depth_intrinsics": KEYS | {"fx": 190}},
            "rgb_intrinsics",
            "depth_intrinsics",
        ),
        (lines("Camera1.", KEYS | NAMED) + lines("Camera2.", KEYS | {"fx": 190}), "Camera1", "Camera2"),
        (
            ROS_INI.replace("[image]\nwidth\n320\nheight\n240\n", "") + f"[right]\ncamera matrix\n190 {spaced(K[1:])}",
            "left",
            "right",
        ),
    ],
)
def test_of_two_cameras_one_must_be_chosen(tmp_path, layout, first, second):
    (path := tmp_path / "stereo").write_bytes(content(layout))
    with pytest.raises(InputError, match=f"2 cameras: {first}, {second}"):
        Camera.load(path)
    assert (Camera.load(f"{path}#{first}"), Camera.load(f"{path}#{second}").fx) == (BENT, 190)


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (KEYS | {"fx": 4.25, "fy": 4.25}, "millimetres"),
        ("35,35,320,240", "millimetres"),
        ("0.9 1.2 0.5 0.5", "shares"),
        (KEYS | {"lens_distortion": [0.1, 0.2]}, "lensdistortion is not understood"),
        (KEYS | {"RadialDistortion": [0.1, 0.2]}, "not understood"),
        (KEYS | {"distortion": {"alpha": 0.6}}, "not understood"),
        (KEYS | {"extra": {"k1": 0.6}}, "not understood"),
        (KEYS | {"scale_of_depth": 4}, "not understood"),
        (KEYS | {"distortion": [0.1] * 7}, "not 7"),
        (KEYS | {"distortion": D, "k1": 0.5}, "two different"),
        (KEYS | {"k1": 0.1, "k2": 0.1, "k3": 0.1, "k4": 0.1}, "may be a fisheye"),
        (KEYS | {"fisheye_model": 1, "distortion": [0.1] * 5}, "fisheye's 4"),
        (REALSENSE | {"model": "distortion.ftheta"}, "ftheta"),
        ({"cam0": KALIBR | {"camera_model": "ds"}}, "'ds'"),
        ({"K": [300, 20, *K[2:]]}, "skew"),
        (saved(np.save, np.array([{}])), "expected JSON"),
        ("<!DOCTYPE a><a/>", "DOCTYPE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_refused(layout, cause):
    with pytest.raises(InputError, match=f"^camera: .*{cause}"):
        parse_camera(content(layout), "camera")


def test_azure_kinect_fits_each_of_its_modes():
    camera = parse_camera(content(AZURE), "")
    assert camera.distortion == (0.1, 0.2, 0.001, 0.002, 0.3, 0.4, 0.5, 0.6)
    aligned = fit_camera(camera, (1280, 720), (1280, 720), "")
    assert (aligned.fx, aligned.fy, aligned.cx, aligned.cy) == pytest.approx((614.4, 614.4, 639.5, 359.5))
    assert aligned.depth_sensor is None
    own = fit_camera(camera, (1280, 720), (640, 576), "").depth_sensor.camera
    assert (own.fx, own.cx, own.cy) == (512, 319.5, 331.5)


@pytest.mark.parametrize(
    ("centre", "size", "fits"),
    [
        ((255.5, 211.5), (640, 480), False),
        ((262, 206), (640, 480), False),
        ((320, 240), (512, 424), False),
        ((320, 200), (640, 480), False),
        ((640, 400), (1280, 720), False),
        ((302.4, 236.9), (640, 480), True),
        ((253.7, 190.1), (512, 424), True),
        ((325.1, 249.7), (640, 480), True),
        ((607.2, 185.2), (1241, 376), True),
    ],
)
def test_the_principal_point_gives_another_resolution_away(centre, size, fits):
    try:
        assert fit_camera(Camera(500, 500, *centre), size, size, "photo").cx == centre[0]
        assert fits
    except InputError as error:
        assert (fits, "does not match the camera" in str(error)) == (False, True)


def test_a_focal_length_in_millimetres_is_refused_from_a_program_too():
    with pytest.raises(InputError, match="millimetres"):
        fit_camera(Camera(4.25, 4.25, 320, 240), (640, 480), (640, 480), "photo")


def test_real_cameras_fit_their_frames(shared):
    files = [*shared.glob("tabletops/*/camera.json"), *shared.glob("**/rgbd/*/camera.json")]
    assert files
    for camera in map(Camera.load, files):
        fit_camera(replace(camera, size=None), camera.size, camera.size, "")
    fit_camera(Camera.load(shared / "rgbd/kinect2-calibration"), (1920, 1080), (512, 424), "")


SAMPLES = [content(layout) for layout, _ in (*LAYOUTS.values(), (AZURE, None))]
PIECES = [b"", b"[", b"]", b"{}", b":", b"\n", b".", b"-", b"0", b"1e999", b"null", b'"', b"=", b"\xff", b"k1", b"<"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES))
def test_a_damaged_file_is_read_or_refused(sample, place, cut, piece):
    start = int(place * len(sample))
    try:
        assert np.isfinite(parse_camera(sample[:start] + piece + sample[start + cut :], "camera").rays(0, 0)).all()
    except InputError as error:
        assert str(error).startswith("camera: ")
