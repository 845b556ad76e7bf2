"""An encoder's weights by timm's names: a published backbone's, or a tuned encoder's as a model folder stores them.

A tuned encoder's file holds only what differs from its backbone:
- `NAME`: a replacement.
- `NAME.up` and `NAME.down`: matrices whose product is added to the backbone's `NAME`. They are int8, with each
  row's step in `NAME.up.steps` and `NAME.down.steps`.
- `LAYER.range`: the largest input of each linear layer, by channel, from which int8's scales follow.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, load_file, save

from affordant.errors import ModelError
from affordant.runtime.backbones import weights_path
from affordant.structures.arrays import Floats


def read_weights(backbone: str, ranges_folder: Path, tuned: bytes | None = None) -> dict[str, Floats]:
    weights = load_file(weights_path(backbone))
    if tuned is None:
        ranges = load_file(ranges_folder / f"{backbone}.safetensors")
        return weights | {f"{name}.range": values.astype(np.float32) for name, values in ranges.items()}
    try:
        weights |= unpack_weights(tuned)
        for name in [name.removesuffix(".up") for name in weights if name.endswith(".up")]:
            weights[name] = weights[name] + weights[f"{name}.up"] @ weights[f"{name}.down"]
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"the model's encoder weights can't be used ({error})") from error
    return weights


def unpack_weights(tuned: bytes) -> dict[str, Floats]:
    stored = {name: values.astype(np.float32) for name, values in load(tuned).items()}
    for name in [name.removesuffix(".steps") for name in stored if name.endswith(".steps")]:
        stored[name] *= stored.pop(f"{name}.steps")
    return stored


def pack_weights(weights: Mapping[str, Floats]) -> bytes:
    """The file that `read_weights` takes as `tuned`."""
    stored: dict[str, NDArray[Any]] = {}
    for name, values in weights.items():
        if values.ndim > 1:
            steps = np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-12) / np.float32(127)
            stored |= {name: np.round(values / steps).astype(np.int8), f"{name}.steps": steps}
        else:
            stored[name] = values.astype(np.float16)
    return save({name: np.ascontiguousarray(values) for name, values in stored.items()})
