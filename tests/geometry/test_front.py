"""A chest of drawers, seen from several places. The robot's z is up, and the drawer's front faces along -x."""

import numpy as np
import pytest

from affordant import Affordance, Camera
from affordant.grounding.lifting import AlignedDepth
from affordant.structures.window import Window

CAMERA, SIZE = Camera(300, 300, 160, 120), (320, 240)
CHEST, KNOB = np.array([[0, -0.3, 0], [0.4, 0.3, 0.8]]), np.array([[-0.03, -0.02, 0.745], [0, 0.02, 0.775]])
TIP = np.array([-0.03, 0, 0.76])
EYES = [(-0.6, 0, 0.8), (-0.5, 0.35, 0.9), (-0.35, -0.1, 1.25), (-1.2, -0.4, 1.3)]


def opening(eye, action="open", kind="drawer", noise=0.0, is_shiny=False):
    forward = np.subtract((0, 0.03, 0.78), eye)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 0, 1)) / np.linalg.norm(forward[:2])
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
    rays, depths = CAMERA.ray_grid(SIZE) @ pose[:3, :3].T + 1e-12, []
    for box in (CHEST, KNOB):
        crossings = (box[:, None, None] - eye) / rays
        near, far = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
        depths.append(np.where(near < far, near, 4))
    metres = np.minimum(*depths) + np.random.default_rng(0).normal(0, noise, SIZE[::-1])
    metres[(depths[1] < 4) & is_shiny] = np.nan
    x, y = CAMERA.project((TIP - eye) @ pose[:3, :3])
    heat = np.exp(-((np.arange(320) - x) ** 2 + (np.arange(240)[:, None] - y) ** 2) / 30, dtype=np.float32)
    depth = AlignedDepth(metres.astype(np.float32), CAMERA, SIZE, 1.0).placed(pose)
    return Affordance(action, 1, True, heat / heat.max(), Window(SIZE, (0, 0, *SIZE), depth), kind=kind)


def degrees_off(direction):
    return np.degrees(np.arccos(min(1, -direction[0])))


def test_views_of_one_scene_agree_in_the_robots_frame():
    views = [opening(eye) for eye in EYES[:3]]
    assert all(np.linalg.norm(np.subtract(each.point_3d, TIP)) < 0.0025 for each in views)
    assert all(degrees_off(each.normal) < 5 for each in views[:2])


@pytest.mark.parametrize("eye", EYES)
@pytest.mark.parametrize("is_shiny", [False, True])
def test_the_pull_is_out_of_the_front_and_not_the_top(eye, is_shiny):
    handle = opening(eye, noise=0.002, is_shiny=is_shiny)
    assert degrees_off(handle.pull) < 3
    assert handle.record()["pull"] == handle.record()["regions"][0]["pull"] == pytest.approx(handle.pull, abs=1e-4)


@pytest.mark.parametrize(("action", "kind"), [("open", "bottle"), ("hold", "drawer")])
def test_only_opening_a_front_has_a_pull(action, kind):
    assert "pull" not in opening(EYES[0], action, kind).record()
