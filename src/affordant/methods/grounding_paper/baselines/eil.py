"""Erasing Integrated Learning (Mai et al., CVPR 2020).

The later layers also classify a copy of the features whose most active places are erased, so they must learn the
rest of the object.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from affordant.methods.grounding_paper.base import LAPTOP, CamMethod, PublishedSettings
from affordant.training.loop import Batch
from affordant.training.settings import Share, Weight


@dataclass(frozen=True, kw_only=True)
class Settings(PublishedSettings):
    erase_above: Share = 0.7  # of the strongest place's mean activation
    erased_weight: Weight = 2.0


class EIL(CamMethod):
    presets: ClassVar = {"laptop": replace(Settings(**LAPTOP), epochs=12), "paper": Settings()}
    settings: Settings

    def erase(self, middle: Tensor) -> Tensor:
        attention = middle.detach().mean(1, keepdim=True)
        return middle * (attention <= self.settings.erase_above * attention.amax((2, 3), keepdim=True))

    def loss(self, batch: Batch) -> Tensor:
        middle = self.trunk.middle(batch["photo"])
        whole, erased = (
            functional.cross_entropy(self.classifier(self.trunk.last(features)).mean((2, 3)), batch["action"])
            for features in (middle, self.erase(middle))
        )
        return whole + self.settings.erased_weight * erased
