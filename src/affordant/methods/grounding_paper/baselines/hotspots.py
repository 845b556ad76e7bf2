"""Interaction hotspots (Nagarajan et al., ICCV 2019).

An LSTM classifies clips (here, N exocentric photos). An anticipation network learns to turn the features of the
object at rest into those of the clip's most active frame. The map is the gradient-weighted activation of the
features at rest, taken back through the LSTM and the anticipation.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.grounding_paper.backbones import conv_block
from affordant.methods.grounding_paper.base import LAPTOP, CrossViewMethod, CrossViewSettings, of_action
from affordant.training.loop import Batch
from affordant.training.settings import Count, Weight


@dataclass(frozen=True, kw_only=True)
class Settings(CrossViewSettings):
    hidden: Count = 2048
    anticipation_weight: Weight = 0.1
    pooling: Literal["mean", "sum"] = "mean"  # of the squares, in L2 pooling


_ITS_OWN_RECIPE = Settings(
    frozen=True,
    cached=False,  # AGD20K's features would fill 170 GB
    dilated=True,
    pooling="sum",
    optimiser="adam",
    learning_rate=1e-4,
    decay_all=True,
    epochs=20,
    schedule="step",
    drop_every=15,
    rate_drop=0.1,
)


class Hotspots(CrossViewMethod):
    presets: ClassVar = {"laptop": Settings(**LAPTOP), "paper": _ITS_OWN_RECIPE}
    outputs = ("maps", "evidence", "embedding")
    settings: Settings

    def __init__(self, settings: Settings, action_count: int) -> None:
        super().__init__(settings, action_count)
        channels = self.trunk.channels
        self.anticipate: Any = nn.Sequential(conv_block(channels, channels), conv_block(channels, channels))
        self.lstm: Any = nn.LSTM(channels, settings.hidden, batch_first=True)
        self.linear = nn.Linear(settings.hidden, action_count)

    def pool(self, features: Tensor) -> Tensor:
        """L2 pooling. Unlike an average's, its gradient differs from place to place."""
        squares = features.float().square().sum((2, 3)) / self._divisor(features)
        return squares.clamp(min=1e-8).sqrt()  # the exporter drops a tiny added constant

    def _divisor(self, features: Tensor) -> int:
        return features.shape[2] * features.shape[3] if self.settings.pooling == "mean" else 1

    def classify(self, frames: Tensor) -> Tensor:
        """Scores after each frame."""
        with torch.autocast(frames.device.type, enabled=False):
            return self.linear(self.lstm(frames.float())[0])

    def loss(self, batch: Batch) -> Tensor:
        action = batch["action"]
        exocentric, egocentric = self.both_views(batch)
        frames = self.pool(exocentric).unflatten(0, (len(action), -1))
        scores = self.classify(frames)
        most_active = of_action(scores.log_softmax(2).mT, action).argmax(1)
        anticipated = self.pool(self.anticipate(egocentric))
        return (
            functional.cross_entropy(scores[:, -1], action)
            + functional.cross_entropy(self.classify(anticipated[:, None])[:, 0], action)
            + self.settings.anticipation_weight * functional.mse_loss(anticipated, of_action(frames, most_active))
        )

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """ONNX has no autograd, so the gradient is written out: batch x actions x channels x h x w."""
        at_rest = self.trunk(inputs)
        between = self.anticipate[0](at_rest)
        active = self.anticipate[1](between)
        pooled = self.pool(active)
        state, slopes = self._first_step(pooled)
        gradient = slopes[..., None, None] * (active / pooled[..., None, None] / self._divisor(active))[:, None]
        for (convolution, norm, _), output in zip(self.anticipate[::-1], (active, between), strict=True):
            gain = (norm.weight * (norm.running_var + norm.eps).rsqrt())[:, None, None]
            masked = (gradient * ((output > 0) * gain)[:, None]).flatten(0, 1)
            gradient = functional.conv_transpose2d(masked, convolution.weight, padding=1).view_as(gradient)
        return (gradient * at_rest[:, None]).relu().sum(2), self.linear(state).log_softmax(1), pooled

    def _first_step(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """The LSTM's state after one frame, and each score's derivative by that frame."""
        lstm = self.lstm
        gates = functional.linear(pooled, lstm.weight_ih_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0).chunk(4, dim=1)
        admit, content, emit = gates[0].sigmoid(), gates[2].tanh(), gates[3].sigmoid()
        cell = (admit * content).tanh()
        by_cell = emit * (1 - cell * cell)
        by_gates = [
            by_cell * content * admit * (1 - admit),
            torch.zeros_like(cell),  # there is nothing to forget yet
            by_cell * admit * (1 - content * content),
            cell * emit * (1 - emit),
        ]
        return emit * cell, (self.linear.weight.repeat(1, 4) * torch.cat(by_gates, 1)[:, None]) @ lstm.weight_ih_l0
