"""The two heads on the encoder's tokens. Boxes are (left, top, right, bottom), as fractions of the picture.

The detector gives each half-patch cell a box and how well it fits. The decoder looks inside one box at a time, at a
fixed resolution however small the object is, and gives its name, its mask and a map for each action. Maps are
channels last.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.methods.base.maps import LEAST_LOGIT, mixer, unfold
from affordant.runtime.preprocessing import PATCH

_PAIR_WIDTH = 48
HEAD_WIDTH = 32  # of the decoder's attention
MARGIN = 0.1  # of a box's side, seen round it by the decoder


class Detected(NamedTuple):
    hidden: Tensor  # batch x rows x columns x width, a cell for each patch
    fine: Tensor  # batch x 2 rows x 2 columns x fine width
    fits: Tensor  # batch x cells: logits of each fine cell's box's overlap with an object
    boxes: Tensor  # batch x cells x 4
    affinities: Tensor  # batch x patches x patches: logits that the second holds some of the first one's object


class Judged(NamedTuple):
    """For each box: batch x boxes x ..."""

    tokens: Tensor  # grid x grid x width
    windows: Tensor  # the box with its margin, which the maps cover
    boxes: Tensor  # corrected
    objectness: Tensor  # logit
    names: Tensor  # logits; the last is for a thing of no known kind
    offers: Tensor  # logits, for each action


class Detector(nn.Module):
    def __init__(self, channels: int, width: int, inner: int, fine: int) -> None:
        super().__init__()
        self.patches, self.whole = nn.Linear(channels, width), nn.Linear(channels, width)
        self.context = nn.Sequential(Neighbours(width, 5), Neighbours(width, 5), nn.LayerNorm(width))
        self.grouping = _Grouping(width)
        self.hidden = nn.Linear(width, inner)
        self.expand, self.pixels = nn.Linear(width, 4 * 2 * fine), nn.Linear(3 * (PATCH // 2) ** 2, 2 * fine)
        self.detail = nn.Sequential(Neighbours(2 * fine, 3), nn.LayerNorm(2 * fine))
        self.fine, self.fit, self.reach = nn.Linear(2 * fine, fine), nn.Linear(2 * fine, 1), nn.Linear(2 * fine, 4)
        self.trust = nn.Linear(2 * fine, 4)
        nn.init.constant_(self.fit.bias, -3.0)
        nn.init.zeros_(self.reach.weight)

    def forward(self, image: Tensor, patches: Tensor, whole: Tensor) -> Detected:
        """`image` is batch x height x width x 3, from 0 to 255; `patches` batch x rows x columns x channels."""
        batch, rows, columns, _ = patches.shape
        context = self.context(self.patches(patches) + self.whole(whole)[:, None, None])
        affinities, extents, grouped = self.grouping(context)
        cells = _centred(image).reshape(batch, 2 * rows, PATCH // 2, 2 * columns, -1).transpose(2, 3).flatten(3)
        detail = self.detail(unfold(self.expand(grouped)) + functional.relu(self.pixels(cells)))
        with torch.autocast(patches.device.type, enabled=False):  # bfloat16 would put edges pixels off
            trust = self.trust(detail.float()).sigmoid()
            reach = 2 * (self.reach(detail.float()) + trust * _from_cells(extents).log()).clamp(max=6).exp()
        x = (torch.arange(2 * columns, device=reach.device) + 0.5)[None, None]
        y = (torch.arange(2 * rows, device=reach.device) + 0.5)[None, :, None]
        left, top, right, bottom = reach.unbind(3)
        across, down = 2 * columns, 2 * rows
        boxes = torch.stack([(x - left) / across, (y - top) / down, (x + right) / across, (y + bottom) / down], dim=3)
        return Detected(
            self.hidden(context),
            self.fine(detail),
            self.fit(detail).flatten(1).float(),
            boxes.flatten(1, 2),
            affinities,
        )


class _Grouping(nn.Module):
    """How far each patch's object reaches. Convolutions see too little of a large one, and learn its box slowly."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pair, self.tell = nn.Linear(width, 2 * _PAIR_WIDTH + 1), nn.Linear(4, width)
        self.pair.weight.data *= 0.5
        nn.init.zeros_(self.tell.weight)
        nn.init.zeros_(self.tell.bias)

    def forward(self, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Affinities; the patches beyond each one (batch x rows x columns x 4); and `context`, told of those."""
        batch, rows, columns, _ = context.shape
        queries, keys, spread = self.pair(context).flatten(1, 2).split([_PAIR_WIDTH, _PAIR_WIDTH, 1], dim=2)
        likeness = (queries @ keys.transpose(1, 2)).reshape(batch, rows, columns, rows, columns)
        with torch.autocast(context.device.type, enabled=False):
            x, y = (torch.arange(n, device=context.device).float() for n in (columns, rows))
            across, down = (x - x[:, None])[None, None], (y - y[:, None])[None, :, None]
            fading = functional.softplus(spread.float() - 2).reshape(batch, rows, columns, 1)
            logits = likeness.float() - (fading * across.abs())[:, :, :, None] - (fading * down.abs())[..., None]
            (left, right), (top, bottom) = _runs(logits.amax(3), across), _runs(logits.amax(4), down)
            extents = torch.stack([left, top, right, bottom], dim=3)
        return logits.flatten(3).flatten(1, 2), extents, context + self.tell((extents + 0.5).log())


def _runs(logits: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """The expected number of columns or rows before the first without the object, each way from a patch's own."""
    chances, order = -functional.softplus(-logits), torch.arange(logits.shape[3], device=logits.device)
    before, after, up_to = (offsets < 0).float(), (offsets > 0).float(), (order[:, None] <= order).float()
    back, forth = (
        ((chances * side) @ sums).clamp(min=LEAST_LOGIT).exp() * side
        for side, sums in ((before, up_to.T), (after, up_to))
    )
    return back.sum(3), forth.sum(3)


def _from_cells(extents: Tensor) -> Tensor:
    """Patches beyond each patch -> patches from the middle of each of its four cells."""
    within = torch.tensor([[1, 1, 3, 3], [3, 1, 1, 3], [1, 3, 3, 1], [3, 3, 1, 1]], device=extents.device) / 4
    return unfold((extents[:, :, :, None] + within).flatten(3))


class Decoder(nn.Module):
    def __init__(self, width: int, fine: int, grid: int, name_count: int, action_count: int) -> None:
        super().__init__()
        self.grid, self._sections = grid, [4, 1, name_count + 1, action_count]
        self.places = nn.Parameter(0.3 * torch.randn(grid * grid + 1, width))
        self.shape = nn.Linear(2, width)
        self.blocks = nn.Sequential(_Attention(width), _Attention(width), nn.LayerNorm(width))
        self.judge = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.GELU(), nn.Linear(2 * width, sum(self._sections))
        )
        self.coarse = nn.Linear(width, 1 + action_count)
        self.expand, self.blend = nn.Linear(width, 4 * fine), nn.Conv2d(fine, fine, 3, padding=1)
        # Tokens say what is there, and the pixels say where it ends.
        self.edges = nn.Conv2d(3, fine, 3, padding=1)
        self.refine = nn.Sequential(
            nn.Conv2d(fine, fine, 3, padding=1), nn.ReLU(), nn.Conv2d(fine, 1 + action_count, 1)
        )
        nn.init.constant_(self.coarse.bias, -2.0)

    def forward(self, hidden: Tensor, boxes: Tensor) -> Judged:
        sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=2e-3)
        windows = (boxes + MARGIN * torch.cat([-sides, sides], dim=2)).clamp(0, 1)
        cropped = crop(hidden, windows, self.grid).flatten(2, 3)
        in_patches = torch.stack([sides[..., 0] * hidden.shape[2], sides[..., 1] * hidden.shape[1]], dim=2)
        tokens = torch.cat([cropped.mean(2, keepdim=True), cropped], dim=2) + self.places
        tokens = self.blocks((tokens + self.shape(in_patches.log())[:, :, None]).flatten(0, 1))
        tokens = tokens.unflatten(0, boxes.shape[:2])
        summary = torch.cat([tokens[:, :, 0], tokens[:, :, 1:].mean(2)], dim=2)
        shifts, objectness, names, offers = self.judge(summary).float().split(self._sections, dim=2)
        corrected = (boxes + 0.2 * shifts * torch.cat([sides, sides], dim=2)).clamp(0, 1)
        grid = tokens[:, :, 1:].unflatten(2, (self.grid, self.grid))
        return Judged(grid, windows, corrected, objectness[..., 0], names, offers)

    def maps(self, image: Tensor, fine: Tensor, tokens: Tensor, windows: Tensor) -> Tensor:
        """Logits of the mask and then of each action: (batch x boxes) x (1 + actions) x 4 grid x 4 grid."""
        side, tokens = 4 * self.grid, tokens.flatten(0, 1)
        middle = unfold(self.expand(tokens)) + crop(fine, windows, 2 * self.grid).flatten(0, 1)
        pixels = _centred(_sampled(image, windows, side))
        blended = self.blend(functional.relu(middle).permute(0, 3, 1, 2))
        detail = self.refine(functional.relu(_enlarged(blended, side) + self.edges(pixels)))
        return (detail + _enlarged(self.coarse(tokens).permute(0, 3, 1, 2), side)).float()


def crop(maps: Tensor, windows: Tensor, side: int) -> Tensor:
    """Batch x rows x columns x channels, and batch x boxes x 4 -> batch x boxes x side x side x channels.

    Smoothed where it shrinks, unlike RoIAlign, and made of matrix products, which every runtime does well.
    """
    batch, rows, columns, channels = maps.shape
    down, across = (
        _tents(windows[..., 1], windows[..., 3], side, rows),
        _tents(windows[..., 0], windows[..., 2], side, columns),
    )
    bands = down.flatten(1, 2) @ maps.transpose(2, 3).flatten(2)
    cells = bands.reshape(batch, -1, side * channels, columns) @ across.transpose(2, 3)
    return cells.unflatten(2, (side, channels)).transpose(3, 4)


def cell_centres(windows: Tensor, side: int) -> list[Tensor]:
    """... x 4 -> the x and the y of a grid of side x side cells over each window: ... x side."""
    steps = (torch.arange(side, device=windows.device) + 0.5) / side
    return [windows[..., at, None] + steps * (windows[..., at + 2] - windows[..., at])[..., None] for at in (0, 1)]


def _sampled(image: Tensor, windows: Tensor, side: int) -> Tensor:
    """(Batch x boxes) x 3 x side x side. A picture has too many rows for `crop` to be quick."""
    x, y = (2 * each - 1 for each in cell_centres(windows, side))
    places = torch.stack([x[:, :, None].expand(-1, -1, side, -1), y[..., None].expand(-1, -1, -1, side)], dim=4)
    pixels = functional.grid_sample(
        image.permute(0, 3, 1, 2), places.flatten(1, 2), padding_mode="border", align_corners=False
    )
    return pixels.unflatten(2, (-1, side)).transpose(1, 2).flatten(0, 1)


def _tents(start: Tensor, end: Tensor, side: int, length: int) -> Tensor:
    step = ((end - start) * length / side)[..., None, None]
    centres = (start * length)[..., None, None] + (torch.arange(side, device=start.device)[:, None] + 0.5) * step
    distances = (torch.arange(length, device=start.device) + 0.5 - centres).abs()
    weights = functional.relu(1 - distances / step.clamp(min=1))
    return weights / weights.sum(3, keepdim=True)


class Neighbours(nn.Module):
    """A residual block that lets each cell see those round it."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.spread, self.mix = nn.Conv2d(width, width, reach, padding=reach // 2, groups=width), mixer(width)

    def forward(self, cells: Tensor) -> Tensor:
        return cells + self.mix(cells + self.spread(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.split = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.join, self.mix = nn.Linear(width, width), mixer(width)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.split(tokens).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.join(
            functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        )
        return tokens + self.mix(tokens)


def _enlarged(maps: Tensor, side: int) -> Tensor:
    """Bilinear, for N x channels x rows x rows."""
    if not torch.is_grad_enabled():
        return functional.interpolate(maps, (side, side), mode="bilinear")
    # On a GPU, the gradient of `interpolate` is many times slower than that of two matrix products.
    count, channels, rows, _ = maps.shape
    weights = functional.interpolate(torch.eye(rows, device=maps.device)[None], side, mode="linear")[0].T
    tall = weights @ maps.permute(0, 2, 3, 1).reshape(count, rows, -1)
    wide = weights @ tall.reshape(count * side, rows, channels)
    return wide.reshape(count, side, side, channels).permute(0, 3, 1, 2)


def _centred(image: Tensor) -> Tensor:
    return image / 64 - 2
