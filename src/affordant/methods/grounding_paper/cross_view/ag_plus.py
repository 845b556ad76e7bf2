"""Cross-view-AG+ (Luo et al., IJCV): Cross-view-AG with cross-view feature transfer (CFT) for its pooled loss."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor
from torch.nn import functional

from affordant.errors import UsageError
from affordant.methods.grounding_paper.base import LAPTOP
from affordant.methods.grounding_paper.cross_view.ag import CrossViewAG, unit_distance
from affordant.methods.grounding_paper.cross_view.modules import AUTHORS, PAPER, AIMSettings, factorise


@dataclass(frozen=True, kw_only=True)
class Settings(AIMSettings):
    cft: bool = True
    cft_factorises: bool = True  # the authors' code only matches pixels to AIM's bases
    align: Literal["max", "mean"] = "max"  # the authors' code aligns the means of normalised channels
    # Raw maxima of the pretrained map are twice those of the batch-normalised one, and the loss then mostly shrinks the
    # backbone. "unit" scales both maps to length 1 first, as Cross-view-AG does with its pooled vectors.
    align_scale: Literal["raw", "unit"] = "raw"

    def __post_init__(self) -> None:
        if self.cft and not self.aim:
            raise UsageError("CFT starts from AIM's dictionary, so aim=false needs cft=false too")


class CrossViewAGPlus(CrossViewAG):
    presets: ClassVar = {
        "laptop": Settings(**LAPTOP, channels=32, rank=16, align_scale="unit"),
        "paper": Settings(**PAPER, align_scale="unit"),
        "authors": Settings(**AUTHORS, channels=256, cft_factorises=False, align="mean"),
    }
    project_blocks = 1
    settings: Settings

    def cft(self, egocentric: Tensor, dictionary: Tensor) -> Tensor:
        """The egocentric map, enriched with what the exocentric dictionary can rebuild of it."""
        assert self.aim
        x = self.aim.reduce(egocentric).flatten(2)
        if self.settings.cft_factorises:
            w, h = factorise(x, dictionary, self.settings.rounds)
        else:
            w, h = dictionary, (dictionary.mT @ x).softmax(1)
        return self.aim.add_back(egocentric, w @ h)

    def transfer_loss(
        self, pooled: tuple[Tensor, Tensor], egocentric: Tensor, projected: Tensor, dictionary: Tensor | None
    ) -> Tensor | None:
        if dictionary is None or not self.settings.cft:
            return None
        enriched, plain = self._response(self.cft(egocentric, dictionary)), self._response(projected)
        if self.settings.align_scale == "raw":
            return functional.mse_loss(enriched, plain)
        return unit_distance(enriched.flatten(1).float(), plain.flatten(1).float())

    def _response(self, features: Tensor) -> Tensor:
        return features.amax(1) if self.settings.align == "max" else functional.normalize(features).mean(1)

    def insights(self, features: Tensor) -> dict[str, Tensor]:
        assert self.aim
        transferred = {"cft": self.cft(features, self.aim.dictionary[None]).mean(1)} if self.settings.cft else {}
        return super().insights(features) | transferred
