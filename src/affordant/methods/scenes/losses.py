"""What the detector and the decoder learn from a batch of `training.clutter`'s pictures."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from affordant.methods.base.maps import dice, divergence
from affordant.methods.scenes.heads import Detected, Judged, cell_centres
from affordant.training.loop import Batch
from affordant.training.rasters import (
    BACKGROUND,
    FIRST_OBJECT,
    FIRST_PLACE,
    MAX_OBJECTS,
    OWNER_BITS,
    PERHAPS_BACKGROUND,
    PLACES,
)
from affordant.training.targets import UNKNOWN

_DOUBT = 0.4  # the weight of a mistake on what is only perhaps background
_MATCH = 0.5  # the overlap from which a box counts as its object's
_NEARLY_WHOLE, _LEAST_SEEN = 0.7, 0.2  # shares of an object's box: for it to keep that box, and to count at all
# The weights of the detector's terms, and of the decoder's.
_BOX_WEIGHT, _BACKGROUND_WEIGHT = 2.5, 0.1
_OBJECTNESS_WEIGHT, _NAME_WEIGHT, _CORRECTION_WEIGHT, _OFFER_WEIGHT, _MAP_WEIGHT = 1.5, 0.6, 2, 0.15, 1.5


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
        owners, spans = (codes & OWNER_BITS).long(), []
        for across in (owners, owners.transpose(1, 2)):
            present = torch.zeros(len(codes), OWNER_BITS + 1, across.shape[2], device=codes.device)
            present.scatter_(1, across, 1.0)
            present = present[:, FIRST_OBJECT : FIRST_OBJECT + MAX_OBJECTS] > 0
            edges = torch.arange(across.shape[2], device=codes.device) / across.shape[2]
            spans.append((edges.where(present, 1).amin(2), (edges + edges[1]).where(present, 0).amax(2)))
        visible = torch.stack([spans[0][0], spans[1][0], spans[0][1], spans[1][1]], dim=2)
        share = _areas(visible) / _areas(whole).clamp(min=1e-9)
        boxes = torch.where(share[..., None] > _NEARLY_WHOLE, whole.clamp(0, 1), visible)
        is_seen = (share > _LEAST_SEEN) & (_areas(whole) > 0) & (boxes[..., 2:] - boxes[..., :2] > least).any(2)
        return cls(codes, boxes, is_seen, batch["names"], batch["offers"], batch["places"])


def detection_loss(detected: Detected, truth: Truth) -> tuple[Tensor, Tensor]:
    """Each cell on an object learns its box, and how well it did. Also gives the trust in each cell's label."""
    rows, columns = detected.fine.shape[1:3]
    dense = (truth.codes & OWNER_BITS).float()[:, None]
    dense = functional.interpolate(dense, (4 * rows, 4 * columns), mode="nearest-exact")
    # Later objects are the smaller ones, or those on top. A thin one wins any cell whose middle it crosses.
    owners = dense.view(-1, rows, 4, columns, 4)[:, :, 1:3, :, 1:3].amax((2, 4)).flatten(1).long()
    index = (owners - FIRST_OBJECT).clamp(min=0)
    is_object = (owners >= FIRST_OBJECT) & truth.is_seen.gather(1, index)
    weights = _shared_out(is_object, index, power=-0.75)
    background = (owners == BACKGROUND) + _DOUBT * (owners == PERHAPS_BACKGROUND)

    overlap, general = _overlaps(detected.boxes, _take(truth.boxes, index))
    errors = _errors(detected.fits, overlap.detach() * is_object)
    wrong = errors * (weights + _BACKGROUND_WEIGHT * background * detected.fits.sigmoid().detach() ** 1.5)
    total = weights.sum().clamp(min=1)
    grouping = _grouping_loss(detected.affinities, dense.view(len(dense), rows // 2, 8, -1, 8).long(), truth)
    return (wrong.sum() + _BOX_WEIGHT * (weights * (1 - general)).sum()) / total + grouping, background + is_object


def _grouping_loss(affinities: Tensor, owners: Tensor, truth: Truth) -> Tensor:
    """`owners` is batch x rows x 8 x columns x 8: whose each of a patch's sample points is."""
    samples = owners.transpose(2, 3).flatten(3).flatten(1, 2)
    shares = torch.zeros(*samples.shape[:2], OWNER_BITS + 1, device=samples.device)
    shares.scatter_add_(2, samples, torch.ones_like(samples).float())
    shares = shares[..., FIRST_OBJECT : FIRST_OBJECT + MAX_OBJECTS] * truth.is_seen[:, None] / samples.shape[2]
    most, own = shares.max(2)
    wanted = _take((5 * shares).clamp(max=1).transpose(1, 2), own)  # a thin handle counts as much as the body
    weights = (most > 0.2) * wanted.sum(2).clamp(min=1) ** -0.7
    errors = _errors(affinities, wanted).sum(2)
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
    weights = _shared_out(overlap > _MATCH, index, power=-0.5)

    # Only the detector's own boxes say how often it is right.
    is_right = ((overlap - 0.3) / 0.5).clamp(0, 1)
    loss = _mean(_errors(judged.objectness, is_right), trust, _OBJECTNESS_WEIGHT)
    misnamed = functional.cross_entropy(
        judged.names.transpose(1, 2), truth.names.gather(1, index), reduction="none", label_smoothing=0.03
    )
    misplaced = 1 - _overlaps(judged.boxes, _take(truth.boxes, index))[1]
    loss = loss + _mean(_NAME_WEIGHT * misnamed + _CORRECTION_WEIGHT * misplaced, weights)

    count = len(maps) // len(boxes)
    masks, places = _targets(truth, index[:, :count], judged.windows[:, :count], maps.shape[2])
    bits = _take(truth.places, index[:, :count]).flatten(0, 1).long()
    is_shown = (bits != UNKNOWN) & (places.sum(2).gather(1, bits.clamp(min=0)) > 0.5)
    is_hidden = ((bits != UNKNOWN) & ~is_shown).unflatten(0, (-1, count))
    loss = loss + _offer_loss(judged.offers, _take(truth.offers, index).float(), is_hidden, weights)

    weights, logits = weights[:, :count].flatten(), maps.flatten(2)
    loss = loss + _mean(_errors(logits[:, 0], masks).mean(1) + dice(logits[:, 0], masks), weights, _MAP_WEIGHT)
    rows, actions = (is_shown & (weights > 0)[:, None]).nonzero(as_tuple=True)
    predicted, wanted = logits[rows, 1 + actions], places[rows, bits[rows, actions]]
    errors = divergence(predicted, wanted) + dice(predicted, wanted)
    return loss + _mean(errors, weights[rows] * emphasis[actions], _MAP_WEIGHT)


def _offer_loss(logits: Tensor, offers: Tensor, is_hidden: Tensor, weights: Tensor) -> Tensor:
    """Batch x boxes x actions. An action whose place `is_hidden`, in one of the first boxes, is taught neither way."""
    is_hidden = functional.pad(is_hidden, (0, 0, 0, offers.shape[1] - is_hidden.shape[1]))
    known = ((offers != UNKNOWN) & ~is_hidden) * (1 + offers) * weights[..., None]
    return _OFFER_WEIGHT * (known * _errors(logits, offers.clamp(0.002, 0.99))).sum() / weights.sum().clamp(min=1)


def _shared_out(is_object: Tensor, index: Tensor, power: float) -> Tensor:
    """Batch x N weights of cells or boxes: the less, the more of them have the same object."""
    counts = torch.zeros(len(index), MAX_OBJECTS, device=index.device).scatter_add_(1, index, is_object.float())
    return is_object * counts.gather(1, index).clamp(min=1) ** power


def _errors(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def _mean(errors: Tensor, weights: Tensor, factor: float = 1) -> Tensor:
    return factor * (weights * errors).sum() / weights.sum().clamp(min=1)


def _targets(truth: Truth, index: Tensor, windows: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """How much of each window's cells is the object (boxes x cells) and each place (boxes x PLACES x cells)."""
    height, width = truth.codes.shape[1:]
    x, y = (
        (centres * length).long().clamp(0, length - 1)
        for centres, length in zip(cell_centres(windows, 2 * side), (width, height), strict=True)
    )
    pixels = (y[..., None] * width + x[:, :, None]).flatten(1)
    codes = truth.codes.flatten(1).gather(1, pixels).view(-1, 1, 2 * side, 2 * side)
    is_own = codes & OWNER_BITS == index.reshape(-1, 1, 1, 1) + FIRST_OBJECT
    bits = FIRST_PLACE << torch.arange(PLACES, device=index.device, dtype=torch.int32)[:, None, None]
    shares = functional.avg_pool2d(torch.cat([is_own, is_own & (codes & bits > 0)], dim=1).float(), 2).flatten(2)
    return shares[:, 0], shares[:, 1:]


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
