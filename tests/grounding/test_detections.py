"""Users' own boxes and masks, in and out."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import affordant
from affordant.errors import InputError, UsageError
from affordant.grounding.objects.detections import read_detections
from affordant.io import sample
from affordant.io.images import read_photo

KNIFE, MUG, BARE = (266, 342, 476, 437), (371, 161, 475, 263), (560, 200, 630, 290)
SMALL = read_photo(np.zeros((30, 40, 3), np.uint8))


def read(objects):
    return read_detections(objects, SMALL, (0, 0, 40, 30))


def filled(box, shape=(480, 640)):
    mask = np.zeros(shape, bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


def test_boxes_are_the_objects_in_their_order(accurate):
    result = accurate.ground(sample.table(), objects=np.array([BARE, KNIFE, MUG], np.float32))
    assert [(each.id, each.box) for each in result.objects] == [(1, BARE), (2, KNIFE), (3, MUG)]
    assert all(each.mask.any() for each in result.objects)
    _, knife, mug = result.objects
    assert (result.find("mug"), knife["hold"].present, knife["hold"].point[0] > 370) == ([mug], True, True)
    assert knife.mask.sum() < 0.5 * filled(KNIFE).sum()


def test_a_box_to_look_at_moves_nothing(fast):
    (mug,) = fast.ground(sample.table(), objects=[MUG], box=(300, 100, 560, 300)).objects
    assert (mug.box, mug.mask[235, 410], mug.mask[165, 470]) == (MUG, True, False)


def test_masks_and_names_are_kept_and_hold_the_places(fast):
    line = np.eye(480, 640, 100, bool) & filled((0, 100, 640, 400))  # far thinner than a map's cell
    masks = np.stack([filled((371, 161, 440, 263)), line])  # the mug without its handle
    detections = SimpleNamespace(
        xyxy=np.array([MUG, (200, 100, 500, 400)]),
        mask=masks,
        confidence=np.array([0.3, 0.9]),
        tracker_id=np.array([7, 4]),
        data={"class_name": np.array(["Mug", "guy_rope"])},
    )
    result = fast.ground(sample.table(), objects=detections)
    assert [(each.id, each.name, round(each.score, 4)) for each in result.objects] == [
        (7, "Mug", 0.3),
        (4, "guy_rope", 0.9),
    ]
    assert [result.find("cup"), result.find("guy rope")] == [[each] for each in result.objects]
    for each, mask in zip(result.objects, masks, strict=True):
        np.testing.assert_array_equal(each.mask, mask)
        points = [place.point for action in each.values() for place in (action, *action.regions)]
        assert all(mask[y, x] for x, y in points)


def test_a_result_goes_out_as_detections_and_comes_back(fast):
    result = fast.ground(sample.table())
    fields, count = result.detections(), len(result.objects)
    assert (fields["xyxy"].shape, fields["mask"].shape, count > 4) == ((count, 4), (count, 480, 640), True)
    again = fast.ground(sample.table(), objects=fields).detections()
    for name in ("xyxy", "mask", "confidence", "tracker_id"):
        np.testing.assert_array_equal(again[name], fields[name])


def test_none_given_means_no_objects(fast):
    result = fast.ground(sample.table(), objects=np.empty((0, 4)))
    assert (result.objects, result.offered, result.detections()["xyxy"].shape) == ([], [], (0, 4))


def test_a_model_without_objects_says_so(objectless):
    with pytest.raises(UsageError, match="knows no objects"):
        affordant.load(objectless).ground(sample.table(), objects=[MUG])


@given(st.integers(0, 999))
def test_every_form_of_a_mask_is_the_same_mask(seed):
    mask = np.random.default_rng(seed).random((30, 40)) < 0.1
    forms = [mask, mask.astype(int), mask * np.uint8(255), np.where(mask, 0.7, 0.2), np.where(mask, 0.3, -4.0)]
    for objects in (each for form in forms for each in (form, [form], form[None], form[None, None], {"mask": [form]})):
        (detection,) = read(objects)
        np.testing.assert_array_equal(detection.mask.bitmap(), mask)


def test_boxes_are_cut_to_the_photo_and_never_vanish():
    assert [each.box for each in read([[-5, 2.4, 90, 8.6], [7, 7, 7, 7]])] == [(0, 2, 40, 9), (7, 7, 8, 8)]


def test_of_too_many_the_surest_stay_in_their_order(caplog, monkeypatch):
    monkeypatch.setattr(affordant.grounding.objects.detections.log, "handlers", [caplog.handler])
    boxes = np.tile([1, 1, 9, 9], (200, 1))
    assert [each.id for each in read(boxes)] == list(range(1, 65))
    assert [each.id for each in read({"xyxy": boxes, "confidence": np.arange(200) / 200})] == list(range(137, 201))
    assert "surest 64 of the 200" in caplog.text


@pytest.mark.parametrize(
    ("objects", "error", "cause"),
    [
        ("mug", UsageError, "find"),
        (["mug"], UsageError, "numbers"),
        (3, UsageError, "N x 4"),
        ([[1, 2, 3, 4, 0.9, 1]], UsageError, "shape"),
        ([[1, 2, 3, 4], [1, 2]], UsageError, "array"),
        ([[1, 2, np.nan, 4]], UsageError, "finite"),
        ([[20, 20, 5, 5]], UsageError, "corner and a size"),
        ([[0.1, 0.1, 0.6, 0.9]], UsageError, "fractions"),
        ([[50, 5, 60, 9]], InputError, "outside"),
        (np.ones((1, 40, 30), bool), InputError, "upright"),
        (np.zeros((1, 30, 40), bool), InputError, "empty"),
        (np.arange(1200).reshape(30, 40) % 3, UsageError, "two levels"),
        ({"boxes": [[1, 2, 3, 4]]}, UsageError, "xyxy"),
        ({"xyxy": [[1, 2, 3, 4]], "confidence": [1, 1]}, UsageError, "confidence"),
        ({"xyxy": [[1, 2, 3, 4]], "confidence": [[1, 1]]}, UsageError, "confidence"),
        ({"xyxy": [[1, 2, 3, 4]], "confidence": np.array(1)}, UsageError, "confidence"),
        ({"mask": 5}, UsageError, "mask"),
        (np.array(5), UsageError, "N x 4"),
    ],
)
def test_what_cannot_be_meant_is_refused(objects, error, cause):
    with pytest.raises(error, match=cause):
        read(objects)
