"""What COCO, LabelMe and Pascal VOC files say of one photo."""

import json
import math

import numpy as np
import pytest
from annotation_files import (
    BOX,
    SIZE,
    bndbox,
    coco,
    cvat,
    drawn_box,
    instances,
    labelme,
    photos,
    pixels,
    rectangle,
    splits,
    voc,
    write,
)
from pycocotools import mask as coco_mask

from affordant.datasets import read_dataset, read_instances
from affordant.errors import DatasetError

CVAT_ROTATION = "<attributes><attribute><name>rotation</name><value>{}</value></attribute></attributes>"


def dataset(root, document):
    return write(root, photos("a.png") | {"a.xml" if isinstance(document, str) else "a.json": document})


def runs(counts):
    return coco("a.png", each=[{"segmentation": {"size": [80, 120], "counts": counts}}])


def robndbox(angle):
    return f"<robndbox><cx>60</cx><cy>40</cy><w>60</w><h>10</h><angle>{angle}</angle></robndbox>"


@pytest.mark.parametrize(
    "document",
    [
        labelme("a.png", imageWidth=None, imageHeight=None),
        {"shapes": [rectangle()]},
        labelme("a.png", rectangle(), rectangle("__ignore__", (0, 0, 20, 10))),
        labelme("a.png", rectangle("_background_", (0, 0, 120, 80)), rectangle()),
        labelme("a.png", rectangle(box=(30, 20, 110, 60)), rectangle("__ignore__", (90, 0, 120, 80))),
        labelme("a.png", rectangle(points=[[30, 20], [90, 20], [90, 60], [30, 60]])),
        coco("a.png", images=[{"id": "0", "file_name": "a.png"}]),
        coco("a.png", each=[{"bbox": [40, 10, 40, 60], "attributes": {"rotation": 90.0}}]),
        coco("a.png", each=[{"segmentation": [[1, 1, 2, 2]], "attributes": {"rotation": 0}}]),
        coco("a.png", each=[{"segmentation": {}, "keypoints": []}]),
        coco("a.png", each=[{"image_id": 0.0, "category_id": 1.0, "iscrowd": 0.0, "ignore": "0"}]),
        voc("a.png"),
        voc("a", bndbox((30.0, 20.0, 90.0, 60.0)), size=(0, 0)),
        voc("a.png", bndbox((15, 10, 45, 30)), size=(60, 40)),
        voc("a.png", bndbox((40, 10, 80, 70)) + CVAT_ROTATION.format(270)),
        voc(
            "a.png",
            bndbox((30, 20, 70, 60)) + "<id>0</id><parts><hasparts>1</hasparts><ispartof/></parts></object><object>"
            f"<name>grip</name>{bndbox((50, 20, 90, 60))}<id>1</id><parts><hasparts/><ispartof>0</ispartof></parts>",
        ),
        cvat('<tag label="indoors"/><box label="grip" xtl="30.00" ytl="20.00" xbr="90.00" ybr="60.00"/>'),
        cvat('<mask label="grip" rle="0, 2400" left="30" top="20" width="60" height="40"/>'),
    ],
)
def test_each_of_these_is_the_one_box(tmp_path, document):
    (instance,), (example,) = instances(dataset(tmp_path, document)), read_dataset(tmp_path).examples
    assert (example.action, drawn_box(example.annotation), pixels(instance.box)) == ("grip", BOX, BOX)


@pytest.mark.parametrize(
    "document",
    [
        coco("a.png", each=[{"bbox": [30, 35, 60, 10], "attributes": {"rotation": 45}}]),
        voc("a.png", bndbox((30, 35, 90, 45)) + CVAT_ROTATION.format(45)),
        cvat('<box label="grip" xtl="30" ytl="35" xbr="90" ybr="45" rotation="45.00"/>'),
        cvat('<ellipse label="grip" cx="60" cy="40" rx="35" ry="5" rotation="45"/>'),
        cvat(
            '<polygon label="grip" points="42.00,15.00;85,58;78,65;35,22" group_id="1"/>'
            '<box label="grip" xtl="35" ytl="15" xbr="85" ybr="65" group_id="1"/>'
        ),
        voc("a.png", robndbox(math.pi / 4)),
        voc(
            "a.png",
            bndbox()
            + "<polygon><x1>42</x1><y1>15</y1><x2>85</x2><y2>58</y2>"
            + "<x3>78</x3><y3>65</y3><x4>35</x4><y4>22</y4></polygon>",
        ),
        labelme("a.png", rectangle(shape_type="rotation", points=[[42, 15], [85, 58], [78, 65], [35, 22]])),
        labelme("a.png", rectangle(points=[[42, 15], [85, 58], [78, 65], [35, 22]])),
    ],
)
def test_a_box_that_is_turned_clockwise_runs_down_to_the_right(tmp_path, document):
    (instance,) = instances(dataset(tmp_path, document))
    mask = instance.render(SIZE)
    assert (pixels(instance.box), mask[55, 75], mask[25, 75]) == ((35, 15, 85, 65), 1, 0)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (runs([2420, 30]), "too short: it covers 2450 pixels, and 120 x 80 has 9600"),
        (runs(coco_mask.encode(np.ones((80, 60), np.uint8, "F"))["counts"].decode()), "too short"),
        (runs([9600, 1]), "too long"),
        (runs([9600]), "empty"),
        (runs("0é"), "damaged"),
        (coco("a.png", each=[{"bbox": [30, 20, 60, 40, 0.5]}]), "a bbox is x, y, width and height"),
        (coco("a.png", each=[{"bbox": [0.25, 0.25, 0.5, 0.5]}]), "not fractions"),
        (coco("a.png", each=[{"angle": 0.5}]), "no stated unit"),
        (coco("a.png", categories=[{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]), "a and b share the id 1"),
        (voc("a.png", bndbox(("left", 20, 90, 60))), "xmin, not 'left'"),
        (voc("a.png", robndbox(45)), "radians"),
        (voc("a.png")[:-20], "not a valid Pascal VOC"),
        (cvat('<cuboid label="grip"/>'), "can't read the cuboid of grip"),
        (cvat('<box label="grip" xtl="30,5" ytl="20" xbr="90" ybr="60"/>'), "xtl of a box, not '30,5'"),
        (cvat("").replace("<image", "<track/><image"), "CVAT for images"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(tmp_path, document, cause):
    with pytest.raises(DatasetError, match=rf"a\.(json|xml).*{cause}"):
        read_dataset(dataset(tmp_path, document))


@pytest.mark.parametrize(
    "other",
    [
        coco("a.png", annotations=[{"id": 1, "image_id": 0, "caption": "a mug"}], categories=[]),
        coco("a.png", annotations=[{"image_id": 0, "file_name": "a.png", "segments_info": []}]),
        {"annotations": {"owner": "me"}, "shapes": [[3, 224, 224]], "images": 3},
        [1, 2],
        "// settings\n{}",
        '{"loss": NaN}\n{"loss": 1}',
        "",
        b"\xff\xfe\x00",
        "[" * 100_000,
    ],
    ids=range(9),
)
def test_unrelated_files_stop_nothing(tmp_path, other):
    write(tmp_path, {"other.json": other, "other.xml": other, "camera.xml": "<opencv_storage/>"})
    assert len(instances(dataset(tmp_path, coco("a.png")))) == 1


@pytest.mark.parametrize(
    "damaged", [json.dumps(labelme("b.png"))[:-9], json.dumps(labelme("b.png")).encode("utf-16"), ""]
)
def test_a_damaged_file_is_named_and_the_rest_are_read(tmp_path, damaged):
    data = read_dataset(write(dataset(tmp_path, labelme("a.png")), photos("b.png") | {"b.json": damaged}))
    assert (len(data.examples), ["b.json" in message for message in data.orphans]) == (1, [True])


def test_a_wrong_coco_annotation_costs_only_itself(tmp_path):
    found = read_instances(
        dataset(tmp_path, coco("a.png", each=[{}, {"category_id": 9}, {"image_id": 9}, {"bbox": "x"}]))
    )
    assert (len(found.photos[0].instances), len(found.problems)) == (1, 3)


def test_coco_instances_keep_all_that_they_have(tmp_path):
    outline = {"segmentation": [[30, 20, 50, 20, 50, 60], [70, 20, 90, 20, 90, 60]]}
    crowd = {"segmentation": {"size": [80, 120], "counts": [0, 160, 9440]}, "iscrowd": 1, "bbox": None}
    poses = coco("a.png", each=[{"keypoints": [60, 40, 2, 0, 0, 0]}])
    files = {"instances_val.json": coco("a.png", each=[outline, crowd]), "person_keypoints_val.json": poses}
    files["instances_val.json"]["images"].append({"id": 1, "file_name": "b.png", "width": 120, "height": 80})
    first, empty = read_instances(write(tmp_path, files | photos("a.png", "b.png"))).select("val")
    one, many = first.instances
    assert (len(one.shapes.polygons), one.keypoints, one.is_crowd, pixels(one.box)) == (2, ((0.5, 0.5),), False, BOX)
    assert (many.is_crowd, many.has_outline, pixels(many.box), drawn_box(many)) == (True, True, *[(0, 0, 2, 80)] * 2)
    assert empty.instances == ()


def test_labelmes_groups_join_shapes_of_one_label(tmp_path):
    left, right = (30, 20, 40, 60), (80, 20, 90, 60)
    shapes = [rectangle(box=left, group_id=0), rectangle(box=left), rectangle(box=right, group_id=0)]
    shapes += [rectangle(box=right), rectangle("lid", left, group_id=0), rectangle(flags={"negative": True})]
    found = instances(dataset(tmp_path, labelme("a.png", *shapes)))
    assert [(each.label, pixels(each.box)) for each in found] == [
        ("grip", BOX),
        ("grip", left),
        ("grip", right),
        ("lid", left),
    ]
    assert len(read_dataset(tmp_path).examples[0].annotation.avoid) == 1


def test_cvats_masks_run_along_rows(tmp_path):
    shape = '<mask label="grip" rle="0, 2, 2, 2" left="2" top="1" width="3" height="2"/>'
    (instance,) = instances(dataset(tmp_path, cvat(shape)))
    assert np.argwhere(instance.render(SIZE)).tolist() == [[1, 2], [1, 3], [2, 3], [2, 4]]


def test_a_cvat_projects_subsets_are_its_folders_and_splits(tmp_path):
    images = ('name="a.png" subset="Train"', 'name="a.png" subset="Validation"')
    document = cvat('<points label="grip" points="30,20;90,60"/>', *images, meta="project")
    write(tmp_path, photos("images/Train/a.png", "images/Validation/a.png") | {"annotations.xml": document})
    assert splits(tmp_path) == [("images/Train/a.png", "train"), ("images/Validation/a.png", "val")]


def test_a_voc_part_is_an_instance_of_its_own(tmp_path):
    part = f"<part><name>handle</name>{bndbox((30, 20, 40, 30))}</part>"
    whole, handle = instances(dataset(tmp_path, voc("a.png", f"{part}<difficult>1</difficult>{bndbox()}")))
    assert (pixels(whole.box), whole.is_difficult) == (BOX, True)
    assert (handle.label, handle.belongs_to, pixels(handle.box)) == ("handle", "grip", (30, 20, 40, 30))


def test_the_real_object_sets_have_their_documented_sizes(shared):
    for name, sizes in {"coco": [203, 40, 59], "tools": [660, 88, 89], "apartment": [64, 12, 9]}.items():
        found = read_instances(shared / "objects" / name)
        stated = sum(
            len(json.loads(path.read_text())["annotations"]) for path in (shared / "objects" / name).glob("*.json")
        )
        assert [len(found.select(split)) for split in ("train", "val", "test")] == sizes
        assert (sum(len(photo.instances) for photo in found.photos), found.problems) == (stated, [])
