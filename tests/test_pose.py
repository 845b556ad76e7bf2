import numpy as np

from affordant.structures.pose import pose_of, quaternion_of


def test_a_quaternion_survives_the_way_through_a_matrix():
    half_turns = np.c_[np.eye(3), np.zeros(3)]
    for quaternion in [*np.random.default_rng(0).normal(size=(200, 4)), *half_turns]:
        back = quaternion_of(pose_of((0, 0, 0), quaternion))
        assert abs(np.dot(back, quaternion)) / np.linalg.norm(quaternion) > 1 - 1e-12
        assert back[3] >= 0


def test_a_quarter_turn_about_z_takes_x_to_y():
    assert np.allclose(pose_of((1, 2, 3), (0, 0, 1, 1)) @ (1, 0, 0, 1), (1, 3, 3, 1))
