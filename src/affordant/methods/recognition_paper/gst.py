"""Table 5: generalised spatio-temporal fusion of the object's frames with the hand's."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import msgspec
import torch
from torch import Tensor, nn

from affordant.errors import UsageError
from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.single_stream import Recurrence, SequenceSettings
from affordant.methods.recognition_paper.vgg import PaperNetwork, presets


@dataclass(frozen=True, kw_only=True)
class Settings(SequenceSettings):
    decide: Literal["all-frames", "last-frame"] = "all-frames"


@dataclass(frozen=True, kw_only=True)
class DelaySettings(Settings):
    delay: Annotated[int, msgspec.Meta(ge=0)] = 2  # tau, in sampled frames

    def __post_init__(self) -> None:
        if self.delay >= self.frames:
            raise UsageError(f"a delay of {self.delay} leaves none of the {self.frames} frames")


class _Sequences(PaperNetwork):
    settings: Settings

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.appearance = self.tower("object_frames", "RL7")
        self.affordance = self.tower("flow_frames" if settings.input == "flow" else "hand_frames", "RL7")
        self.classes = self.classifier()

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        """Two sequences of RL7 features -> one sequence."""
        raise NotImplementedError

    def forward(self, objects: Tensor, hands: Tensor) -> tuple[Tensor, Tensor]:
        features = self.fuse(self.appearance(objects), self.affordance(hands))
        frames = self.classes(features).float().log_softmax(2)
        if self.settings.decide == "last-frame":
            return frames[:, -1], sketch(features.mean(1))
        return frames.logsumexp(1) - math.log(frames.shape[1]), sketch(features.mean(1))  # the mean probability


class LateSynchronous(_Sequences):
    presets: ClassVar = presets(Settings())
    delay = 0

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.recurrence = Recurrence(settings.hidden, settings)
        self.fused = nn.Sequential(self.parts.dense(2 * settings.hidden), self.parts.dense(settings.hidden))

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        """Frame t meets the state of frame t - delay. The first `delay` frames have none, and are left out."""
        states = self.recurrence(affordance)
        return self.fused(torch.cat([appearance[:, self.delay :], states[:, : states.shape[1] - self.delay]], dim=2))


class LateAsynchronous(LateSynchronous):
    presets: ClassVar = presets(DelaySettings())

    def __init__(self, settings: DelaySettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.delay = settings.delay


class SlowFusion(_Sequences):
    presets: ClassVar = presets(Settings())

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.recurrence = Recurrence(2 * settings.hidden, settings)

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        return self.recurrence(torch.cat([appearance, affordance], dim=2))
