"""What a picture of objects shows, on made-up results."""

from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affordant.drawing.labels import place_label
from affordant.io.images import read_photo
from affordant.structures.affordance import Affordance
from affordant.structures.boxes import intersections
from affordant.structures.grounding import Grounding, Scene
from affordant.structures.layers import action_colours, object_layers, outlines
from affordant.structures.mask import Mask
from affordant.structures.object import Object
from affordant.structures.window import Window

SIZE = 640, 480
# Each action's score and cell. Carrying is where holding is.
OFFERS = {"carry": (0.99, 2, 2), "pour": (0.9, 12, 12), "stir": (0.8, 2, 12), "hold": (0.6, 2, 2), "ride": (0.1, 8, 8)}
PHOTO = read_photo(np.full((480, 640, 3), 90, np.uint8))


def thing(id, offers=OFFERS):
    left, top = 10 + 125 * ((id - 1) % 5), 20 + 150 * ((id - 1) // 5)
    box = left, top, left + 100, top + 100

    def make(window, action):
        (score, row, column), grid = offers[action], np.zeros((16, 16), np.float32)
        grid[row : row + 3, column : column + 3] = 1
        return Affordance(action, score, score > 0.5, grid, window, object=id)

    extent = Mask(SIZE, box, np.pad(np.ones((14, 14), np.float32), 1))
    return Object(id, "cup", 0.9, box, extent, list(offers), partial(make, Window(SIZE, box)))


def shown(objects, named=(), taught=()):
    return [(each.label.split()[0], each.colour) for each in object_layers(objects, list(OFFERS), named, taught, SIZE)]


def actions(*arguments, **options):
    return [action for action, _ in shown(*arguments, **options)]


def test_main_actions_are_few_and_at_distinct_places():
    many = [thing(id) for id in range(1, 16)]
    assert actions(many[:1]) == ["hold", "pour", "stir"]
    assert actions(many) == ["hold", "pour"] * 15
    assert actions(many, taught=["stir"]) == ["stir", "hold"] * 15
    assert actions(many, named=["carry", "ride"]) == ["carry"] * 15


def test_an_action_keeps_its_colour_whatever_else_is_present():
    colours = dict(shown([thing(1)]))
    assert dict(shown([thing(1, OFFERS | {"hold": (0.1, 2, 2), "pour": (0.1, 2, 2)})]))["stir"] == colours["stir"]
    assert len(set(colours.values())) == 3


def test_no_other_action_has_the_colour_of_hold_or_open():
    colours = action_colours([f"action {number}" for number in range(40)], ["taught"])
    assert [*colours.values()].count(colours["hold"]) == [*colours.values()].count(colours["open"]) == 1


def test_chosen_objects_are_drawn_alone():
    objects = thing(1), thing(15)
    result = Grounding(PHOTO, Window.of(PHOTO), list(OFFERS), objects[0].__getitem__, Scene(objects, {}))

    def halves(picture):
        return [bool((half != 90).any()) for half in np.hsplit(np.asarray(picture), 2)]

    assert halves(result.plot()) == halves(result.plot("grasp")) == [True, True]
    assert halves(result.plot(objects=objects[1])) == [False, True]
    result.chosen = [objects[0]]
    assert halves(result.plot()) == [True, False]
    result.chosen = []
    assert halves(result.plot()) == [False, False]
    assert result.plot(objects=objects, max_side=3).size == (3, 2)


@given(st.integers(0, 999))
def test_the_labels_of_fifteen_objects_cover_neither_each_other_nor_the_edge(seed):
    taken = np.empty((0, 4))
    for point in np.random.default_rng(seed).random((45, 1, 2)) * SIZE:
        taken = np.vstack([taken, place_label(point, (50, 15), SIZE, 11, taken)[1]])
    np.testing.assert_array_equal(intersections(taken, taken), np.eye(45) * 50 * 15)
    assert (intersections(taken, (0, 0, *SIZE)) == 50 * 15).all()


def test_namesakes_are_told_apart_by_their_ids():
    objects = [thing(id) for id in (1, 2, 3)]
    objects[0].name, objects[1].name, objects[2].name = "cup", "bowl", "cup"
    assert [each[0] for each in outlines(objects, Window.of(PHOTO), SIZE)] == ["cup 1", "bowl", "cup 3"]
