"""The saliency branch of EgoGaze (Huang et al., ECCV 2018): an encoder and decoder, with a cross-entropy that
weighs each pixel by its nearness to the gaze. A still has no optical flow and no earlier fixation, so the temporal
stream and the attention transition are left out.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.grounding_paper.backbones import conv_block
from affordant.methods.grounding_paper.base import LAPTOP, PublishedSettings, SaliencyMethod
from affordant.training.loop import Batch
from affordant.training.settings import Count


@dataclass(frozen=True, kw_only=True)
class Settings(PublishedSettings):
    hidden: Count = 512
    decoder: tuple[Count, ...] = (2, 3, 3, 2, 2)  # convolutions at each scale; the map doubles in between


class EgoGaze(SaliencyMethod):
    presets: ClassVar = {
        "laptop": replace(Settings(**LAPTOP), above_mean=False, epochs=15, batch_size=8, decoder=(2, 1, 1)),
        "paper": Settings(backbone="vgg16"),
    }

    def __init__(self, settings: Settings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.map_side = settings.size // 16 * 2 ** (len(settings.decoder) - 1)
        self.decoder = conv_block(self.trunk.channels, settings.hidden)
        channels = settings.hidden
        for scale, convolutions in enumerate(settings.decoder):
            if scale:
                self.decoder.append(nn.Upsample(scale_factor=2))
            for _ in range(convolutions):
                narrower = max(1, settings.hidden >> max(0, scale - 1))
                convolution = nn.Conv2d(channels, narrower, 3, padding=1)
                nn.init.kaiming_normal_(convolution.weight)  # twelve layers without batch norm
                self.decoder.extend([convolution, nn.ReLU()])
                channels = narrower
        self.decoder.append(nn.Conv2d(channels, 1, 1))

    def logits(self, inputs: Tensor) -> Tensor:
        return functional.interpolate(self.decoder(self.trunk(inputs)).float(), self.map_side, mode="bilinear")

    def loss(self, batch: Batch) -> Tensor:
        truth = batch["map"]
        return functional.binary_cross_entropy_with_logits(self.logits(batch["photo"])[:, 0], truth, nearness(truth))

    def saliency(self, inputs: Tensor) -> Tensor:
        return self.logits(inputs).sigmoid()


def nearness(truth: Tensor) -> Tensor:
    """side / (1 + distance to the gaze), where the gaze is the middle of the map's highest cells."""
    side = truth.shape[-1]
    cells = torch.cartesian_prod(*[torch.arange(side, device=truth.device).float()] * 2)
    highest = (truth >= 0.99 * truth.amax((1, 2), keepdim=True)).flatten(1)[..., None]
    gaze = (highest * cells).sum(1) / highest.sum(1)
    return (side / (1 + (cells - gaze[:, None]).norm(dim=2))).view_as(truth)
