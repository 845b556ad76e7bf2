import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some

from affordant.errors import InputError
from affordant.io.bags.transforms import StaleTransformError, TransformTree

SECOND = 10**9


def about_z(degrees, x=0.0):
    return x, 0, 0, 0, 0, np.sin(np.radians(degrees) / 2), np.cos(np.radians(degrees) / 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_moving_link_is_interpolated_the_short_way(sign):
    tree = TransformTree("a bag")
    tree.add("base", "arm", (*about_z(120, 4)[:3], *np.multiply(sign, about_z(120)[3:])), 2 * SECOND)
    tree.add("base", "arm", about_z(0), SECOND)
    tree.add("arm", "camera", about_z(0, 1))
    origin = tree.lookup("/camera", "base", SECOND * 5 // 4)[:3, 3]
    np.testing.assert_allclose(origin, (1 + np.cos(np.pi / 6), 0.5, 0), atol=1e-9)
    with pytest.raises(StaleTransformError, match=r"'base' to 'arm' moves, and is 1\.00 s out of date"):
        tree.lookup("camera", "base", 3 * SECOND)


def test_a_fixed_link_on_tf_holds_at_any_time():
    tree = TransformTree("a bag")
    for stamp in (5, 6):
        tree.add("base", "camera", about_z(0, 2), stamp * SECOND)
    assert tree.lookup("camera", "base", 0)[0, 3] == 2


def test_a_bad_link_spoils_only_the_paths_through_it():
    tree = TransformTree("a bag")
    tree.add("map", "base", (0,) * 7)
    tree.add("base", "camera", about_z(0, 2))
    assert tree.lookup("base", "camera", 0)[0, 3] == -2
    assert tree.lookup("camera", "elsewhere", 0) is None
    with pytest.raises(InputError, match="a bag: the transform from 'map' to 'base' has a zero quaternion"):
        tree.lookup("camera", "map", 0)


def test_old_samples_can_be_forgotten():
    tree = TransformTree("a node", history=2 * SECOND)
    for second in range(10):
        tree.add("base", "arm", about_z(0, second), second * SECOND)
    assert tree.lookup("arm", "base", 15 * SECOND // 2)[0, 3] == 7.5
    with pytest.raises(StaleTransformError):
        tree.lookup("arm", "base", 3 * SECOND)


numbers = some.tuples(*[some.floats(-2, 2)] * 6, some.floats(0.1, 2))


@given(some.lists(some.tuples(some.integers(0, 9), numbers), min_size=2, max_size=6), some.randoms())
def test_lookups_are_rigid_and_compose(links, random):
    tree = TransformTree("a bag")
    for child, (parent, pose) in enumerate(links, 1):
        tree.add(str(parent % child), str(child), pose)
    a, b, c = (str(random.randint(0, len(links))) for _ in range(3))
    pose = tree.lookup(a, c, 0)
    np.testing.assert_allclose(pose, tree.lookup(b, c, 0) @ tree.lookup(a, b, 0), atol=1e-9)
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-9)


def test_a_circle_of_links_ends():
    tree = TransformTree("a bag")
    tree.add("a", "b", about_z(0))
    tree.add("b", "a", about_z(0))
    assert tree.lookup("a", "c", 0) is None
