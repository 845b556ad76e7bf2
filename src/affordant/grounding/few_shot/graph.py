"""Lessons as an ONNX stage after the base network, so that a taught model runs and exports like any other."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.grounding.few_shot.lesson import Lesson, channel_gains
from affordant.runtime.encoder import WIDTHS
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import from_text
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP

# The log odds that a photo offers the action: these times the discriminant's peak and the likeness of what lies
# under it to the nearest example, plus a constant. Fitted over many draws of one to five examples.
_PEAK, _LIKENESS, _PRIOR = 2.1, 7.5, -4.0

_TEXT = """
lessons (int8[1, ?, ?] features, float[1, ?, ?, ?] maps, float[1, ?] evidence)
     => (float[1, ?, ?, ?] new_maps, float[1, ?] new_evidence) {
    kept = Slice(features, first, ends, last_two)
    patches = Cast<to = 1>(kept)
    projected = MatMul(patches, weights)
    by_patch = Add(projected, biases)
    response = Transpose<perm = [0, 2, 1]>(by_patch)
    HEAT

    sharpened = Mul(response, sharpness)
    attention = Softmax(sharpened)
    pooled = MatMul(attention, patches)
    last_tap = Slice(pooled, tap_start, end, last)
    under_peak = LpNormalization(last_tap)
    column = Unsqueeze(under_peak, last)
    cosines = MatMul(parts, column)
    likeness = ReduceMax(cosines, last_two)
    peak = ReduceMax(square, last_two)
    by_peak = Mul(peak, peak_weight)
    by_likeness = Mul(likeness, likeness_weight)
    odds = Sum(by_peak, by_likeness, prior)

    # Where the photo is unlike the examples, an action that the base knew stays the base's.
    all_maps = Pad(maps, added, , one)
    all_evidence = Pad(evidence, added, never, one)
    old_raw = Gather<axis = 1>(all_maps, places)
    old_floor = ReduceMin(old_raw, last_two)
    old = Sub(old_raw, old_floor)
    old_top = ReduceMax(old, last_two)
    safe_top = Max(old_top, tiny)
    old_scaled = Div(old, safe_top)
    flat_evidence = Gather<axis = 1>(all_evidence, places)
    old_evidence = Unsqueeze(flat_evidence, last_two)
    sloped = Mul(old_evidence, slope)
    old_odds = Add(sloped, offset)
    old_chance = Sigmoid(old_odds)
    old_share = Mul(old_scaled, old_chance)
    taught_odds = Exp(odds)
    taught_share = Mul(heat, taught_odds)
    blended = Add(old_share, taught_share)

    centred_odds = Sub(odds, offset)
    taught_evidence = Div(centred_odds, slope)
    stronger = Max(taught_evidence, old_evidence)
    flat_stronger = Squeeze(stronger, last_two)
    new_maps = ScatterND(all_maps, slots, blended)
    new_evidence = ScatterND(all_evidence, slots, flat_stronger)
}
"""


def lesson_graph(
    lessons: Mapping[str, Lesson], labels: Sequence[str], base: ModelConfig, map_shape: tuple[int, ...]
) -> onnx.ModelProto:
    """`labels` are the base's, and then the new ones."""
    assert base.encoder
    gains, width, side = channel_gains(base.encoder), WIDTHS[base.encoder.backbone], base.preprocessing.size // PATCH
    weights, biases = zip(*(lesson.discriminant() for lesson in lessons.values()), strict=True)
    most = max(len(lesson.parts) for lesson in lessons.values())
    parts = np.stack([np.resize(lesson.parts[:, -width:], (most, width)) for lesson in lessons.values()])
    places = [labels.index(action) for action in lessons]
    end = np.iinfo(np.int64).max
    return from_text(
        _TEXT.replace("HEAT", heat.TEXT),
        **heat.constants(side, map_shape, steepness=9.0, shoulder=2.0),
        first=[-side * side, -len(gains)],
        ends=[end, end],
        tap_start=[-width],
        end=[end],
        one=[1],
        last=[-1],
        weights=(np.array(weights) * gains * TOKEN_STEP).T,
        biases=biases,
        sharpness=4.0,
        parts=parts / np.linalg.norm(parts, axis=2, keepdims=True),
        peak_weight=_PEAK,
        likeness_weight=_LIKENESS,
        prior=_PRIOR,
        added=[0, len(labels) - len(base.labels)],
        never=-1e6,
        places=places,
        slots=[[[0, place] for place in places]],
        slope=base.calibration.slope,
        offset=base.calibration.offset,
    )
