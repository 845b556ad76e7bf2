"""Masks end at steps in depth, on made-up surfaces: a block at 0.6 m, before a wall at 0.8 m."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import affordant
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.objects.parting import part_masks
from affordant.io import sample
from affordant.structures.window import Window

BLOCK, LEAK, HANDLE = np.s_[16:48, 8:36], np.s_[20:34, 36:50], np.s_[40:42, 36:60]


def scene(seed=0):
    mask, metres = np.full((64, 64), 0.02, np.float32), np.full((64, 64), 0.8, np.float32)
    mask[BLOCK], metres[BLOCK] = 0.98, 0.6
    return mask, metres + np.random.default_rng(seed).normal(0, 0.001, (64, 64)).astype(np.float32)


def parted(mask, metres):
    return part_masks(mask[None], metres[None], np.full((1, 2), 0.003, np.float32))[0] > 0.5


@given(st.integers(0, 999), st.booleans(), st.sampled_from([0.6, 0.66, np.nan]))
def test_a_leak_goes_and_a_thin_handle_stays(seed, has_shadow, handle_depth):
    mask, metres = scene(seed)
    mask[LEAK], mask[HANDLE], metres[HANDLE] = 0.7, 0.7, handle_depth
    if has_shadow:
        metres[16:38, 36:38] = np.nan
    result = parted(mask, metres)
    assert (result[BLOCK].all(), result[HANDLE].all(), result[LEAK][:, 2:].any()) == (True, True, False)


@pytest.mark.parametrize("metres", [0.7, np.nan, np.linspace(0.6, 0.66, 64)])
def test_without_a_step_nothing_changes(metres):
    mask, _ = scene()
    mask[HANDLE] = 0.6
    np.testing.assert_array_equal(parted(mask, np.full((64, 64), metres, np.float32)), mask > 0.5)


def test_a_place_on_the_leak_moves_to_the_object(fast):
    predictor, (mask, metres) = fast.predictor, scene()
    photo = predictor.read(sample.table()[:256, :256])
    prediction = predictor.decode(predictor.embed(photo), np.array([[0, 0, 1, 1]], np.float32))
    mask[LEAK], heat = 0.7, np.full((64, 64), 1e-6, np.float32)
    heat[LEAK], heat[30:40, 10:20] = 1, 0.3
    prediction = prediction._replace(
        maps=np.tile(heat, (1, len(fast.actions), 1, 1)), candidates=prediction.candidates._replace(masks=mask[None])
    )
    window = Window.of(photo)
    depth = AlignedDepth.read(photo, metres, affordant.Camera(1200, 1200, 128, 128), None)  # a quarter the size
    flat, lifted = (
        predictor.result(photo, each, prediction, ["hold"], {0: 1}) for each in (window, replace(window, depth=depth))
    )
    assert (flat["hold"].point[0] > 144, flat.objects[0].mask[110, 170]) == (True, True)
    assert (lifted["hold"].point[0] < 80, lifted.objects[0].mask[110, 170]) == (True, False)
