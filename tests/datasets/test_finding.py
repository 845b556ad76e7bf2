"""Which photo an annotation file is for, and which split that photo is in."""

from pathlib import Path

import pytest
from annotation_files import PHOTO, YOLO_BOX, coco, labelme, photos, rectangle, splits, voc, write
from PIL import Image

from affordant.datasets import read_dataset, read_instances
from affordant.datasets.teaching import read_examples
from affordant.errors import DatasetError
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.splits import split_of


@pytest.mark.parametrize(
    ("file", "document", "photo"),
    [
        ("day1/a.json", labelme("IMG_0007.jpg"), "day1/a.png"),
        ("day1/a.json", labelme("a.jpg"), "day1/a.png"),
        ("day1/first.json", labelme("C:\\Users\\me\\A.PNG"), "day1/a.png"),
        ("drawn/a.json", labelme("..\\day1\\a.png"), "day1/a.png"),
        ("drawn/a.json", labelme("/home/me/day1/a.png"), "day1/a.png"),
        ("labels/day1/a.json", labelme("a.png"), "images/day1/a.png"),
        ("day1_json/a.json", labelme("a.png"), "day1_images/a.png"),
        ("a.json", labelme("cafe\u0301.png"), "caf\u00e9.png"),
        ("Annotations/a.xml", voc("old name.jpg"), "JPEGImages/a.png"),
        ("day1/coco.json", coco("a.png"), "day1/images/a.png"),
        ("annotations/instances_default.json", coco("a.png"), "images/default/a.png"),
        ("annotations/instances_val2017.json", coco("a.png"), "val2017/a.png"),
        ("val.json", coco("a.png"), "images/valid/a.png"),
        ("lists/all.json", coco("day1/a.png"), "day1/a.png"),
        ("result.json", coco("../../media/upload/1/a.png"), "images/a.png"),
        ("labels.json", coco("a.png"), "data/a.png"),
    ],
)
def test_a_file_finds_its_photo_and_no_namesake(tmp_path, file, document, photo):
    found = read_instances(write(tmp_path, photos(photo, "day2/a.png", "images/day2/a.png") | {file: document}))
    assert ([each.path for each in found.photos], found.problems) == ([tmp_path / photo], [])
    (tmp_path / photo).unlink()
    with pytest.raises(DatasetError, match="is missing"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        {"day1/a.json": labelme("a.png"), "day2/a.png": PHOTO},
        {"day1/a.json": labelme("a.png"), "a.png": PHOTO},
        {"a.json": labelme("a.png"), "b.png": PHOTO, "images/a.png": PHOTO},
        {"day1/labels/a.json": labelme("../images/a.png"), "images/a.png": PHOTO},
        {"photos/a.json": labelme("a.png"), "images/a.png": PHOTO},
        {"day1/a.xml": voc("a.png"), "day2/a.png": PHOTO},
        {"day1/coco.json": coco("a.png"), "day2/a.png": PHOTO},
        {"coco.json": coco("day1/a.png"), "day2/a.png": PHOTO},
        {"coco.json": coco("day1/a.png", "day2/a.png"), "a.png": PHOTO},
        {"annotations/instances_val.json": coco("a.png"), "train/a.png": PHOTO},
        {"classes.txt": "grip", "labels/day1/a.txt": YOLO_BOX, "images/day2/a.png": PHOTO},
    ],
)
def test_the_only_namesake_is_still_not_the_photo(tmp_path, files):
    with pytest.raises(DatasetError, match=r"is missing|with no photo"):
        read_dataset(write(tmp_path, files))


def test_a_coco_files_photos_may_be_in_the_only_folder_of_photos(tmp_path):
    assert splits(write(tmp_path, photos("mugs/a.png") | {"train.json": coco("a.png")})) == [("mugs/a.png", "train")]


@pytest.mark.parametrize(("photo", "depth"), [("a.jpg", "a.png"), ("color/a.png", "depth/a.png")])
def test_depth_is_not_the_photo(tmp_path, photo, depth):
    write(tmp_path, photos(photo, depth) | {"labels/a.txt": YOLO_BOX, "classes.txt": "grip"})
    Image.new("I;16", (120, 80), 500).save(tmp_path / depth)
    assert [each.photo for each in read_dataset(tmp_path).examples] == [tmp_path / photo]


def test_formats_may_be_mixed_and_a_converted_photo_is_read_once(tmp_path, monkeypatch):
    files = {"labels/day1/classes.txt": "box", "labels/day1/a.txt": YOLO_BOX, "labels/day2/b.txt": YOLO_BOX}
    files |= {"images/day1/a.json": labelme("a.png"), "c.xml": voc("c.png")}
    monkeypatch.chdir(write(tmp_path, files | photos("images/day1/a.png", "images/day2/b.png", "c.png")))
    found = {photo.path.stem: [each.label for each in photo.instances] for photo in read_instances(".").photos}
    assert found == {"a": ["grip"], "b": ["box"], "c": ["grip"]}


def test_a_labelme_file_with_two_possible_photos_is_refused(tmp_path):
    with pytest.raises(DatasetError, match=r"names the photo 1.png, but 2.png lies beside it"):
        read_dataset(write(tmp_path, photos("1.png", "2.png") | {"2.json": labelme("1.png")}))


def test_agd20k_takes_no_mask_from_another_subfolder(tmp_path):
    data = read_dataset(write(tmp_path, photos("egocentric/hold/cup/day1/0.png", "GT/hold/cup/day2/0.png")))
    assert (data.examples[0].annotation, len(data.orphans)) == (None, 1)


def test_finding_a_photo_costs_the_same_however_many_share_its_name(tmp_path, monkeypatch):
    def paths_looked_at(count):
        index = PhotoIndex(tmp_path, [tmp_path / f"images/day{day}/0.png" for day in range(count)])
        looked, parts = [], index.parts
        monkeypatch.setattr(index, "parts", lambda path: looked.append(path) or parts(path))
        assert index.find_stated(tmp_path / "labels/day3/0.json", "0.png") == tmp_path / "images/day3/0.png"
        assert index.find_listed(tmp_path / "day3.json", ["0.png"])("0.png") == tmp_path / "images/day3/0.png"
        return len(looked)

    assert paths_looked_at(10) == paths_looked_at(1000)


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", "train Training_Set train2017 obj_train_data a/trainset/b train_images _train.coco.json"),
        ("val", "valid images/val instances_val2017.json person_keypoints_val2014.json"),
        ("test", "test TestSet test-dev2017"),
        (None, "test_tube toy_train crash-test latest valve train_station/images test1 train_val tests testsetv2"),
    ],
)
def test_a_whole_name_decides_the_split(split, names):
    assert {name: split_of(Path(name)) for name in names.split()} == dict.fromkeys(names.split(), split)


def test_names_that_differ_only_in_the_split_are_splits(tmp_path):
    files = {"mugs_train.json": coco("a.png"), "mugs_test.json": coco("b.png"), "test_tube.json": coco("c.png")}
    files["all.json"] = coco("a.png", "b.png")
    root = write(tmp_path, files | photos("a.png", "b.png", "c.png"))
    assert splits(root) == [("a.png", "train"), ("b.png", "test"), ("c.png", None)]
    assert [len(photo.instances) for photo in read_instances(root).photos] == [1, 1, 1]


def test_vocs_image_sets(tmp_path):
    files = {f"VOC/Annotations/{name}.xml": voc(f"{name}.png") for name in "abc"}
    lists = {"trainval": "a\nb\n", "val": "b\r\n", "test": "c", "grip_test": "a -1"}
    files |= {f"VOC/ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    root = write(tmp_path, files | photos(*(f"VOC/JPEGImages/{name}.png" for name in "abc")))
    assert [split for _, split in splits(root)] == ["train", "val", "test"]


def test_teaching_says_what_a_split_keeps_back(tmp_path, caplog):
    for folder, label in {"mugs": "grip", "test_tube": "uncap", "test": "pour"}.items():
        write(tmp_path / folder, photos("test.png") | {"test.json": labelme("test.png", rectangle(label))})
    assert [each.action for each in read_examples(tmp_path)[0]] == ["grip", "uncap"]
    photo = tmp_path / "test/test.png"
    assert caplog.messages == [
        f"{tmp_path}: left out of teaching as the test split: {photo}. No other photo shows pour."
    ]
