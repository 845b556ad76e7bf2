from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import affordant
from affordant.io import sample

DEPTH, CAMERA = sample.TABLE_DEPTH, sample.TABLE_CAMERA
POSE = "0.5,-0.25,1,0.1,0.7,-0.5,0.5"


@pytest.fixture
def post(client):
    def call(route, depth=DEPTH.read_bytes(), **fields):  # noqa: B008
        files = {"image": ("table.jpg", sample.TABLE.read_bytes()), "depth": ("mine.png", depth)}
        return client.post(f"/v1/{route}", files=files, data={"camera": CAMERA.read_text(), **fields})

    return call


def test_it_gives_what_python_does(post, fast):
    result = fast.ground(sample.TABLE, depth=DEPTH, camera=affordant.Camera.load(CAMERA), camera_pose=POSE)
    hold = result.find("knife")[0]["hold"]
    grasps = hold.grasps("robotiq-2f-85", (0, 1, 0))[:2]
    answer = post("grasp", object="knife", camera_pose=POSE, gripper="robotiq-2f-85", approach="0,1,0", count=2)
    assert grasps and [line["pose"] for line in answer.json()] == [each.record()["pose"] for each in grasps]
    assert "x, y, z, w" in answer.headers["Camera-Pose-Note"]
    (line,) = post("ground", object="knife", action="hold", camera_pose=POSE).json()
    assert (line["point_3d"], line["frame_id"]) == (hold.record()["point_3d"], "robot")


def test_no_grasp_is_an_answer_with_its_reason(post):
    (line,) = post("grasp", object="laptop").json()
    assert line["pose"] is None and "no laptop" in line["reason"]


def test_a_pose_is_never_a_path_and_a_wrong_unit_is_refused(post, tmp_path):
    np.savetxt(path := tmp_path / "pose.txt", np.eye(4))
    answer = post("grasp", camera_pose=str(path))
    assert answer.status_code == 422 and "not a usable pose" in answer.json()["detail"]
    Image.fromarray(np.asarray(Image.open(DEPTH)) * 10).save(depth := BytesIO(), "PNG", compress_level=1)
    camera = affordant.Camera.load(CAMERA)
    answer = post("grasp", depth.getvalue(), camera=f"{camera.fx},{camera.fy},{camera.cx},{camera.cy}")
    assert answer.status_code == 422 and "probably 0.1mm" in answer.json()["detail"]
    assert post("grasp", b"not depth").json()["detail"].startswith("mine.png: ")
