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
    class_logits,
    of_action,
    unit_range,
)
from affordant.training.loop import Batch
from affordant.training.settings import Share, Weight, Whole

_LEAST_COSINE = 0.1
_LEAST_SECOND_ORDER = 0.5  # of an even spread
_SECOND_ORDER_WEIGHT = 2


@dataclass(frozen=True, kw_only=True)
class Settings(PublishedSettings):
    restriction_weight: Weight = 0.5
    restriction_from: Whole = 0  # the first epoch with it, from 0; SPA's code waits for a fifth of the run
    background_below: Share = 0.2  # of the spread between classes at a place
    object_above: Share = 0.4
    seeds_above: Share = 0.1  # of the class map's positive part
    seeds_below: Share = 0.05


class SPA(CamMethod):
    presets: ClassVar = {
        "laptop": replace(Settings(**LAPTOP), epochs=12, restriction_from=2),
        "paper": Settings(restriction_from=7),
    }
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
        if self.epoch < self.settings.restriction_from:
            return classification
        return classification + self.settings.restriction_weight * self.restriction(maps, batch["action"])

    def grow(self, maps: Tensor, *layers: Tensor) -> Tensor:
        """Each place's affinity with the object's seeds, less that with the background's, both from 0 to 1."""
        pooled = (functional.adaptive_avg_pool2d(layer, maps.shape[-1]) for layer in layers)
        affinity = unit_range(torch.stack([high_order_affinity(layer) for layer in pooled]).sum(0))
        level = unit_range(maps.relu().flatten(2))
        seeds = level >= self.settings.seeds_above, level <= self.settings.seeds_below
        inside, outside = (unit_range(each.float() @ affinity) for each in seeds)
        return (inside - outside).relu().view_as(maps)

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        middle = self.trunk.middle(inputs)
        last = self.trunk.last(middle)
        maps = self.classifier(last)
        return self.grow(maps, middle, last), class_logits(maps), last.mean((2, 3))


def high_order_affinity(features: Tensor) -> Tensor:
    """Batch x seeds x places, summing to 1 for each seed. Two places are alike directly, or through a third."""
    unit = functional.normalize(features.flatten(2), dim=1)
    cosines, places = unit.mT @ unit, unit.shape[2]
    first = cosines * (cosines >= _LEAST_COSINE)
    others = _shares(first * (1 - torch.eye(places, device=first.device)))
    second = _shares(others @ others)
    second = second * (second >= _LEAST_SECOND_ORDER / places)
    return _shares(torch.maximum(_shares(first), _SECOND_ORDER_WEIGHT * second))


def _shares(affinity: Tensor) -> Tensor:
    return affinity / affinity.sum(2, keepdim=True).clamp(min=1e-5)
