"""Stages that add a box round a taught place or a taught thing that the detector misses.

Each adds at most one for an action or a name. It comes after all the others and offers nothing else, so that their
results stay as they are.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx

from affordant.grounding import heat, vocabulary
from affordant.grounding.box_heat import Boxes
from affordant.grounding.few_shot.box_graph import LEAST_RISE, STEEPNESS, BoxFitted, describe
from affordant.grounding.few_shot.graph import (
    SHARPNESS,
    SHOULDER,
    as_columns,
    best_match,
    discriminants,
    nearest,
    responses,
)
from affordant.grounding.few_shot.naming import SURE, Exemplars, name_level
from affordant.grounding.few_shot.support import SupportSet, channel_gains
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Value, op
from affordant.structures.arrays import Floats

_NEAR = 4.0  # patches: the standard deviation of how far round the peak its place is sought
_BOX, _WINDOW = (1.7, 0.3), (2.4, 1.5)  # half their sides: so many standard deviations of the place, plus patches
_MOST_SOUGHT = 64  # views of missed things that each patch is compared with
_LEAST_LIKENESS = 0.88  # of a thing with no box: the best place in any photo is rather like the examples
_NEVER = -40.0  # the logit of an action that the box doesn't offer
_LOGITS_PER_LIKENESS = 15.0
_OUTPUTS = {"maps": 4, "evidence": 2, "boxes": 2, "windows": 2, "scores": 1, "names": 2, "masks": 3, "kept": 1}  # ranks


class _Place(NamedTuple):
    peak: Value  # 1: the response there
    under_peak: Value  # 1 x 1 x patches: weights
    box: Value  # 1 x 4
    own: Boxes  # with this one box
    heat: Value  # 1 x 1 x rows x columns


class _Rows:
    """The network's outputs, and those of the boxes to add."""

    def __init__(self, name: str) -> None:
        self.boxes = boxes = Boxes.begin(name)
        stage, (corners, self.scores, self.kept) = boxes.stage, boxes.judged()
        self._rows = [
            (stage.maps, stage.logits, corners, boxes.windows, self.scores, boxes.names, boxes.masks, self.kept)
        ]
        self._is_used = [op("Greater", self.scores, -1.0)]
        self._counts = boxes.graph.vector(stage.patch_columns, stage.patch_rows).astype(np.float32)
        index = heat.indices(stage.patch_rows * stage.patch_columns).reshape(-1, 1)
        row = index / stage.patch_columns
        self._places = op("Concat", index - row * stage.patch_columns, row, axis=1).astype(np.float32) + 0.5  # (x, y)

    def find(self, response: Value, has_it: Value) -> _Place:
        """The best place of a 1 x 1 x patches `response`, outside the windows of the objects that have it already."""
        boxes, places = self.boxes, self._places
        starts, ends = (op("Unsqueeze", boxes.windows.slice(1, at, at + 2) * self._counts, [1]) for at in (0, 2))
        inside = op("Greater", op("Min", places - starts, ends - places), -0.5).astype(np.float32).reduce("Min", 2)
        taken = inside * op("And", has_it.reshape(-1), self.kept).astype(np.float32).reshape(-1, 1, 1)
        free = op("Where", op("Greater", taken.reduce("Max", 0, keepdims=False), 0.5), -1.0, response.reshape(-1, 1))
        peak, away = free.reduce("Max", 0), places - op("Gather", places, op("ArgMax", free, axis=0, keepdims=False))
        near = heat.gaussian(away.reduce("L2", 1) / _NEAR)
        box, window = self._round((op("Relu", free - peak / 2) + heat.TINY) * near)
        own = Boxes.of(boxes.stage, window, boxes.masks.slice(0, 0, 1) * 0 + 1, boxes.names.slice(0, 0, 1))
        maps, _ = own.heat(response, STEEPNESS, SHOULDER, LEAST_RISE)
        own = Boxes.of(boxes.stage, window, op("Squeeze", maps, [1]), own.names)
        weights = op("Exp", SHARPNESS * (free - peak)) * near * op("Greater", free, -1.0).astype(np.float32)
        return _Place(peak.reshape(1), weights.reshape(1, 1, -1), box, own, maps)

    def add(self, place: _Place, is_found: Value, logits: Value, name: int, score: Value) -> None:
        """`name` counts from 1, and 0 is none."""
        names = op("Equal", heat.indices(self.boxes.names.size(1)), name).astype(np.float32).reshape(1, -1)
        maps = place.heat + 0 * logits.reshape(1, -1, 1, 1)
        self._rows.append((maps, logits, place.box, place.own.windows, score, names, place.own.masks, is_found))
        self._is_used.append(is_found)

    def finish(self) -> onnx.ModelProto:
        graph, used = self.boxes.graph, op("NonZero", op("Concat", *self._is_used, axis=0)).reshape(-1)
        for (name, rank), values in zip(_OUTPUTS.items(), zip(*self._rows, strict=True), strict=True):
            graph.output(f"new_{name}", op("Gather", op("Concat", *values, axis=0), used), (None,) * rank)
        return graph.model()

    def _round(self, weights: Value) -> list[Value]:
        """A box and a window, each 1 x 4 fractions, round patches x 1 `weights`."""
        weights /= weights.reduce("Sum", 0)
        middle = (weights * self._places).reduce("Sum", 0)
        spread = op("Sqrt", (weights * (self._places - middle) * (self._places - middle)).reduce("Sum", 0))
        halves = (deviations * spread + margin for deviations, margin in (_BOX, _WINDOW))
        both = op("Concat", self._counts, self._counts, axis=0)
        return [op("Clip", op("Concat", middle - half, middle + half, axis=1) / both, 0.0, 1.0) for half in halves]


def place_arrays(sets: Collection[SupportSet], base: ModelConfig) -> dict[str, Floats]:
    """All that `unboxed_places` reads of the examples, by its inputs' names."""
    assert base.encoder
    weights, biases = discriminants(sets, base.encoder)
    parts = as_columns([vocabulary.unit(each.prototypes[:, -base.encoder.width :]) for each in sets])
    missed = np.array([each.missed_share for each in sets], np.float32)
    return {"weights": weights, "biases": biases, "parts": parts, "missed_shares": missed}


def unboxed_places(
    taught: Sequence[str], labels: Sequence[str], base: ModelConfig, fitted: BoxFitted
) -> onnx.ModelProto:
    """A place becomes an object of no known kind. The stage also gives each taught action's best `likeness`."""
    assert base.encoder
    rows, calibration, width, likenesses = _Rows("unboxed_places"), base.calibration, base.encoder.width, []
    patches = rows.boxes.stage.patches(len(channel_gains(base.encoder)))
    chances = op("Sigmoid", rows.boxes.stage.logits * calibration.slope + calibration.offset)
    last_score = 0.99 * op("Where", rows.kept, rows.scores, SURE).reduce("Min", 0)
    weights, biases, parts, missed_shares = heat.float_inputs(
        rows.boxes.graph, weights=2, biases=1, parts=3, missed_shares=1
    )
    every_response = responses(patches, weights, biases)
    for at, label in enumerate(map(labels.index, taught)):
        offers = op("Greater", chances.slice(1, label, label + 1), calibration.threshold)
        place = rows.find(every_response.slice(1, at, at + 1), offers)
        part = best_match(heat.unit(place.under_peak @ patches.slice(2, -width)), parts.slice(0, at, at + 1)).reshape(1)
        likenesses.append(part + fitted.unboxed_peak_weight * (op("Min", place.peak, 1.0) - 1))
        level = fitted.unboxed_level + fitted.unboxed_caution * (1 - missed_shares.slice(0, at, at + 1))
        logit = (likenesses[-1] - level) * _LOGITS_PER_LIKENESS
        logits = (
            op("Where", [np.arange(len(labels)) == label], logit, _NEVER) - calibration.offset
        ) / calibration.slope
        rows.add(place, op("Greater", op("Sigmoid", logit), calibration.threshold), logits, 0, last_score)
    rows.boxes.graph.output("likeness", op("Concat", *likenesses, axis=0), (len(taught),))
    return rows.finish()


def unboxed_things(
    sets: Mapping[str, Sequence[Exemplars]], names: Sequence[str], base: ModelConfig, fitted: BoxFitted
) -> onnx.ModelProto:
    """Follows `naming_graph`, and `names` are all that the model then has. A thing is known by its appearance alone."""
    assert base.encoder
    rows, calibration, width = _Rows("unboxed_things"), base.calibration, base.encoder.width
    patches = heat.unit(rows.boxes.stage.patches(width))
    logits = 0 * rows.boxes.stage.logits.slice(0, 0, 1) + (_NEVER - calibration.offset) / calibration.slope
    for name, photos in sets.items():
        number, named = 1 + names.index(name), np.vstack([each.appearances[each.has_name] for each in photos])
        missed = np.vstack([each.appearances[each.is_missed] for each in photos])[-_MOST_SOUGHT:]
        cosines = (patches @ missed.T).reduce("Max", 2).transpose(0, 2, 1)
        lifted = cosines - cosines.reduce("Mean", 2)
        has_name = op("Greater", rows.boxes.names.slice(1, number, number + 1), 0.5)
        place = rows.find(lifted / op("Max", lifted.reduce("Max", 2), heat.TINY), has_name)
        appearance, others = describe(place.own, width)[0], np.vstack([e.appearances[~e.has_name] for e in photos])
        likeness = nearest(appearance, [named], width).reshape(1)
        level = 0 * likeness + max(name_level(photos, fitted), _LEAST_LIKENESS)
        level = op("Max", level, nearest(appearance, [others], width).reshape(1)) if len(others) else level
        is_found = op("And", op("Greater", likeness, level), op("Greater", place.peak, 0.5))
        rows.add(place, is_found, logits, number, 0 * likeness + SURE)
    return rows.finish()
