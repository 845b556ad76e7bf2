"""The renderer of scans, on plain shapes that stand in for them. `test_scans.py` runs these."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from scans import layout, writing
from scans.catalogue import SCANS, TRAINING_SCANS, Entry, Mouth, Rod
from scans.labels import Labelled, label, unambiguous_parts
from scans.rendering import Renderer
from scans.sets import render_pictures
from scans.world import Prop, Shape, World

from affordant.datasets import read_instances


def test_the_reserved_scans_are_not_for_training():
    assert set(SCANS) - set(TRAINING_SCANS) == {"mug", "spatula", "flat_screwdriver", "mustard_bottle"}


def test_depth_and_part_masks_follow_the_pose():
    entry = Entry("knife", {"handle": Rod((40, 0, 0), (110, 0, 0), 50)})
    bar = Prop("bar", entry, None, Shape.mjGEOM_BOX, (0.1, 0.02, 0.001))
    world, view = World([bar]), layout.View(40, 0.6, azimuth=70, roll=10)
    layout.rest(world, bar, (0.05, 0), yaw=90)
    with closing(Renderer(world, shadow_texels=64)) as renderer:
        shot = renderer.shoot(view)
    y, x = np.nonzero(label(world, shot)[0].parts["handle"])
    points = view.position + view.rays(x, y) * shot.depth[y, x, None]
    assert points.min(axis=0)[:2] == pytest.approx((0.03, 0.04), abs=0.001)
    assert points.max(axis=0) == pytest.approx((0.07, 0.1, 0.002), abs=0.0003)


def test_an_opening_is_the_far_wall_and_not_the_near_one():
    walls = np.array([(0.04, 0, 0.04), (-0.04, 0, 0.04)])
    assert Mouth((0, 0, 50), 40).holds(walls, np.array((-1, 0, 1))).tolist() == [True, False]


def test_a_part_that_lies_in_a_smaller_box_with_such_a_part_is_left_out():
    large, small, handle = np.zeros((3, 60, 60), bool)
    large[:, :5] = large[:5] = small[10:40, 10:40] = handle[20:30, 20:30] = True
    hammer = Labelled("hammer", large | handle, {"handle": handle})
    knife = Labelled("knife", small & ~handle, {"handle": small & ~handle})
    assert not unambiguous_parts(hammer, [hammer, knife])
    assert list(unambiguous_parts(knife, [hammer, knife])) == ["handle"]
    assert list(unambiguous_parts(hammer, [hammer, Labelled("banana", knife.mask)])) == ["handle"]


def test_a_picture_does_not_depend_on_those_before_it_and_its_folder_is_read(tmp_path):
    corners = "".join(f"v {x} {y} {z}\n" for x, y, z in [(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.03)])
    faces = "".join(f"f {a}/1 {b}/1 {c}/1\n" for a, b, c in [(1, 3, 2), (1, 2, 4), (2, 3, 4), (3, 1, 4)])
    for name in TRAINING_SCANS:  # a reserved scan would be a missing file
        (tmp_path / f"{name}.obj").write_text(corners + "vt 0 0\n" + faces)
        Image.new("RGB", (4, 4), "red").save(tmp_path / f"{name}.jpg")
    both = render_pictures(tmp_path, tmp_path / "both", "train", 0, range(2))
    alone = render_pictures(tmp_path, tmp_path / "alone", "train", 0, range(1, 2))
    ((name, found),) = alone.items()
    assert found == both[name]
    assert (tmp_path / "both/images" / name).read_bytes() == (tmp_path / "alone/images" / name).read_bytes()

    writing.write_coco(tmp_path / "alone/train.json", alone)
    (photo,) = read_instances(tmp_path / "alone").photos
    assert photo.stated_split == "train"
    assert len(found) >= 4
    assert [each.label for each in photo.instances] == [name for name, _ in found]
