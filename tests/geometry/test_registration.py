import numpy as np
import pytest

pytest.importorskip("embreex")

from tabletop.scoring import chessboard_errors

from affordant.geometry.registration import colour_to_depth, depth_to_colour
from affordant.structures.camera import Camera, DepthSensor

IDENTITY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
# The colour camera has three times the resolution and sits 10 cm to the right.
CAMERA = Camera(300, 300, 149.5, 119.5, depth_sensor=DepthSensor(Camera(100, 100, 49.5, 39.5), IDENTITY, (-0.1, 0, 0)))
DEPTH = np.full((80, 100), 2, np.float32)
DEPTH[30:50, 40:60] = 0.5  # a card before a wall: it shifts by 20 depth pixels, and the wall by 5


@pytest.mark.parametrize("reduce", [False, True])
def test_the_wall_never_shows_through_the_card_and_its_shadow_stays_empty(reduce):
    aligned, view = depth_to_colour(DEPTH, CAMERA, (300, 240), reduce=reduce)
    scale = view.size[0] / 100

    def columns(start, end):
        return aligned[round(31 * scale) : round(49 * scale), round(start * scale) : round(end * scale)]

    assert (columns(20.5, 39.5) == 0.5).all()
    assert np.isnan(columns(41, 54)).all()
    assert (columns(0, 19) == 2).all() and (columns(56, 94) == 2).all()


def test_the_cards_colour_is_not_pasted_on_the_wall_behind_it():
    colour = np.full((240, 300, 3), 200, np.uint8)
    colour[90:150, 60:120] = (255, 0, 0)
    registered, seen = colour_to_depth(colour, DEPTH, CAMERA)
    np.testing.assert_array_equal(registered[..., 0] == 255, DEPTH == 0.5)
    assert not seen[30:50, 25:40].any() and not seen[:, :5].any()
    assert seen[:, 60:].all() and seen[:28, 5:].all()


@pytest.mark.parametrize("shot", ["0000", "0045", "0090"])
def test_real_chessboard_corners_land_on_each_other(shared, shot):
    assert chessboard_errors(shared / "rgbd" / "kinect2-calibration", shot).mean() < 3.5
