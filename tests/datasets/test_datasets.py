import shutil

import numpy as np
import pytest
from PIL import Image
from toys import save

from affordant.datasets import by_photo, read_dataset
from affordant.datasets.impossible import read_impossible
from affordant.errors import DatasetError
from affordant.training.mosaics import Mosaics, label_photos
from affordant.training.targets import FULL


def write_yolo(root, lines, classes="Knob\nlid\n", photo="images/a9.jpg"):
    save(Image.new("RGB", (100, 50)), root / photo)
    label = (root / photo.replace("images", "labels")).with_suffix(".txt")
    label.parent.mkdir(parents=True, exist_ok=True)
    label.write_text(lines)
    (root / ("data.yaml" if "names" in classes else "classes.txt")).write_text(classes)
    return root


def test_the_agd20k_layout_in_any_letter_case(toy_dataset, tmp_path):
    root = shutil.copytree(toy_dataset / "Seen", tmp_path / "mine")
    (root / "testset" / "GT").rename(root / "testset" / "gt")
    (root / "testset" / "egocentric" / "sit_on").rename(root / "testset" / "egocentric" / "Sit On")
    (root / "testset").rename(root / "Test")
    for dataset in (read_dataset(toy_dataset), read_dataset(root)):
        assert [len(dataset.annotated(split)) for split in ("train", "val", "test")] == [12, 4, 8]
        assert len(dataset.select("train", "exocentric")) == 12
        assert {(e.action, e.object) for e in dataset.examples} == {("hold", "cup"), ("sit_on", "sofa")}


def test_a_wrong_layout_says_what_was_found_and_expected(tmp_path):
    (tmp_path / "holiday").mkdir()
    with pytest.raises(DatasetError, match=r"Found: holiday\. Expected one of:\n  AGD20K"):
        read_dataset(tmp_path)


def test_yolo_boxes_become_masks(tmp_path):
    write_yolo(tmp_path, "0 0.25 0.5 0.1 0.2\r\n\r\n1 0.5 0.5 1 1\r\n0\t0.9 0.9 0.0001 0.0001")
    assert [example.action for example in read_dataset(tmp_path).examples] == ["knob", "lid"]
    (example,) = read_dataset(tmp_path, {"knob": "Turn on"}).examples
    expected = np.zeros((50, 100))
    expected[20:30, 20:30] = expected[45, 90] = 1
    assert (example.action, example.split) == ("turn_on", "train")
    np.testing.assert_array_equal(example.annotation.render((100, 50)), expected)


@pytest.mark.parametrize(
    ("photo", "split"),
    [("images/a1.jpg", "val"), ("images/a4.jpg", "test"), ("images/val/a4.jpg", "val"), ("test/images/a9.jpg", "test")],
)
def test_yolo_splits(tmp_path, photo, split):
    write_yolo(tmp_path, "1 .5 .5 .1 .1", "names:\n  0: knob\n  1: lid\n", photo)
    assert [(example.action, example.split) for example in read_dataset(tmp_path).examples] == [("lid", split)]


@pytest.mark.parametrize(
    ("line", "cause"), [("0 50 25 10 10", "fractions"), ("2 .5 .5 .1 .1", "class 2"), ("0 .5 .5", "five numbers")]
)
def test_a_wrong_yolo_line_is_named(tmp_path, line, cause):
    with pytest.raises(DatasetError, match=rf"a9.txt, line 2.*{cause}"):
        read_dataset(write_yolo(tmp_path, f"\n{line}"))


def test_the_real_datasets_have_their_documented_sizes(shared):
    grounding, handles = read_dataset(shared / "grounding"), read_dataset(shared / "handles")
    assert [len(grounding.annotated(split)) for split in ("train", "val", "test")] == [225, 58, 129]
    assert len(handles.examples) == len(by_photo(handles.examples)) == 363
    assert {example.action for example in handles.examples} == {"open"}
    table = read_impossible()
    assert not [each for each in grounding.examples if each.action in table[each.object]]


def test_scene_targets_follow_the_object_through_every_warp(toy_dataset, monkeypatch):
    monkeypatch.setattr("affordant.training.mosaics._recolour", lambda image, random: image)
    monkeypatch.setattr("affordant.training.mosaics._EMPTY_SHARE", 0)
    photos = label_photos(read_dataset(toy_dataset).annotated("train"), ["hold", "sit_on"], read_impossible())
    maker = Mosaics(photos, 2, size=56, side=56)
    overlaps = []
    for seed in range(60):
        scene = maker.make(np.random.default_rng(seed))
        red = (scene.image[..., 0] > 150) & (scene.image[..., 1] < 100)
        marked = scene.targets[0] > FULL / 2
        assert (scene.offers[0] == 1) == (scene.targets[0].max() > 0)
        if marked.sum() > 40:
            overlaps.append((red & marked).sum() / (red | marked).sum())
    assert len(overlaps) > 20
    assert min(overlaps) > 0.65


@pytest.mark.parametrize(
    "line", ["0\t0.5\t0.5\t0.2\t0.4\r\n", "0,0.5,0.5,0.2,0.4", "0 0,5 0,5 0,2 0,4", "\ufeff0;0,5;0,5;0,2;0,4"]
)
def test_a_yolo_line_reads_the_same_however_it_was_saved(tmp_path, line):
    (example,) = read_dataset(write_yolo(tmp_path, line)).examples
    assert example.annotation.boxes[0] == pytest.approx((0.4, 0.3, 0.6, 0.7))


def test_a_yolo_boxs_centre_must_lie_in_the_photo(tmp_path):
    with pytest.raises(DatasetError, match="outside the photo"):
        read_dataset(write_yolo(tmp_path, "0 1.005 0.5 0.2 0.2"))
