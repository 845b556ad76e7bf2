"""SigLIP's picture tower (Zhai et al., 2023) as an ONNX graph, straight from its weights and without PyTorch."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open

from affordant.runtime.compute import Precision
from affordant.runtime.graphs import Value, op
from affordant.runtime.transformer import HEAD_WIDTH, TransformerGraph
from affordant.structures.arrays import Floats

_TOWER = "vision_model."
_TIMM_NAMES = {
    r"encoder\.layers": "blocks",
    r"layer_norm(\d)": r"norm\1",
    r"self_attn\.out_proj": "attn.proj",
    r"head\.layernorm": "head.norm2",
}


def read_tower(path: Path) -> dict[str, Floats]:
    """The picture tower's weights in a file of `transformers`, with its blocks under timm's names."""
    weights = {}
    with safe_open(path, "np") as file:
        for stored in (name for name in file.keys() if name.startswith(_TOWER)):  # noqa: SIM118 - it is no dict
            name = stored.removeprefix(_TOWER)
            for theirs, ours in _TIMM_NAMES.items():
                name = re.sub(theirs, ours, name)
            weights[name] = file.get_tensor(stored)
    for name in [name for name in weights if ".q_proj." in name]:
        thirds = [weights.pop(name.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        weights[name.replace("self_attn.q_proj", "attn.qkv")] = np.concatenate(thirds)
    return weights


class SiglipGraph(TransformerGraph):
    """`image` (pictures x side x side x 3, RGB uint8) -> `vectors` (pictures x channels, of length 1)."""

    def __init__(self, weights: Mapping[str, Floats], precision: Precision, portable: bool) -> None:
        super().__init__("siglip", weights, precision, portable)
        tokens = self._embed().astype(self._float)
        for index in range(sum(name.endswith(".norm1.bias") for name in weights)):
            tokens = self._block(tokens, index)
        pooled = self._pool(self._norm(tokens, "post_layernorm", np.ones(self._width, np.float32)))
        vectors = (pooled + self._mlp(pooled, "head")).astype(np.float32).reshape(0, -1)
        self._graph.output("vectors", vectors / vectors.reduce("L2", 1), ("pictures", self._width))

    def _embed(self) -> Value:
        kernel = self._weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0) / 127.5
        learnt = self._weights["embeddings.position_embedding.weight"]
        count, patch = round(len(learnt) ** 0.5), len(kernel)
        image = self._graph.input("image", np.uint8, ("pictures", count * patch, count * patch, 3))
        patches = image.reshape(0, count, patch, count, patch * 3).transpose(0, 1, 3, 2, 4).reshape(0, count**2, -1)
        placed = learnt + self._weights["embeddings.patch_embedding.bias"]
        return (patches.astype(np.float32) - 127.5) @ kernel.reshape(-1, self._width) + placed

    def _pool(self, tokens: Value) -> Value:
        """Attention from one learnt query. That folds into the keys, and the values are projected after the mixing."""
        heads, weights = self._width // HEAD_WIDTH, self._weights
        queries, keys, values = weights["head.attention.in_proj_weight"].reshape(3, heads, HEAD_WIDTH, -1)
        query_bias, _, value_bias = weights["head.attention.in_proj_bias"].reshape(3, heads, HEAD_WIDTH)
        query = (queries @ weights["head.probe"].ravel() + query_bias) * HEAD_WIDTH**-0.5
        shares = op("Softmax", (tokens @ np.einsum("hq,hqc->ch", query, keys)).transpose(0, 2, 1))
        mixed = (shares @ tokens).reshape(0, heads, 1, -1) @ values.transpose(0, 2, 1) + value_bias[:, None]
        matrix, bias = (weights[f"head.attention.out_proj.{each}"] for each in ("weight", "bias"))
        return mixed.reshape(0, 1, -1) @ matrix.T + bias
