"""`affordant grasp`, and the robot's frame, on the sample table."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import affordant
from affordant.io import sample
from affordant.structures.pose import pose_of

DEPTH, CAMERA = sample.TABLE.with_name("table_depth.png"), sample.TABLE.with_name("camera.json")
FRAME = (sample.TABLE, "--depth", DEPTH, "--camera", CAMERA)
POSE = pose_of((0.5, -0.25, 1), (0.1, 0.7, -0.5, 0.5))


@pytest.fixture(autouse=True)
def loaded(fast, monkeypatch):
    for command in ("grasp", "ground"):
        monkeypatch.setattr(f"affordant.workflows.{command}.load_grounder", lambda *_, **__: fast)


@pytest.fixture(scope="module")
def knife(fast):
    return fast.ground(sample.TABLE, depth=DEPTH, camera=affordant.Camera.load(CAMERA)).find("knife")[0]


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


def test_each_line_is_a_grasp_in_the_robots_frame_best_first(cli, knife, tmp_path):
    pose = "0.5,-0.25,1,0.1,0.7,-0.5,0.5"
    code, out, err = cli("grasp", *FRAME, "--object", "knife", "--camera-pose", pose, "--json", "--out", tmp_path)
    best, *others = lines(out)
    assert code == 0 and "read as x, y, z, w" in err
    assert (best["object"], best["frame_id"]) == (knife.record(), "robot")
    assert others and all(each["score"] <= best["score"] for each in others)
    np.testing.assert_allclose(best["pose"], POSE @ knife["hold"].grasps()[0].pose, atol=1e-5)
    np.testing.assert_allclose(pose_of(best["position"], best["quaternion"]), best["pose"], atol=1e-5)

    (cloud,), (picture,) = tmp_path.glob("*.grasps.ply"), tmp_path.glob("*.grasps.jpg")
    points = np.frombuffer(cloud.read_bytes().partition(b"end_header\n")[2], [("at", "<f4", 3), ("colour", "u1", 3)])
    away = np.linalg.norm(points["at"] - best["position"], axis=1)
    assert away[: 640 * 400].min() < 0.02  # the cloud is in that frame too
    assert away[(points["colour"] == (255, 122, 61)).all(axis=1)].min() == pytest.approx(best["width"] / 2, abs=0.005)
    orange = np.argwhere(np.abs(np.asarray(Image.open(picture), int) - (255, 122, 61)).max(axis=2) < 30)[:, ::-1]
    middle = affordant.Camera.load(CAMERA).project(knife["hold"].grasps()[0].position)
    assert np.linalg.norm(orange - middle, axis=1).min() < 30


def test_points_and_normals_follow_each_photos_own_pose(cli, knife, tmp_path):
    for number, pose in enumerate((POSE, np.eye(4))):
        shutil.copy(sample.TABLE, tmp_path / f"{number}.jpg")
        shutil.copy(DEPTH, tmp_path / f"depth-{number}.png")
        np.savetxt(tmp_path / f"pose-{number}.txt", pose)
    options = "--camera", CAMERA, "--object", "knife", "--action", "hold", "--json", "--out", tmp_path / ".out"
    call = "ground", tmp_path, "--depth", tmp_path, "--camera-pose", tmp_path, *options, "--no-pictures"
    moved, still = lines(cli(*call)[1])
    assert still["point_3d"] == pytest.approx(knife["hold"].point_3d, abs=1e-5) and moved["frame_id"] == "robot"
    for key, last in (("point_3d", 1), ("normal", 0), ("axis", 0)):
        assert moved[key] == moved["regions"][0][key] == pytest.approx((POSE @ [*still[key], last])[:3], abs=1e-4)
    np.savetxt(tmp_path / "pose-1.txt", POSE, fmt="%.9f")
    assert lines(cli(*call)[1])[1]["point_3d"] == pytest.approx(moved["point_3d"])  # and not the stored result


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--object", "laptop"), "no laptop was found"),
        (("--object", "can", "--gripper", "franka, max-width=0.02"), "the gripper opens to 20 mm"),
        (("--object", "banana", "--action", "sit_on"), "it offers no place to sit_on"),
    ],
)
def test_no_grasp_gives_its_reason_and_nothing_else(cli, options, reason):
    code, out, err = cli("grasp", *FRAME, *options, "--json")
    (line,) = lines(out)
    assert (code, line["pose"]) == (1, None) and reason in line["reason"] and reason in err


def test_without_a_choice_the_table_has_every_objects_best(cli):
    code, out, _ = cli("grasp", *FRAME, "--count", 1)
    assert code == 0 and "in the frame camera" in out and out.count("knife") == out.count("banana") == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (FRAME[:1], "a grasp needs depth"),
        ((*FRAME, "--camera-pose", "500,-250,1000,0,0,0,1"), "millimetres"),
        ((*FRAME, "--camera-pose", "nowhere.yaml"), "nowhere.yaml: No such file"),
        ((*FRAME, "--frame", "base"), "--frame is for bags"),
        ((*FRAME, "--gripper", "max_width=80"), "max_width is in metres"),
        ((*FRAME, "--gripper", "jaw=0.1"), "Its sizes: max_width"),
        ((*FRAME, "--approach", "-1,0"), "three numbers"),
        ((*FRAME, "--count", 0), "1 or more"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(cli, call, cause):
    code, out, err = cli("grasp", *call)
    assert (code, out) == (2, "") and cause in err


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """The wrist moves 0.1 m along x for each frame, and /tf ends long before the second one."""
    pytest.importorskip("rosbags")
    from footage import PERIOD, START, BagWriter

    with BagWriter(path := tmp_path_factory.mktemp("bag") / "arm.bag") as bag:
        bag.info("/color/camera_info", affordant.Camera.load(CAMERA), "lens")
        bag.link("camera_link", "lens", POSE[:3, 3], (0.1, 0.7, -0.5, 0.5))
        bag.link("wrist", "camera_link", (0.0, 0.0, 0.2))
        for step in (0, 2):
            bag.link("base", "wrist", (0.1 * step, 0.0, 0.0), stamp=START + step * PERIOD)
        for stamp in (START + PERIOD, START + 30 * PERIOD):
            bag.image("/color/image", stamp, np.asarray(Image.open(sample.TABLE)), "rgb8", "lens")
            bag.image("/depth/image", stamp, np.asarray(Image.open(DEPTH)), "16UC1", "lens")
    return path


@pytest.mark.parametrize(("pose", "height"), [(None, 0.2), ("frame_id=wrist child_frame_id=camera_link", 0.3)])
def test_a_bags_grasps_are_in_a_frame_of_its_tf_at_each_time(cli, bag, knife, pose, height):
    calibrated = ("--camera-pose", f"{pose} x=0 y=0 z=0.3 qx=0 qy=0 qz=0 qw=1") if pose else ()
    code, out, _ = cli("grasp", bag, "--object", "knife", "--frame", "base", *calibrated, "--count", 1, "--json")
    first, late = lines(out)
    expected = pose_of((0.1, 0, height), (0, 0, 0, 1)) @ POSE @ knife["hold"].grasps()[0].pose
    assert (code, first["frame_id"]) == (0, "base") and first["position"] == pytest.approx(expected[:3, 3], abs=0.003)
    assert late["pose"] is None and "out of date" in late["reason"]


def test_a_frame_that_the_bag_lacks_is_refused_with_those_it_has(cli, bag):
    code, out, err = cli("ground", bag, "--frame", "world", "--json")
    assert (code, out) == (1, "") and "has no frame 'world'; its frames are base, camera_link, lens, wrist" in err


def test_a_picture_shows_the_gripper_that_the_grasp_was_planned_for(fast, monkeypatch):
    result, drawn = fast.ground(sample.TABLE, depth=DEPTH, camera=CAMERA), []
    grasp = result.find("knife")[0]["hold"].grasps("robotiq-2f-85, palm_width=0.12", "0, 0, 1")[0]
    monkeypatch.setattr("affordant.structures.grounding.draw_hands", lambda _, hands, **__: drawn.extend(hands) or [])
    result.plot(objects="knife", grasps=grasp)
    assert np.ptp(drawn[0].boxes[-1], axis=0) == pytest.approx((0.075, 0.12, 0.103))
