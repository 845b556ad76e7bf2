import numpy as np
import pytest
from block_scenes import Block, Shot, camera_at
from hypothesis import given, settings
from hypothesis import strategies as st

from affordant import Gripper
from affordant.errors import UsageError
from affordant.structures.pose import pose_of

BAR = Block((0.16, 0.02, 0.015))
DOWN = np.array([0, 0, -1])


def along(block):
    return block.pose[:3, 0]


@settings(max_examples=20)
@given(
    st.floats(0.008, 0.06), st.floats(0.008, 0.09), st.floats(0, 180), st.floats(35, 88), st.sampled_from([0, 0.001])
)
def test_a_bar_is_taken_across_its_width_without_touching_anything(width, height, turn, elevation, noise):
    bar = Block((0.15, width, height), turn=turn)
    shot = Shot([bar], camera_at(elevation), noise=noise)
    grasps = shot.grasps()
    best = grasps[0]
    assert shot.pinches(best) and not shot.hits(best)
    assert abs(best.pose[:3, 1] @ along(bar)) < 0.3
    assert best.thickness == pytest.approx(width, abs=0.009) and best.thickness < best.width <= 0.08
    assert [each.score for each in grasps] == sorted((each.score for each in grasps), reverse=True)
    assert np.linalg.det(best.pose) == pytest.approx(1, abs=1e-5)
    assert pose_of(best.position, best.quaternion) == pytest.approx(best.pose, abs=1e-5)


@pytest.mark.parametrize("name", ["franka", "robotiq-2f-85"])
def test_most_bars_in_clutter_get_a_grasp_and_none_meets_a_neighbour(name):
    gripper, offered = Gripper.named(name), 0
    for rng in map(np.random.default_rng, range(8)):
        places = [(rng.uniform(-0.08, 0.08), side * rng.uniform(0.06, 0.13)) for side in (-1, 1)]
        others = [Block((*rng.uniform(0.03, 0.06, 2), rng.uniform(0.01, 0.12)), x, rng.uniform(0, 90)) for x in places]
        shot = Shot([BAR, *others], camera_at(rng.uniform(55, 85), rng.uniform(0, 360)))
        grasps = shot.grasps(gripper=gripper)
        offered += bool(grasps)
        assert all(shot.pinches(each, gripper) and not shot.hits(each, gripper) for each in grasps[:3])
    assert offered > 4


def test_a_tall_neighbour_moves_the_grasp_to_the_free_end():
    shot = Shot([BAR, Block((0.1, 0.05, 0.12), (-0.04, 0.06))])
    best = shot.grasps()[0]
    assert best.position[0] > 0.02 and not shot.hits(best)


def test_every_grasp_stays_on_the_part():
    handle, head = Block((0.1, 0.02, 0.015), (0.05, 0)), Block((0.1, 0.03, 0.015), (-0.05, 0))
    shot = Shot([handle, head])
    grasps = shot.grasps(part=(0,), whole=(0, 1))
    assert grasps and all(each.position[0] > 0 for each in grasps)


def test_a_hemmed_in_handle_has_no_grasp_though_the_head_is_free():
    walls = [Block((0.14, 0.04, 0.07), (0.06, side * 0.035)) for side in (-1, 1)]
    blocks = [Block((0.07, 0.02, 0.015), (0.06, 0)), Block((0.13, 0.02, 0.015), (-0.04, 0)), *walls]
    shot = Shot(blocks, camera_at(85, 90))
    assert shot.grasps(part=(1,), whole=(0, 1))
    grasps = shot.grasps(part=(0,), whole=(0, 1))
    assert grasps == [] and ("no room" in grasps.reason or "would hit" in grasps.reason)


@pytest.mark.parametrize("fault", ["holes", "reads as the table"])
def test_a_thin_shiny_handle_is_taken_by_its_outline(fault):
    blade = Block((0.14, 0.015, 0.005), turn=30)
    shot = Shot([blade], noise=0.0005)
    shot.depth[shot.ids == 0] = np.nan if fault == "holes" else Shot([]).depth[shot.ids == 0]
    best = shot.grasps()[0]
    assert shot.pinches(best) and not shot.hits(best) and abs(best.pose[:3, 1] @ along(blade)) < 0.3


def test_a_glass_that_the_depth_misses_is_not_taken_for_something_flat():
    shot = Shot([Block((0.06, 0.06, 0.11))])
    shot.depth = Shot([]).depth
    assert "clear or shiny" in shot.grasps().reason


def test_a_shiny_neighbour_with_no_depth_is_in_the_way():
    shot = Shot([Block((0.05, 0.02, 0.012)), *(Block((0.2, 0.06, 0.012), (0, side * 0.046)) for side in (-1, 1))])
    shot.depth[shot.ids > 0] = np.nan
    assert not any(map(shot.hits, shot.grasps()))


def test_a_part_that_is_too_wide_is_refused_with_its_size_and_a_wider_gripper_takes_it():
    shot = Shot([Block((0.13, 0.1, 0.05), turn=20)], noise=0.0005)
    reason = shot.grasps().reason
    assert "opens to 80 mm" in reason and abs(int(reason.split("about ")[1].split()[0]) - 100) < 6
    assert shot.grasps(gripper=Gripper(max_width=0.14))[0].thickness == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_neither_noise_nor_its_hidden_inside_gives_a_wide_block_a_place_to_pinch(seed):
    shot = Shot([Block((0.14, 0.1, 0.07), turn=25 * seed)], camera_at(40), noise=0.002, seed=seed)
    assert "opens to 80 mm" in shot.grasps().reason


def test_the_hand_stays_out_of_what_a_screen_hides():
    screen = Block((0.5, 0.01, 0.118), (0, -0.15))
    assert Shot([BAR], camera_at(40)).grasps()
    shot = Shot([BAR, screen], camera_at(40))
    assert (shot.ids == 0).sum() > 500
    grasps = shot.grasps()
    assert grasps == [] and "doesn't see" in grasps.reason


def test_no_table_is_no_error():
    shot = Shot([Block((0.15, 0.03, 0.03), base=0.02)], table=False)
    assert shot.pinches(shot.grasps()[0])


def test_a_drawers_handle_is_approached_along_its_fronts_normal():
    front, handle = Block((0.5, 0.02, 0.4), (0, 0.04), base=-0.18), Block((0.12, 0.012, 0.012), base=0.014)
    shot = Shot([handle, front], camera_at(15, 20), table=False)
    best = shot.grasps(part=(0,), whole=(0, 1))[0]
    assert shot.pinches(best) and best.pose[:3, 2] @ (0, 1, 0) > 0.95 and abs(best.pose[2, 1]) > 0.95


def test_a_preferred_approach_is_taken_where_it_is_safe_and_only_there():
    post, forward = Shot([Block((0.04, 0.04, 0.16))], camera_at(40, distance=0.7)), np.array([0, 1, 0])
    assert post.grasps()[0].pose[:3, 2] @ DOWN > 0.99
    sideways = post.grasps(approach=(0, 5, 0))[0]
    assert sideways.pose[:3, 2] @ forward > 0.95 and not post.hits(sideways)
    flat = Shot([BAR])
    assert not flat.hits(flat.grasps(approach=forward)[0])


def test_two_views_agree_in_the_robots_frame():
    one, other = (Shot([Block((0.05, 0.025, 0.02))], camera_at(60, bearing)).grasps()[0] for bearing in (0, 140))
    assert np.abs(np.subtract(one.position, other.position))[1:].max() < 0.005
    assert abs(one.pose[:3, 1] @ other.pose[:3, 1]) > 0.97 and one.frame_id == "world"


def test_a_streams_first_grasp_stays_until_the_object_moves_or_something_is_in_its_way():
    anchors = {}
    poses = [Shot([BAR], noise=0.001, seed=seed).grasps(anchors=anchors)[0].pose for seed in range(4)]
    assert all(np.array_equal(each, poses[0]) for each in poses)
    for later in Block(BAR.size, (0, 0.02)), Block(BAR.size, (0, 0.02), turn=25):
        shot = Shot([later])
        best = shot.grasps(anchors=anchors)[0]
        assert abs(np.linalg.solve(later.pose, best.pose[:, 3])[1]) < 0.004
        assert abs(best.pose[:3, 1] @ along(later)) < 0.2
    under_finger = best.pose[:3, 3] + best.pose[:3, 1] * np.sign(best.pose[1, 1]) * (best.width / 2 + 0.008)
    shot = Shot([later, Block((0.02, 0.016, 0.03), tuple(under_finger[:2]), turn=25)])
    assert shot.hits(best) and not shot.hits(shot.grasps(anchors=anchors)[0])


def test_a_part_too_far_for_the_depth_to_show_a_fingers_room_is_refused():
    assert "too coarse" in Shot([Block((0.3, 0.05, 0.05))], camera_at(distance=5)).grasps().reason


def test_no_depth_on_or_round_the_part_is_a_reason():
    shot = Shot([BAR])
    shot.depth[:] = np.nan
    assert "no valid depth" in shot.grasps().reason


@pytest.mark.parametrize("sizes", [{"max_width": 80}, {"max_width": np.nan}, {"palm_width": -1}, {"tip_length": 0.06}])
def test_a_gripper_with_impossible_sizes_is_refused(sizes):
    with pytest.raises(UsageError, match=next(iter(sizes))):
        Gripper(**sizes)


@pytest.mark.parametrize(
    "sizes", [{"max_width": 0.002}, {"max_width": 0.5}, {"finger_width": 0.001}, {"palm_width": 0.001}]
)
def test_a_gripper_of_any_allowed_size_gets_an_answer(sizes):
    grasps = Shot([BAR]).grasps(gripper=Gripper(**sizes))
    assert bool(grasps) == (sizes != {"max_width": 0.002}) != bool(grasps.reason)


@pytest.mark.parametrize("approach", [(0, 0, 0), (1, 2), "down", (np.inf, 0, 0)])
def test_an_approach_that_is_no_direction_is_refused(approach):
    with pytest.raises(UsageError, match="direction"):
        Shot([BAR]).grasps(approach=approach)
