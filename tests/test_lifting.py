"""The grasp benchmark's referee, against what mechanics and optics say."""

import json

import numpy as np
import pytest

pytest.importorskip("mujoco")

import trimesh
from lifting import hand, stereo
from lifting.consistency import wander
from lifting.dropping import drop, to_world
from lifting.hand import Grasp
from lifting.photography import CAMERA
from lifting.physics import Result, Simulator
from lifting.scenes import click_on
from lifting.search import find_lift
from lifting.solids import Solid, read_solids
from scans.catalogue import Entry, Rod

DOWN, ALONG_Y = np.array([0, 0, -1]), np.array([0, 1, 0])
CUBE = (0.04, 0.04, 0.04)


def block(size=CUBE, mass=0.1, handle=None):
    solid = Solid("block", None, mass, Entry("block", {"handle": handle} if handle else {}), None)
    surface = trimesh.creation.box(size)
    vars(solid).update(surface=surface.subdivide().subdivide().subdivide(), pieces=[surface.vertices])
    return solid


def on_table(*placed):
    """From each solid and its x and y."""
    state = np.array([(x, y, solid.surface.extents[2] / 2, 1, 0, 0, 0) for solid, x, y in placed])
    return Simulator([solid for solid, *_ in placed]), state


def from_above(x=0, y=0, z=0.02, opening=0.08):
    return Grasp.at(np.array([x, y, z]), DOWN, ALONG_Y, opening)


def test_the_hand_has_frankas_sizes():
    palm, *fingers = Grasp(np.eye(4)).corners()
    assert np.abs(np.array(fingers)[..., 1]).min() == pytest.approx(0.04)
    assert np.array(fingers)[..., 2].max() == pytest.approx(0.0095)
    assert palm[:, 2].max() == pytest.approx(0.066 - 0.1034)
    assert from_above(z=0).clear_of_table(0.001).pose[2, 3] == pytest.approx(0.0105)


@pytest.mark.parametrize(
    ("share", "result"), [(0.4, Result.LIFTED), (0.75, Result.SLIPPED_IN_SHAKE), (1.1, Result.SLIPPED_IN_LIFT)]
)
def test_it_holds_what_coulombs_law_allows(share, result):
    """`share` is the weight over the pads' most friction. The shake doubles the load."""
    simulator, state = on_table((block((0.04, 0.04, 0.02), share * 2 * hand.FRICTION * hand.FORCE / 9.81), 0, 0))
    assert simulator.attempt(state, 0, from_above(z=0.02)).result == result


@pytest.mark.parametrize(("thickness", "mass"), [(0.04, 1), (0.002, 0.01)])
def test_a_held_object_neither_creeps_nor_sinks_into_the_pads(thickness, mass):
    simulator, state = on_table((block((0.04, thickness, 0.02), mass), 0, 0))
    assert simulator.attempt(state, 0, from_above(z=0.012)).lifted
    data = simulator.data
    assert data.body("hand").xpos - data.xpos[1] == pytest.approx((0, 0, 0.002), abs=3e-4)
    assert data.qpos[-2:].sum() == pytest.approx(thickness, abs=8e-4)


@pytest.mark.parametrize(
    ("grasp", "result"),
    [
        (from_above(), Result.LIFTED),
        (from_above(y=0.012), Result.LIFTED),  # the first finger pushes it to the middle
        (from_above(z=0.06), Result.CLOSED_ON_NOTHING),
        (from_above(x=0.1, z=0), Result.HIT_TABLE),
        (from_above(opening=0.02), Result.HIT_OBJECT),
        (from_above(y=0.2, opening=0.02), Result.HIT_NEIGHBOUR),
        (from_above(y=0.2), Result.WRONG_OBJECT),
    ],
)
def test_each_failure_has_its_name_and_repeats(grasp, result):
    simulator, state = on_table((block(), 0, 0), (block(), 0, 0.2))
    first, where = simulator.attempt(state, 0, grasp), simulator.data.qpos.copy()
    simulator.attempt(state, 1, from_above(y=0.2))
    assert simulator.attempt(state, 0, grasp) == first
    assert (simulator.data.qpos == where).all()
    assert first.result == result
    assert first.touched == result.startswith("hit")


def test_the_handle_is_judged_by_where_the_fingers_press():
    simulator, state = on_table((block((0.16, 0.02, 0.02), 0.05, Rod((10, 0, 0), (90, 0, 0), 20)), 0, 0))
    outcomes = [simulator.attempt(state, 0, from_above(x, z=0.012)) for x in (0.03, -0.01)]
    assert [(each.lifted, each.by_handle) for each in outcomes] == [(True, True), (True, False)]
    grasp, by_handle = find_lift(simulator, state, 0, True, np.random.default_rng(0))
    assert by_handle
    assert grasp.pose[0, 3] > 0


def test_the_search_rules_out_what_is_too_wide_or_hemmed_in():
    rng, wall = np.random.default_rng(0), block((0.1, 0.1, 0.1))
    assert find_lift(*on_table((wall, 0, 0)), 0, False, rng) is None
    assert find_lift(*on_table((block(), 0, 0), (wall, 0.072, 0), (wall, -0.03, 0.072)), 0, False, rng) is None
    assert find_lift(*on_table((block(), 0, 0)), 0, False, rng)


def test_a_drop_repeats_and_ends_at_rest_on_the_table():
    simulator = Simulator([block((0.1, 0.03, 0.02)) for _ in range(5)])
    state = drop(simulator, np.random.default_rng(1))
    assert (drop(simulator, np.random.default_rng(1)) == state).all()
    lowest = [to_world(simulator.solids[0].surface.vertices, pose)[:, 2].min() for pose in state]
    assert min(lowest) == pytest.approx(0, abs=2e-4)
    assert simulator.settle(state, 1)[:, :3] == pytest.approx(state[:, :3], abs=5e-4)


def test_a_new_scan_is_read_with_its_handle(tmp_path):
    trimesh.creation.torus(0.03, 0.006, 12, 6).export(tmp_path / "ring.obj")
    (tmp_path / "masses.json").write_text("{}")
    with pytest.raises(ValueError, match="no mass for ring"):
        read_solids(tmp_path, tmp_path)
    (tmp_path / "masses.json").write_text('{"ring": 0.05}')
    (tmp_path / "handles.json").write_text(json.dumps({"ring": {"start": [0, 0, 0], "end": [40, 0, 0], "radius": 9}}))
    ring = read_solids(tmp_path, tmp_path)["ring"]
    assert ring.on_handle(np.array([(0.03, 0, 0), (-0.03, 0, 0)])).tolist() == [True, False]


def test_the_sensor_has_a_stereo_cameras_flaws():
    true, metal = np.full((480, 640), 0.9, np.float32), np.zeros((480, 640), bool)
    true[:200, 300:], metal[380:, 300:] = 0.45, True
    first, second = (stereo.measure(true, metal, CAMERA, 7, frame) / 1000 for frame in (0, 1))
    assert (stereo.measure(true, metal, CAMERA, 7) / 1000 == first).all()
    near, far = np.s_[:190, 310:], np.s_[210:370, 60:]
    assert (first[near].mean(), first[far].mean()) == pytest.approx((0.45, 0.9), abs=5e-4)
    assert (first[near].std(), first[far].std()) == pytest.approx(stereo.NOISE * np.square((0.45, 0.9)), rel=0.25)
    assert np.corrcoef(first[far].ravel(), second[far].ravel())[0, 1] == pytest.approx(stereo.FIXED_SHARE, abs=0.15)
    shadow = 615 * stereo.BASELINE * (1 / 0.45 - 1 / 0.9)
    assert (first[:190, 200:310] == 0).sum(axis=1).mean() == pytest.approx(shadow, abs=2)
    assert (first[metal] == 0).mean() == pytest.approx(stereo.METAL_HOLES, abs=0.15)


def test_a_click_is_on_the_object_and_not_in_its_hole():
    mask = np.zeros((60, 80), bool)
    mask[5:50, 5:70], mask[10:45, 10:49] = True, False
    assert click_on(mask)[0] == 59
    assert click_on(mask[:10, :10]) is None


def test_wander_is_between_the_farthest_two_poses():
    turned = Grasp.at(np.array([0, 0, 0.02]), DOWN, np.array([0.5, 0.75**0.5, 0]))
    assert wander([each.pose for each in (turned, from_above(x=0.003), from_above(x=-0.004))]) == pytest.approx((7, 30))
