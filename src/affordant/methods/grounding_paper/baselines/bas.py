"""Background Activation Suppression (Wu et al., CVPR 2022).

A generator draws each class's foreground. It is trained so that the class's activation vanishes once that
foreground is erased, while the foreground stays small.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from affordant.methods.grounding_paper.base import LAPTOP, CamMethod, PublishedSettings, class_logits, of_action
from affordant.training.loop import Batch
from affordant.training.settings import Weight


@dataclass(frozen=True, kw_only=True)
class Settings(PublishedSettings):
    foreground_weight: Weight = 0.5
    area_weight: Weight = 1.2
    suppression_weight: Weight = 1.0


class BAS(CamMethod):
    presets: ClassVar = {"laptop": replace(Settings(**LAPTOP), epochs=12, area_weight=0.3), "paper": Settings()}
    settings: Settings

    def __init__(self, settings: Settings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.generator = nn.Sequential(nn.Conv2d(self.trunk.middle_channels, action_count, 3, padding=1), nn.Sigmoid())
        # The loss is a ratio of activations, so they must be positive. A ReLU here can leave a class dead.
        self.classifier.append(nn.Softplus())

    def suppression(self, middle: Tensor, foreground: Tensor, scores: Tensor, action: Tensor) -> Tensor:
        """The share of the class's activation that the background keeps. Only the generator learns from it."""
        features = middle.detach() * (1 - foreground)
        for layers in (self.trunk.last, self.classifier):
            fixed = {name: value.clone() for name, value in layers.state_dict().items()}
            features = functional_call(layers, fixed, features)
        share = of_action(features.mean((2, 3)), action) / (of_action(scores.detach(), action) + 1e-8)
        return share.clamp(max=1).mean()

    def loss(self, batch: Batch) -> Tensor:
        settings, action = self.settings, batch["action"]
        middle = self.trunk.middle(batch["photo"])
        maps = self.classifier(self.trunk.last(middle))
        scores = maps.mean((2, 3))
        foreground = of_action(self.generator(middle), action)[:, None]
        guided = (maps * functional.adaptive_avg_pool2d(foreground, maps.shape[2:])).mean((2, 3))
        return (
            functional.cross_entropy(scores, action)
            + settings.foreground_weight * functional.cross_entropy(guided, action)
            + settings.area_weight * foreground.mean()
            + settings.suppression_weight * self.suppression(middle, foreground, scores, action)
        )

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        middle = self.trunk.middle(inputs)
        last = self.trunk.last(middle)
        return self.generator(middle), class_logits(self.classifier(last)), last.mean((2, 3))
