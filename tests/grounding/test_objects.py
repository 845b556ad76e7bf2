"""How objects' places are shaped, and joined into the whole photo's."""

import numpy as np
import pytest

from affordant.grounding import predictor
from affordant.io import sample
from affordant.structures.affordance import SURVEY_HEAT, Affordance, Joined
from affordant.structures.window import Window


def test_decoding_a_few_boxes_at_a_time_changes_nothing(fast, monkeypatch):
    model = fast.predictor
    embedding = model.embed(model.read(sample.table()))
    boxes = np.tile(embedding.detected["boxes"][:4], (2, 1)) * np.float32([1] * 4 + [0.99] * 4)[:, None]
    together = model.decode(embedding, boxes)
    monkeypatch.setattr(predictor, "_BOXES_AT_ONCE", 3)
    apart = model.decode(embedding, boxes)
    assert apart.candidates.kept.sum() == 4  # each twin is in another chunk
    for one, other in zip((*together[:2], *together.candidates), (*apart[:2], *apart.candidates), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


def test_a_saucer_is_held_by_its_rim(shipped, coffee):
    (plate, *_) = shipped.ground(coffee).find("plate")
    left, top, right, bottom = plate.box
    rows, columns = np.indices(plate.mask.shape)
    radii = np.hypot((2 * columns - left - right) / (right - left), (2 * rows - top - bottom) / (bottom - top))
    x, y = plate["hold"].point
    assert plate["hold"].present
    assert plate.mask[y, x]
    assert np.average(radii, weights=plate["hold"].heatmap) > radii[plate.mask].mean() + 0.05


@pytest.mark.parametrize("box", [(0, 0, 200, 100), (10, 5, 190, 95)])
def test_the_survey_gives_heat_to_a_place_that_no_object_has_but_never_the_point(box):
    survey = np.full((10, 20), 1e-9, np.float32)
    survey[2:8, 12:18] = 1
    found = Affordance("open", 0.9, True, np.ones((4, 4), np.float32), Window((200, 100), (20, 20, 60, 60)), object=1)
    alone, joined = (Joined.of(((1.0, found),), 0.9, Window((200, 100), box), each) for each in (None, survey))
    assert (joined.point, len(joined.regions)) == (alone.point, 1)
    assert joined.heatmap[joined.point[::-1]] == 1
    assert (joined.heatmap - alone.heatmap)[:, 100:].sum() == pytest.approx(
        SURVEY_HEAT * (box[2] - box[0]) * (box[3] - box[1]), rel=0.05
    )
