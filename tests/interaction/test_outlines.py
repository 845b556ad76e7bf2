"""Outlines that follow the colour, and hands that end at the wrist, on drawn frames."""

import numpy as np
import pytest

cv2 = pytest.importorskip("cv2")

from affordant.interaction.edges import snapped
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import Frame
from affordant.interaction.wrists import up_to_wrists

FOCAL = 400  # so a pixel is 2 mm at 0.8 m


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def disc(radius):
    return cv2.circle(np.zeros((300, 300), np.uint8), (150, 150), radius, OBJECT, cv2.FILLED)


@pytest.mark.parametrize("measured", [13, 17])
def test_an_outline_moves_to_the_colours_edge(measured):
    colour = np.where(disc(15)[..., None], (200, 40, 40), (60, 60, 60)).astype(np.uint8)
    frame = Frame(colour, np.full((300, 300), 0.8, np.float32))
    assert iou(disc(measured) > 0, disc(15) > 0) < 0.8
    assert iou(snapped(disc(measured), frame) > 0, disc(15) > 0) > 0.95


def test_an_outline_takes_in_no_depth_from_behind_and_stays_where_colour_says_nothing():
    colour = np.where(disc(15)[..., None], (200, 40, 40), (60, 60, 60)).astype(np.uint8)
    depth = np.where(disc(13), 0.8, 1.2).astype(np.float32)
    assert (snapped(disc(13), Frame(colour, depth)) == disc(13)).all()
    assert (snapped(disc(17), Frame(colour * 0 + 90, depth)) == disc(17)).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_hand_ends_at_its_wrist_whatever_its_length_and_heading(seed):
    random = np.random.default_rng(seed)
    heading, length = random.uniform(0, 2 * np.pi), random.uniform(0.11, 0.18)
    x, y = (np.indices((300, 300))[::-1] - 150) * 0.8 / FOCAL
    along, across = x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)
    half = np.interp(along, (0, 0.03, length - 0.04, length, 0.4), (0.02, 0.045, 0.045, 0.026, 0.045))
    limb, body = (along > 0) & (np.abs(across) < half), along < -0.2
    labels = np.where(limb | body, HAND, OBJECT * (np.hypot(along + 0.02, across) < 0.03)).astype(np.uint8)
    assert iou(up_to_wrists(labels, np.full((300, 300), 0.8, np.float32), FOCAL), limb & (along < length)) > 0.87
