"""The simulator that stands in for SOR3D."""

import numpy as np
import pytest

pytest.importorskip("cv2")
pytest.importorskip("embreex")

from tabletop.objects import PAIRS
from tabletop.recordings import Recording
from tabletop.scoring import contact_error
from tabletop.sensor import CAMERA
from two_recordings import DARK

from affordant.interaction.separation import HAND, OBJECT
from affordant.io.clips import SOR3D_AFFORDANCES, SOR3D_OBJECTS


def test_the_simulator_has_the_papers_pairs():
    assert len(set(PAIRS)) == 54
    assert [set(names) for names in zip(*PAIRS, strict=True)] == [set(SOR3D_OBJECTS), set(SOR3D_AFFORDANCES)]


def test_no_label_leaks_through_position_length_or_colour():
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score

    recordings = [Recording(subject, *pair) for subject in range(12) for pair in PAIRS]
    features = [[*r.take.place, r.take.heading, r.take.frames, *r.paints["part 0"], *r.cloth] for r in recordings]
    for labels in ([each.name for each in recordings], [each.affordance for each in recordings]):
        accuracy = cross_val_score(RandomForestClassifier(30, random_state=0), features, labels, cv=3).mean()
        assert accuracy < np.unique(labels, return_counts=True)[1].max() / len(labels) + 0.04


def test_the_simulators_flow_and_contacts_are_true():
    frames = [truth for *_, truth in DARK.frames(0)]
    lifted = sum(np.median(each.flow[each.labels[each.labels > 0] == OBJECT], axis=0) for each in frames)
    assert np.linalg.norm(lifted) == pytest.approx(0.16 * DARK.take.vigour, abs=1e-3)
    touch = frames[DARK.take.touch_frame]
    hand = (CAMERA.ray_grid(CAMERA.size) * touch.depth[..., None])[touch.labels == HAND]
    assert np.linalg.norm(hand[:, None] - DARK.contacts(0), axis=2).min() < 0.01


def test_a_3d_point_lies_on_the_simulated_object():
    assert contact_error(DARK, 0) < 0.005
