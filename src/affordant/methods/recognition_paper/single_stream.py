"""Table 3: the appearance CNN, and the template-matching and spatio-temporal affordance networks."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.vgg import PaperNetwork, PaperSettings, presets
from affordant.training.settings import Count


@dataclass(frozen=True, kw_only=True)
class AffordanceSettings(PaperSettings):
    input: Literal["flow", "hand"] = "flow"


@dataclass(frozen=True, kw_only=True)
class SequenceSettings(AffordanceSettings):
    input: Literal["flow", "hand"] = "hand"
    epochs: Count = 90
    lstm_layers: Count = 3


class AppearanceCNN(PaperNetwork):
    presets: ClassVar = presets(PaperSettings())

    def __init__(self, settings: PaperSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.stream, self.classes = self.tower("appearance", "RL7"), self.classifier()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stream(frames).mean(1)
        return self.classes(features), sketch(features)


class AffordanceCNN(PaperNetwork):
    """On hand depth, which is a sequence, the frames' RL7 features are averaged."""

    presets: ClassVar = presets(AffordanceSettings())
    learns = ("affordance",)

    def __init__(self, settings: AffordanceSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.stream = self.tower("flow" if settings.input == "flow" else "hand_frames", "RL7")
        self.classes = self.classifier()

    forward = AppearanceCNN.forward


class Recurrence(nn.Module):
    """Batch x frames x features -> the last LSTM layer's state at each frame."""

    def __init__(self, inputs: int, settings: SequenceSettings) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, settings.hidden, settings.lstm_layers, batch_first=True)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # not every CPU has a bfloat16 LSTM
            return self.lstm(features.float())[0]


class AffordanceCNNLSTM(PaperNetwork):
    presets: ClassVar = presets(SequenceSettings())
    learns = ("affordance",)

    def __init__(self, settings: SequenceSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.stream = self.tower("flow_frames" if settings.input == "flow" else "hand_frames", "RL7")
        self.recurrence, self.classes = Recurrence(settings.hidden, settings), self.classifier()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stream(frames)
        return self.classes(self.recurrence(features)[:, -1]), sketch(features.mean(1))
