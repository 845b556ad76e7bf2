"""All of the node but its calls to rclpy, on messages that have slots as rclpy's do."""

from array import array

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("cv2")
from affordant import Camera, Topics
from affordant.errors import InputError, UsageError
from affordant.io import sample
from affordant.io.bags.robot_frame import RobotFrame
from affordant.ros2.feed import Feed
from affordant.ros2.parameters import Parameters
from affordant.ros2.worker import Worker

CAMERA = Camera.load(sample.TABLE_CAMERA)
COLOUR, DEPTH = sample.table(), np.asarray(Image.open(sample.TABLE_DEPTH))
TOPICS = Topics("/color/image", "/depth/image")


def slotted(**fields):
    message = type("Message", (), {"__slots__": tuple(fields)})()
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def header(milliseconds, frame):
    return slotted(stamp=slotted(sec=100 + milliseconds // 1000, nanosec=milliseconds % 1000 * 10**6), frame_id=frame)


def send(feed, colour=(), depth=(), depth_frame="lens"):
    for topic, times, values, encoding, frame in (
        (TOPICS.colour, colour, COLOUR, "rgb8", "lens"),
        (TOPICS.depth, depth, DEPTH, "16UC1", depth_frame),
    ):
        layout = {"width": 640, "height": 480, "step": values[0].nbytes, "is_bigendian": 0, "encoding": encoding}
        for time in times:
            feed.add_image(topic, slotted(header=header(time, frame), data=array("B", values.tobytes()), **layout))


def calibrate(feed, topic="/color/camera_info", frame="lens"):
    k = np.array([CAMERA.fx, 0, CAMERA.cx, 0, CAMERA.fy, CAMERA.cy, 0, 0, 1])
    numbers = {"d": array("d", [0] * 5), "k": k, "r": np.zeros(9), "p": np.zeros(12), "binning_x": 0, "binning_y": 0}
    roi = slotted(x_offset=0, y_offset=0, width=0, height=0)
    size = {"width": 640, "height": 480, "distortion_model": "plumb_bob"}
    feed.add_info(topic, slotted(header=header(0, frame), roi=roi, **size, **numbers))


def link(feed, parent, child, x, time=None):
    transform = slotted(translation=slotted(x=x, y=0, z=0), rotation=slotted(x=0, y=0, z=0, w=1))
    stamped = slotted(header=header(time or 0, parent), child_frame_id=child, transform=transform)
    feed.add_transforms(slotted(transforms=[stamped]), is_static=time is None)


def taken(feed):
    pair = feed.newest(0)
    return pair and [each.header.stamp.nanosec // 10**6 for each in pair]


@pytest.fixture
def feed():
    calibrate(feed := Feed(TOPICS, None, lambda: None))
    return feed


def test_only_the_newest_whole_pair_is_taken_and_only_once(feed):
    send(feed, [33], [2])
    assert taken(feed) is None  # that depth is of the frame before
    send(feed, [66, 99], [35, 68])
    assert [taken(feed), taken(feed)] == [[66, 68], None]
    send(feed, depth=[101])
    assert taken(feed) == [99, 101]
    send(feed, [0], [0])  # a bag that loops
    assert taken(feed) == [0, 0]


def test_it_says_what_it_waits_for():
    send(feed := Feed(TOPICS, None, lambda: None), [0])
    assert (taken(feed), feed.lack) == (None, "/depth/image and a calibrated /color/camera_info")


def test_depth_from_another_lens_is_registered_or_refused(feed):
    send(feed, [0], [0], depth_frame="other")
    pair = feed.newest(0)
    with pytest.raises(InputError, match="lacks a camera_info for /depth/image and a transform"):
        feed.read(pair, RobotFrame())
    calibrate(feed, "/depth/camera_info", "other")
    link(feed, "lens", "other", 0.05)
    assert feed.read(pair, RobotFrame()).camera.depth_sensor.translation == (0.05, 0, 0)


def test_grasps_follow_the_parameters_and_tf(feed, fast):
    worker = Worker(fast, None, None)
    worker.set(Parameters(object="knife"))
    send(feed, [0], [0])
    still = worker(feed, feed.newest(0)).records()[0]
    assert (still["object"]["name"], still["frame_id"], still["stamp"]["sec"]) == ("knife", "lens", 100)

    with pytest.raises(UsageError, match="unknown gripper"):
        worker.set(Parameters(object="mug", gripper="claw"))
    worker.set(Parameters(object="knife", frame="base", count=1))
    link(feed, "base", "lens", 1.0, time=0)
    link(feed, "base", "lens", 2.0, time=400)
    send(feed, [100], [100])
    (moved,) = worker(feed, feed.newest(0)).records()
    assert (moved["frame_id"], moved["object"]["id"]) == ("base", still["object"]["id"])
    assert moved["position"] == pytest.approx(np.add(still["position"], (1.25, 0, 0)), abs=0.005)
