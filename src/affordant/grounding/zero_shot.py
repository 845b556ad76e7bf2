"""Zero-shot guesses at where a named part is, as an ONNX stage after the network."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from affordant.errors import UsageError, require_extra
from affordant.files import atomic, cache_folder
from affordant.grounding import heat
from affordant.grounding.metrics import centre_gaussian
from affordant.grounding.predictor import Predictor
from affordant.grounding.vocabulary import spoken
from affordant.runtime.backbones import BACKBONES
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import NETWORK_FILE
from affordant.runtime.graphs import chain, from_bytes, from_text
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats, resize_map
from affordant.structures.names import normalise

# `translator` (see vocabulary.py), and SigLIP's mean vector of the `surroundings`; benchmarks/phrases.py makes it.
WEIGHTS = Path(__file__).parents[1] / "runtime" / "shipped" / "phrases.safetensors"
ENCODER = EncoderSpec.of("dinov2-small", (10, 12))

_TEXT = """
phrases (int8[1, ?, ?] features, float[1, ?, ?, ?] maps, float[1, ?] evidence)
     => (float[1, ?, ?, ?] new_maps, float[1, ?] new_evidence) {
    kept = Slice(features, first, ends, last_two)
    floats = Cast<to = 1>(kept)
    patches = LpNormalization(floats)
    projected = MatMul(patches, translator)
    translated = Add(projected, bias)
    meanings = LpNormalization(translated)
    likeness = MatMul(meanings, directions)

    # Patches that look alike share their scores.
    columns = Transpose<perm = [0, 2, 1]>(patches)
    cosines = MatMul(patches, columns)
    sharpened = Mul(cosines, sharpness)
    affinity = Softmax(sharpened)
    shared = MatMul(affinity, likeness)
    response = Transpose<perm = [0, 2, 1]>(shared)
    HEAT
    guessed = Mul(heat, central)
    new_maps = Concat<axis = 1>(maps, guessed)

    contrast = Squeeze(spread, last_two)
    scaled = Mul(contrast, gain)
    guessed_evidence = Sub(scaled, shift)
    new_evidence = Concat<axis = 1>(evidence, guessed_evidence)
}
"""


def with_parts(model: Predictor, parts: Sequence[str]) -> Predictor:
    prompts = "the {}", "a close-up photo of the {}"
    return with_vectors(model, {normalise(part): vector(spoken(part).removeprefix("the "), *prompts) for part in parts})


def with_vectors(model: Predictor, wanted: Mapping[str, Floats]) -> Predictor:
    """Add a label for each of these places in SigLIP's space."""
    config, encoder = model.config, model.config.encoder
    if config.action_blind or not encoder or replace(encoder, taps=encoder.taps[-2:]) != ENCODER:
        raise UsageError(f"{model.name}: phrases need the features of accurate or fast, and this model has others")
    weights = {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}
    if known := wanted.keys() & set(map(normalise, model.actions)):
        raise UsageError(f"{model.name} already knows {', '.join(sorted(known))} as an action")
    if not wanted:
        return model
    side, translator = config.preprocessing.size // PATCH, weights["translator"]
    rows, columns = model.decode(model.embed(model.read(np.zeros((1, 1, 3), np.uint8)))).maps.shape[1:]
    stage = from_text(
        _TEXT.replace("HEAT", heat.TEXT),
        **heat.constants(side, (rows, columns), steepness=5.5, shoulder=1.0),
        first=[-side * side, 1 - len(translator)],
        ends=[np.iinfo(np.int64).max] * 2,
        translator=translator[:-1],
        bias=translator[-1],
        directions=(np.stack(list(wanted.values())) - weights["surroundings"]).T,
        sharpness=14.0,
        central=resize_map(centre_gaussian(), (columns, rows)) ** 0.3,
        # The score only says how far the peak stands out; a twentieth of a cosine gives even odds.
        gain=40 / config.calibration.slope,
        shift=(2 + config.calibration.offset) / config.calibration.slope,
    )
    network = chain(
        {"model": from_bytes(model.bundle.file(NETWORK_FILE), model.name), "phrases": stage}, ("maps", "evidence")
    )
    return model.derived(
        config=replace(config, labels=(*config.labels, *wanted), zero_shot=(*config.zero_shot, *wanted), teaching=None),
        files={NETWORK_FILE: network.SerializeToString()},
    )


def vector(words: str, *prompts: str) -> Floats:
    """Cached, since PyTorch and the text model take seconds to load."""
    if not words.strip():
        raise UsageError("a phrase needs at least one word")
    texts = [prompt.format(words) for prompt in prompts]
    name = hashlib.sha256(ascii((BACKBONES["siglip"].revision, texts)).encode()).hexdigest()[:32]
    path = cache_folder() / "phrases" / f"{name}.npy"
    if not path.exists():
        vector = _text_model().words(texts).mean(axis=0)
        with atomic(path) as temporary:
            np.save(temporary, vector)
    return np.load(path)


@cache
def _text_model() -> Any:
    require_extra("phrase", "A zero-shot guess", "torch", "transformers", "sentencepiece")
    from affordant.runtime.siglip import Siglip

    return Siglip()
