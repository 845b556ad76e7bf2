"""DINOv2 in PyTorch, for tuning: the network of `runtime/vit_graph.py`, with the same weights' names."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats

_HEAD_WIDTH = 64
_LINEAR = re.compile(r"(attn\.(qkv|proj)|mlp\.fc[12])\.weight")


class Vit(nn.Module):
    """Standardised pictures (batch x 3 x height x width) -> for each tap, batch x tokens x width of unit variance.

    The blocks' matrices stay fixed and learn an update of this `rank` (LoRA, Hu et al., 2022); their vectors learn in
    full. With a rank of 0, nothing learns.
    """

    def __init__(self, weights: Mapping[str, Floats], taps: Sequence[int], rank: int) -> None:
        super().__init__()
        self.taps = taps
        self.stem = _Weights({name: weights[name] for name in weights if not name.startswith("blocks.")}, 0)
        prefixes = (f"blocks.{index}." for index in range(max(taps)))
        self.blocks = nn.ModuleList(
            _Weights({name.removeprefix(p): weights[name] for name in weights if name.startswith(p)}, rank)
            for p in prefixes
        )

    def learnt(self) -> dict[str, nn.Parameter]:
        """By the names that `pack_weights` stores."""
        return {name.replace("/", "."): value for name, value in self.named_parameters() if value.requires_grad}

    def forward(self, pictures: Tensor, ranges: dict[str, Tensor] | None = None) -> list[Tensor]:
        """Each linear layer's largest inputs, by channel, raise those in `ranges`."""
        stem = self.stem.by_name()
        patches = functional.conv2d(pictures, stem["patch_embed.proj.weight"], stem["patch_embed.proj.bias"], PATCH)
        side = round(stem["pos_embed"].shape[1] ** 0.5)
        grid = stem["pos_embed"].transpose(1, 2).unflatten(2, (side, side))
        positions = functional.interpolate(grid, patches.shape[2:], mode="bicubic", antialias=True)
        whole = torch.cat([stem["cls_token"], stem["reg_token"]], dim=1).expand(len(pictures), -1, -1)
        tokens, tapped = torch.cat([whole, (patches + positions).flatten(2).transpose(1, 2)], dim=1), []
        for index, block in enumerate(self.blocks):
            assert isinstance(block, _Weights)
            note = None if ranges is None else partial(_widen, ranges, f"blocks.{index}")
            tokens = _run_block(tokens, block.by_name(), note)
            if index + 1 in self.taps:
                tapped.append(functional.layer_norm(tokens, tokens.shape[2:], eps=1e-6))
        return tapped


def _widen(ranges: dict[str, Tensor], block: str, layer: str, values: Tensor) -> None:
    key, largest = f"{block}.{layer}.range", values.abs().amax((0, 1)).float()
    ranges[key] = torch.maximum(largest, ranges.get(key, largest))


def _run_block(tokens: Tensor, weights: Mapping[str, Tensor], note: Callable[[str, Tensor], None] | None) -> Tensor:
    """`note` gets each linear layer's name and input."""

    def norm(values: Tensor, name: str) -> Tensor:
        return functional.layer_norm(values, values.shape[2:], weights[f"{name}.weight"], weights[f"{name}.bias"], 1e-6)

    def linear(values: Tensor, name: str, gain: str | None = None) -> Tensor:
        if note:
            note(name, values)
        matrix, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if f"{name}.weight.up" in weights:
            matrix = matrix + weights[f"{name}.weight.up"] @ weights[f"{name}.weight.down"]
        if gain:
            matrix, bias = matrix * weights[gain][:, None], bias * weights[gain]
        return functional.linear(values, matrix, bias)

    split = linear(norm(tokens, "norm1"), "attn.qkv")
    queries, keys, values = split.unflatten(2, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
    tokens = tokens + linear(mixed, "attn.proj", "ls1.gamma")
    return tokens + linear(functional.gelu(linear(norm(tokens, "norm2"), "mlp.fc1")), "mlp.fc2", "ls2.gamma")


class _Weights(nn.ParameterDict):
    """A parameter's name can't hold a dot, so each is stored with slashes."""

    def __init__(self, weights: Mapping[str, Floats], rank: int) -> None:
        super().__init__()
        for name, array in weights.items():
            self[key := name.replace(".", "/")] = nn.Parameter(torch.tensor(array), bool(rank) and array.ndim == 1)
            if rank and _LINEAR.fullmatch(name):
                self[f"{key}/up"] = nn.Parameter(torch.zeros(len(array), rank))
                self[f"{key}/down"] = nn.Parameter(torch.randn(rank, array.shape[1]) * array.shape[1] ** -0.5)

    def by_name(self) -> dict[str, Tensor]:
        return {key.replace("/", "."): value for key, value in self.items()}
