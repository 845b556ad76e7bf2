"""AGD20K's splits and test sets, annotation files, and `affordant dataset`."""

import base64
import json
import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from toys import draw_toy, save, write_toy_dataset

from affordant.datasets import hold_out, read_dataset
from affordant.errors import AffordantError, DatasetError, UsageError
from affordant.evaluation.subsets import find_subsets

SIZE = (120, 80)
BOX = np.zeros(SIZE[::-1], np.uint8)
BOX[20:50, 30:70] = 1


def write_labelme(root, shapes, **changes):
    save(Image.new("RGB", SIZE), root / "a9.jpg")
    document = {"shapes": shapes, "imagePath": "..\\photos\\a9.jpg", "imageWidth": 120, "imageHeight": 80}
    (root / "a9.json").write_text(json.dumps(document | changes), encoding="utf-8-sig")
    return root


def write_coco(root, annotation):
    save(Image.new("RGB", SIZE), root / "photos" / "a9.jpg")
    document = {
        "images": [{"id": 1, "file_name": "a9.jpg", "width": 120, "height": 80}],
        "categories": [{"id": 7, "name": "Cut with", "supercategory": "knife"}],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": [0, 0, 5, 5]} | annotation],
    }
    (root / "instances_val2017.json").write_text(json.dumps(document))
    return root


def overlap(example, expected):
    marked = example.annotation.render(SIZE) > 0.5
    return (marked & (expected > 0)).sum() / (marked | (expected > 0)).sum()


def png(array):
    buffer = BytesIO()
    Image.fromarray(array).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"shape_type": "rectangle", "points": [[70, 50], [30, 20]]}, BOX),
        ({"points": [[30, 20], [69, 20], [69, 49], [30, 49]]}, BOX),
        ({"shape_type": "mask", "points": [[20, 10], [79, 59]], "mask": png(BOX[10:60, 20:80])}, BOX),
        ({"shape_type": "circle", "points": [[60, 40], [90, 40]]}, np.hypot(*np.ogrid[-40:40, -60:60]) <= 30),
    ],
)
def test_labelme_shapes(tmp_path, shape, expected):
    (example,) = read_dataset(write_labelme(tmp_path, [{"label": "Hold", **shape}])).examples
    assert example.action == "hold"
    assert overlap(example, expected) > 0.95


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [30, 20, 40, 30], "segmentation": []},
        {"segmentation": [[30, 20, 69, 20, 69, 49, 30, 49]]},
        {"segmentation": {"size": [80, 120], "counts": coco_mask.encode(np.asfortranarray(BOX))["counts"].decode()}},
        {"segmentation": {"size": [80, 120], "counts": [2420, *[30, 50] * 39, 30, 4030]}},
    ],
)
def test_coco_shapes(tmp_path, annotation):
    (example,) = read_dataset(write_coco(tmp_path, annotation)).examples
    assert (example.action, example.object, example.split) == ("cut_with", "knife", "val")
    assert overlap(example, BOX) == 1


def test_points_become_gaussians_that_add_up(tmp_path):
    points = [
        {"label": "hold", "shape_type": "point", "points": [p]} for p in ([30.5, 40.5], [30.5, 40.5], [90.5, 20.5])
    ]
    keypoints = [30.5, 40.5, 2, 30.5, 40.5, 1, 0, 0, 0, 90.5, 20.5, 2]
    for root in (write_labelme(tmp_path / "a", points), write_coco(tmp_path / "b", {"keypoints": keypoints})):
        heatmap = read_dataset(root).examples[0].annotation.render(SIZE)
        sigma = 0.3 * ((np.sqrt(120 * 80) / 3 - 1) / 2 - 1) + 0.8  # OpenCV's rule, for OPRA's kernel size
        expected = (1, 0.5, np.exp(-0.5 * (5 / sigma) ** 2), 0)
        assert (heatmap[40, 30], heatmap[20, 90], heatmap[40, 35], heatmap[0, 0]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "changes", "cause"),
    [
        ({"shape_type": "point", "points": [[500, 10]]}, {}, r"\(500, 10\) is outside the 120 x 80"),
        ({"shape_type": "spiral", "points": [[5, 5]]}, {}, "spiral"),
        ({"points": [[5, 5]]}, {}, "needs 3"),
        ({"points": "here"}, {}, "not a valid LabelMe"),
        ({"shape_type": "point", "points": [[5, 5]]}, {"imageWidth": 80, "imageHeight": 120}, "EXIF"),
    ],
)
def test_a_wrong_mark_names_its_file(tmp_path, shape, changes, cause):
    with pytest.raises(AffordantError, match=rf"a9.json.*{cause}"):
        read_dataset(write_labelme(tmp_path, [{"label": "hold", **shape}], **changes)).examples[0].annotation.render(
            SIZE
        )


@pytest.mark.parametrize("place", ["Seen/testsetv2", "testsetv2/Seen/testset"])
@pytest.mark.parametrize("repeats_the_original", [False, True])
def test_original_new_and_combined_test_sets(toy_dataset, tmp_path, place, repeats_the_original):
    root = shutil.copytree(toy_dataset, tmp_path / "AGD20K")
    with pytest.raises(DatasetError, match="testsetv2"):
        read_dataset(root, test_set="new")
    if repeats_the_original:
        shutil.copytree(root / "Seen/testset", root / place)
    photo, mask = draw_toy("hold", np.random.default_rng(9))
    save(photo, root / place / "egocentric/hold/cup/cup_000001.jpg")
    save(mask, root / place / "GT/hold/cup/cup_000001.png")
    for path in (root, root / "Seen"):
        counts = [len(read_dataset(path, test_set=name).annotated("test")) for name in ("original", "new", "combined")]
        assert counts == [8, 1, 9]


def test_held_out_objects_are_only_tested(tmp_path):
    root = write_toy_dataset(tmp_path)
    photos = root / "Seen/trainset/egocentric"
    shutil.copy(photos / "hold/cup/cup_trainset_0.jpg", photos / "sit_on/sofa/cup_on_a_sofa.jpg")
    (unseen,) = hold_out([read_dataset(root)], ["Cup"])
    assert {(each.split, each.object) for each in unseen.examples} == {
        ("train", "sofa"),
        ("val", "sofa"),
        ("test", "cup"),
    }
    assert not [each for each in unseen.examples if each.photo.stem == "cup_on_a_sofa"]
    with pytest.raises(UsageError, match="cup, sofa"):
        hold_out([unseen], ["mug"])


def test_computed_subsets(tmp_path):
    boxes = {"a": [[30, 10, 90, 70]], "b": [[0, 0, 24, 20]], "c": [[30, 35, 40, 45], [80, 35, 90, 45]]}
    for name, found in boxes.items():
        shapes = [{"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]} for box in found]
        write_labelme(tmp_path / name, shapes, imagePath="a9.jpg")
    noise = np.random.default_rng(0).integers(0, 255, (80, 120, 3), dtype=np.uint8)
    save(Image.fromarray(noise), tmp_path / "a" / "a9.jpg")
    members = find_subsets(read_dataset(tmp_path).examples, None).members
    assert {name: "".join(each.action for each in found) for name, found in members.items()} == {
        "Big": "a",
        "Middle": "b",
        "Small": "c",
        "background_clutter": "a",
        "off_centre": "b",
        "multiple_objects": "c",
    }


def test_the_dataset_command_names_each_problem(tmp_path, cli):
    root = write_toy_dataset(tmp_path) / "Seen"
    code, out, _ = cli("dataset", root)
    assert code == 0
    assert ["cup", "18", "."] in [line.split() for line in out.splitlines()]
    cups = "egocentric/hold/cup"
    (root / "trainset" / cups / "cup_trainset_1.jpg").write_bytes(b"")
    (root / "trainset" / cups / "cup_trainset_2.jpg").unlink()
    shutil.copy(root / "trainset" / cups / "cup_trainset_3.jpg", root / "testset" / cups / "cup_testset_0.jpg")
    code, out, _ = cli("dataset", root)
    assert code == 1
    for message in ("_1.jpg: the file is empty", "_2.png: a mask with no photo", "cup_trainset_3.jpg (train)"):
        assert message in out
