"""Backbones as the published methods use them: a photo in, a map of features out."""

from typing import Any

import torch
from torch import Tensor, nn

from affordant.errors import UsageError
from affordant.runtime.encoder import BLOCKS, WIDTHS, EncoderSpec
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.training.pretrained import pretrained, standardise

_BACKBONES = (*WIDTHS, "resnet50", "resnet18", "vgg16", "deit-small", "dino-small")
_OBJECT_HEADS = [0, 1, 3]  # of DINO ViT-S/16's last block, as LOCATE chooses them


class Trunk(nn.Module):
    """`middle` then `last`; erasing methods cut in between the two.

    `middle` takes batch x size x size x 3 of uint8, or the cached features of a frozen backbone. Both give
    batch x channels x rows x columns. With `width`, a trained 1 x 1 convolution narrows a frozen backbone's features.
    """

    def __init__(
        self, backbone: str, size: int, frozen: bool, width: int, stack_conv5: bool = False, dilated: bool = False
    ) -> None:
        super().__init__()
        if backbone not in _BACKBONES:
            raise UsageError(f"unknown backbone {backbone!r}; known: {', '.join(_BACKBONES)}")
        if backbone in WIDTHS and not frozen:
            raise UsageError(f"{backbone} runs as a fixed int8 graph and can't be fine-tuned; set frozen=true")
        if width and not frozen:
            raise UsageError("width narrows a frozen backbone; set width=0 to fine-tune")
        if dilated and not backbone.startswith("resnet"):
            raise UsageError(f"only a ResNet can be dilated; set dilated=false for {backbone}")
        self.frozen, self.grid = frozen, size // PATCH
        self.encoder = EncoderSpec.of(backbone, (BLOCKS,)) if backbone in WIDTHS else None
        self.body: nn.Module = nn.Identity()
        self.last: nn.Module = nn.Identity()
        if self.encoder:
            middle = last = WIDTHS[backbone]
        else:
            self.body, self.last, middle, last = _split(backbone, size, stack_conv5, dilated)
        if frozen:
            self.body, self.last, middle = nn.Sequential(self.body, self.last), nn.Identity(), last
            self.body.requires_grad_(False)
        self.narrow = conv_block(middle, width, 1) if width else nn.Identity()
        self.middle_channels, self.channels = width or middle, width or last

    def middle(self, inputs: Tensor) -> Tensor:
        if self.encoder:
            patches = inputs[:, -(self.grid**2) :].unflatten(1, (self.grid, self.grid))
            # bfloat16 holds them exactly, and the narrowing would convert them anyway.
            is_halved = torch.is_autocast_enabled("cpu") and not isinstance(self.narrow, nn.Identity)
            features = patches.permute(0, 3, 1, 2).to(torch.bfloat16 if is_halved else torch.float32) * TOKEN_STEP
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


def _split(backbone: str, size: int, stack_conv5: bool, dilated: bool) -> tuple[nn.Module, nn.Module, int, int]:
    """The layers before and after the cut, and their channels. They end at stride 16, or dilated at 8."""
    network = pretrained(backbone)
    if backbone in ("deit-small", "dino-small"):
        network.set_input_size((size, size))
        reader = _AttentiveTransformer if backbone == "deit-small" else _LastKeys
        return reader(network), nn.Identity(), network.embed_dim + 1, network.embed_dim + 1
    if backbone == "vgg16":
        stages, conv5 = network.features[:23], network.features[23:30]  # without the last pooling
        width = conv5[-2].out_channels
        return (stages, _Stacked(conv5), width, 5 * width) if stack_conv5 else (stages, conv5, width, width)
    # Cross-view-AG's code drops the third stage's stride. Hotspots' drops the fourth's too, and dilates both.
    for stage, dilation in ((network.layer3, 2), (network.layer4, 4)) if dilated else ((network.layer3, 1),):
        for layer in stage[0].modules():
            if isinstance(layer, nn.Conv2d) and layer.stride != (1, 1):
                layer.stride = (1, 1)
                if layer.kernel_size == (3, 3):
                    layer.dilation = layer.padding = (dilation, dilation)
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
            queries, keys, values = _heads(block, tokens)
            weights = (queries @ keys.mT * block.attn.scale).softmax(-1)
            tokens = tokens + block.attn.proj((weights @ values).transpose(1, 2).flatten(2))
            tokens = tokens + block.mlp(block.norm2(tokens))
            attention.append(weights[:, :, 0].mean(1))
        stacked = torch.cat([network.norm(tokens), torch.stack(attention).sum(0)[..., None]], dim=2)
        return stacked[:, 1:].mT.unflatten(2, network.patch_embed.grid_size)


class _LastKeys(_AttentiveTransformer):
    """The keys of a ViT's last block as a map, plus one channel: the share of three heads that attend to a patch."""

    def forward(self, images: Tensor) -> Tensor:
        network = self.network
        tokens = network.blocks[:-1](network._pos_embed(network.patch_embed(images)))
        queries, keys, _ = _heads(network.blocks[-1], tokens)
        scores = queries[:, :, :1] @ keys.mT * network.blocks[-1].attn.scale
        attention = scores.float().softmax(-1)[:, _OBJECT_HEADS, 0, 1:]
        attended = (attention > attention.mean(2, keepdim=True)).float().mean(1, keepdim=True)
        stacked = torch.cat([keys[:, :, 1:].mT.flatten(1, 2).float(), attended], dim=1)
        return stacked.unflatten(2, network.patch_embed.grid_size)


def _heads(block: Any, tokens: Tensor) -> Tensor:
    """Queries, keys and values: 3 x batch x heads x tokens x channels."""
    return block.attn.qkv(block.norm1(tokens)).unflatten(2, (3, block.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
