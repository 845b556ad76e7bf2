"""Contacts in plain video."""

import json
import tracemalloc
from itertools import chain, cycle, islice

import numpy as np
import pytest

pytest.importorskip("av")
pytest.importorskip("rosbags")
import puppets
from puppets import BOX, TIN, film, frames, path, taking

import affordant
from affordant.demonstrations import find_demonstrations, write_examples
from affordant.errors import InputError
from affordant.interaction.footage import Still
from affordant.interaction.observer import Observer, Seen
from affordant.interaction.views import look_at
from affordant.recognition.untrained import UntrainedRecogniser
from affordant.runtime.compute import ONE_THREAD


@pytest.fixture(scope="module")
def observer():
    made = Observer(ONE_THREAD)
    made.find_hands = puppets.find_hands
    return made


@pytest.mark.parametrize("shake", [0, 4])
def test_the_place_is_on_the_thing_that_moves_and_not_on_one_that_is_passed(observer, tmp_path, shake):
    hand = path((0, 470, 150), (4, *TIN), (8, 190, 118), (10, 190, 118), (15, 190, 58), (17, 190, 58))
    box = path((0, *BOX), (10, *BOX), (15, 150, 50), (17, 150, 50))
    (found,) = find_demonstrations(film(tmp_path / "a.mp4", frames([hand], [box, TIN], shake)), observer=observer)
    assert np.abs(np.subtract(found.point, (172, 118))).max() < 12 + shake
    assert hand[found.frame, 0] - puppets.RADIUS > found.point[0]
    assert (found.start, found.end) == pytest.approx((1.0, 1.5), abs=0.11)
    assert found.direction == pytest.approx((0, -1), abs=0.2)
    assert found.direction_3d is None


def test_two_hands_take_two_things_in_turn_and_the_directions_are_stored(observer, tmp_path):
    (left, box), (right, tin) = taking(BOX, (-60, 0), 24), taking(TIN, (0, -60), 24, grasp=14)
    clip = film(tmp_path / "two.mp4", frames([left, right], [box, tin]))
    photos, problems = write_examples(clip, tmp_path / "out", "take", observer=observer)
    shapes = [each for photo in photos for each in json.loads(photo.with_suffix(".json").read_text())["shapes"]]
    circles = sorted((each["points"][0], each["direction"]) for each in shapes if each["shape_type"] == "circle")
    assert problems == []
    np.testing.assert_allclose([each[0] for each in circles], [(172, 118), (352, 138)], atol=12)
    np.testing.assert_allclose([each[1] for each in circles], [(-1, 0), (0, -1)], atol=0.2)
    result = UntrainedRecogniser(observer).recognize(clip).record()
    assert [each["start_frame"] for each in result["interactions"]] == pytest.approx([9, 16], abs=1)


def test_a_thing_that_is_nudged_and_then_snatched_is_found(observer, tmp_path, monkeypatch):
    monkeypatch.setattr("affordant.interaction.observer._FITS", (0.2, 0.2))  # a pasted square is barely an object
    hand = path((0, 260, 300), (5, 190, 118), (7, 197, 124), (11, 197, 124), (13, 400, 60), (16, 400, 60))
    box = path((0, *BOX), (5, *BOX), (7, 157, 116), (11, 157, 116), (13, 360, 52), (16, 360, 52))
    (found,) = find_demonstrations(film(tmp_path / "a.mp4", frames([hand], [box])), observer=observer)
    assert np.abs(np.subtract(found.point, (172, 118))).max() < 14


def test_a_thing_that_is_handed_over_makes_one_interaction(observer, tmp_path):
    box = path((0, *BOX), (9, *BOX), (14, 230, 110), (22, 230, 110), (28, 230, 200), (30, 230, 200))
    giver = path(
        (0, 250, 350), (7, 190, 118), (9, 190, 118), (14, 270, 118), (18, 270, 118), (22, 400, 30), (30, 400, 30)
    )
    taker = path((0, 440, 230), (15, 440, 230), (20, 270, 128), (22, 270, 128), (28, 270, 218), (30, 270, 218))
    result = UntrainedRecogniser(observer).recognize(film(tmp_path / "a.mp4", frames([giver, taker], [box])))
    assert [(each.start_frame, each.end_frame) for each in result.interactions] == [pytest.approx((9, 28), abs=1)]


def test_real_clips_are_named_by_looks_and_motion(shared):
    clips = [shared / "demonstrations/video" / name for name in ("table/task93-0.mp4", "overhead/t4-uncover.mp4")]
    named = [(each.object, each.affordance) for each in affordant.recognize(clips).results]
    assert named == [("tap", "turn"), ("box", "open")]


def test_a_sleeve_that_passes_for_the_hand_does_not_end_the_interaction(shared):
    (result,) = affordant.recognize(shared / "demonstrations/video/table/lint-roller-clean.mp4").results
    assert result.main.end_frame > 100  # it is rolled to and fro until frame 115


def test_a_cut_does_not_join_two_scenes(observer, tmp_path):
    hand, box = taking(BOX, (0, -60))
    before = frames([], [path((0, *TIN), (3, *TIN))], seed=1)
    (found,) = find_demonstrations(film(tmp_path / "a.mp4", chain(before, frames([hand], [box]))), observer=observer)
    assert found.frame >= 4
    across = chain(frames([hand[:8]], [BOX], seed=1), frames([hand[9:]], [box[9:]]))
    with pytest.raises(InputError, match="has a cut at frame 8"):
        find_demonstrations(film(tmp_path / "b.mp4", across), observer=observer)


def test_each_bad_clip_gets_its_own_message_and_stops_no_other(observer, tmp_path):
    hand, box = taking(BOX, (0, -60))
    film(tmp_path / "empty.mp4", frames([], [box[7:13]]))
    film(tmp_path / "good.mp4", frames([hand], [box]))
    film(tmp_path / "held.mp4", frames([hand[8:]], [box[8:]]))
    film(tmp_path / "wave.mp4", frames([path((0, 300, 120), (4, 190, 118), (6, 190, 118), (11, 90, 100))], [BOX]))
    (tmp_path / "text.mp4").write_text("not a video")
    photos, problems = write_examples(tmp_path, tmp_path / "out", "take", observer=observer)
    assert [each.name for each in photos] == ["2-good.png"]
    causes = "no hand is seen", "never seen uncovered", "not a video", "nothing moves with the hand"
    assert all(cause in message for cause, message in zip(causes, problems, strict=True)), problems


def test_looking_ahead_on_threads_gives_the_same_views():
    hand, box = taking(BOX, (0, -60))
    stills = [Still(number, number / 10, picture, None) for number, picture in enumerate(frames([hand], [box]))]
    alone, shared = (list(look_at(stills, puppets.find_hands, workers)) for workers in (1, 3))
    assert [each.frame for each in shared] == list(range(len(stills)))
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one.maps, other.maps)
        np.testing.assert_array_equal(one.points.at, other.points.at)


def test_memory_does_not_grow_with_the_clip(observer, monkeypatch):
    monkeypatch.setattr("affordant.interaction.observer._REMEMBERED", 8)
    pictures = cycle(frames([path((0, 300, 200), (3, 330, 200), (6, 300, 200))], [BOX]))
    used = []

    def stills():
        for number, picture in enumerate(islice(pictures, 30)):
            used.append(tracemalloc.get_traced_memory()[0])
            yield Still(number, number / 10, picture, None)

    tracemalloc.start()
    try:
        assert not list(observer.in_views(look_at(stills(), observer.find_hands), Seen()))
    finally:
        tracemalloc.stop()
    assert used[-1] < 1.1 * used[14]
