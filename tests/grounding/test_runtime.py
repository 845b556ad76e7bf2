"""The shipped models, through the public API."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import affordant
from affordant.errors import InputError, UsageError


def test_a_cup_is_held_and_not_cut_with(shipped, coffee):
    result = shipped.ground(coffee)
    assert len(result) == len(shipped.actions) == 24
    assert result["hold"].present
    assert not any(result[action].present for action in ("cut_with", "sit_on", "type_on"))
    x, y = result["hold"].point
    assert 170 < x < 430 and 15 < y < 330  # the cup, or the spoon beside it


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0), (214, 200, 180)])
def test_a_blank_wall_offers_nothing_and_nothing_is_drawn(shipped, colour):
    grain = np.random.default_rng(0).normal(0, 3, (240, 320, 1))
    wall = (np.array(colour) + grain).clip(0, 255).astype(np.uint8)
    result = shipped.ground(wall)
    assert result.offered == []
    np.testing.assert_array_equal(result.plot(), wall)


def test_every_kind_of_source_gives_the_same_result(fast, coffee, tmp_path):
    path = tmp_path / "cup.png"
    Image.fromarray(coffee).save(path)
    expected = fast.ground(coffee)["hold"]
    for source in (path, str(path), path.read_bytes(), Image.open(path), np.asfortranarray(coffee)):
        assert fast.ground(source)["hold"].record() == expected.record()


def test_a_result_depends_on_neither_other_photos_nor_threads(fast, coffee):
    photos = [coffee, 255 - coffee, coffee[::-1], coffee[:100]] * 2
    alone = [affordant.load("fast", threads=1).ground(photo) for photo in photos[:4]] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fast.ground, photos))
    assert [result.records() for result in together] == [result.records() for result in alone]


def test_a_box_finds_a_small_object_in_a_large_photo(fast, coffee):
    scene = np.full((2400, 3200, 3), 180, np.uint8)
    scene[1500:1900, 2000:2600] = coffee
    boxed, alone = fast.ground(scene, box=(2000, 1500, 2600, 1900))["hold"], fast.ground(coffee)["hold"]
    assert np.abs(np.subtract(boxed.point, (2000, 1500)) - alone.point).max() < 20
    assert boxed.heatmap.shape == (2400, 3200)
    assert not boxed.heatmap[:1500].any()


@pytest.mark.parametrize(
    ("box", "error"),
    [
        ((50, 50, 10, 90), UsageError),
        ((1, 2, 3), UsageError),
        ((0, 0, float("nan"), 9), UsageError),
        ((0, 0, float("inf"), 9), UsageError),
        ((700, 0, 800, 90), InputError),
        ((0.1, 0.1, 0.9, 0.9), InputError),
    ],
)
def test_a_wrong_box_is_refused(fast, coffee, box, error):
    with pytest.raises(error, match="box"):
        fast.ground(coffee, box=box)


def test_action_names_are_forgiving_and_unknown_ones_get_help(fast, coffee):
    result = fast.ground(coffee, ["Cut With", "cut-with", "HOLD"])
    assert list(result) == ["cut_with", "hold"]
    assert result["Cut-With"].action == "cut_with"
    assert "pour" not in result
    with pytest.raises(affordant.AffordantError, match=r"nearest is 'hold'.*contain, cut_with"):
        fast.ground(coffee, "hodl")


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3)])
def test_odd_shapes_work(fast, shape):
    result = fast.ground(np.zeros((*shape, 3), np.uint8))
    assert result["hold"].heatmap.shape == shape
    assert result.plot(max_side=500).mode == "RGB"


def test_scissors_are_held_and_cut_with_in_different_places(shipped, shared):
    result = shipped.ground(shared / "awkward" / "reference.png")
    hold, cut = result["hold"], result["cut_with"]
    assert hold.present and cut.present and not result["sit_on"].present
    assert not (hold.regions[0].mask & cut.regions[0].mask).sum() > 0.1 * cut.regions[0].mask.sum()


def test_every_awkward_copy_gives_the_references_point(shipped, shared):
    reference = shipped.ground(shared / "awkward" / "reference.png")
    copies = [path for path in (shared / "awkward" / "same").iterdir() if path.name[0] != "." and path.suffix != ".db"]
    assert len(copies) == 14
    for path in copies:
        result = shipped.ground(path)
        for action in ("hold", "cut_with"):
            distance = np.hypot(*np.subtract(result[action].point, reference[action].point))
            assert distance < 0.03 * np.hypot(*reference.size), (path.name, action)
