"""Structure-Preserving Activation (Pan et al., CVPR 2021).

Training restricts the class map, so that no one part can dominate it (RAM). At test time the map only picks seeds,
which grow along first- and second-order feature similarity (SCG).
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from affordant.methods.grounding_paper.base import (
    LAPTOP,
    CamMethod,
    PublishedSettings,
    of_action,
    unit_range,
)
from affordant.training.loop import Batch
from affordant.training.settings import Share, Weight


@dataclass(frozen=True, kw_only=True)
class Settings(PublishedSettings):
    restriction_weight: Weight = 0.5
    background_below: Share = 0.4  # of the spread between classes at a place
    object_above: Share = 0.5
    seeds_above: Share = 0.7  # of the class map
    seeds_below: Share = 0.1


class SPA(CamMethod):
    presets: ClassVar = {"laptop": replace(Settings(**LAPTOP), epochs=12), "paper": Settings()}
    settings: Settings

    def restriction(self, maps: Tensor, action: Tensor) -> Tensor:
        """Where no class stands out is background. The true class's map should be 0 there and 1 on the object."""
        spread = unit_range(maps.detach().softmax(1).var(1).flatten(1))
        level = of_action(maps, action).flatten(1).sigmoid()
        background, foreground = spread < self.settings.background_below, spread > self.settings.object_above
        return (level * background + (1 - level) * foreground).mean()

    def loss(self, batch: Batch) -> Tensor:
        maps = self.classifier(self.trunk(batch["photo"])).float()
        classification = functional.cross_entropy(maps.mean((2, 3)), batch["action"])
        return classification + self.settings.restriction_weight * self.restriction(maps, batch["action"])

    def grow(self, maps: Tensor, *layers: Tensor) -> Tensor:
        """Each place's mean correlation with the object's seeds, less that with the background's."""
        pooled = (functional.adaptive_avg_pool2d(layer, maps.shape[-1]) for layer in layers)
        correlation = torch.stack([high_order_correlation(layer) for layer in pooled]).sum(0)
        level = unit_range(maps.flatten(2))
        seeds = (level > self.settings.seeds_above).float(), (level < self.settings.seeds_below).float()
        inside, outside = (each / each.sum(2, keepdim=True).clamp(min=1) for each in seeds)
        return ((inside - outside) @ correlation).relu().view_as(maps)

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        middle = self.trunk.middle(inputs)
        last = self.trunk.last(middle)
        maps = self.classifier(last)
        return self.grow(maps, middle, last), maps.mean((2, 3)).log_softmax(1), last.mean((2, 3))


def high_order_correlation(features: Tensor) -> Tensor:
    """Places x places. Two places are alike directly, or through a third that resembles both."""
    unit = functional.normalize(features.flatten(2), dim=1)
    first = (unit.mT @ unit).relu()
    others = first * (1 - torch.eye(first.shape[1], device=first.device))
    return torch.maximum(first, unit_range(others @ others))
