import numpy as np
import pytest

pytest.importorskip("scipy")

from affordant.recognition.histograms import Views
from affordant.recognition.limbs import LIMB_GROUPS, describe_limbs, vary_gesture

TIME = np.linspace(0, 1, 18)
CIRCLE = np.column_stack([np.cos(2 * np.pi * TIME), np.sin(2 * np.pi * TIME)])
SWIPE = np.column_stack([1 - 2 * TIME, np.zeros(18)])


def body(path, centre=(32, 24), size=8):
    """A still trunk, and a hand that follows the path in front of it in all frames but the first and last."""
    random = np.random.default_rng(0)
    trunk, hand = random.uniform((28, 14, 38), (36, 58, 39), (400, 3)), random.uniform(-1.5, 1.5, (40, 3))
    frames = [trunk, *(np.vstack([trunk, hand + np.append(centre + size * place, 22)]) for place in path), trunk]
    return np.repeat(np.arange(20), list(map(len, frames))), np.vstack(frames).astype(np.float32)


def describe(frame, cells):
    return describe_limbs(frame, cells, Views(frame, cells))


@pytest.mark.parametrize("group", ["stroke_turns", "stroke_shape", "local_flow"])
def test_a_circle_is_a_circle_wherever_and_however_large(group):
    circle = describe(*body(CIRCLE))[group]
    moved, swipe, reverse = (
        np.linalg.norm(describe(*each)[group] - circle)
        for each in (body(CIRCLE, (39, 30), 6), body(SWIPE), body(CIRCLE[::-1]))
    )
    assert moved < 0.7 * min(swipe, reverse)


@pytest.mark.parametrize("seed", range(6))
def test_dropped_frames_stray_points_and_stillness_give_finite_features(seed):
    random = np.random.default_rng(seed)
    frame = np.sort(random.choice(random.choice(20, seed * 3 + 1), (1, 5, 300)[seed % 3]))
    cells = random.normal(32, (0, 40)[seed % 2], (len(frame), 3)).astype(np.float32)
    expected = {name: values.shape for name, values in describe(*body(SWIPE)).items()}
    for groups in (describe(frame, cells), describe(*vary_gesture(frame, cells, random))):
        assert tuple(groups) == LIMB_GROUPS
        assert {name: values.shape for name, values in groups.items() if np.isfinite(values).all()} == expected
