"""Table 5: generalised spatio-temporal fusion of the object's frames with the hand's."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import torch
from torch import Tensor, nn

from affordant.errors import UsageError
from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.single_stream import (
    Recurrence,
    SequenceNetwork,
    SequenceSettings,
    sequence_presets,
)
from affordant.training.settings import Whole

Decision: TypeAlias = Literal["all-frames", "last-frame"]


@dataclass(frozen=True, kw_only=True)
class Settings(SequenceSettings):
    decide: Decision = "all-frames"  # how the trained network is scored
    convs: Literal[0, 1] = 0  # 1 x 1, after the fusion
    fcs: Literal[0, 1, 2] = 2


@dataclass(frozen=True, kw_only=True)
class SlowSettings(Settings):
    fcs: Literal[0, 1, 2] = 0  # after the LSTM


@dataclass(frozen=True, kw_only=True)
class DelaySettings(Settings):
    delay: Whole = 2  # tau, in sampled frames

    def __post_init__(self) -> None:
        if self.delay >= self.frames:
            raise UsageError(f"a delay of {self.delay} leaves none of the {self.frames} frames")


class Sequences(SequenceNetwork):
    settings: Settings

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.appearance = self.tower("object_frames", "RL7")
        self.affordance = self.tower("flow_frames" if settings.input == "flow" else "hand_frames", "RL7")
        self.classes = self.classifier()

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        """Two sequences of RL7 features -> one sequence."""
        raise NotImplementedError

    def convolution(self) -> nn.Module:
        """A frame's joined features are a map of one cell, on which a 1 x 1 convolution is a linear layer."""
        hidden = self.settings.hidden
        return nn.Sequential(nn.Linear(2 * hidden, hidden), nn.ReLU()) if self.settings.convs else nn.Identity()

    def dense_layers(self, inputs: int) -> nn.Sequential:
        return nn.Sequential(*map(self.parts.dense, (inputs, self.settings.hidden)[: self.settings.fcs]))

    def by_frame(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.fuse(self.appearance(inputs[0]), self.affordance(inputs[1]))
        return self.classes(features), features

    def forward(self, objects: Tensor, hands: Tensor) -> tuple[Tensor, Tensor]:
        return self.decided(self.settings.decide, objects, hands)

    def before_finish(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Validation too is blind to `decide`, so that either way of scoring gets the same network."""
        return self.decided("all-frames" if self.settings.every_frame else self.settings.decide, *inputs)

    def decided(self, decision: Decision, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.by_frame(*inputs)
        frames = logits.float().log_softmax(2)
        if decision == "last-frame":
            return frames[:, -1], sketch(features.mean(1))
        return frames.logsumexp(1) - math.log(frames.shape[1]), sketch(features.mean(1))  # the mean probability


class LateSynchronous(Sequences):
    presets: ClassVar = sequence_presets(Settings(convs=1))
    delay = 0

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        if not (settings.convs or settings.fcs):
            raise UsageError("late fusion needs a layer after it: convs and fcs can't both be 0")
        super().__init__(settings, data)
        self.recurrence = Recurrence(settings.hidden, settings)
        self.mixed, self.fused = self.convolution(), self.dense_layers((2 - settings.convs) * settings.hidden)

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        """Frame t meets the state of frame t - delay. The first `delay` frames have none, and are left out."""
        states = self.recurrence(affordance)
        joined = torch.cat([appearance[:, self.delay :], states[:, : states.shape[1] - self.delay]], dim=2)
        return self.fused(self.mixed(joined))


class LateAsynchronous(LateSynchronous):
    presets: ClassVar = sequence_presets(DelaySettings(convs=1))

    def __init__(self, settings: DelaySettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.delay = settings.delay


class SlowFusion(Sequences):
    presets: ClassVar = sequence_presets(SlowSettings(convs=1, fcs=2))

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.mixed, self.recurrence = self.convolution(), Recurrence((2 - settings.convs) * settings.hidden, settings)
        self.fused = self.dense_layers(settings.hidden)

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        return self.fused(self.recurrence(self.mixed(torch.cat([appearance, affordance], dim=2))))
