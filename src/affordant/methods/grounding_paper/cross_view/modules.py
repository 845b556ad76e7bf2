"""The modules of Luo et al.: AIM's factorisation, the ACP loss, and the classifier that both views share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.grounding_paper.base import CrossViewSettings
from affordant.training.settings import Count, Positive, Share, Weight

EPSILON = 1e-6


@dataclass(frozen=True, kw_only=True)
class AIMSettings(CrossViewSettings):
    aim: bool = True
    acp: bool = True
    channels: Count = 64  # c
    rank: Count = 64  # r
    rounds: Count = 6
    momentum: Share = 0.9  # the old dictionary's share
    unit_update: bool = True  # a batch's mean W is normalised before it joins the old one, so `momentum` is exact
    temperature: Positive = 1.0  # T
    acp_times_t2: bool = False  # L_ACP is multiplied by T squared, which keeps its gradient's size
    cls_weight: Weight = 1.0
    acp_weight: Weight = 0.5
    transfer_weight: Weight = 0.5
    kaiming: bool = False  # new convolutions start from Kaiming's initialisation, and the linear layer from N(0, 0.01)


# What the paper leaves open is filled in from the authors' code. `AUTHORS` follows that code against the paper too.
PAPER: dict[str, Any] = {
    "decay_all": True,
    "schedule": "step",
    "drop_every": 33,
    "rate_drop": 0.1,
    "kaiming": True,
    "separate_views": True,
}
AUTHORS: dict[str, Any] = PAPER | {
    "layered_rates": True,
    "boosted": "named",
    "keep_aspect": True,
    "momentum": 0.1,
    "unit_update": False,
    "acp_times_t2": True,
}


def update_coefficients(x: Tensor, w: Tensor, h: Tensor) -> Tensor:
    return h * (w.mT @ x) / (w.mT @ w @ h + EPSILON)


def update_dictionary(x: Tensor, w: Tensor, h: Tensor) -> Tensor:
    return w * (x @ h.mT) / (w @ (h @ h.mT) + EPSILON)


def factorise(x: Tensor, w: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """X (batch x c x n) ~ W H by Lee and Seung's updates. Only one last step for H carries a gradient."""
    with torch.autocast(x.device.type, enabled=False):  # the ratios need float32
        x = x.float()
        with torch.no_grad():
            h = (w.mT @ x).softmax(1)
            for _ in range(rounds):
                h = update_coefficients(x, w, h)
                w = update_dictionary(x, w, h)
        return w, update_coefficients(x, w, h)


class AIM(nn.Module):
    """Affordance invariance mining: what a low-rank dictionary can rebuild is what the photos have in common."""

    dictionary: Tensor

    def __init__(self, channels: int, settings: AIMSettings) -> None:
        super().__init__()
        self.settings = settings
        self.reduce = nn.Sequential(nn.Conv2d(channels, settings.channels, 1), nn.ReLU())
        self.restore = nn.Sequential(nn.Conv2d(settings.channels, channels, 1, bias=False), nn.BatchNorm2d(channels))
        self.register_buffer("dictionary", functional.normalize(torch.rand(settings.channels, settings.rank), dim=0))

    def forward(self, features: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Each run of `count` maps shares one W. Gives the enriched maps and each run's W."""
        x = self.reduce(features).unflatten(0, (-1, count)).transpose(1, 2).flatten(2)
        w, h = factorise(x, self.dictionary.expand(len(x), -1, -1), self.settings.rounds)
        if self.training:
            # W's scale is arbitrary, and would drift without a fixed norm.
            mean = functional.normalize(w.mean(0), dim=0) if self.settings.unit_update else w.mean(0)
            self.dictionary = functional.normalize(mean.lerp(self.dictionary, self.settings.momentum), dim=0)
        rebuilt = (w @ h).unflatten(2, (count, -1)).transpose(1, 2).flatten(0, 1)
        return self.add_back(features, rebuilt), w

    def basis_maps(self, features: Tensor) -> Tensor:
        """H of each photo alone, as r maps."""
        x = self.reduce(features).flatten(2)
        _, h = factorise(x, self.dictionary.expand(len(x), -1, -1), self.settings.rounds)
        return h.unflatten(2, features.shape[2:])

    def add_back(self, features: Tensor, rebuilt: Tensor) -> Tensor:
        return (features + self.restore(rebuilt.unflatten(2, features.shape[2:]))).relu()


def acp_loss(exocentric: Tensor, egocentric: Tensor, temperature: float) -> Tensor:
    """-sum(P log Q) for P = pp' and Q = qq', which is twice the cross-entropy of p and q."""
    p, log_q = (exocentric.float() / temperature).softmax(1), (egocentric.float() / temperature).log_softmax(1)
    return -2 * (p * log_q).sum(1).mean()


def start_from_kaiming(*modules: nn.Module | None) -> None:
    for layer in (layer for module in modules if module for layer in module.modules()):
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.zeros_(layer.bias)


class SharedClassifier(nn.Module):
    """A 3 x 3 convolution, average pooling and a linear layer, with nothing in between."""

    def __init__(self, channels: int, hidden: int, action_count: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, hidden, 3, padding=1)
        self.linear = nn.Linear(hidden, action_count)

    def embed(self, features: Tensor, count: int = 1) -> Tensor:
        """The pooled vector of each run of `count` maps."""
        return self.convolution(features).mean((2, 3)).unflatten(0, (-1, count)).mean(1)

    def forward(self, features: Tensor) -> Tensor:
        """Class activation maps, whose means are the scores."""
        return functional.conv2d(self.convolution(features), self.linear.weight[..., None, None], self.linear.bias)

    @torch.no_grad()
    def folded(self) -> nn.Conv2d:
        """The same maps from one small convolution."""
        assert self.convolution.bias is not None
        folded = nn.Conv2d(self.convolution.in_channels, self.linear.out_features, 3, padding=1)
        folded.weight = nn.Parameter(torch.tensordot(self.linear.weight, self.convolution.weight, dims=1))
        folded.bias = nn.Parameter(self.linear(self.convolution.bias))
        return folded
