"""LOCATE (Li, Jampani, Sun and Sevilla-Lara, CVPR 2023).

Class activation maps find the interaction in exocentric photos, and its frozen DINO descriptors are clustered.
PartSelect keeps the prototype that is a part of the object, and not the person or the background. The egocentric map
is trained to pool descriptors like that prototype, and to be compact.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.errors import UsageError
from affordant.methods.grounding_paper.backbones import conv_block
from affordant.methods.grounding_paper.base import (
    LAPTOP,
    CrossViewMethod,
    CrossViewSettings,
    class_logits,
    of_action,
    unit_range,
)
from affordant.training.loop import Batch
from affordant.training.settings import Count, Share, Weight, Whole

_MOST_ROUNDS = 300  # of k-means


@dataclass(frozen=True, kw_only=True)
class Settings(CrossViewSettings):
    clusters: Count = 3  # K
    interaction_above: Share = 0.6  # of an exocentric map
    part_above: Share = 0.6  # the least PartIoU of a prototype that is used
    margin: Share = 0.5  # a cosine distance that costs nothing
    prototype_weight: Weight = 1.0
    prototype_from: Whole = 1  # the first epoch with that loss, from 0: the maps must mean something first
    concentration_weight: Weight = 0.07


_ITS_OWN_RECIPE = Settings(
    backbone="dino-small",
    frozen=True,
    cached=False,
    keep_aspect=True,
    hidden=384,
    epochs=15,
    batch_size=16,
    decay_all=True,
    layered_rates=True,
    boosted="named",
    schedule="step",
    drop_every=5,
    rate_drop=0.1,
)


class LOCATE(CrossViewMethod):
    presets: ClassVar = {
        "laptop": replace(Settings(**LAPTOP), backbone="dino-small", width=0, hidden=48),
        "paper": _ITS_OWN_RECIPE,
    }
    outputs = ("maps", "evidence", "embedding")
    boosted_layers = ("mlp.1.", "mlp.3.", "classifier.")  # its code boosts every layer with "fc" in its name
    settings: Settings

    def __init__(self, settings: Settings, action_count: int) -> None:
        if settings.backbone != "dino-small" or settings.width or not settings.frozen:
            raise UsageError("LOCATE reads DINO's keys: it needs backbone=dino-small, frozen=true and width=0")
        super().__init__(settings, action_count)
        channels, hidden = self.trunk.channels - 1, settings.hidden
        self.narrow = nn.Identity() if hidden == channels else nn.Linear(channels, hidden)
        self.mlp = nn.Sequential(
            nn.LayerNorm(hidden), nn.Linear(hidden, 4 * hidden), nn.GELU(), nn.Linear(4 * hidden, hidden)
        )
        self.exocentric = nn.Sequential(conv_block(hidden, hidden), conv_block(hidden, hidden))
        self.egocentric = nn.Sequential(conv_block(hidden, hidden), conv_block(hidden, hidden))
        self.classifier = nn.Conv2d(hidden, action_count, 1)

    def project(self, descriptors: Tensor, branch: nn.Module) -> Tensor:
        tokens = self.narrow(descriptors.permute(0, 2, 3, 1))
        return branch((tokens + self.mlp(tokens)).permute(0, 3, 1, 2))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings, action = self.settings, batch["action"]
        exocentric, egocentric = self.both_views(batch)
        exocentric, egocentric, attended = exocentric[:, :-1], egocentric[:, :-1], egocentric[:, -1]
        each_action = action.repeat_interleave(settings.exocentric_photos)
        seen = self.classifier(self.project(exocentric, self.exocentric)).float()
        maps = self.classifier(self.project(egocentric, self.egocentric)).float()
        terms = {
            "cls": functional.cross_entropy(seen.mean((2, 3)), each_action)
            + functional.cross_entropy(maps.mean((2, 3)), action),
            "concentration": settings.concentration_weight * concentration(maps),
        }
        if self.epoch < settings.prototype_from:
            return terms
        with torch.autocast(maps.device.type, enabled=False):  # thresholds on cosines need float32
            is_active = unit_range(of_action(seen.detach(), each_action).flatten(1)) > settings.interaction_above
            points = exocentric.flatten(2).mT.reshape(len(action), -1, exocentric.shape[1])
            places = egocentric.flatten(2).mT
            prototypes, is_found = self.select_part(
                points, is_active.view(len(action), -1), places, attended.flatten(1)
            )
            pooled = (unit_range(of_action(maps, action).flatten(1))[:, None] @ places)[:, 0]
            excess = (1 - functional.cosine_similarity(pooled, prototypes) - settings.margin).relu()
        return terms | {
            "prototype": settings.prototype_weight * (excess * is_found).sum() / is_found.sum().clamp(min=1)
        }

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack(list(self.losses(batch).values())).sum()

    @torch.no_grad()
    def select_part(self, points: Tensor, is_active: Tensor, places: Tensor, attended: Tensor) -> tuple[Tensor, Tensor]:
        """PartSelect: each sample's prototype (batch x channels), and whether it has one.

        Args:
            points: Exocentric descriptors, batch x n x channels. `is_active` marks those of the interaction.
            places: Egocentric descriptors, batch x m x channels. `attended` is how salient each is.
        """
        centres = functional.normalize(k_means(points, is_active, self.settings.clusters), dim=2)
        similarity = centres @ functional.normalize(places, dim=2).mT
        alike = similarity > similarity.mean(2, keepdim=True)
        score, best = part_iou(alike, (attended > attended.mean(1, keepdim=True))[:, None]).max(1)
        is_found = (score >= self.settings.part_above) & (is_active.sum(1) >= self.settings.clusters)
        return of_action(centres, best), is_found

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.project(self.trunk(inputs)[:, :-1], self.egocentric)
        maps = self.classifier(features)
        return maps, class_logits(maps), features.mean((2, 3))


def k_means(points: Tensor, is_active: Tensor, count: int) -> Tensor:
    """Lloyd's centres (batch x count x channels) of each sample's active points, from a random choice of them.

    Written out, so that a whole batch is clustered at once on its device.
    """
    order = (is_active + torch.rand_like(points[..., 0])).topk(max(int(is_active.sum(1).max()), count)).indices
    points, weights = points.take_along_dim(order[..., None], 1), is_active.gather(1, order)[:, None]
    centres, clusters = points[:, :count], torch.arange(count, device=points.device)[:, None]
    for _ in range(_MOST_ROUNDS):
        nearest = (centres.square().sum(2, keepdim=True) - 2 * centres @ points.mT).argmin(1, keepdim=True)
        members = ((nearest == clusters) & weights).float()
        sizes = members.sum(2, keepdim=True)
        earlier, centres = centres, torch.where(sizes > 0, members @ points / sizes.clamp(min=1), centres)
        if torch.equal(earlier, centres):
            break
    return centres


def part_iou(region: Tensor, whole: Tensor) -> Tensor:
    """1 for any part of `whole`, and less the more of `region` lies outside it. Both are masks along the last axis."""
    inside, union = (region & whole).sum(-1), (region | whole).sum(-1)
    return (inside / region.sum(-1).clamp(min=1) + whole.sum(-1) / union.clamp(min=1)) / 2


def concentration(maps: Tensor) -> Tensor:
    """The mean variance of position under each map (batch x actions x rows x columns), in a square of side 2."""
    density = functional.normalize(unit_range(maps.flatten(2)) + 1e-3, p=1, dim=2)
    places = torch.cartesian_prod(*(2 * torch.arange(side, device=maps.device) / side for side in maps.shape[2:]))
    centre = (density[..., None] * places).sum(2, keepdim=True)
    return (density * (places - centre).square().sum(3)).sum(2).mean()
