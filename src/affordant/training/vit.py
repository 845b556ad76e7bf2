"""DINOv2 in PyTorch, for tuning: the network of `runtime/vit_graph.py`, with the same weights' names."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats

_HEAD_WIDTH = 64
_LINEAR = re.compile(r"blocks\.\d+\.(attn\.(qkv|proj)|mlp\.fc[12])\.weight")


def choose_blocks(weights: Mapping[str, Floats], blocks: Sequence[int]) -> dict[str, Floats]:
    """A shallower network's weights. `blocks` count from 1."""
    chosen = {name: values for name, values in weights.items() if not name.startswith(("blocks.", "norm."))}
    for new, old in enumerate(blocks):
        prefix = f"blocks.{old - 1}."
        chosen |= {f"blocks.{new}.{k.removeprefix(prefix)}": v for k, v in weights.items() if k.startswith(prefix)}
    return chosen


class Vit(nn.Module):
    """Standardised pictures (batch x 3 x height x width) -> for each tap, batch x tokens x width of unit variance.

    With a `rank`, the blocks' matrices stay fixed and learn an update of that rank (LoRA, Hu et al., 2022); their
    vectors learn in full. Without, everything learns.
    """

    def __init__(self, weights: Mapping[str, Floats], taps: Sequence[int], rank: int = 0) -> None:
        super().__init__()
        self.taps, self.ranges = taps, dict[str, Tensor]()
        self.is_measuring = False  # keep each linear layer's largest inputs in `ranges`
        self.values = nn.ParameterDict()
        for name, array in weights.items():
            if name.endswith(".range") or name.startswith("norm."):
                continue
            self._add(name, torch.tensor(array), learns=not rank or (array.ndim == 1 and name.startswith("blocks.")))
            if rank and _LINEAR.fullmatch(name):
                self._add(f"{name}.up", torch.zeros(len(array), rank), learns=True)
                self._add(f"{name}.down", torch.randn(rank, array.shape[1]) * array.shape[1] ** -0.5, learns=True)

    def learnt(self) -> dict[str, Floats]:
        """What `pack_weights` stores."""
        learnt = {name.replace("/", "."): value for name, value in self.values.items() if value.requires_grad}
        ranges = {f"{name}.range": value for name, value in self.ranges.items()}
        return {name: value.detach().float().cpu().numpy() for name, value in (learnt | ranges).items()}

    def restore(self, learnt: Mapping[str, Floats]) -> None:
        for name, value in self.values.items():
            if value.requires_grad:
                value.data.copy_(torch.tensor(learnt[name.replace("/", ".")]))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        patches = functional.conv2d(pictures, self._get("patch_embed.proj.weight"), stride=PATCH)
        learnt = self._get("pos_embed")
        side = round(learnt.shape[1] ** 0.5)
        grid = learnt.transpose(1, 2).unflatten(2, (side, side))
        positions = functional.interpolate(grid, patches.shape[2:], mode="bicubic", antialias=True)
        placed = (patches + positions).flatten(2).transpose(1, 2) + self._get("patch_embed.proj.bias")
        whole = torch.cat([self._get("cls_token"), self._get("reg_token")], dim=1).expand(len(pictures), -1, -1)
        tokens, tapped = torch.cat([whole, placed], dim=1), []
        for index in range(max(self.taps)):
            block = f"blocks.{index}"
            split = self._linear(self._norm(tokens, f"{block}.norm1"), f"{block}.attn.qkv")
            queries, keys, values = split.unflatten(2, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
            tokens = tokens + self._linear(mixed, f"{block}.attn.proj", f"{block}.ls1.gamma")
            hidden = functional.gelu(self._linear(self._norm(tokens, f"{block}.norm2"), f"{block}.mlp.fc1"))
            tokens = tokens + self._linear(hidden, f"{block}.mlp.fc2", f"{block}.ls2.gamma")
            if index + 1 in self.taps:
                tapped.append(functional.layer_norm(tokens, tokens.shape[2:], eps=1e-6))
        return tapped

    def _linear(self, inputs: Tensor, name: str, gain: str | None = None) -> Tensor:
        if self.is_measuring:
            largest = inputs.abs().amax((0, 1)).float()
            self.ranges[name] = torch.maximum(largest, self.ranges.get(name, largest))
        matrix, bias = self._get(f"{name}.weight"), self._get(f"{name}.bias")
        if f"{name}.weight.up".replace(".", "/") in self.values:
            matrix = matrix + self._get(f"{name}.weight.up") @ self._get(f"{name}.weight.down")
        if gain:
            matrix, bias = matrix * self._get(gain)[:, None], bias * self._get(gain)
        return functional.linear(inputs, matrix, bias)

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(
            tokens, tokens.shape[2:], self._get(f"{name}.weight"), self._get(f"{name}.bias"), 1e-6
        )

    def _add(self, name: str, value: Tensor, learns: bool) -> None:
        self.values[name.replace(".", "/")] = nn.Parameter(value, learns)

    def _get(self, name: str) -> Tensor:
        return self.values[name.replace(".", "/")]
