"""The real command on real rclpy, with discovery held to this machine."""

import json
import os
import signal
import subprocess
import sys
import time
from array import array

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy", reason="needs ROS 2")
from geometry_msgs.msg import PoseArray, PoseStamped, TransformStamped
from PIL import Image as Picture
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

import affordant
from affordant.io import sample

OUTPUTS = {"grasp": PoseStamped, "grasps": PoseArray, "markers": MarkerArray, "overlay": Image, "records": String}
FOLDER = sample.TABLE.parent
CAMERA = affordant.Camera.load(FOLDER / "camera.json")


class Robot:
    """A camera that sends the sample frame, and the node's listener."""

    def __init__(self):
        self.node, self.heard, self.sent = rclpy.create_node("robot"), {}, 0
        colour, depth = (np.asarray(Picture.open(FOLDER / name)) for name in ("table.jpg", "table_depth.png"))
        size = {"width": 640, "height": 480}
        k = [float(each) for each in (CAMERA.fx, 0, CAMERA.cx, 0, CAMERA.fy, CAMERA.cy, 0, 0, 1)]
        messages = {
            "/rgb/image": Image(encoding="rgb8", step=1920, data=array("B", colour.tobytes()), **size),
            "/depth/image": Image(encoding="16UC1", step=1280, data=array("B", depth.tobytes()), **size),
            "/rgb/camera_info": CameraInfo(k=k, distortion_model="plumb_bob", d=[0.0] * 5, **size),
        }
        self._camera = [
            (self.node.create_publisher(type(each), topic, qos_profile_sensor_data), each)
            for topic, each in messages.items()
        ]
        for name, kind in OUTPUTS.items():
            self.node.create_subscription(kind, f"/left/{name}", lambda it, name=name: self.heard.update({name: it}), 1)
        self._client = self.node.create_client(SetParameters, "/left/set_parameters")

    def until(self, is_done):
        deadline = time.monotonic() + 120
        while not is_done():
            assert time.monotonic() < deadline, self.heard.get("records")
            self.sent += 1
            for publisher, message in self._camera:
                message.header.frame_id, message.header.stamp.sec = "lens", self.sent
                publisher.publish(message)
            for _ in range(10):
                rclpy.spin_once(self.node, timeout_sec=0.02)

    def first(self):
        return json.loads(self.heard["records"].data)[0] if "records" in self.heard else {}

    def set(self, name, value):
        self.until(self._client.service_is_ready)
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        self.until((answer := self._client.call_async(request)).done)
        return answer.result().results[0]


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        patch.setenv("ROS_LOCALHOST_ONLY", "1")  # before Jazzy
        patch.setenv("ROS_DOMAIN_ID", str(os.getpid() % 90 + 10))
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros")))
        call = "ros2 --object knife --threads 1 --colour-topic colour --depth-topic /depth/image --ros-args"
        call += " -r __node:=left -r colour:=/rgb/image -p count:=2"
        with subprocess.Popen([sys.executable, "-m", "affordant", *call.split()]) as process:
            rclpy.init()
            try:
                yield Robot()
            finally:
                rclpy.shutdown()
                process.send_signal(signal.SIGINT)
        assert process.returncode == 130


def test_it_publishes_the_grasps_that_python_gives(robot, fast):
    robot.until(lambda: robot.heard.keys() == OUTPUTS.keys())
    knife = fast.ground(sample.TABLE, depth=FOLDER / "table_depth.png", camera=CAMERA).find("knife")[0]
    expected, best = knife["hold"].grasps()[0], robot.heard["grasp"]
    at, turn = best.pose.position, best.pose.orientation
    assert (best.header.frame_id, len(robot.heard["grasps"].poses)) == ("lens", 2)
    assert (at.x, at.y, at.z) == pytest.approx(expected.position, abs=0.005)
    assert abs(np.dot((turn.x, turn.y, turn.z, turn.w), expected.quaternion)) > 0.99
    assert [each.type for each in robot.heard["markers"].markers[1:]] == [Marker.CUBE] * 5 + [Marker.LINE_LIST]
    assert len(robot.heard["overlay"].data) == 640 * 480 * 3


def test_parameters_change_the_object_and_wrong_ones_are_refused(robot):
    refusal = robot.set("action", "juggle")
    assert not refusal.successful and "unknown action" in refusal.reason
    assert robot.set("object", "laptop").successful
    robot.until(lambda: "no laptop" in robot.first().get("reason", "") and not robot.heard["grasps"].poses)
    assert robot.set("object", "mug").successful
    robot.until(lambda: (robot.first().get("object") or {}).get("name") == "cup")


def test_grasps_are_in_a_frame_of_tf(robot):
    messages = pytest.importorskip("tf2_msgs.msg")
    link = TransformStamped(child_frame_id="lens")
    link.header.frame_id, link.transform.translation.z = "base", 2.0
    once = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    robot.node.create_publisher(messages.TFMessage, "/tf_static", once).publish(messages.TFMessage(transforms=[link]))
    assert robot.set("frame", "bass").successful
    robot.until(lambda: "no frame 'bass'; its frames are base, lens" in robot.first().get("reason", ""))
    assert robot.set("frame", "base").successful
    robot.until(lambda: robot.heard["grasp"].header.frame_id == "base")
    assert 2.5 < robot.heard["grasp"].pose.position.z < 2.8
