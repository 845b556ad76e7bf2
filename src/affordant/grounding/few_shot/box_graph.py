"""Taught actions as an ONNX stage after a network that decodes K boxes: each box gets its own map and logit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.grounding.box_heat import Boxes
from affordant.grounding.few_shot.graph import (
    SHARPNESS,
    SHOULDER,
    as_columns,
    best_match,
    discriminants,
    responses,
    with_taught,
)
from affordant.grounding.few_shot.loans import borrow, loans_of
from affordant.grounding.few_shot.support import SupportSet, channel_gains
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Value, op
from affordant.structures.arrays import Floats

AGREEMENT = 0.7  # see `with_taught`. The base's maps are finer than the patches.
STEEPNESS = 6.0  # see `Boxes.heat`
KNOWN_LOGIT = 1.0  # the most that a known action's is raised to, or the taught object would outrank all beside it
LEAST_RISE = 0.3  # where the part is all of the object, a smaller difference is noise


class Cues(NamedTuple):
    """How like the examples each box is: K x taught actions x 1 x 1."""

    peak: Value  # the discriminant's, on the object
    part: Value  # the cosine of what lies under that peak to the nearest prototype
    appearance: Value  # the cosine of the object's mean patch to that of the nearest example's object
    kind: Value  # the overlap of the base's probabilities of names with the nearest example's
    known: Value  # the same without "no known kind", since two things that the base can't name need not be alike


@dataclass(frozen=True)
class BoxFitted:
    """The constants that depend on the model's features. `benchmarks/teaching.py refit` prints them."""

    # The logit that an object offers the action: a weight for each of `Cues`, and a constant.
    weights: tuple[float, ...] = (0.9, 8.1, 5.0, 3.5, 3.5)
    prior: float = -13.0
    # For an action that the base knew, its answer stays as it is below this logit, and below this `kind`.
    gate_opens: float = -0.4
    gate_width: float = 1.5
    least_kind: float = 0.76
    # A place on no object is found from this likeness: its `part` + `unboxed_peak_weight` * (`peak` - 1). The level is
    # higher by `unboxed_caution` times the share of the examples in which the detector did find the object.
    unboxed_peak_weight: float = 0.4
    unboxed_level: float = 0.38
    unboxed_caution: float = 0.45
    # An object has a taught name from this likeness: its `appearance` + `name_kind_weight` * (`kind` - 1).
    name_kind_weight: float = 0.2
    name_level: float = 0.7


BOX_FITTED = BoxFitted()


def box_arrays(sets: Collection[SupportSet], base: ModelConfig) -> dict[str, Floats]:
    """All that `box_graph` reads of the examples, by its inputs' names."""
    assert base.encoder
    (weights, biases), width = discriminants(sets, base.encoder), base.encoder.width
    owners = [np.vstack([each.owners for each in own.summaries if each.prototype.any()]) for own in sets]
    parts, appearances, kinds = np.split(as_columns(owners), [width, 2 * width], axis=1)
    likenesses = {"parts": parts, "appearances": appearances, "kinds": kinds}
    return {"weights": weights, "biases": biases, "loans": np.array([*map(loans_of, sets)]), **likenesses}


def box_graph(taught: Sequence[str], labels: Sequence[str], base: ModelConfig, fitted: BoxFitted) -> onnx.ModelProto:
    """`labels` are the base's, and then the new ones. It also gives `cues`, as K x taught actions x cues."""
    assert base.encoder
    assert base.objects
    boxes, width = Boxes.begin("few_shot"), base.encoder.width
    patches = boxes.stage.patches(len(channel_gains(base.encoder)))
    weights, biases, loans, parts, appearances, kinds = heat.float_inputs(
        boxes.graph, weights=2, biases=1, loans=2, parts=3, appearances=3, kinds=3
    )
    response, last_tap = responses(patches, weights, biases), patches.slice(2, -width)
    borrowed = borrow(boxes.stage, loans, base)
    maps, peak = boxes.heat(response, STEEPNESS, SHOULDER, LEAST_RISE, borrowed.maps)
    under_peak = op("Softmax", response * SHARPNESS + op("Log", boxes.cover)) @ last_tap
    (appearance, kind), is_named = describe(boxes, width), np.arange(1 + len(base.objects.names)) > 0
    cues = Cues(
        peak,
        best_match(heat.unit(under_peak), parts),
        best_match(appearance, appearances),
        best_match(kind, kinds),
        best_match(kind * is_named, kinds),
    )
    stacked = op("Concat", *cues, axis=3)
    logits = stacked @ np.reshape(fitted.weights, (-1, 1)) + fitted.prior
    gate = op("Clip", (logits - fitted.gate_opens) / fitted.gate_width, 0.0, 1.0)
    gate *= op("Clip", (cues.kind - fitted.least_kind) * 10, 0.0, 1.0)
    logits = op("Min", logits, np.reshape([KNOWN_LOGIT if x in base.labels else 99.0 for x in taught], (-1, 1, 1)))
    boxes.graph.output("cues", op("Squeeze", stacked, [2]), (None, len(taught), len(cues)))
    return with_taught(boxes.stage, taught, labels, base, maps * borrowed.heights, logits, gate, AGREEMENT)


def describe(boxes: Boxes, width: int) -> tuple[Value, Value]:
    """Each object's appearance and kind, as K x 1 x channels and K x 1 x (1 + names), to be compared by cosines."""
    return heat.unit(boxes.cover @ boxes.stage.patches(width)), op("Unsqueeze", op("Sqrt", boxes.names), [1])


def description_graph(width: int) -> onnx.ModelProto:
    """`describe`, for the examples."""
    boxes = Boxes.begin("description")
    for name, value in zip(("appearance", "kind"), describe(boxes, width), strict=True):
        boxes.graph.output(name, op("Squeeze", value, [1]), (None, None))
    return boxes.graph.model()
