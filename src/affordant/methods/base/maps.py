"""The layers and losses that our heads share. Maps are channels last, and a loss takes them flat: N x cells."""

from torch import Tensor, nn
from torch.nn import functional

from affordant.training.targets import FULL, UNKNOWN

PLATEAU = 0.55  # of a map's highest density. Across a part the density is noisy, so it is cut off there.
LEAST_LOGIT = -20  # under a map's peak; any lower, and products would be slow denormal numbers


def mixer(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))


def unfold(cells: Tensor) -> Tensor:
    """Batch x rows x columns x 4 channels -> batch x 2 rows x 2 columns x channels."""
    batch, rows, columns, channels = cells.shape
    return cells.unflatten(3, (2, -1)).transpose(2, 3).reshape(batch, 2 * rows, 2 * columns, channels // 4)


def where_known(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The logits and a truth from 0 to 1, given int8 `targets`. Their unknown cells then count in neither loss."""
    return logits.masked_fill(targets == UNKNOWN, -1e4), targets.clamp(min=0) / FULL


def divergence(logits: Tensor, truth: Tensor) -> Tensor:
    """The KL divergence between each map's softmax and its truth, which must not be empty."""
    return functional.kl_div(logits.log_softmax(1), truth / truth.sum(1, keepdim=True), reduction="none").sum(1)


def dice(logits: Tensor, truth: Tensor, smoothing: float = 1e-3) -> Tensor:
    """A softmax ignores a map's level. This loss sets it, so that each of a pot's handles lights up alike."""
    chance = logits.sigmoid()
    return 1 - 2 * (chance * truth).sum(1) / (chance.square().sum(1) + truth.square().sum(1) + smoothing)
