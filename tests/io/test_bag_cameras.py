"""A mug at 0.5 m before a wall at 1 m. Depth that is placed wrongly puts the wall on the mug."""

import struct
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rosbags")
import zstandard
from footage import PERIOD, START, BagWriter

from affordant import Camera, Topics
from affordant.errors import InputError
from affordant.geometry.registration import depth_to_colour
from affordant.io.bags.bag import Bag
from affordant.io.bags.topics import is_rectified, role_of

COLOUR = Camera(75, 75, 40, 30, (80, 60), (0,) * 5)
DEPTH = Camera(48, 48, 40, 30, (80, 60), (0,) * 5)
PHOTO = np.zeros((60, 80, 3), np.uint8)
MUG = np.array([0.17, 0.0, 0.5])  # in the colour camera's frame


def depth_seen(camera, place=MUG, steps=1000):
    x, y = camera.project(place).round().astype(int)
    depth = np.full(camera.size[::-1], steps, np.uint16)
    depth[y - 2 : y + 3, x - 2 : x + 3] = round(place[2] * steps)
    return depth


def distance_to_mug(frame):
    metres = (frame.depth * (frame.camera.depth_unit or 0.001)).astype(np.float32)
    if frame.camera.depth_sensor:
        metres, _ = depth_to_colour(metres, frame.camera, COLOUR.size)
    x, y = COLOUR.project(MUG).round().astype(int)
    return round(float(metres[y, x]), 2)


def write_rig(path, topic="/depth/image", frame="depth", infos=(COLOUR, DEPTH), shift=0.08, **link):
    """The depth camera is `shift` to the left of the colour camera."""
    with BagWriter(path) as bag:
        if frame != "colour" and shift is not None:
            bag.link("colour", frame, (-shift, 0.0, 0.0), **link)
        seen = depth_seen(infos[1] or COLOUR, MUG + np.array([shift or 0, 0, 0]))
        for camera, name, place in zip(infos, ("/color/image", topic), ("colour", frame), strict=True):
            if camera:
                bag.info(f"{name.rpartition('/')[0]}/camera_info", camera, place)
        bag.image("/color/image", START, PHOTO, "rgb8", "colour")
        bag.image(topic, START, seen, "16UC1", frame)
    return path


@pytest.mark.parametrize(
    "rig",
    [
        {"topic": "/unaligned_depth/image"},
        {"topic": "/depth_registered/image"},
        {"frame": "colour", "shift": 0},
        {"infos": (COLOUR, COLOUR)},
        {"stamp": START + 3 * 10**9},
    ],
    ids=["aligned in its name", "registered in its name", "the same frame_id", "the same lens", "on /tf"],
)
@pytest.mark.parametrize("given", [None, Camera(75, 75, 40, 30)])
def test_alignment_follows_from_calibration_and_transforms(tmp_path, rig, given):
    (frame,) = Bag(write_rig(tmp_path / "a.bag", **rig), camera=given).frames()
    assert (distance_to_mug(frame), frame.camera.fx, frame.camera.depth_sensor is None) == (0.5, 75, False)


@pytest.mark.parametrize(
    "rig",
    [
        {"infos": (COLOUR, COLOUR), "shift": None},
        {"infos": (COLOUR, None), "shift": 0},
        {"infos": (COLOUR, None), "shift": 0, "frame": "colour"},
        {"infos": (None, COLOUR), "shift": 0, "frame": "colour", "topic": "/aligned_depth_to_color/image_raw"},
    ],
)
def test_aligned_depth_is_left_as_it_is(tmp_path, rig):
    (frame,) = Bag(write_rig(tmp_path / "a.bag", **rig)).frames()
    assert (distance_to_mug(frame), frame.camera) == (0.5, COLOUR)


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        ({"shift": None}, "lacks a transform between them"),
        ({"infos": (COLOUR, None), "topic": "/aligned_depth/image"}, "lacks a camera_info for /aligned_depth/image"),
        ({"turn": (0.0, 0.0, 0.0, 0.0)}, "from 'colour' to 'depth' has a zero quaternion"),
    ],
)
@pytest.mark.parametrize("given", [None, COLOUR])
def test_depth_that_cannot_be_placed_is_refused(tmp_path, rig, cause, given):
    with pytest.raises(InputError, match=rf"a\.bag: .*{cause}"):
        Bag(write_rig(tmp_path / "a.bag", **rig), camera=given)


@pytest.mark.parametrize("rig", [{}, {"frame": "colour", "shift": 0}])
def test_colour_never_gets_the_depth_cameras_intrinsics(tmp_path, rig):
    path = write_rig(tmp_path / "a.bag", infos=(None, DEPTH), **rig)
    (frame,) = Bag(path).frames()
    assert (frame.camera, frame.depth) == (None, None)
    assert "no calibrated camera_info for /color/image" in frame.depth_reason
    with pytest.raises(InputError, match="no calibrated camera_info"):
        list(Bag(path).pairs())
    (frame,) = Bag(path, camera=COLOUR).frames()
    assert distance_to_mug(frame) == 0.5


def test_camera_infos_in_one_namespace_and_frame_go_to_their_own_images(tmp_path):
    with BagWriter(tmp_path / "a.bag") as bag:
        bag.info("/sim/depth_camera_info", DEPTH)
        bag.info("/sim/rgb_camera_info", COLOUR)
        bag.image("/sim/rgb", START, PHOTO, "rgb8")
        bag.image("/sim/depth", START, depth_seen(DEPTH), "32FC1")
    camera = Bag(tmp_path / "a.bag").camera
    assert (camera.fx, camera.depth_sensor.camera.fx) == (75, 48)


def test_a_moving_depth_camera_is_placed_at_each_frames_time(tmp_path):
    with BagWriter(tmp_path / "mcap") as bag:
        bag.info("/color/camera_info", COLOUR, "colour")
        bag.info("/depth/camera_info", DEPTH, "depth")
        for step in (10, 20):
            bag.link("colour", "depth", (-0.01 * step, 0.0, 0.0), stamp=START + step * PERIOD)
        for step in (0, 10, 15, 20):
            seen = depth_seen(DEPTH, MUG + np.array([0.01 * step, 0, 0]))
            bag.image("/color/image", START + step * PERIOD, PHOTO, "rgb8", "colour")
            bag.image("/depth/image", START + step * PERIOD, seen, "16UC1", "depth")
    early, *frames = Bag(tmp_path / "mcap").frames()
    assert "out of date" in early.depth_reason
    assert Bag(tmp_path / "mcap").lookup("colour", "depth", START + 12 * PERIOD)[0, 3] == pytest.approx(0.12)
    assert [distance_to_mug(frame) for frame in frames] == [0.5] * 3


def frames_with(path, infos, topic="/camera/image", size=(80, 60)):
    with BagWriter(path) as bag:
        for number, info in enumerate(infos):
            bag.info(f"{topic.rpartition('/')[0]}/camera_info", stamp=START + number * PERIOD, **info)
            bag.image(topic, START + number * PERIOD, PHOTO[: size[1], : size[0]], "rgb8")
            bag.image("/depth/image", START + number * PERIOD, np.ones(size[::-1], np.uint16), "16UC1")
    return list(Bag(path).frames())


def test_binning_and_a_moving_region_of_interest(tmp_path):
    sensor = Camera(600, 600, 320, 240, (640, 480))
    infos = [{"camera": sensor, "binning": (4, 2), "region": (left, 100, 320, 120)} for left in (40, 80)]
    cameras = [frame.camera for frame in frames_with(tmp_path / "a.bag", infos)]
    assert cameras == [Camera(150, 300, cx, 70, (80, 60), (0,) * 5) for cx in (70, 60)]


@pytest.mark.parametrize(("topic", "fx"), [("/direct/image_raw", 75), ("/camera/image_rect_color", 70)])
def test_only_rectified_pictures_take_the_projection(tmp_path, topic, fx):
    info = {
        "camera": replace(COLOUR, distortion=(-0.2, 0, 0, 0, 0)),
        "projection": [70, 0, 40, 0, 0, 70, 30, 0, 0, 0, 1, 0],
    }
    (frame,) = frames_with(tmp_path / "a.bag", [info], topic)
    assert (frame.camera.fx, any(frame.camera.distortion)) == (fx, fx == 75)


def test_the_right_camera_of_a_stereo_pair_is_placed_by_its_projection(tmp_path):
    with BagWriter(tmp_path / "a.bag") as bag:
        bag.info("/left/camera_info", COLOUR)
        bag.info("/right/camera_info", COLOUR, projection=[75, 0, 40, -75 * 0.06, 0, 75, 30, 0, 0, 0, 1, 0])
        bag.image("/right/image_rect", START, PHOTO, "rgb8")
        bag.image("/left/depth", START, depth_seen(COLOUR, MUG + np.array([0.06, 0, 0])), "16UC1")
    assert distance_to_mug(*Bag(tmp_path / "a.bag").frames()) == 0.5


def test_a_camera_info_that_holds_nan_is_named(tmp_path):
    with pytest.raises(InputError, match=r"/camera/camera_info at .* not finite"):
        frames_with(tmp_path / "a.bag", [{"camera": COLOUR, "projection": [np.nan] * 12}])


def test_a_lens_model_that_is_not_understood_is_refused(tmp_path):
    info = {"camera": replace(COLOUR, distortion=(0.9, 0, 0, 0, 0)), "model": "double_sphere"}
    with pytest.raises(InputError, match=r"camera_info: .* the distortion model 'double_sphere'"):
        frames_with(tmp_path / "a.bag", [info])


@pytest.mark.parametrize(
    ("topic", "encoding", "role"),
    [
        ("/camera/ir/image_raw", "16uc1", "grey"),
        ("/depth_camera/infra1/image_rect_raw", "mono16", "grey"),
        ("/kinect2/sd/image_ir/compressed", "16uc1", "grey"),
        ("/device_0/sensor_0/Infrared_1/image/data", "16uc1", "grey"),
        ("/zed/confidence/confidence_map", "32fc1", "other"),
        ("/camera/image_raw", "mono16", "grey"),
        ("/ir_camera/depth/image_raw", "mono16", "depth"),
        ("/camera/aligned_depth_to_infra1/image_raw", "16uc1", "depth"),
        ("/wheelchair/first/image", "16uc1", "depth"),
        ("/depth_camera/image_raw", "rgb8", "colour"),
    ],
)
def test_a_topics_role(topic, encoding, role):
    assert role_of(topic, encoding) == role


def test_rectified_is_a_whole_word():
    assert [is_rectified(each) for each in ("/zed/rgb/rect/image", "/a/image_rect/compressed")] == [True] * 2
    assert [is_rectified(each) for each in ("/a/image_corrected", "/rect_finder/image_raw")] == [False] * 2


def test_infrared_is_depth_only_if_the_user_says_so(tmp_path):
    path = write_rig(tmp_path / "a.bag", topic="/ir/image")
    assert Bag(path).depth_topic is None
    assert distance_to_mug(*Bag(path, Topics(depth="ir/image")).frames()) == 0.5


class SdkWriter(BagWriter):
    """A .bag's images end in their depth unit, and a .db3's messages are each compressed."""

    unit = 0.0

    def serialise(self, message):
        data = super().serialise(message)
        if not self.is_ros1:
            return zstandard.compress(data)
        return data + struct.pack("<f", self.unit) * message.__msgtype__.endswith("/Image")


@pytest.mark.parametrize("kind", ["a.bag", "sqlite"])
@pytest.mark.parametrize("given", [None, replace(COLOUR, depth_unit=0.001)])
def test_the_realsense_sdks_extrinsics_and_changing_unit(tmp_path, kind, given):
    streams = {"/device_0/sensor_0/Depth_0": DEPTH, "/device_0/sensor_1/Color_0": COLOUR}
    (depth, colour), shift = streams, (0.05, 0.0, 0.0)
    turn = np.array([[np.cos(0.2), 0, np.sin(0.2)], [0, 1, 0], [-np.sin(0.2), 0, np.cos(0.2)]])
    with SdkWriter(tmp_path / kind) as bag:
        for stream, camera in streams.items():
            is_colour = stream == colour
            if bag.is_ros1:
                bag.info(f"{stream}/info/camera_info", camera, "", model="Inverse Brown Conrady")
                quaternion = (0.0, np.sin(0.1 * is_colour), 0.0, np.cos(0.1 * is_colour))
                bag.extrinsics(f"{stream}/tf/0", np.multiply(shift, is_colour), quaternion)
            else:
                lens = f"fx={camera.fx};ppx=40;fy={camera.fy};ppy=30;model=Brown Conrady;coeffs=0,0,0,0,0"
                bag.value(f"{stream}/camera_info", f"width=80;height=60;{lens}")
                rotation = ",".join(map(str, (turn if is_colour else np.eye(3)).T.ravel()))
                bag.value(f"{stream}/tf/ref_1", f"rotation={rotation};translation={0.05 * is_colour},0,0")
        for number, steps in enumerate((10_000, 4000)):
            stamp, bag.unit = START + number * PERIOD, 1 / steps
            late = 0 if bag.is_ros1 else PERIOD * 3 // 4  # a .db3 is stamped with the time of arrival
            if not bag.is_ros1:
                bag.value("/device_0/sensor_0/option/Depth_Units/value", f"{bag.unit:f}", stamp)
                for stream, arrival in ((depth, stamp), (colour, stamp + late)):
                    bag.value(f"{stream}/image/metadata", f"timestamp_domain=A;timestamp={33 * number};", arrival)
            bag.image(f"{depth}/image/data", stamp, depth_seen(DEPTH, turn.T @ (MUG - shift), steps), "mono16", "0")
            bag.unit = 0
            bag.image(f"{colour}/image/data", stamp + late, PHOTO, "rgb8", "0")
    distances = [distance_to_mug(frame) for frame in Bag(tmp_path / kind, camera=given).frames()]
    assert distances == pytest.approx([0.5, 0.5], abs=0.015)
