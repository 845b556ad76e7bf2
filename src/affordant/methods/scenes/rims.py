"""A rim is taught as all of the object, and is cut out here: the edge of its opening, or else its own."""

import torch
from torch import Tensor, nn

from affordant.datasets.kinds import OPENING, RIM, UNNAMED, Kind, Kinds
from affordant.methods.base.maps import LEAST_LOGIT, PLATEAU

_HEIGHT = 0.4  # a rim is narrow, but says no more than "anywhere on it" does
_WIDTH = 0.07  # a standard deviation, as a share of the window


class Rims(nn.Module):
    def __init__(self, kinds: Kinds, side: int) -> None:
        super().__init__()
        every = (UNNAMED, *kinds.named)
        shaped = [[_has(kind, action, RIM) for action in kinds.actions] for kind in every]
        # Among the mask and then the actions' maps, the one whose edge is the rim.
        sources = [next((1 + at for at, x in enumerate(kinds.actions) if _has(k, x, OPENING)), 0) for k in every]
        self.sources = sorted({source for source, own in zip(sources, shaped, strict=True) if any(own)})
        self.has_rim = nn.Buffer(torch.tensor(shaped).float())
        chosen = [[any(own) and at == x for x in self.sources] for at, own in zip(sources, shaped, strict=True)]
        self.has_source = nn.Buffer(torch.tensor(chosen).float())
        self.places = nn.Buffer(places := torch.arange(side) / side)
        blur = (-((places[:, None] - places) / _WIDTH).square() / 2).clamp(min=LEAST_LOGIT).exp()
        self.blur = nn.Buffer(blur / blur[side // 2].sum())

    def forward(self, maps: Tensor, masks: Tensor, names: Tensor) -> tuple[Tensor, Tensor | int]:
        """New K x actions x side x side `maps`, each with a peak of 1, and their heights."""
        if not self.sources:
            return maps, 1
        surfaces = torch.stack([maps[:, at - 1] if at else masks for at in self.sources], dim=1)
        chosen = (names @ self.has_source).argmax(1, keepdim=True) == torch.arange(len(self.sources))
        surface = (3 * (surfaces * chosen[..., None, None]).sum(1)).clamp(max=1)
        rim = surface * (1 - self.blur @ surface @ self.blur).clamp(min=1e-3) * masks
        # Not the edge round what stands in a bowl or on a plate. A filled ellipse ends two standard deviations out.
        across, down = (self._deviations(surface.sum(axis) + 1e-6) for axis in (1, 2))
        rim = rim * (2 * (across[:, None] + down[:, :, None]).sqrt() - 2.2).clamp(0.02, 1.0) + 1e-9
        rim = (rim / (PLATEAU * rim.amax((1, 2), keepdim=True))).clamp(max=1)
        is_rim = (names @ self.has_rim > 0.5)[..., None, None]
        return torch.where(is_rim, rim[:, None], maps), torch.where(is_rim, _HEIGHT, 1.0)

    def _deviations(self, weights: Tensor) -> Tensor:
        """K x side: each cell's squared distance from the weighted mean, in variances."""
        shares = weights / weights.sum(1, keepdim=True)
        squares = (self.places - (shares * self.places).sum(1, keepdim=True)).square()
        return squares / ((shares * squares).sum(1, keepdim=True) + 1e-6)


def _has(kind: Kind, action: str, part: str) -> bool:
    return kind.actions.get(action, ())[:1] == (part,)
