"""Cross-view-AG (Luo et al., CVPR 2022): AIM and ACP, with the two views' pooled features pulled together."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.grounding_paper.backbones import conv_block
from affordant.methods.grounding_paper.base import LAPTOP, CrossViewMethod, class_logits
from affordant.methods.grounding_paper.cross_view.modules import (
    AIM,
    AUTHORS,
    PAPER,
    AIMSettings,
    SharedClassifier,
    acp_loss,
    start_from_kaiming,
)
from affordant.runtime.folder import INSIGHTS_FILE
from affordant.structures.arrays import Pixels
from affordant.training.export import export_onnx
from affordant.training.loop import Batch


class CrossViewAG(CrossViewMethod):
    presets: ClassVar = {
        "laptop": AIMSettings(**LAPTOP, channels=32, rank=16),
        "paper": AIMSettings(**PAPER),
        "authors": replace(AIMSettings(**AUTHORS), channels=512, batch_size=16, schedule="constant"),
    }
    outputs = ("maps", "evidence", "embedding", "trunk")
    boosted_layers = ("classifier.linear.",)
    project_blocks: ClassVar[int] = 2
    settings: AIMSettings

    def __init__(self, settings: AIMSettings, action_count: int) -> None:
        super().__init__(settings, action_count)
        channels = self.trunk.channels
        self.aim = AIM(channels, settings) if settings.aim else None
        self.project = nn.Sequential(*(conv_block(channels, channels) for _ in range(self.project_blocks)))
        self.classifier = SharedClassifier(channels, settings.hidden, action_count)
        if settings.kaiming:
            start_from_kaiming(self.aim, self.project, self.classifier)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings, count, action = self.settings, self.settings.exocentric_photos, batch["action"]
        exocentric, egocentric = self.both_views(batch)
        exocentric, dictionary = self.aim(exocentric, count) if self.aim else (exocentric, None)
        projected = self.project(egocentric)
        pooled = self.classifier.embed(exocentric, count), self.classifier.embed(projected)
        logits = [self.classifier.linear(each) for each in pooled]
        terms = {"cls": functional.cross_entropy(logits[0], action) + functional.cross_entropy(logits[1], action)}
        if settings.acp:
            scale = settings.temperature**2 if settings.acp_times_t2 else 1
            terms["acp"] = scale * acp_loss(logits[0], logits[1], settings.temperature)
        transfer = self.transfer_loss(pooled, egocentric, projected, dictionary)
        return terms if transfer is None else terms | {"transfer": transfer}

    def loss(self, batch: Batch) -> Tensor:
        return self.weighted(self.losses(batch))

    def weighted(self, losses: dict[str, Tensor]) -> Tensor:
        terms = [getattr(self.settings, f"{name}_weight") * value for name, value in losses.items()]
        return sum(terms[1:], terms[0])

    def transfer_loss(
        self, pooled: tuple[Tensor, Tensor], egocentric: Tensor, projected: Tensor, dictionary: Tensor | None
    ) -> Tensor | None:
        return unit_distance(*pooled)

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.trunk(inputs)
        projected = self.project(features)
        maps = self.classifier(projected)
        return maps, class_logits(maps), projected.mean((2, 3)), features

    def for_inference(self) -> Self:
        network = copy.copy(self)
        network._modules = {**self._modules, "classifier": self.classifier.folded()}
        return network

    def insights(self, features: Tensor) -> dict[str, Tensor]:
        """Inner maps of one photo's trunk features, for the report."""
        assert self.aim
        return {"bases": self.aim.basis_maps(features)}

    def export(self, photos: Sequence[Pixels]) -> dict[str, bytes]:
        graphs = super().export(photos)
        if self.aim:
            features = self.trunk(*self.inputs(photos[0]).values()).detach()
            graph = export_onnx(_Insights(self), {"trunk": features}, list(self.insights(features)))
            graphs[INSIGHTS_FILE] = graph.SerializeToString()
        return graphs


def unit_distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean squared L2 distance between two batches of vectors, each scaled to length 1."""
    return (functional.normalize(first) - functional.normalize(second)).square().sum(1).mean()


class _Insights(nn.Module):
    def __init__(self, network: CrossViewAG) -> None:
        super().__init__()
        self.aim, self._insights = network.aim, network.insights

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._insights(features).values())
