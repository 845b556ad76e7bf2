"""Token Semantic Coupled Attention Map (Gao et al., ICCV 2021).

A convolution gives each patch token a class, and the class token's attention, which covers whole objects but
knows no classes, multiplies those maps.
"""

from dataclasses import replace
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from affordant.errors import UsageError
from affordant.methods.grounding_paper.base import LAPTOP, ExocentricMethod, PublishedSettings, class_logits
from affordant.training.loop import Batch


class TSCAM(ExocentricMethod):
    presets: ClassVar = {
        "laptop": replace(PublishedSettings(**LAPTOP), backbone="deit-small", width=0, epochs=12),
        # TS-CAM's own optimiser: plain SGD at the convolutional networks' rate does not suit a transformer.
        "paper": PublishedSettings(backbone="deit-small", optimiser="adamw", learning_rate=5e-5),
    }
    outputs = ("maps", "evidence", "embedding")

    def __init__(self, settings: PublishedSettings, action_count: int) -> None:
        if settings.backbone != "deit-small" or settings.width:
            raise UsageError("TS-CAM reads a transformer's attention: it needs backbone=deit-small and width=0")
        super().__init__(settings, action_count)
        self.semantics = nn.Conv2d(self.trunk.channels - 1, action_count, 3, padding=1)

    def loss(self, batch: Batch) -> Tensor:
        tokens = self.trunk(batch["photo"])[:, :-1]
        return functional.cross_entropy(self.semantics(tokens).mean((2, 3)), batch["action"])

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.trunk(inputs)
        tokens, attention = features[:, :-1], features[:, -1:]
        maps = self.semantics(tokens)
        return maps * attention, class_logits(maps), tokens.mean((2, 3))
