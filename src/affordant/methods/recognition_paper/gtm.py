"""Table 4: generalised template matching, which fuses the appearance with the summed flow."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from affordant.errors import UsageError
from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.vgg import ConvLayer, PaperNetwork, PaperSettings, presets


@dataclass(frozen=True, kw_only=True)
class LateSettings(PaperSettings):
    layer: Literal["FC6", "RL6", "RL5_3"] = "RL5_3"
    convs: Literal[1, 2] = 1  # after fusion at RL5_3
    fcs: Literal[1, 2] = 2


@dataclass(frozen=True, kw_only=True)
class SlowSettings(PaperSettings):
    app: ConvLayer = "RL5_3"
    aff: ConvLayer = "RL5_1"

    def __post_init__(self) -> None:
        if self.app[:3] != self.aff[:3]:
            raise UsageError(f"{self.app} and {self.aff} have maps of different sizes, which can't be stacked")


class _TwoTowers(PaperNetwork):
    """Stacks two towers' outputs and passes them through `fused`."""

    fused: nn.Module

    def __init__(self, settings: PaperSettings, data: RecognitionData, app: str, aff: str) -> None:
        super().__init__(settings, data)
        self.appearance, self.affordance = self.tower("appearance", app), self.tower("flow", aff)
        self.classes = self.classifier()

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        return self.fused(torch.cat([appearance, affordance], dim=1))

    def forward(self, appearance: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
        features = self.fuse(self.appearance(appearance)[:, 0], self.affordance(flow)[:, 0])
        return self.classes(features), sketch(features)


class LateFusion(_TwoTowers):
    presets: ClassVar = presets(LateSettings())

    def __init__(self, settings: LateSettings, data: RecognitionData) -> None:
        super().__init__(settings, data, settings.layer, settings.layer)
        parts, channels = self.parts, self.parts.channels(settings.layer)
        if settings.layer != "RL5_3":
            self.fused = parts.dense(2 * channels)
            return
        convolutions = [parts.convolution(inputs) for inputs in (2 * channels, channels)[: settings.convs]]
        further = [parts.dense(settings.hidden) for _ in range(settings.fcs - 1)]
        self.fused = nn.Sequential(*convolutions, parts.flattened(), parts.activation(), *further)


class SlowSingleLevel(_TwoTowers):
    presets: ClassVar = presets(SlowSettings())

    def __init__(self, settings: SlowSettings, data: RecognitionData) -> None:
        super().__init__(settings, data, settings.app, settings.aff)
        stacked = self.parts.channels(settings.app) + self.parts.channels(settings.aff)
        # The 1 x 1 convolution gives the rest of VGG the channels that it expects.
        self.fused = nn.Sequential(
            self.parts.convolution(stacked, like=settings.app), self.parts.between(settings.app, "RL7")
        )


class SlowMultiLevel(_TwoTowers):
    """Fuses the maps, and then joins the result with the affordance stream's own RL6."""

    presets: ClassVar = presets(SlowSettings(aff="RL5_3"))

    def __init__(self, settings: SlowSettings, data: RecognitionData) -> None:
        super().__init__(settings, data, settings.app, settings.aff)
        parts = self.parts

        def to_rl6(after: str) -> nn.Sequential:
            return nn.Sequential(parts.between(after, "FC6"), nn.BatchNorm1d(settings.hidden), parts.activation())

        stacked = parts.channels(settings.app) + parts.channels(settings.aff)
        self.fused = nn.Sequential(
            nn.BatchNorm2d(stacked), parts.convolution(stacked, like=settings.app), to_rl6(settings.app)
        )
        self.own, self.joined = to_rl6(settings.aff), parts.dense(2 * settings.hidden)

    def fuse(self, appearance: Tensor, affordance: Tensor) -> Tensor:
        return self.joined(torch.cat([super().fuse(appearance, affordance), self.own(affordance)], dim=1))
