"""The shipped models and teaching, on real photos. Each floor is some way under what the benchmarks measure."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scenes import CUPS_HELD_BY_THE_BODY

from affordant import Marked
from affordant.datasets import read_dataset
from affordant.grounding.metrics import SIDE, score_map, to_scoring_size, truth_region
from affordant.io.images import read_photo


@pytest.fixture(scope="module")
def select(shared):
    dataset = read_dataset(shared / "grounding")

    def select(split, action=None, kind=None):
        return [e for e in dataset.annotated(split) if action in (None, e.action) and kind in (None, e.object)]

    return select


@cache
def truth(example):
    return to_scoring_size(example.annotation.render(read_photo(example.photo, min_side=1).size), "averaged")


def is_on(result, action, example):
    x, y = (np.divide(result[action].point, result.size) * SIDE).astype(int)
    return truth_region(truth(example))[y, x]


def hits(model, action, examples):
    return np.array([is_on(model.ground(each.photo), action, each) for each in examples])


def clicks(examples, action):
    """One on each mask, as near to its centre as it allows."""
    for example in examples[:5]:
        places = np.argwhere(truth(example) > 0.9 * truth(example).max())[:, ::-1]
        place = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
        yield Marked(example.photo, action, points=[(place + 0.5) / SIDE * read_photo(example.photo, min_side=1).size])


def cups_by_the_handle(select):
    return [each for each in select("train", "hold", "cup") if each.photo.stem not in CUPS_HELD_BY_THE_BODY]


def test_a_shipped_model_is_far_better_than_a_guess(shipped, select):
    """A Gaussian at the centre has a KLD of 3.2 and a hit of 0.21."""
    rows = []
    for example in select("val")[::2]:
        result = shipped.ground(example.photo)
        found = result[example.action]
        rows.append(
            (score_map(found.heatmap, truth(example)).kld, is_on(result, example.action, example), found.present)
        )
    kld, hit, present = np.mean(rows, axis=0)
    assert kld < 1.5
    assert hit > 0.65
    assert present > 0.7


def test_five_clicks_teach_a_new_action(fast, select):
    model = fast.teach(clicks(select("train", "cut_with"), "slice"))
    assert hits(model, "slice", select("test", "cut_with", "knife")).mean() > 0.7
    assert not any(model.ground(each.photo)["slice"].present for each in select("val", "sit_on"))


def test_teaching_cups_loses_at_most_one_in_fifty_on_other_objects(fast, select):
    model = fast.teach(clicks(select("train", "hold", "cup"), "hold"))
    others = [each for split in ("val", "test") for each in select(split, "hold") if each.object != "cup"]
    assert hits(fast, "hold", others).sum() - hits(model, "hold", others).sum() <= len(others) / 50


def test_teaching_moves_a_known_action_on_objects_like_the_examples(fast, select):
    model = fast.teach(clicks(select("train", "contain", "wine_glass"), "hold"))  # by the bowl, not the stem
    bowls = select("val", "contain", "wine_glass") + select("test", "contain", "wine_glass")
    assert hits(model, "hold", bowls).mean() >= 0.5 > 0.2 > hits(fast, "hold", bowls).mean()


def test_a_taught_mug_handle_is_absent_from_scenes_with_no_cup(fast, select, shared):
    model = fast.teach(clicks(cups_by_the_handle(select), "hang"))
    assert np.mean([model.ground(each.photo)["hang"].present for each in select("val", "hold", "cup")]) > 0.6
    coco = json.loads((shared / "objects/coco/val.json").read_text())
    (cup,) = (each["id"] for each in coco["categories"] if each["name"] == "cup")
    with_cups = {each["image_id"] for each in coco["annotations"] if each["category_id"] == cup}
    names = [Path(each["file_name"]).name for each in coco["images"] if each["id"] not in with_cups]
    assert np.mean([model.ground(shared / "objects/coco/images" / name)["hang"].present for name in names]) < 0.1
