import numpy as np

from affordant.io import sample
from affordant.io.cameras import parse_camera
from affordant.io.depth import read_depth


def test_the_sample_frame_shows_a_flat_table_at_its_stated_distance():
    camera = parse_camera(sample.TABLE_CAMERA.read_bytes(), "camera.json")
    depth, _ = read_depth(sample.TABLE_DEPTH, camera.depth_unit)
    assert sample.table().shape == (*depth.shape, 3) == (*camera.size[::-1], 3)
    down, tilt = (np.arange(len(depth))[:, None] - camera.cy) / camera.fy, np.radians(50)
    heights = 0.73 * np.sin(tilt) - depth * (np.sin(tilt) + down * np.cos(tilt))
    assert heights.min() > -0.002
    assert 0.7 < (heights < 0.002).mean() < 0.9
