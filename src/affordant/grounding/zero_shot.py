"""Zero-shot guesses at where a named part is, as an ONNX stage after the network."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors.numpy import load_file

from affordant.errors import UsageError, require_extra
from affordant.grounding import heat
from affordant.grounding.box_heat import Boxes
from affordant.grounding.predictor import Predictor
from affordant.grounding.vocabulary import spoken
from affordant.runtime.backbones import BACKBONES
from affordant.runtime.cache import cached
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import NETWORK_FILE, Calibration
from affordant.runtime.graphs import Value, chain, from_bytes, op
from affordant.structures.arrays import Floats
from affordant.structures.names import normalise

# `translator` (see vocabulary.py), and SigLIP's mean vector of the `surroundings`; benchmarks/phrases.py makes it.
WEIGHTS = Path(__file__).parents[1] / "runtime" / "shipped" / "phrases.safetensors"
ENCODER = EncoderSpec.of("dinov2-small", (10, 12))

STEEPNESS, SHOULDER = 5.5, 1.0  # see `Stage.heat`
SHARPNESS = 14.0  # of the softmax by which patches that look alike share their scores
CENTRE_WIDTH = 0.456  # the standard deviation of a prior for the photo's middle, as a share of the side
LEAST_RISE = 0.01  # see `Boxes.heat`
EVEN_RISE, LOGITS_PER_COSINE = 0.05, 40.0  # the score only says how far the peak stands out


def with_parts(model: Predictor, parts: Sequence[str]) -> Predictor:
    prompts = "the {}", "a close-up photo of the {}"
    return with_vectors(model, {normalise(part): vector(spoken(part).removeprefix("the "), *prompts) for part in parts})


def with_vectors(model: Predictor, wanted: Mapping[str, Floats]) -> Predictor:
    """Add a label for each of these places in SigLIP's space."""
    config, encoder = model.config, model.config.encoder
    if config.action_blind or not encoder or replace(encoder, taps=encoder.taps[-2:], tuned=ENCODER.tuned) != ENCODER:
        raise UsageError(f"{model.name}: phrases need the features of accurate or fast, and this model has others")
    weights = {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}
    if known := wanted.keys() & set(map(normalise, model.actions)):
        raise UsageError(f"{model.name} already knows {', '.join(sorted(known))} as an action")
    if not wanted:
        return model
    directions = np.stack(list(wanted.values())) - weights["surroundings"]
    stage = (box_graph if config.objects else zero_shot_graph)(weights["translator"], directions, config.calibration)
    network = chain({"model": from_bytes(model.bundle.file(NETWORK_FILE), model.name), "phrases": stage})
    return model.derived(
        config=replace(config, labels=(*config.labels, *wanted), zero_shot=(*config.zero_shot, *wanted), teaching=None),
        files={NETWORK_FILE: network.SerializeToString()},
    )


def zero_shot_graph(translator: Floats, directions: Floats, calibration: Calibration) -> onnx.ModelProto:
    """Appends a map and a logit for each of `directions`, which are phrases x SigLIP's channels."""
    stage = heat.Stage.begin("zero_shot")
    maps, rise = stage.heat(_responses(stage, translator, directions), STEEPNESS, SHOULDER)
    down, across = (heat.gaussian((heat.middles(stage.maps.size(axis)) - 0.5) / CENTRE_WIDTH) for axis in (2, 3))
    return _appended(stage, maps * (down.reshape(-1, 1) * across), rise, calibration)


def box_graph(translator: Floats, directions: Floats, calibration: Calibration) -> onnx.ModelProto:
    """The same for each of K boxes, whose logit falls with its peak from that of the best box."""
    boxes = Boxes.begin("zero_shot")
    response = _responses(boxes.stage, translator, directions)
    maps, peak = boxes.heat(response, STEEPNESS, SHOULDER, LEAST_RISE)
    rise = peak - op("Unsqueeze", response.reduce("Mean", 2), [3])
    best = rise.reduce("Max", 0)
    behind = (best - rise) / op("Max", best, LEAST_RISE) * STEEPNESS  # as far as its heat would be in one map
    return _appended(boxes.stage, maps, best - behind / LOGITS_PER_COSINE, calibration)


def _responses(stage: heat.Stage, translator: Floats, directions: Floats) -> Value:
    """1 x phrases x patches."""
    patches = heat.unit(stage.patches(len(translator) - 1))
    similarity = heat.unit(patches @ translator[:-1] + translator[-1]) @ directions.T
    return (op("Softmax", patches @ patches.transpose(0, 2, 1) * SHARPNESS) @ similarity).transpose(0, 2, 1)


def _appended(stage: heat.Stage, maps: Value, rise: Value, calibration: Calibration) -> onnx.ModelProto:
    logits = ((op("Squeeze", rise, [2, 3]) - EVEN_RISE) * LOGITS_PER_COSINE - calibration.offset) / calibration.slope
    return stage.finish(op("Concat", stage.maps, maps, axis=1), op("Concat", stage.logits, logits, axis=1)).model()


def vector(words: str, *prompts: str) -> Floats:
    """Cached, since PyTorch and the text model take seconds to load."""
    if not words.strip():
        raise UsageError("a phrase needs at least one word")
    texts = [prompt.format(words) for prompt in prompts]
    name = hashlib.sha256(ascii((BACKBONES["siglip"].revision, texts)).encode()).hexdigest()[:32]
    stored = cached(f"phrases/{name}", lambda: _text_model().words(texts).mean(axis=0).astype("<f4").tobytes())
    return np.frombuffer(stored, "<f4")


@cache
def _text_model() -> Any:
    require_extra("phrase", "A zero-shot guess", "torch", "transformers", "sentencepiece")
    from affordant.runtime.siglip import Siglip

    return Siglip()
