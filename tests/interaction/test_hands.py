"""The shipped hand model, and what is built on it, on a simulated clip that is given as plain video."""

import json

import numpy as np
import pytest

pytest.importorskip("embreex")
pytest.importorskip("rosbags")
from puppets import film
from tabletop.recordings import Recording

from affordant.interaction.hand_tracker import find_hands
from affordant.interaction.observer import Observer
from affordant.interaction.separation import HAND, OBJECT
from affordant.io.images import read_photo
from affordant.recognition.prepare import read_streams


def test_it_was_trained_on_the_encoder_that_ships(fast):
    assert fast.config.encoder.tuned.startswith("c5b512c48df8"), "train it again: benchmarks/hands/train.py"


@pytest.fixture(scope="module")
def finder():
    return Observer().find_hands


def test_a_photo_with_nobody_in_it_has_no_hand(finder, coffee):
    assert finder(coffee)[..., 1].max() < 0.5


@pytest.mark.parametrize(("dimmed", "margin"), [(1, 0), (5, 0), (1, 400)], ids=["plain", "dark", "far"])
def test_a_real_glove_is_found(finder, shared, dimmed, margin):
    photo = np.asarray(read_photo(shared / "people/washing_dishes/washing_dishes_042.webp").decoded) // dimmed
    photo = np.pad(photo, ((0, margin // 2), (0, margin), (0, 0)), "edge")
    (hand,) = find_hands(finder(photo), photo.shape[1::-1])
    assert hand.centre == pytest.approx((203, 213), abs=15)


def test_a_video_is_prepared_and_recognised(tmp_path, cli):
    recording = Recording(1, "pitcher", "lift", seed=6, skin=(70, 110, 220))  # a blue glove, in plain view
    colours, _, truth = zip(*list(recording.frames(0))[2::2], strict=True)
    film(tmp_path / "lift.mp4", [each[62:362, 106:406] for each in colours])
    (tmp_path / "clips.csv").write_text("video,affordance\nlift.mp4,lift\n")
    assert cli("prepare", tmp_path / "clips.csv", "--out", tmp_path / "out", "--workers", 1)[0] == 0
    found, wanted = read_streams(tmp_path / "out/lift.mp4").labels[-1], truth[-1].labels[62:362, 106:406]
    for label, least in ((HAND, 0.6), (OBJECT, 0.85)):
        assert ((found == label) & (wanted == label)).sum() > least * ((found == label) | (wanted == label)).sum()

    code, out, _ = cli("recognize", tmp_path / "lift.mp4", tmp_path / "missing.mp4", "--json")
    (interaction,) = json.loads(out)["interactions"]
    assert (code, interaction["action"]) == (1, "hold")
    assert 2 + 2 * interaction["start_frame"] == pytest.approx(recording.take.touch_frame, abs=5)
    assert np.dot(interaction["direction"], (0, -1)) > 0.9
