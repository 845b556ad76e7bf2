"""What the detector and the decoder learn from a batch of `training.clutter`'s pictures."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from affordant.methods.scenes.heads import Detected, Judged
from affordant.training.loop import Batch
from affordant.training.rasters import BACKGROUND, FIRST_OBJECT, MAX_OBJECTS, PERHAPS_BACKGROUND, PLACES, UNKNOWN

_DOUBT = 0.4  # the weight of a mistake on what is only perhaps background
_MATCH = 0.5  # the overlap from which a box counts as its object's


class Truth(NamedTuple):
    """Each is batch x MAX_OBJECTS x ..., but for `codes`."""

    codes: Tensor  # batch x height x width
    boxes: Tensor  # of what can be seen
    is_seen: Tensor
    names: Tensor
    offers: Tensor
    places: Tensor

    @classmethod
    def of(cls, batch: Batch, least: Tensor) -> "Truth":
        """Objects that are cut off, hidden, or have no side over `least`, are neither objects nor background."""
        codes, whole = batch["codes"].int() & 0xFFFF, batch["boxes"]
        owners, spans = (codes & 255).long(), []
        for across in (owners, owners.transpose(1, 2)):
            present = torch.zeros(len(codes), 256, across.shape[2], device=codes.device).scatter_(1, across, 1.0)
            present = present[:, FIRST_OBJECT : FIRST_OBJECT + MAX_OBJECTS] > 0
            edges = torch.arange(across.shape[2], device=codes.device) / across.shape[2]
            spans.append((edges.where(present, 1).amin(2), (edges + edges[1]).where(present, 0).amax(2)))
        visible = torch.stack([spans[0][0], spans[1][0], spans[0][1], spans[1][1]], dim=2)
        share = _areas(visible) / _areas(whole).clamp(min=1e-9)
        boxes = torch.where(share[..., None] > 0.7, whole.clamp(0, 1), visible)
        is_seen = (share > 0.2) & (_areas(whole) > 0) & (boxes[..., 2:] - boxes[..., :2] > least).any(2)
        return cls(codes, boxes, is_seen, batch["names"], batch["offers"], batch["places"])


def detection_loss(detected: Detected, truth: Truth) -> tuple[Tensor, Tensor]:
    """Each cell on an object learns its box, and how well it did. Also gives the trust in each cell's label."""
    rows, columns = detected.fine.shape[1:3]
    dense = functional.interpolate((truth.codes & 255).float()[:, None], (4 * rows, 4 * columns), mode="nearest-exact")
    # Later objects are the smaller ones, or those on top. A thin one wins any cell whose middle it crosses.
    owners = dense.view(-1, rows, 4, columns, 4)[:, :, 1:3, :, 1:3].amax((2, 4)).flatten(1).long()
    index = (owners - FIRST_OBJECT).clamp(min=0)
    is_object = (owners >= FIRST_OBJECT) & truth.is_seen.gather(1, index)
    counts = torch.zeros_like(truth.names, dtype=torch.float).scatter_add_(1, index, is_object.float())
    weights = is_object * counts.gather(1, index).clamp(min=1) ** -0.75
    background = (owners == BACKGROUND) + _DOUBT * (owners == PERHAPS_BACKGROUND)

    overlap, general = _overlaps(detected.boxes, _take(truth.boxes, index))
    target = overlap.detach() * is_object
    errors = functional.binary_cross_entropy_with_logits(detected.fits, target, reduction="none")
    wrong = errors * (weights + 0.1 * background * detected.fits.sigmoid().detach() ** 1.5)
    total = weights.sum().clamp(min=1)
    grouping = _grouping_loss(detected.affinities, dense.view(len(dense), rows // 2, 8, -1, 8).long(), truth)
    return (wrong.sum() + 2.5 * (weights * (1 - general)).sum()) / total + grouping, background + is_object


def _grouping_loss(affinities: Tensor, owners: Tensor, truth: Truth) -> Tensor:
    """`owners` is batch x rows x 8 x columns x 8: whose each of a patch's sample points is."""
    samples = owners.transpose(2, 3).flatten(3).flatten(1, 2)
    shares = torch.zeros(*samples.shape[:2], 256, device=samples.device).scatter_add_(
        2, samples, torch.ones_like(samples).float()
    )
    shares = shares[..., FIRST_OBJECT : FIRST_OBJECT + MAX_OBJECTS] * truth.is_seen[:, None] / samples.shape[2]
    most, own = shares.max(2)
    wanted = _take((5 * shares).clamp(max=1).transpose(1, 2), own)  # a thin handle counts as much as the body
    weights = (most > 0.2) * wanted.sum(2).clamp(min=1) ** -0.7
    errors = functional.binary_cross_entropy_with_logits(affinities, wanted, reduction="none").sum(2)
    return (weights * errors / (wanted.sum(2) + 4)).sum() / weights.sum().clamp(min=1)


def sample_boxes(detected: Detected, truth: Truth, trust: Tensor, shaken: int, proposed: int) -> tuple[Tensor, Tensor]:
    """For the decoder: some objects' own boxes, shaken, then some of the detector's; and the trust in each."""
    chances = truth.is_seen * (1 + 2 * (truth.places != UNKNOWN).any(2)) * _areas(truth.boxes) ** 0.2 + 1e-9
    own = _take(truth.boxes, chances.multinomial(shaken, replacement=True))
    sides = (own[..., 2:] - own[..., :2]).repeat(1, 1, 2)
    own = own + torch.randn_like(own) * sides * 0.15 * torch.rand_like(own[..., :1])
    boxes = detected.boxes.detach().clamp(0, 1)
    # As after suppression: a large box is not proposed once for each of its cells.
    cells = (detected.fits.detach().sigmoid() ** 2 * _areas(boxes).clamp(min=1e-3) ** -0.7 + 1e-9).multinomial(proposed)
    chosen = torch.cat([own, _take(boxes, cells)], dim=1).clamp(0, 0.995)
    chosen = torch.cat([chosen[..., :2], torch.maximum(chosen[..., 2:], chosen[..., :2] + 4e-3)], dim=2)
    return chosen, torch.cat([torch.zeros_like(own[..., 0]), trust.gather(1, cells)], dim=1)


def decoding_loss(boxes: Tensor, trust: Tensor, judged: Judged, maps: Tensor, truth: Truth, emphasis: Tensor) -> Tensor:
    """`maps` are those of the first few boxes of each picture. `emphasis` weighs the actions."""
    overlap, index = (_overlaps(boxes[:, :, None], truth.boxes[:, None])[0] * truth.is_seen[:, None]).max(2)
    is_object = overlap > _MATCH
    repeats = torch.zeros_like(truth.names, dtype=torch.float).scatter_add_(1, index, is_object.float())
    weights = is_object * repeats.gather(1, index).clamp(min=1) ** -0.5
    total = weights.sum().clamp(min=1)

    # Only the detector's own boxes say how often it is right.
    right = functional.binary_cross_entropy_with_logits(
        judged.objectness, ((overlap - 0.3) / 0.5).clamp(0, 1), reduction="none"
    )
    loss = 1.5 * (right * trust).sum() / trust.sum().clamp(min=1)
    names = functional.cross_entropy(
        judged.names.transpose(1, 2), truth.names.gather(1, index), reduction="none", label_smoothing=0.03
    )
    loss = (
        loss + (weights * (0.6 * names + 2 * (1 - _overlaps(judged.boxes, _take(truth.boxes, index))[1]))).sum() / total
    )

    count = len(maps) // len(boxes)
    masks, places = _targets(truth, index[:, :count], judged.windows[:, :count], maps.shape[2])
    offers, bits = _take(truth.offers, index).float(), _take(truth.places, index[:, :count]).flatten(0, 1).long()
    extents = places.sum(2).gather(1, bits.clamp(min=0))
    is_shown = (bits != UNKNOWN) & (extents > 0.5)
    is_hidden = functional.pad(
        ((bits != UNKNOWN) & ~is_shown).unflatten(0, (-1, count)), (0, 0, 0, boxes.shape[1] - count)
    )
    known = ((offers != UNKNOWN) & ~is_hidden) * (1 + offers) * weights[..., None]
    errors = functional.binary_cross_entropy_with_logits(judged.offers, offers.clamp(0.002, 0.99), reduction="none")
    loss = loss + 0.15 * (known * errors).sum() / total

    weights, logits = weights[:, :count].flatten(), maps.flatten(2)
    mask_errors = functional.binary_cross_entropy_with_logits(logits[:, 0], masks, reduction="none").mean(1)
    loss = loss + 1.5 * (weights * (mask_errors + dice(logits[:, 0], masks))).sum() / weights.sum().clamp(min=1)

    rows, actions = (is_shown & (weights > 0)[:, None]).nonzero(as_tuple=True)
    predicted, wanted = logits[rows, 1 + actions], places[rows, bits[rows, actions]]
    divergence = functional.kl_div(
        predicted.log_softmax(1), wanted / wanted.sum(1, keepdim=True), reduction="none"
    ).sum(1)
    # Softmax ignores a map's level. Dice sets it, so that each of a pot's handles lights up alike.
    weights = weights[rows] * emphasis[actions]
    return loss + 1.5 * (weights * (divergence + dice(predicted, wanted))).sum() / weights.sum().clamp(min=1)


def _targets(truth: Truth, index: Tensor, windows: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """How much of each window's cells is the object (boxes x cells) and each place (boxes x PLACES x cells)."""
    height, width = truth.codes.shape[1:]
    steps = (torch.arange(2 * side, device=index.device) + 0.5) / (2 * side)
    x, y = (
        ((windows[..., at, None] + steps * (windows[..., at + 2] - windows[..., at])[..., None]) * length)
        .long()
        .clamp(0, length - 1)
        for at, length in enumerate((width, height))
    )
    codes = (
        truth.codes.flatten(1)
        .gather(1, (y[..., None] * width + x[:, :, None]).flatten(1))
        .view(-1, 1, 2 * side, 2 * side)
    )
    is_own = codes & 255 == index.reshape(-1, 1, 1, 1) + FIRST_OBJECT
    bits = 256 << torch.arange(PLACES, device=index.device, dtype=torch.int32)[:, None, None]
    shares = functional.avg_pool2d(torch.cat([is_own, is_own & (codes & bits > 0)], dim=1).float(), 2).flatten(2)
    return shares[:, 0], shares[:, 1:]


def dice(logits: Tensor, truth: Tensor) -> Tensor:
    chance = logits.sigmoid()
    return 1 - 2 * (chance * truth).sum(1) / (chance.square().sum(1) + truth.square().sum(1) + 1e-3)


def _take(values: Tensor, index: Tensor) -> Tensor:
    """Batch x N x C, and batch x M -> batch x M x C."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[2]))


def _areas(boxes: Tensor) -> Tensor:
    width, height = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).unbind(-1)
    return width * height


def _overlaps(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU (Rezatofighi et al., 2019), which has a slope for boxes that don't meet."""
    highs, lows = torch.maximum(one, other), torch.minimum(one, other)
    shared, around = (_areas(torch.cat([a[..., :2], b[..., 2:]], dim=-1)) for a, b in ((highs, lows), (lows, highs)))
    union = (_areas(one) + _areas(other) - shared).clamp(min=1e-9)
    return shared / union, shared / union - 1 + union / around.clamp(min=1e-9)
