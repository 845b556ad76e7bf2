"""Objects in streams, on the sample table with things moved, covered and copied."""

import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("av")
from footage import pan, write_video

import affordant
from affordant.errors import InputError, UsageError
from affordant.io import sample
from affordant.structures.boxes import ious

TABLE = sample.table()
CUP, ON_CUP = (360, 155, 480, 268), (410, 235)
SKIN = (224, 172, 140)


def covered(box, picture=TABLE, colour=SKIN):
    picture = picture.copy()
    picture[box[1] : box[3], box[0] : box[2]] = colour
    return picture


def cups(*lefts):
    """Copies of the cup on a plain table."""
    picture = np.full((300, 640, 3), TABLE[CUP[1] : CUP[3], CUP[0]].mean(axis=0), np.uint8)
    cup = TABLE[CUP[1] : CUP[3], CUP[0] : CUP[2]]
    for left in lefts:
        np.copyto(picture[100 : 100 + len(cup), left : left + cup.shape[1]], cup, where=cup[..., 1:2] < 120)
    return picture


def ids(objects):
    return [each.id for each in objects]


def test_the_first_frame_is_grounded_as_a_photo(fast):
    streamed, alone = fast.stream(()).process(TABLE), fast.ground(TABLE)
    assert [each.record() for each in streamed.objects] == [each.record() for each in alone.objects]
    assert (streamed["hold"].point, streamed.chosen, list(streamed.lost)) == (alone["hold"].point, None, [])


def test_objects_and_regions_keep_their_ids_through_a_pan_with_few_looks(fast):
    offsets = [(4 * index, index) for index in range(24)]
    stream = fast.stream(pan(Image.fromarray(TABLE), offsets, (540, 450), noise=3), "hold")
    results = list(stream)
    seen = [result.at(*np.subtract(ON_CUP, offset)) for result, offset in zip(results, offsets, strict=True)]
    assert len({(each.id, each["hold"].regions[0].id, each["hold"].regions[0].object) for each in seen}) == 1
    assert seen[0]["hold"].regions[0].object == seen[0].id
    assert np.ptp(np.add([each["hold"].point for each in seen], offsets), axis=0).max() < 8
    assert np.ptp(np.add([each.box[:2] for each in seen], offsets), axis=0).max() < 12
    assert stream.looks <= 8
    for region in (region for result in results for region in result["hold"].regions):  # the can leaves by the edge
        assert 0 <= region.box[0] <= region.point[0] < region.box[2] <= 540


@pytest.mark.parametrize("choice", [{"at": ON_CUP}, {"objects": "mug"}])
@pytest.mark.parametrize("cover", [CUP, (250, 0, 640, 400), (0, 0, 640, 480)])
def test_a_covered_object_is_lost_and_gets_its_id_back(fast, choice, cover):
    results = list(fast.stream([TABLE] * 2 + [covered(cover)] * 6 + [TABLE] * 5, "hold", **choice))
    (cup,) = results[0].chosen
    for result in results[2:8]:
        assert (result.chosen, [(each.id, each.name, each.box) for each in result.lost]) == (
            [],
            [(cup.id, "cup", cup.box)],
        )
        assert cup.id not in ids(result.objects)
        assert not result.lost[0].offered
    assert (ids(results[-1].chosen), results[-1].lost) == ([cup.id], [])
    assert results[-1].chosen[0]["hold"].regions[0].id == cup["hold"].regions[0].id


def test_something_large_in_front_is_not_a_cut(fast):
    first, *_, last = fast.stream([TABLE] * 2 + [covered((250, 0, 640, 400))] * 3 + [TABLE] * 2)
    assert [last.at(*each).id for each in (ON_CUP, (80, 240))] == [first.at(*each).id for each in (ON_CUP, (80, 240))]


@pytest.mark.parametrize("is_there_at_first", [True, False])
def test_a_look_alike_does_not_replace_a_hidden_object(fast, is_there_at_first):
    frames = [cups(40, 440) if is_there_at_first else cups(40)] * 2 + [cups(440)] * 40 + [cups(40, 440)] * 5
    results = list(fast.stream(frames, "hold", at=(90, 180)))
    assert [(each.chosen, ids(each.lost)) for each in results[2:42]] == [([], ids(results[0].chosen))] * 40
    assert ids(results[-1].chosen) == ids(results[0].chosen) == [results[-1].at(90, 180).id]


def test_a_look_alike_that_passes_in_front_keeps_its_own_id(fast):
    first, *_, last = fast.stream((cups(260, left) for left in range(60, 480, 15)), "hold")
    assert (last.at(310, 180).id, last.at(515, 180).id) == (first.at(310, 180).id, first.at(110, 180).id)


def test_a_chosen_object_is_followed_while_the_detector_misses_it(fast, monkeypatch):
    stream, embed = fast.stream((), "hold", at=ON_CUP), fast.predictor.embed
    (cup,) = stream.process(TABLE[:, :560]).chosen

    def blind(*arguments):
        embedding = embed(*arguments)
        is_far = embedding.detected["boxes"][:, 2] < 0.4
        return replace(
            embedding,
            detected=embedding.detected | {key: embedding.detected[key][is_far] for key in ("boxes", "priors")},
        )

    monkeypatch.setattr(fast.predictor, "embed", blind)
    for left in range(1, 60):
        (found,) = stream.process(TABLE[:, left : left + 560]).chosen
    assert found.id == cup.id
    assert ious(np.add(found.box, (left, 0, left, 0)), cup.box) > 0.7


def test_a_name_outlasts_a_slip_and_an_id_outlasts_the_name(fast, monkeypatch):
    stream, decode = fast.stream((), "hold", objects="cup"), fast.predictor.decode
    before = [stream.process(TABLE).chosen for _ in range(33)][-1]

    def misnamed(*arguments):
        prediction = decode(*arguments)
        names = np.roll(prediction.candidates.names, 1, axis=1)
        return prediction._replace(candidates=prediction.candidates._replace(names=names))

    monkeypatch.setattr(fast.predictor, "decode", misnamed)
    after = [stream.process(TABLE).chosen for _ in range(72)]
    assert [ids(each) for each in after] == [ids(before)] * 72
    assert after[10][0].name == "cup" != after[-1][0].name


def test_ids_never_repeat_after_a_cut(fast, coffee):
    stream = fast.stream(())
    scenes = [set(ids(stream.process(each).objects)) for each in (TABLE, coffee, TABLE)]
    assert all(scenes)
    assert len(set.union(*scenes)) == sum(map(len, scenes))


def test_a_click_on_something_that_was_missed_is_followed(fast):
    wall = np.full((1440, 1920, 3), (200, 180, 150), np.uint8)
    wall[:480, :640], wall[1000:1038, 1500:1540] = TABLE, TABLE[CUP[1] : CUP[3] : 3, CUP[0] : CUP[2] : 3]
    first, *_, last = fast.stream((np.roll(wall, -4 * index, 1) for index in range(10)), "hold", at=(1516, 1024))
    assert ids(last.chosen) == ids(first.chosen) == [last.at(1516 - 36, 1024).id]


def test_a_name_is_chosen_in_whichever_frame_it_appears(fast):
    first, *_, last = fast.stream([covered(CUP)] + [TABLE] * 20, "hold", objects=["cup"])
    assert (first.chosen, first.lost, [each.name for each in last.chosen]) == ([], [], ["cup"])


def test_a_lost_object_has_json_lines_with_no_point_in_3d(cli, fast, tmp_path):
    path = write_video(tmp_path / "a.mp4", [TABLE, covered(CUP)])
    code, out, _ = cli(
        "ground", path, "--model", "fast", "--at", "410,235", "--action", "hold", "--json", "--out", tmp_path
    )
    seen, lost = map(json.loads, out.splitlines())
    assert (code, lost["frame"], lost["present"], lost["regions"]) == (0, 1, False, [])
    assert lost["object"] == seen["object"] | {"score": 0, "lost": True}

    frames = [affordant.Frame(each, depth=np.full((480, 640), 700, np.uint16)) for each in (TABLE, covered(CUP))]
    seen, lost = (
        each.records()[0]
        for each in fast.stream(frames, "hold", at=ON_CUP, camera=affordant.Camera(500, 500, 320, 240))
    )
    assert (seen["point_3d"][2], lost["point_3d"], lost["reason"]) == (pytest.approx(0.7), None, "the object is lost")


def test_bad_choices_are_said_plainly(fast, objectless):
    with pytest.raises(InputError, match=r"\(700, 5\) is outside"):
        next(fast.stream([TABLE], at=(700, 5)))
    with pytest.raises(affordant.AffordantError, match="cup"):
        fast.stream((), objects="cupp")
    with pytest.raises(UsageError, match="knows no objects"):
        affordant.load(objectless).stream((), objects="cup")
    blank = [np.full((120, 160, 3), 128, np.uint8)] * 10
    assert [(each.objects, each.records()) for each in fast.stream(blank, at=(5, 5))] == [([], [])] * 10


def test_a_stream_holds_on_to_no_old_frame(fast):
    stream = fast.stream((), "hold", at=ON_CUP)
    photos = [weakref.ref(stream.process(each).photo) for each in [TABLE] * 2 + [covered(CUP)] * 2]
    gc.collect()
    assert [each() for each in photos[:-1]] == [None] * 3


def test_three_shuffled_cups_keep_three_ids(fast, shared):
    results = fast.stream(shared / "demonstrations/video/in-hand/cups.mp4", "hold")
    red = set()
    for result in results:
        pixels = np.asarray(result.photo.full())
        for each in result.objects:
            left, top, right, bottom = each.box
            colour = np.median(pixels[top:bottom:4, left:right:4], axis=(0, 1))
            red |= {each.id} if colour[0] > 3 * colour[1] else set()
    assert 3 <= len(red) <= 6
