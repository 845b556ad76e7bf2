from affordant import Camera
from affordant.io import sample
from affordant.io.depth import read_depth
from affordant.io.poses import read_pose
from affordant.structures.pose import moved


def test_the_sample_frames_table_is_level_in_the_robots_frame():
    camera = Camera.load(sample.TABLE_CAMERA)
    depth, _ = read_depth(sample.TABLE_DEPTH, camera.depth_unit)
    assert sample.table().shape == (*depth.shape, 3) == (*camera.size[::-1], 3)
    heights = moved(read_pose(sample.TABLE_POSE).matrix, camera.ray_grid(camera.size) * depth[..., None])[..., 2]
    assert heights.min() > -0.002
    assert 0.7 < (heights < 0.002).mean() < 0.9
