import numpy as np
import pytest
from annotation_files import BOX, YOLO_BOX, drawn_box, instances, labelme, photos, pixels, splits, write

from affordant.datasets import read_dataset, read_instances
from affordant.errors import AffordantError

NAMES = "names: [grip]\n"


def one_photo(root, line=YOLO_BOX, config=NAMES, name="data.yaml"):
    return write(root, photos("images/a.png") | {"labels/a.txt": line, name: config})


def labelled(*names):
    return photos(*names) | {name.replace("images", "labels").replace(".png", ".txt"): YOLO_BOX for name in names}


@pytest.mark.parametrize(
    ("name", "config", "label"),
    [
        ("mugs.yaml", NAMES, "grip"),
        ("config/mugs.yml", "path: ..\ntrain: images\nnames:\n  0: grip\n  7: lid", "grip"),
        ("data.yaml", "names: [off, on]", "off"),
        ("data.yaml", "names: {0: 007, 1: null}", "007"),
        ("data.yaml", "date: 2024-13-45\n" + NAMES, "grip"),
        ("labels/classes.txt", "grip\nlid", "grip"),
        ("images/_darknet.labels", "grip", "grip"),
        ("mugs.names", "grip", "grip"),
    ],
)
def test_where_classes_are_named(tmp_path, name, config, label):
    write(tmp_path, {"camera.yaml": "%YAML:1.0\nK: !!opencv-matrix", "labels/notes.txt": "Drawn on 3 May"})
    (instance,) = instances(one_photo(tmp_path, config=config, name=name))
    assert (instance.label, drawn_box(instance), pixels(instance.box)) == (label, BOX, BOX)


def test_each_folder_has_its_own_classes(tmp_path):
    files = {"a/classes.txt": "grip\nlid", "b/classes.txt": "lid\ngrip", "a/0.txt": YOLO_BOX, "b/0.txt": YOLO_BOX}
    found = read_instances(write(tmp_path, files | photos("a/0.png", "b/0.png")))
    assert [photo.instances[0].label for photo in found.photos] == ["grip", "lid"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.yaml": NAMES, "b.yaml": "names: [lid]"}, "a.yaml and b.yaml"),
        ({"data.yaml": NAMES, "labels/classes.txt": "dog\ngrip"}, "grip is class 1 here, but 0 in"),
        ({"data.yaml": "names: [grip"}, "data.yaml: not valid YAML"),
        ({"data.yaml": "names: [[grip]]"}, "data.yaml: expected `names`"),
        ({"data.yaml": NAMES + "kpt_shape: [2, 4]"}, "data.yaml: expected `kpt_shape"),
    ],
)
def test_an_unclear_description_is_refused(tmp_path, files, cause):
    with pytest.raises(AffordantError, match=cause):
        read_dataset(write(tmp_path, labelled("images/a.png") | files))


@pytest.mark.parametrize("files", [{"classes.txt": "grip"}, {"team.yaml": "names: {lead: Ada}"}])
def test_a_list_of_names_alone_makes_no_yolo_dataset(tmp_path, files):
    assert len(instances(write(tmp_path, photos("a.png") | {"a.json": labelme("a.png")} | files))) == 1


@pytest.mark.parametrize(
    ("line", "box"),
    [
        (YOLO_BOX + " 0.91", BOX),
        ("0 .25 .25 .75 .25 .75 .75 .25 .75 0.91", BOX),
        ("0 .25 .25 .75 .25 .75 1.004 -0.001 .75", (0, 20, 90, 80)),
        ("0 0 0 .5 0 1 0 1 1 0 1", (0, 0, 120, 80)),
    ],
)
def test_confidences_and_corners_over_the_edge(tmp_path, line, box):
    (instance,) = instances(one_photo(tmp_path, line))
    assert pixels(instance.box) == box


@pytest.mark.parametrize(
    ("shape", "numbers"),
    [
        ([2, 2], ".3 .3 .7 .6"),
        ([4, 2], ".3 .3 -1 -1 0 0 .7 .6"),
        ([3, 3], ".3 .3 2 .5 .5 0 .7 .6 1"),
        ([3, 3], ".3 .3 .98 .5 .5 .02 .7 .6 .8 .91"),
    ],
)
def test_a_pose_is_its_labelled_points(tmp_path, shape, numbers):
    root = one_photo(tmp_path, f"{YOLO_BOX} {numbers}", f"{NAMES}kpt_shape: {shape}")
    (instance,), (example,) = instances(root), read_dataset(root).examples
    assert pixels(instance.box) == BOX
    assert instance.keypoints == example.annotation.points == ((0.3, 0.3), (0.7, 0.6))
    assert not example.annotation.boxes


def test_a_pose_with_no_point_teaches_its_box_only_for_a_class_that_never_has_any(tmp_path):
    lines = "0 .5 .5 .5 .5 .3 .3 2\n0 .5 .5 .9 .9 0 0 0\n1 .5 .5 .5 .5 0 0 0"
    grip, lid = read_dataset(one_photo(tmp_path, lines, "names: [grip, lid]\nkpt_shape: [1, 3]")).examples
    assert (grip.annotation.points, grip.annotation.boxes, drawn_box(lid.annotation)) == (((0.3, 0.3),), (), BOX)


@pytest.mark.parametrize(
    ("numbers", "config", "cause"),
    [
        (".3 .3 2 .7 .6 2", "", "state `kpt_shape`"),
        (".3 .3 1", "", "state `kpt_shape`"),
        (".3 .3", "kpt_shape: [2, 2]", "2 keypoints of 2"),
        (".3 .3 7", "kpt_shape: [1, 3]", "visibility"),
        ("45", "", "confidence"),
        ("nan .5", "", "fractions"),
    ],
)
def test_numbers_of_no_clear_meaning_are_refused(tmp_path, numbers, config, cause):
    with pytest.raises(AffordantError, match=f"a.txt, line 1.*{cause}"):
        read_dataset(one_photo(tmp_path, f"{YOLO_BOX} {numbers}", NAMES + config))


@pytest.mark.parametrize(
    "lists",
    [
        "train: images/monday\nval: images/friday\ntest:",
        "train: [./images/monday/]\nval: ['images\\friday']\ntest: null",
        "path: images\ntrain: monday\nval: friday",
        "path: ../datasets/mugs\ntrain: images/monday\nval: images/friday",
        "path: C:\\Users\\me\\mugs\ntrain: images/monday\nval: images/friday",
        "train: /content/mugs/images/monday\nval: /content/mugs/images/friday",
        "train: ../images/monday\nval: ../images/friday\ntest: ../test/images",
        "train: lists/first.txt\nval: second.txt",
    ],
)
def test_the_yaml_files_lists_set_the_splits(tmp_path, lists):
    files = {"lists/first.txt": "/home/me/mugs/images/monday/2.png\n", "second.txt": "./images/friday/2.png\r\n\r\n"}
    root = write(tmp_path, labelled("images/monday/2.png", "images/friday/2.png") | files | {"d.yaml": NAMES + lists})
    assert splits(root) == [("images/friday/2.png", "val"), ("images/monday/2.png", "train")]
    assert read_instances(root).problems == []


def test_lists_outrank_folder_names_and_what_they_lack_is_said(tmp_path, caplog):
    files = labelled("images/test/a.png", "images/train/b.png") | photos("images/test/empty.png")
    root = write(tmp_path, files | {"data.yaml": NAMES + "train: images/test\nval: valid/images"})
    assert splits(root) == [("images/test/a.png", "train"), ("images/test/empty.png", "train")]
    assert "found no photos at `val: valid/images`" in caplog.messages[0]
    assert "b.png" in caplog.messages[1]


def test_roboflows_paths_stay_inside_the_dataset(tmp_path):
    write(tmp_path, labelled("train/images/other.png", "mugs/train/images/a.png", "mugs/valid/images/a.png"))
    root = write(tmp_path / "mugs", {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images"})
    assert splits(root) == [("train/images/a.png", "train"), ("valid/images/a.png", "val")]


@pytest.mark.parametrize("entry", ["images/x", "list.txt"])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_path_may_lead_to_another_folder(tmp_path, is_absolute, entry):
    write(tmp_path / "store", labelled("images/x/2.png") | {"list.txt": "./images/x/2.png"})
    base = tmp_path / "store" if is_absolute else "../store"
    root = write(tmp_path / "project", {"data.yaml": f"{NAMES}path: {base}\ntrain: {entry}"})
    (example,) = read_dataset(root).examples
    assert (example.photo.resolve(), example.split) == ((tmp_path / "store/images/x/2.png").resolve(), "train")


def test_darknets_lists_as_cvat_writes_them(tmp_path):
    files = {"obj.names": "grip", "train.txt": "data/all/2.png", "test.txt": "data/all/9.png"}
    root = write(tmp_path, labelled("all/2.png", "all/9.png") | files)
    assert splits(root) == [("all/2.png", "train"), ("all/9.png", "test")]


def test_instances_stay_apart_and_photos_with_none_are_kept(tmp_path):
    root = one_photo(tmp_path, "0 .25 .5 .1 .5\n0 .75 .5 .1 .5")
    write(
        root, photos("images/b.png", "images/c.png", "runs/plot.png") | {"labels/b.txt": "", "labels/d.txt": YOLO_BOX}
    )
    found = read_instances(root)
    assert [(photo.path.stem, len(photo.instances)) for photo in found.select("train")] == [
        ("a", 2),
        ("b", 0),
        ("c", 0),
    ]
    assert found.problems == [f"{root / 'labels/d.txt'}: labels with no photo"]
    left, right = found.photos[0].instances
    assert (drawn_box(left), drawn_box(right)) == ((24, 20, 36, 60), (84, 20, 96, 60))
    (example,) = read_dataset(root).examples
    np.testing.assert_array_equal(
        example.annotation.render((120, 80)), left.render((120, 80)) + right.render((120, 80))
    )
