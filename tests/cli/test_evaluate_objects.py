"""`affordant evaluate` on a dataset of whole objects."""

import json
import shutil

import pytest
from annotation_files import rectangle

import affordant
from affordant.io import sample


@pytest.fixture
def boxed(fast, tmp_path):
    """The model's own knife and bowl, its cup under another name, and a knife where there is none."""
    result = fast.ground(sample.TABLE)
    knife, bowl, cup = (result.find(name)[0].box for name in ("knife", "bowl", "cup"))
    shapes = [("Knives", knife), ("Knives", (0, 0, 30, 30)), ("bowl", cup), ("sprocket", bowl)]
    (tmp_path / "test").mkdir()
    shutil.copy(sample.TABLE, tmp_path / "test/a.jpg")
    (tmp_path / "test/a.json").write_text(json.dumps({"shapes": [rectangle(*each) for each in shapes]}))
    return tmp_path


def means(scores):
    return [each and (each["count"], round(each["mean"], 2)) for each in scores.values()]


def test_boxes_are_scored_as_objects_unasked(boxed):
    (summary,) = affordant.evaluate(boxed, "fast").summaries
    assert means(summary["by_class"]["knives"]) == [(2, 0.5), (2, 0.5), (1, 1)]
    assert means(summary["by_class"]["sprocket"]) == [(1, 1), (1, 0), None]
    assert means(summary["overall"])[:2] == [(3, 0.67), (3, 0.33)]
    assert summary["not_in_overall"] == ["sprocket"]


def test_a_class_can_be_given_one_of_the_models_names(boxed, cli):
    code, out, _ = cli("evaluate", boxed, "--model", "fast", "--label", "sprocket=bowl")
    assert (code, out.splitlines()[2].split()[:3], "knives" in out) == (0, ["overall", "1", "100.0%"], False)
    code, _, err = cli("evaluate", boxed, "--objects", "--model", "centre-gaussian")
    assert code == 2 and "models that know objects" in err
