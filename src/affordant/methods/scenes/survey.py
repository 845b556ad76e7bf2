"""A small head that sees the whole photo at once, and says where in it each action is most likely meant.

The decoder looks at one box at a time, so it can't tell a knife's handle from the carrot beside it as the answer to
"hold". This head can, and it also sees a part whose object was missed. It learns last, on the frozen encoder.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.base.maps import dice, divergence, unfold, where_known
from affordant.methods.scenes.heads import Neighbours
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.preprocessing import TOKEN_STEP, WHOLE_PHOTO_TOKENS
from affordant.training.loop import Batch, Trainable
from affordant.training.targets import action_emphasis
from affordant.training.views import CELLS, View

LEARNING_RATE = 3e-3
_TAPS = 3  # the last ones
_WIDTH = 96
_DROPOUT = 0.3  # of whole channels


class Survey(Trainable):
    def __init__(self, encoder: EncoderSpec, action_count: int) -> None:
        super().__init__()
        channels = encoder.width * min(len(encoder.taps), _TAPS)
        self.patches, self.whole = nn.Linear(channels, _WIDTH), nn.Linear(channels, _WIDTH)
        self.context = nn.Sequential(Neighbours(_WIDTH, 5), Neighbours(_WIDTH, 5), nn.LayerNorm(_WIDTH))
        self.places = nn.Linear(_WIDTH, CELLS**2 * action_count)
        self.places.weight.data = self.places.weight.data[:action_count].repeat(CELLS**2, 1)
        nn.init.constant_(self.places.bias, -3.0)

    def forward(self, patches: Tensor, whole: Tensor) -> Tensor:
        """Batch x rows x columns x channels, and batch x channels -> logits: batch x 2 rows x 2 columns x actions."""
        first = -self.patches.in_features
        hidden = self.patches(patches[..., first:]) + self.whole(whole[..., first:])[:, None, None]
        return unfold(self.places(self.context(hidden)))

    def loss(self, batch: Batch) -> Tensor:
        tokens, targets = batch["tokens"][..., -self.patches.in_features :].bfloat16(), batch["places"]
        tokens = tokens * functional.dropout(torch.full_like(tokens[:, :1], TOKEN_STEP), _DROPOUT)
        if not torch.is_autocast_enabled(tokens.device.type):
            tokens = tokens.float()
        logits = self(tokens[:, WHOLE_PHOTO_TOKENS:].unflatten(1, (targets.shape[2] // CELLS, -1)), tokens[:, 0])
        has_place = targets.amax((2, 3)) > 0
        logits, targets = logits.permute(0, 3, 1, 2)[has_place].flatten(1).float(), targets[has_place].flatten(1)
        logits, wanted = where_known(logits, targets)
        weights = (has_place * batch["weights"])[has_place]
        return (weights * (divergence(logits, wanted) + dice(logits, wanted))).sum() / len(tokens)


class SurveySamples:
    def __init__(self, views: Sequence[View], action_count: int) -> None:
        self._views, self._action_count = views, action_count
        counts = np.bincount([action for view in views for action in view.actions], minlength=action_count)
        self._emphasis = action_emphasis(counts)

    def __len__(self) -> int:
        return len(self._views)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        view = self._views[index]
        places = np.zeros((self._action_count, *view.places.shape[1:]), np.int8)
        places[view.actions] = view.places
        return {"tokens": np.load(view.tokens), "places": places, "weights": self._emphasis / len(view.actions) ** 0.5}
