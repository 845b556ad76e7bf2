"""A stage that adds a box round a taught place that no object offers, for things that the detector misses.

The box is an object of no known kind, with that one action. It comes after all others, so theirs stay as they are.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.grounding.box_heat import Boxes
from affordant.grounding.few_shot.box_graph import LEAST_RISE, BoxFitted
from affordant.grounding.few_shot.graph import SHARPNESS, SHOULDER, STEEPNESS, nearest, responses
from affordant.grounding.few_shot.support import SupportSet, channel_gains
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Value, op

_NEAR = 4.0  # patches: the standard deviation of how far round the peak its place is sought
_BOX, _WINDOW = (1.7, 0.5), (2.4, 1.5)  # half their sides: so many standard deviations of the place, plus patches
_NEVER = -40.0  # the logit of every other action
_LOGITS_PER_LIKENESS = 15.0


def unboxed_graph(
    sets: Mapping[str, SupportSet], labels: Sequence[str], base: ModelConfig, fitted: BoxFitted
) -> onnx.ModelProto:
    """One more row in every output for each of `sets` whose place is found. It also gives their `likeness`."""
    assert base.encoder
    boxes, calibration = Boxes.begin("unboxed"), base.calibration
    stage, graph, width = boxes.stage, boxes.graph, base.encoder.width
    corners, scores, kept = boxes.judged()
    patches = stage.patches(len(channel_gains(base.encoder)))
    counts = graph.vector(stage.patch_columns, stage.patch_rows).astype(np.float32)
    index = heat.indices(stage.patch_rows * stage.patch_columns).reshape(-1, 1)
    row = index / stage.patch_columns
    places = op("Concat", index - row * stage.patch_columns, row, axis=1).astype(np.float32) + 0.5  # patches x (x, y)
    starts, ends = (op("Unsqueeze", boxes.windows.slice(1, at, at + 2) * counts, [1]) for at in (0, 2))
    inside = op("Greater", op("Min", places - starts, ends - places), -0.5).astype(np.float32).reduce("Min", 2)
    ones, last_score = boxes.masks.slice(0, 0, 1) * 0 + 1, 0.99 * op("Where", kept, scores, 0.6).reduce("Min", 0)
    unnamed = op("Equal", heat.indices(boxes.names.size(1)), 0).astype(np.float32).reshape(1, -1)

    fields = ("maps", "evidence", "boxes", "windows", "scores", "names", "masks", "kept")
    rows = [(stage.maps, stage.logits, corners, boxes.windows, scores, boxes.names, boxes.masks, kept)]
    likenesses, is_used = [], [op("Greater", scores, -1.0)]
    for action, support in sets.items():
        label, response = labels.index(action), responses(patches, {action: support}, base.encoder)
        chance = op("Sigmoid", stage.logits.slice(1, label, label + 1) * calibration.slope + calibration.offset)
        offers = op("And", op("Greater", chance, calibration.threshold), kept.reshape(-1, 1)).astype(np.float32)
        free = response.reshape(-1, 1) - 9 * (inside * offers.reshape(-1, 1, 1)).reduce("Max", 0, keepdims=False)
        peak, away = free.reduce("Max", 0), places - op("Gather", places, op("ArgMax", free, axis=0, keepdims=False))
        near = heat.gaussian(away.reduce("L2", 1) / _NEAR)
        under_peak = (op("Exp", SHARPNESS * (free - peak)) * near).reshape(1, 1, -1) @ patches.slice(2, -width)
        part = nearest(under_peak, [support.prototypes], width).reshape(1)
        likenesses.append(part + fitted.unboxed_peak_weight * (op("Min", peak.reshape(1), 1.0) - 1))
        level = fitted.unboxed_level + fitted.unboxed_caution * (1 - support.missed_share)
        logit = (likenesses[-1] - level) * _LOGITS_PER_LIKENESS
        is_used.append(op("Greater", op("Sigmoid", logit), calibration.threshold))

        box, window = _round(places, (op("Relu", free - peak / 2) + heat.TINY) * near, counts)
        own, _ = Boxes.of(stage, window, ones, unnamed).heat(response, STEEPNESS, SHOULDER, LEAST_RISE)
        is_own = np.arange(len(labels)) == label
        logits = (op("Where", [is_own], logit, _NEVER) - calibration.offset) / calibration.slope
        mask, maps = op("Sqrt", op("Squeeze", own, [1])), own * np.ones((len(labels), 1, 1))
        rows.append((maps, logits, box, window, last_score, unnamed, mask, is_used[-1]))

    used = op("NonZero", op("Concat", *is_used, axis=0)).reshape(-1)
    for name, values, rank in zip(fields, zip(*rows, strict=True), (4, 2, 2, 2, 1, 2, 3, 1), strict=True):
        graph.output(f"new_{name}", op("Gather", op("Concat", *values, axis=0), used), (None,) * rank)
    graph.output("likeness", op("Concat", *likenesses, axis=0), (len(sets),))
    return graph.model()


def _round(places: Value, weights: Value, counts: Value) -> list[Value]:
    """A box and a window, each 1 x 4 fractions, round patches x 1 `weights`."""
    weights /= weights.reduce("Sum", 0)
    middle = (weights * places).reduce("Sum", 0)
    spread = op("Sqrt", (weights * (places - middle) * (places - middle)).reduce("Sum", 0))
    halves = (deviations * spread + margin for deviations, margin in (_BOX, _WINDOW))
    return [op("Clip", op("Concat", (middle - x) / counts, (middle + x) / counts, axis=1), 0.0, 1.0) for x in halves]
