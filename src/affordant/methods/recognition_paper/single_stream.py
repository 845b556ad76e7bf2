"""Table 3: the appearance CNN, and the template-matching and spatio-temporal affordance networks."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.vgg import PaperNetwork, PaperSettings, presets
from affordant.recognition.inputs import Stream
from affordant.training.loop import Batch
from affordant.training.settings import Count


@dataclass(frozen=True, kw_only=True)
class AffordanceSettings(PaperSettings):
    input: Literal["flow", "hand"] = "flow"


@dataclass(frozen=True, kw_only=True)
class SequenceSettings(AffordanceSettings):
    input: Literal["flow", "hand"] = "hand"
    epochs: Count = 90
    lstm_layers: Count = 3
    every_frame: bool = False  # the loss is on each frame's prediction, as in LRCN; if not, on the clip's
    standardise: bool = False  # batch norm on the LSTM's input


AnySettings = TypeVar("AnySettings", bound=SequenceSettings)


def sequence_presets(settings: AnySettings) -> dict[str, AnySettings]:
    """At the paper's size a clip is up to 40 passes through VGG-16, so a batch is taken in parts."""
    found = presets(replace(settings, every_frame=True, micro_batch=4))
    # With the other networks' schedule, the narrow LSTM gets a third of its own training clips wrong.
    return found | {"laptop": replace(found["laptop"], standardise=True, epochs=30, learning_rate=4e-3, dropout=0.0)}


class _SingleStream(PaperNetwork):
    """If the stream is a sequence, as hand depth is, its frames' RL7 features are averaged."""

    def __init__(self, settings: PaperSettings, data: RecognitionData, stream: Stream) -> None:
        super().__init__(settings, data)
        self.stream, self.classes = self.tower(stream, "RL7"), self.classifier()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stream(frames).mean(1)
        return self.classes(features), sketch(features)


class AppearanceCNN(_SingleStream):
    presets: ClassVar = presets(PaperSettings())

    def __init__(self, settings: PaperSettings, data: RecognitionData) -> None:
        super().__init__(settings, data, "appearance")


class AffordanceCNN(_SingleStream):
    presets: ClassVar = presets(AffordanceSettings(), laptop_size=160)  # at 112, the flow's fingers blur together
    learns = ("affordance",)

    def __init__(self, settings: AffordanceSettings, data: RecognitionData) -> None:
        super().__init__(settings, data, "flow" if settings.input == "flow" else "hand_frames")


class Recurrence(nn.Module):
    """Batch x frames x features -> the last LSTM layer's state at each frame."""

    def __init__(self, inputs: int, settings: SequenceSettings) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(inputs) if settings.standardise else nn.Identity()
        self.lstm = nn.LSTM(inputs, settings.hidden, settings.lstm_layers, batch_first=True)
        # From PyTorch's default start, little of the input gets through three layers, and the state soon fades.
        for name, values in self.lstm.named_parameters():
            if name.startswith("weight_ih"):
                nn.init.kaiming_uniform_(values)
            elif name.startswith("bias_ih"):
                nn.init.ones_(values.data.chunk(4)[1])  # the forget gate

    def forward(self, features: Tensor) -> Tensor:
        # Not every CPU has a bfloat16 LSTM. On a GPU, autocast would run it in float16 even when it is set to
        # bfloat16, and so with no loss scaling.
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return self.lstm(self.norm(features.float().flatten(0, 1)).view(features.shape))[0]


class SequenceNetwork(PaperNetwork):
    """Predicts at each frame."""

    settings: SequenceSettings

    def by_frame(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (batch x frames x classes), and the features (batch x frames x channels) that make the embedding."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        if not self.settings.every_frame:
            return super().loss(batch)
        logits = self.by_frame(*(batch[name] for name in self.inputs))[0].float()
        return functional.cross_entropy(logits.mT, batch[self.learns[0]][:, None].expand(logits.shape[:2]))


class AffordanceCNNLSTM(SequenceNetwork):
    presets: ClassVar = sequence_presets(SequenceSettings())
    learns = ("affordance",)

    def __init__(self, settings: SequenceSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.stream = self.tower("flow_frames" if settings.input == "flow" else "hand_frames", "RL7")
        self.recurrence, self.classes = Recurrence(settings.hidden, settings), self.classifier()

    def by_frame(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stream(*inputs)
        return self.classes(self.recurrence(features)), features

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.by_frame(frames)
        return logits[:, -1], sketch(features.mean(1))
