"""Backbones as the published methods use them: a photo in, a map of features out."""

from typing import Any

import torch
from torch import Tensor, nn

from affordant.errors import UsageError
from affordant.runtime.encoder import BLOCKS, WIDTHS, EncoderSpec
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.training.pretrained import pretrained, standardise

_BACKBONES = (*WIDTHS, "resnet50", "resnet18", "vgg16", "deit-small")


class Trunk(nn.Module):
    """`middle` then `last`; erasing methods cut in between the two.

    `middle` takes batch x size x size x 3 of uint8, or the cached features of a frozen backbone. Both give
    batch x channels x rows x columns. With `width`, a trained 1 x 1 convolution narrows a frozen backbone's features.
    """

    def __init__(self, backbone: str, size: int, frozen: bool, width: int, stack_conv5: bool = False) -> None:
        super().__init__()
        if backbone not in _BACKBONES:
            raise UsageError(f"unknown backbone {backbone!r}; known: {', '.join(_BACKBONES)}")
        if backbone in WIDTHS and not frozen:
            raise UsageError(f"{backbone} runs as a fixed int8 graph and can't be fine-tuned; set frozen=true")
        if width and not frozen:
            raise UsageError("width narrows a frozen backbone; set width=0 to fine-tune")
        self.frozen, self.grid = frozen, size // PATCH
        self.encoder = EncoderSpec.of(backbone, (BLOCKS,)) if backbone in WIDTHS else None
        self.body: nn.Module = nn.Identity()
        self.last: nn.Module = nn.Identity()
        if self.encoder:
            middle = last = WIDTHS[backbone]
        else:
            self.body, self.last, middle, last = _split(backbone, size, stack_conv5)
        if frozen:
            self.body, self.last, middle = nn.Sequential(self.body, self.last), nn.Identity(), last
            self.body.requires_grad_(False)
        self.narrow = conv_block(middle, width, 1) if width else nn.Identity()
        self.middle_channels, self.channels = width or middle, width or last

    def middle(self, inputs: Tensor) -> Tensor:
        if self.encoder:
            patches = inputs[:, -(self.grid**2) :].unflatten(1, (self.grid, self.grid))
            features = patches.permute(0, 3, 1, 2).float() * TOKEN_STEP
        else:
            features = self.body(standardise(inputs)) if inputs.dtype == torch.uint8 else inputs.float()
        return self.narrow(features)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.last(self.middle(inputs))

    def train(self, mode: bool = True) -> "Trunk":
        super().train(mode)
        self.body.train(mode and not self.frozen)
        return self


def conv_block(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.BatchNorm2d(outputs), nn.ReLU())


def _split(backbone: str, size: int, stack_conv5: bool) -> tuple[nn.Module, nn.Module, int, int]:
    """The layers before and after the cut, and their channels. Every backbone ends at stride 16."""
    network = pretrained(backbone)
    if backbone == "deit-small":
        network.set_input_size((size, size))
        return _AttentiveTransformer(network), nn.Identity(), network.embed_dim + 1, network.embed_dim + 1
    if backbone == "vgg16":
        stages, conv5 = network.features[:23], network.features[23:30]  # without the last pooling
        return (stages, _Stacked(conv5), 512, 5 * 512) if stack_conv5 else (stages, conv5, 512, 512)
    # The authors' code drops the third stage's stride.
    for layer in network.layer3[0].modules():
        if isinstance(layer, nn.Conv2d):
            layer.stride = (1, 1)
    names = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3")
    stages = nn.Sequential(*(getattr(network, name) for name in names))
    return stages, network.layer4, network.num_features // 2, network.num_features


class _Stacked(nn.Module):
    """Five maps from within VGG's last stage, stacked, as DeepGaze II reads them."""

    def __init__(self, conv5: nn.Sequential) -> None:
        super().__init__()
        self.pool, self.convolutions = conv5[0], conv5[1::2]

    def forward(self, features: Tensor) -> Tensor:
        first = self.convolutions[0](self.pool(features))
        second = self.convolutions[1](first.relu()).relu()
        third = self.convolutions[2](second)
        return torch.cat([first, first.relu(), second, third, third.relu()], dim=1)


class _AttentiveTransformer(nn.Module):
    """A ViT's patch tokens as a map, plus one channel: the class token's attention, summed over the blocks."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        network.reset_classifier(0)
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        network = self.network
        tokens = network._pos_embed(network.patch_embed(images))
        attention = []
        for block in network.blocks:
            heads = block.attn.qkv(block.norm1(tokens)).unflatten(2, (3, block.attn.num_heads, -1))
            queries, keys, values = heads.permute(2, 0, 3, 1, 4)
            weights = (queries @ keys.mT * block.attn.scale).softmax(-1)
            tokens = tokens + block.attn.proj((weights @ values).transpose(1, 2).flatten(2))
            tokens = tokens + block.mlp(block.norm2(tokens))
            attention.append(weights[:, :, 0].mean(1))
        stacked = torch.cat([network.norm(tokens), torch.stack(attention).sum(0)[..., None]], dim=2)
        return stacked[:, 1:].mT.unflatten(2, network.patch_embed.grid_size)
