import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image

pytest.importorskip("rosbags")
from footage import BAG_KINDS, PERIOD, START, BagWriter, write_bag

from affordant import Camera, Topics
from affordant.errors import InputError
from affordant.io.bags.bag import Bag
from affordant.io.bags.headers import pair_by_stamp
from affordant.io.clips import ClipFrames, find_clips
from affordant.io.depth import read_depth

CAMERA = Camera(60, 61, 31.5, 23.5, size=(63, 48), distortion=(0,) * 5)


def pairs(count, size=(63, 48)):
    """Each frame's number shows in both of its pictures."""
    slope = np.arange(size[0], dtype=np.uint16) + np.zeros((size[1], 1), np.uint16)
    return [(np.full((*size[::-1], 3), (200, 10, 5 * n), np.uint8), 1000 + 100 * n + slope) for n in range(count)]


@pytest.mark.parametrize("kind", BAG_KINDS)
@pytest.mark.parametrize(
    ("colour", "depth"),
    [
        ("rgb8", "16UC1"),
        ("bgr8", "32FC1"),
        ("rgb8; jpeg compressed bgr8", "16UC1; compressedDepth"),
        ("bgr8; png compressed bgr8", "32FC1; compressedDepth png"),
        ("rgb8", "16UC1; compressedDepth rvl"),
        ("rgb8", "mono16"),
    ],
)
def test_every_encoding_gives_the_same_frames_despite_dropped_depth(tmp_path, kind, colour, depth):
    bag = Bag(write_bag(tmp_path / kind, pairs(8), CAMERA, colour, depth, padding=6, dropped={0, 3, 4}))
    assert bag.camera == CAMERA
    for index, (frame, (rgb, millimetres)) in enumerate(zip(bag.frames(), pairs(8), strict=True)):
        assert (frame.stamp, frame.frame_id) == (START + index * PERIOD, "camera")
        np.testing.assert_allclose(np.asarray(frame.image.decoded, int), rgb, atol=3)
        if index in (0, 3, 4):
            assert frame.depth is None
        else:
            np.testing.assert_allclose(read_depth(frame.depth)[0], millimetres / 1000, atol=5e-4)


def test_big_endian_depth(tmp_path):
    ((rgb, depth),) = pairs(1)
    (frame,) = Bag(write_bag(tmp_path / "mcap", [(rgb, depth.astype(">u2"))], CAMERA)).frames()
    np.testing.assert_array_equal(frame.depth, depth)


@given(
    some.sets(some.integers(0, 59), max_size=20), some.sets(some.integers(0, 59), max_size=20), some.integers(-12, 12)
)
def test_frames_only_ever_pair_with_their_own_moment(no_colour, no_depth, offset):
    colours, depths = (sorted(set(range(60)) - lost) for lost in (no_colour, no_depth))
    partners = pair_by_stamp(
        [START + n * PERIOD for n in colours], [START + n * PERIOD + offset * 10**6 for n in depths]
    )
    assert [depths[each] if each >= 0 else None for each in partners] == [n if n in depths else None for n in colours]


@pytest.mark.parametrize("kind", BAG_KINDS)
@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_bag_that_is_cut_short_gives_its_frames_and_exits_with_1(cli, tmp_path, kind, has_metadata):
    path = write_bag(tmp_path / kind, pairs(12, (320, 240)), Camera(300, 300, 160, 120, (320, 240)))
    file = max(path.iterdir(), key=lambda each: each.stat().st_size) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    if path.is_dir() and not has_metadata:  # as a recorder that was killed leaves it
        (path / "metadata.yaml").unlink()
        file.rename(path / f"{kind}_0{file.suffix}")
    code, out, err = cli("ground", path, "--model", "fast", "--action", "hold", "--json")
    assert (code, "cut short" in err) == (1, True)
    assert 4 <= len(out.splitlines()) < 12
    assert "cut short" in ClipFrames(find_clips(path)[0]).damage


def test_several_topics_are_listed_and_can_be_chosen(tmp_path):
    with BagWriter(tmp_path / "mcap") as bag:
        for side, (rgb, depth), fx in zip(("left", "right"), pairs(2), (60, 70), strict=True):
            bag.info(f"/{side}/camera_info", Camera(fx, fx, 31, 24, (63, 48)), side)
            bag.image(f"/{side}/image", START, rgb, "rgb8", side)
            bag.image(f"/{side}/depth", START, depth, "16UC1", side)
    with pytest.raises(InputError, match="--colour-topic from: /left/image, /right/image"):
        Bag(tmp_path / "mcap")
    with pytest.raises(InputError, match="depth is in the frame 'left'"):
        Bag(tmp_path / "mcap", Topics("right/image", "/left/depth"))
    (frame,) = Bag(tmp_path / "mcap", Topics("right/image", "/right/depth")).frames()
    assert (frame.camera.fx, frame.depth[0, 0]) == (70, 1100)


@pytest.mark.parametrize("kind", BAG_KINDS[:2])
def test_unaligned_depth_is_placed_by_the_static_transforms(tmp_path, kind):
    ((rgb, depth),) = pairs(1)
    with BagWriter(tmp_path / kind) as bag:
        bag.link("base", "colour", (0.0, 0.05, 0.0), (0, 0, 0.5**0.5, 0.5**0.5))
        bag.link("base", "depth", (0.0, 0.0, 0.01))
        bag.info("/color/camera_info", CAMERA, "colour")
        bag.info("/depth/camera_info", Camera(40, 40, 31, 24, (63, 48)), "depth")
        bag.image("/color/image", START, rgb, "rgb8", "colour")
        bag.image("/depth/image", START, depth, "16UC1", "depth")
    sensor = Bag(tmp_path / kind).camera.depth_sensor
    assert sensor.camera.fx == 40
    np.testing.assert_allclose(np.array(sensor.rotation) @ (1, 0, 0) + sensor.translation, (-0.05, -1, 0.01), atol=1e-9)


def test_the_real_clip_gives_the_same_3d_points_from_a_bag(cli, shared, tmp_path):
    clip = shared / "rgbd" / "realsense-clip"
    colours = [next((clip / "color").glob(f"{index}.*")) for index in range(0, 24, 4)]
    frames = [(np.asarray(Image.open(p)), np.asarray(Image.open(clip / "depth" / f"{p.stem}.png"))) for p in colours]
    bag = write_bag(tmp_path / BAG_KINDS[0], frames, Camera.load(clip / "camera.json"), "bgr8", padding=4)
    from_files, from_bag = (
        [json.loads(line) for line in cli("ground", *call, "--model", "fast", "--json")[1].splitlines()]
        for call in ((*colours, "--depth", clip / "depth", "--camera", clip / "camera.json"), (bag,))
    )
    assert sum(bool(each.get("point_3d")) for each in from_files) >= 6
    assert from_bag[0]["stamp"] == {"sec": START // 10**9, "nanosec": START % 10**9}
    for expected, found in zip(from_files, from_bag, strict=True):
        assert all(found[key] == expected[key] for key in expected if key != "image")


def test_frames_keep_their_numbers_after_one_that_cant_be_read(fast, tmp_path):
    Image.new("RGB", (63, 48)).save(picture := tmp_path / "a.png")
    with BagWriter(tmp_path / "mcap") as bag:
        for number, content in enumerate((picture.read_bytes(), b"damaged", picture.read_bytes())):
            bag.compressed("/image/compressed", START + number * PERIOD, "png", content)
    numbers = []
    with pytest.raises(InputError, match="frame 1 of /image"):
        numbers += (each.moment.frame for each in fast.stream(tmp_path / "mcap"))
    assert numbers == [0, 2]
