"""SigLIP's vector of a whole picture, on the encoder's back ends and without PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affordant.runtime.backbones import BACKBONES, weights_path
from affordant.runtime.cache import open_graph
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import RANGES_FOLDER
from affordant.structures.arrays import Floats, Pixels

SIZE = 224
LOGITS_PER_COSINE = 117.3  # as it was trained
RANGES_FILE = RANGES_FOLDER / "siglip.safetensors"
_BUILT_BY = ("siglip_graph.py", "transformer.py", "graphs.py")


class SiglipEncoder:
    def __init__(self, compute: Compute = DEFAULT_COMPUTE) -> None:
        def build(portable: bool) -> bytes:
            from affordant.runtime.siglip_graph import SiglipGraph, read_tower  # importing onnx is slow

            weights = read_tower(weights_path("siglip")) | {
                f"{name}.range": each.astype(np.float32) for name, each in load_file(RANGES_FILE).items()
            }
            return SiglipGraph(weights, compute.arithmetic, portable).model().SerializeToString()

        sources = *map(Path(__file__).with_name, _BUILT_BY), RANGES_FILE
        _, self._graph = open_graph("siglip", BACKBONES["siglip"].revision, sources, compute, build)

    def __call__(self, pictures: Sequence[Pixels]) -> Floats:
        """Each SIZE x SIZE x 3, in RGB -> pictures x channels, of length 1."""
        return np.concatenate([self._graph.run(image=each[None])["vectors"] for each in pictures])
