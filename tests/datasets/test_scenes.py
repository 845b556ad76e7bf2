import json
import lzma

import numpy as np
import pytest
from annotation_files import labelme, rectangle, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from affordant.datasets.kinds import read_kinds
from affordant.datasets.scene_labels import Area, LabelledObject, Part, Scene, read_labels, write_labels
from affordant.datasets.scenes import gather_scenes, places_of, propose
from affordant.errors import DatasetError
from affordant.structures.mask import bounds

KINDS, SIZE = read_kinds(), (100, 80)


def write_labelme(path, shapes, colour="grey"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", SIZE, colour).save(path)
    boxes = [{"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]} for name, box in shapes]
    path.with_suffix(".json").write_text(json.dumps({"imagePath": path.name, "shapes": boxes}))


def boxes_of(labelled):
    return {action: bounds(place) for action, place in places_of(labelled, SIZE, KINDS)[1].items()}


def test_a_part_goes_to_the_smallest_object_that_has_such_a_part(tmp_path):
    shapes = [
        ("Fridge", (0, 0, 90, 80)),
        ("mug", (20, 20, 60, 60)),
        ("apple", (48, 28, 62, 52)),
        ("person", (0, 0, 9, 9)),
    ]
    write_labelme(tmp_path / "train" / "a.png", [*shapes, ("handle", (50, 30, 60, 50))])
    (scene,) = gather_scenes([tmp_path], {}, KINDS)
    assert [(each.name, len(each.parts)) for each in scene.objects] == [("refrigerator", 0), ("cup", 1), ("apple", 0)]
    assert boxes_of(scene.objects[1]) == {"hold": (50, 30, 60, 50)}


def test_a_cup_is_held_by_its_body_only_once_someone_has_looked_for_a_handle():
    assert boxes_of(LabelledObject("cup", (20, 20, 60, 60))) == {}
    assert boxes_of(LabelledObject("cup", (20, 20, 60, 60), is_examined=True)) == {"hold": (20, 20, 60, 60)}


def test_the_file_keeps_the_models_labels_by_content_and_none_of_the_datasets(tmp_path):
    write_labelme(tmp_path / "old" / "train" / "a.png", [("cup", (21, 22, 63, 64)), ("handle", (51, 31, 61, 53))])
    (scene,) = gather_scenes([tmp_path / "old"], {}, KINDS)
    scene.objects[0].parts.append(Part("opening", Area((25, 25, 45, 30))))
    propose(scene, "knife", (70, 5, 95, 15), 0.9)
    write_labels(path := tmp_path / "labels.xz", [scene])
    text = lzma.decompress(path.read_bytes()).decode()
    assert not any(secret in text for secret in ("21,22", "51,31", "a.png"))

    (again,) = gather_scenes([(tmp_path / "old").rename(tmp_path / "new")], read_labels(path), KINDS)
    assert [(each.name, each.box) for each in again.objects] == [("cup", (21, 22, 63, 64)), ("knife", (70, 5, 95, 15))]
    assert boxes_of(again.objects[0])["contain"] == (25, 25, 45, 30)


def test_labels_made_for_earlier_annotations_are_dropped(tmp_path, caplog):
    write_labelme(photo := tmp_path / "train" / "a.png", [("cup", (20, 20, 60, 60))])
    (scene,) = gather_scenes([tmp_path], {}, KINDS)
    scene.objects[0].parts, scene.steps = [Part("opening", Area((25, 25, 45, 30)))], ["outlined"]
    write_labels(path := tmp_path / "labels.xz", [scene])
    write_labelme(photo, [("bottle", (70, 10, 90, 70)), ("cup", (20, 20, 60, 60))])
    (again,) = gather_scenes([tmp_path], read_labels(path), KINDS)
    assert [(each.name, each.parts) for each in again.objects] == [("bottle", []), ("cup", [])]
    assert not again.steps and "out of date" in caplog.text


def test_what_is_not_learnt_from_is_named(tmp_path, caplog):
    write_labelme(tmp_path / "a.png", [("sprocket", (20, 20, 60, 60)), ("cup", (300, 300, 400, 400))])
    gather_scenes([tmp_path], {}, KINDS)
    assert "background: sprocket" in caplog.text and "outside the 100 x 80 photo" in caplog.text


def test_boxes_drawn_on_a_photo_that_lay_on_its_side_are_not_learnt_from(tmp_path, caplog):
    write(tmp_path, {"a.json": labelme("a.png", rectangle("cup"))})
    Image.new("RGB", (80, 120)).save(tmp_path / "a.png")
    assert gather_scenes([tmp_path], {}, KINDS) == [] and "EXIF rotation" in caplog.text


def test_photos_without_annotations_keep_their_folders_split_and_depth_is_no_photo(tmp_path):
    for number, name in enumerate(("test/a.png", "more/b2.png")):
        (tmp_path / name).parent.mkdir()
        Image.new("RGB", SIZE, number).save(tmp_path / name)
    Image.fromarray(np.full((8, 8), 700, np.uint16)).save(tmp_path / "more/depth.png")
    assert [scene.split for scene in gather_scenes([tmp_path], {}, KINDS)] == ["train", "test"]


def test_a_photo_that_is_also_a_test_photo_never_trains(tmp_path):
    for split in ("train", "test"):
        write_labelme(tmp_path / split / "a.png", [("cup", (20, 20, 60, 60))])
    assert [scene.split for scene in gather_scenes([tmp_path], {}, KINDS)] == ["test"]


def test_a_proposal_replaces_only_a_doubtful_one():
    scene = Scene("key")
    assert propose(scene, "cup", (0, 0, 40, 40), 0.4)
    assert propose(scene, "vase", (2, 2, 42, 42), 0.8)
    assert not propose(scene, "bowl", (0, 0, 40, 40), 0.99)
    assert [each.name for each in scene.objects] == ["vase"]


@given(st.integers(0, 999), st.floats(0.05, 0.95))
def test_a_small_outline_is_stored_exactly(seed, share):
    bitmap = np.random.default_rng(seed).random(SIZE[::-1]) < share
    np.testing.assert_array_equal(Area.of(bitmap).bitmap(SIZE), bitmap)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"{}", "not a file of labels"), (lzma.compress(b'{"format_version": 9}\n'), "upgrade")]
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "labels.xz").write_bytes(content)
    with pytest.raises(DatasetError, match=cause):
        read_labels(tmp_path / "labels.xz")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("valve,turn", "ACTION=PART"), ("valve,", "needs an action"), ("valve,turn=body\nValve,hold=body", "two rows")],
)
def test_a_wrong_table_of_kinds_names_its_row(tmp_path, rows, cause):
    (tmp_path / "kinds.csv").write_text(f"name,actions\n{rows}")
    with pytest.raises(DatasetError, match=f"valve.* {cause}"):
        read_kinds(tmp_path / "kinds.csv")
