"""DeepGaze II (Kümmerer et al., 2016).

Four 1 x 1 convolutions read out fixed features. The result is blurred, a centre bias is added, and a softmax over
the photo makes it a density, trained by maximum likelihood.
"""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.base.grounding import GroundingData
from affordant.methods.grounding_paper.base import LAPTOP, PublishedSettings, SaliencyMethod
from affordant.training.loop import Batch, Samples

_READOUT = (16, 32, 2, 1)
_FIRST_BLUR, _BIAS_BLUR = 0.02, 0.1  # shares of the side


class DeepGazeII(SaliencyMethod):
    presets: ClassVar = {
        "laptop": replace(PublishedSettings(**LAPTOP), width=0, above_mean=False, epochs=15, batch_size=8),
        "paper": PublishedSettings(backbone="vgg16", frozen=True, optimiser="adamw"),
    }
    stack_conv5 = True
    centre_bias: Tensor

    def __init__(self, settings: PublishedSettings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.map_side = settings.size // 8
        widths = pairwise((self.trunk.channels, *_READOUT))
        # A plain ReLU on the two-channel layer often dies at the start.
        layers = [layer for inputs, outputs in widths for layer in (nn.Conv2d(inputs, outputs, 1), nn.LeakyReLU(0.1))]
        self.readout = nn.Sequential(*layers[:-1])
        self.log_sigma = nn.Parameter(torch.tensor(_FIRST_BLUR).log())
        self.register_buffer("centre_bias", torch.zeros(self.map_side, self.map_side))

    def samples(self, data: GroundingData) -> Samples:
        """Also estimates the centre bias: the log of the training maps' smoothed mean density."""
        samples = super().samples(data)
        random = np.random.default_rng(self.settings.seed)
        total = torch.zeros_like(self.centre_bias)
        for index in range(len(samples)):
            total += _density(torch.tensor(samples.draw(index, random)["map"]))
        self.centre_bias = (_density(_blur(total, torch.tensor(_BIAS_BLUR))) + 1e-8).log()
        return samples

    def log_density(self, inputs: Tensor) -> Tensor:
        readout = functional.interpolate(self.readout(self.trunk(inputs)), self.map_side, mode="bilinear")
        logits = _blur(readout, self.log_sigma.exp()).float() + self.centre_bias
        return logits.flatten(2).log_softmax(2).view_as(logits)

    def loss(self, batch: Batch) -> Tensor:
        return -(_density(batch["map"]) * self.log_density(batch["photo"])[:, 0]).sum((1, 2)).mean()

    def saliency(self, inputs: Tensor) -> Tensor:
        return self.log_density(inputs).exp()


def _density(maps: Tensor) -> Tensor:
    return maps / (maps.sum((-2, -1), keepdim=True) + 1e-12)


def _blur(maps: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur, with `sigma` as a share of the side."""
    places = torch.linspace(0, 1, maps.shape[-1], device=maps.device)
    kernel = (-0.5 * ((places[:, None] - places) / sigma).square()).softmax(1)
    return kernel @ maps @ kernel.T
