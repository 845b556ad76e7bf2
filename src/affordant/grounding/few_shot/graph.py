"""Taught actions as an ONNX stage after the base network, so that a taught model runs and exports like any other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from affordant.grounding import heat, vocabulary
from affordant.grounding.few_shot.support import SupportSet, channel_gains
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Operand, Value, op
from affordant.runtime.preprocessing import TOKEN_STEP
from affordant.structures.arrays import Floats

STEEPNESS, SHOULDER = 9.0, 2.0  # see `Stage.heat`
SHARPNESS = 4.0  # of the softmax that pools the patches under the discriminant's peak
BASE_SHARE = 0.4  # the least that stays of the base's map: under the point's level, and enough for a region


@dataclass(frozen=True)
class Fitted:
    """The constants that depend on the encoder's features. `benchmarks/teaching.py refit` prints them.

    `part` is the cosine of what lies under the peak to the nearest prototype, and `scene` that of the class token to
    the nearest example's.
    """

    # The logit that a photo offers the action is peak_weight * peak + part_weight * part + prior.
    peak_weight: float = 2.1
    part_weight: float = 7.5
    prior: float = -4.0
    # An action that the base knew is gated by part + scene_weight * (scene - usual_scene). The scene counts for little,
    # since the objects on one table all share it.
    scene_weight: float = 0.4
    usual_scene: float = 0.4  # between a photo of the same kind of object and one of another
    scene_range: float = 0.25  # to each side
    gate_opens: float = 0.72  # below this the base's answer stays as it is
    gate_width: float = 0.15


FITTED = Fitted()


def few_shot_graph(
    sets: Mapping[str, SupportSet], labels: Sequence[str], base: ModelConfig, fitted: Fitted = FITTED
) -> onnx.ModelProto:
    """`labels` are the base's, and then the new ones. Below, values are 1 x taught actions x ..."""
    assert base.encoder
    gains, width = channel_gains(base.encoder), base.encoder.width
    stage = heat.Stage.begin("few_shot")

    patches = stage.patches(len(gains))
    response = responses(patches, *discriminants(sets.values(), base.encoder))
    taught_maps, _ = stage.heat(response, STEEPNESS, SHOULDER)
    peak = stage.as_grid(response).reduce("Max", 2, 3)
    under_peak = op("Softmax", response * SHARPNESS) @ patches.slice(2, -width)
    part = nearest(under_peak, [each.prototypes for each in sets.values()], width)
    logits = fitted.peak_weight * peak + fitted.part_weight * part + fitted.prior

    class_token = stage.tokens.slice(1, 0, 1).slice(2, -width).astype(np.float32)
    scenes = [np.array([each.scene for each in own.summaries] or [0 * gains]) for own in sets.values()]
    # Examples in format 1 have no class token, so no scene can be called unlike theirs.
    lowest = _by_action([0 if len(each.unnamed) else -fitted.scene_range for each in sets.values()])
    scene = op("Min", op("Max", nearest(class_token, scenes, width) - fitted.usual_scene, lowest), fitted.scene_range)
    gate = op("Clip", (part + fitted.scene_weight * scene - fitted.gate_opens) / fitted.gate_width, 0.0, 1.0)
    return with_taught(stage, list(sets), labels, base, taught_maps, logits, gate)


def discriminants(sets: Iterable[SupportSet], encoder: EncoderSpec) -> tuple[Floats, Floats]:
    """Channels x taught actions weights, for tokens in their steps, and each action's bias."""
    weights, biases = zip(*(each.discriminant for each in sets), strict=True)
    return (np.array(weights) * channel_gains(encoder) * TOKEN_STEP).T.astype(np.float32), np.array(biases, np.float32)


def responses(patches: Value, weights: Operand, biases: Operand) -> Value:
    """Each discriminant on each patch: 1 x taught actions x patches."""
    return (patches @ weights + biases).transpose(0, 2, 1)


def with_taught(
    stage: heat.Stage,
    taught: Sequence[str],
    labels: Sequence[str],
    base: ModelConfig,
    taught_maps: Value,
    logits: Value,
    gate: Value,
    agreement: float = 2.0,
) -> onnx.ModelProto:
    """Ends the stage. An action that the base knew takes the taught map as far as `gate` is open.

    It keeps the base's map if the product of the two, each with a peak of 1, is over `agreement` somewhere.
    """
    calibration, count = base.calibration, stage.maps.size(0)
    taught_logits = (logits - calibration.offset) / calibration.slope
    # A new action has no row in the base's outputs, so it reads the first, and `is_known` then drops what it read.
    places = [base.labels.index(action) if action in base.labels else 0 for action in taught]
    is_known = _by_action([action in base.labels for action in taught]) > 0
    old_maps = op("Gather", stage.maps, places, axis=1)
    old_logits = op("Gather", stage.logits, places, axis=1).reshape(count, -1, 1, 1)
    chance = op("Sigmoid", old_logits * calibration.slope + calibration.offset)
    blend = heat.scaled_maps(old_maps) * chance * (1 - (1 - BASE_SHARE) * gate)
    blend += gate * heat.scaled_maps(taught_maps)
    shared = (heat.scaled_maps(old_maps) * heat.scaled_maps(taught_maps)).reduce("Max", 2, 3)
    moves = op("And", op("Greater", gate, 0.0), op("Less", shared, agreement))
    maps = op("Where", is_known, op("Where", moves, blend, old_maps), taught_maps)
    logits = op("Where", is_known, old_logits + gate * op("Relu", taught_logits - old_logits), taught_logits)

    rows = {label: row for row, label in enumerate([*base.labels, *taught])}  # a taught row replaces the base's
    order = [rows[label] for label in labels]
    return stage.finish(
        op("Gather", op("Concat", stage.maps, maps, axis=1), order, axis=1),
        op("Gather", op("Concat", stage.logits, logits.reshape(count, -1), axis=1), order, axis=1),
    ).model()


def nearest(queries: Value, known: Sequence[Floats], width: int) -> Value:
    """For each action, the highest cosine of its query to the last `width` channels of its `known` rows."""
    return best_match(heat.unit(queries), as_columns([vocabulary.unit(each[:, -width:]) for each in known]))


def as_columns(known: Sequence[Floats]) -> Floats:
    """Each action's rows x channels -> actions x channels x the most rows, with repeats."""
    return np.stack([np.resize(each, (max(map(len, known)), each.shape[1])).T for each in known])


def best_match(queries: Value, columns: Operand) -> Value:
    """The highest product of N x (1 or actions) x channels `queries` with `as_columns`: N x actions x 1 x 1."""
    return (op("Unsqueeze", queries, [2]) @ columns).reduce("Max", 3)


def _by_action(values: Sequence[float]) -> Floats:
    return np.array(values, np.float32).reshape(1, -1, 1, 1)
