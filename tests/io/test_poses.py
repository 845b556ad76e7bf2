"""One camera pose, saved as each tool saves it."""

import json
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordant.errors import InputError, UsageError
from affordant.io.poses import PoseFolder, parse_pose, read_pose
from affordant.structures.pose import pose_of

AT, TURN = [0.5, -0.25, 1.0], [0.1, 0.7, -0.5, 0.5]
POSE = np.array([[-0.48, 0.64, 0.6, 0.5], [-0.36, 0.48, -0.8, -0.25], [-0.8, -0.6, 0, 1], [0, 0, 0, 1]])
ROS = "  translation: {x: 0.5, y: -0.25, z: 1}\n  rotation: {w: 0.5, x: 0.1, y: 0.7, z: -0.5}\n"
FLAT = "transformation:\n  qw: 0.5\n  qx: 0.1\n  qy: 0.7\n  qz: -0.5\n  x: 0.5\n  y: -0.25\n  z: 1\n"
NAMES = "  robot_base_frame: /base\n  robot_effector_frame: tool0\n  tracking_base_frame: camera_color_optical_frame\n"


def rows(matrix, between=" "):
    return "\n".join(between.join(f"{each:g}" for each in row) for row in matrix)


def saved(save, *arrays, **named):
    save(buffer := BytesIO(), *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "frame"),
    [
        (rows(POSE, "\t"), "robot"),
        (rows(POSE[:3], ","), "robot"),
        (rows(POSE, ";").replace(".", ","), "robot"),
        (rows(POSE.T), "robot"),
        (str(POSE), "robot"),
        (saved(np.save, POSE), "robot"),
        (saved(np.savez, R_cam2gripper=POSE[:3, :3], t_cam2gripper=POSE[:3, 3:]), "robot"),
        (json.dumps({"T_base_cam": POSE.tolist(), "T_cam_base": np.linalg.inv(POSE).tolist()}), "robot"),
        (json.dumps({"position": AT, "quaternion_wxyz": [0.5, *TURN[:3]], "frame_id": "world"}), "world"),
        (json.dumps({"position": AT, "quaternion": [0.5, *TURN[:3]], "quaternion_order": "wxyz"}), "robot"),
        (json.dumps({"translation_mm": [500, -250, 1000], "rotation": POSE[:3, :3].tolist()}), "robot"),
        (json.dumps({"pose": (POSE * [1, 1, 1, 1000])[:3].tolist(), "unit": "mm"}), "robot"),
        (
            f"%YAML:1.0\n---\nH: !!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: d\n  data: {POSE.ravel().tolist()}",
            "robot",
        ),
        ("x=0.5, y=-0.25, z=1, qw=0.5, qx=0.1, qy=0.7, qz=-0.5", "robot"),
        ("\ufeffx,y,z,qw,qx,qy,qz\r\n0.5,-0.25,1,0.5,0.1,0.7,-0.5\r\n", "robot"),
        ("Camera\n\nx;y;z;qx;qy;qz;qw;frame_id\n0,5;-0,25;1;0,1;0,7;-0,5;0,5;base\n", "base"),
        ("# timestamp tx ty tz qx qy qz qw\n1305031102.17 0.5 -0.25 1 0.1 0.7 -0.5 0.5", "robot"),
        (f"header:\n  frame_id: base\nchild_frame_id: camera\ntransform:\n{ROS}---\n", "base"),
        (f"parameters:\n  eye_on_hand: false\n{NAMES}{FLAT}", "base"),
        (f"parameters:\n  eye_on_hand: true\n{NAMES}{FLAT}", "tool0"),
        (f"parameters:\n  calibration_type: eye_in_hand\n{NAMES}transform:\n{ROS}", "tool0"),
        ("At time 0.0\n- Translation: [0.5, -0.25, 1]\n- Rotation: in Quaternion [0.1, 0.7, -0.5, 0.5]\n", "robot"),
        (
            '<launch><!-- xyz="1 2 3" --><node pkg="tf2_ros" type="static_transform_publisher" name="it"\n'
            'args="0.5 -0.25 1   0.1 0.7 -0.5 0.5 base camera_color_optical_frame" /></launch>',
            "base",
        ),
        (
            'Node(executable="static_transform_publisher", arguments=["--frame-id", "ur/base", "--x", "0.5", "--y",\n'
            '"-0.25", "--z", "1", "--qx", "0.1", "--qy", "0.7", "--qz", "-0.5", "--qw", "0.5",\n# "--roll", "3",\n])',
            "ur/base",
        ),
    ],
)
def test_each_layout_gives_the_same_pose_with_nothing_assumed(content, frame):
    pose = parse_pose(content, "it")
    np.testing.assert_allclose(pose.matrix, POSE, atol=1e-9)
    assert (pose.frame_id, pose.note, pose.is_of_lens) == (frame, None, True)


@pytest.mark.parametrize("given", [POSE, POSE[:3].tolist(), (AT, np.array(TURN)), {"camera_to_robot": POSE}])
def test_a_program_gives_a_matrix_or_a_position_and_a_quaternion(given):
    np.testing.assert_allclose(read_pose(given).matrix, POSE, atol=1e-9)


@pytest.mark.parametrize("text", ["0.5,-0.25,1,0.1,0.7,-0.5,0.5", json.dumps({"position": AT, "quaternion": TURN})])
def test_an_order_that_is_not_stated_is_said(text, caplog):
    np.testing.assert_allclose(read_pose(text).matrix, POSE, atol=1e-9)
    assert "read as x, y, z, w" in caplog.text


def test_a_matrix_of_whole_numbers_has_no_decimal_commas():
    assert parse_pose("0,-1,0,2\n1,0,0,0\n0,0,1,0\n0,0,0,1", "it").matrix[0].tolist() == [0, -1, 0, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rows(POSE * [1.1, 1.1, 1.1, 1]), "isn't rigid: it scales"),
        (rows(POSE * [-1, 1, 1, 1]), "isn't rigid: it mirrors"),
        (rows([*POSE[:3], (0, 0, 1, 1)]), "isn't rigid: its last row"),
        (rows(POSE[:3] * [1, 1, 1, 1000]), "millimetres"),
        ("0.1 0.7 -0.5 0.5 0.5 -0.25 1", "quaternion, after x, y and z, has the length"),
        ("0.5 -0.25 1 0 0 90", "Three angles"),
        (json.dumps({"xyz": AT, "rpy": [0, 0, 1]}), "Three angles"),
        (json.dumps({"rvec": [0, 0, 1], "tvec": AT}), "Three angles"),
        (json.dumps({"world_to_camera": POSE.tolist()}), "into the camera's frame, or out of it"),
        (json.dumps({"extrinsic": POSE.T.ravel().tolist()}), "into the camera's frame, or out of it"),
        (json.dumps({"left": {"pose": POSE.tolist()}, "right": {"pose": np.eye(4).tolist()}}), "left.pose, right.pose"),
        ("x,y,z,qx,qy,qz,qw\n0,0,0,0,0,0,1\n1,0,0,0,0,0,1", "one row"),
        (json.dumps({"fx": 600}), "expected a 4 x 4"),
        (saved(np.save, POSE * np.nan), "finite"),
        ("", "expected"),
    ],
)
def test_what_is_no_pose_or_may_be_another_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=f"^it: not a usable pose: .*{cause}"):
        parse_pose(content, "it")


@pytest.mark.parametrize("child", ["camera_link", "camera_color_frame", "camera_depth_optical_frame"])
def test_the_pose_of_a_housing_or_another_lens_is_not_the_colour_cameras(child):
    with pytest.raises(UsageError, match=child):
        parse_pose(f"child_frame_id: {child}\ntransform:\n{ROS}", "it").check_is_of_lens()


@given(st.lists(st.floats(-1, 1), min_size=7, max_size=7).filter(lambda each: np.linalg.norm(each[3:]) > 0.1))
def test_a_pose_that_was_typed_with_two_decimals_is_made_rigid(numbers):
    exact = pose_of(numbers[:3], numbers[3:])
    pose = parse_pose(rows(exact.round(2)), "it").matrix
    assert np.abs(pose - exact).max() < 0.015
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-12)


def test_a_folder_has_a_pose_for_each_frame(tmp_path):
    for name in ("pose-0.txt", "pose-10.txt", "frame-000003.pose.txt", "3.json", "camera.json"):
        (tmp_path / name).touch()
    folder = PoseFolder(tmp_path)
    assert folder.find(tmp_path / "color/010.jpg").name == "pose-10.txt"
    for photo, cause in (("color/1.jpg", "no file has"), ("color/3.jpg", "both have"), ("other/0.jpg", "one folder")):
        with pytest.raises(InputError, match=cause):
            folder.find(tmp_path / photo)
