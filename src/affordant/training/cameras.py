"""Augmentation on the device that trains: a batch as other cameras would have taken it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Size

_ASPECTS = (1.0, 1.25, 1.25, 1.5)
_GLANCE_BELOW, _HALF_BELOW = 0.15, 0.35  # of one draw from 0 to 1; the other batches are of full size
_GLANCE = 165  # patches


def as_another_camera(images: Tensor, looks: Sequence[int]) -> Tensor:
    """Batch x height x width x 3, from 0 to 255: one new size, and each picture's own colour, light, blur and noise."""

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)

    size = _random_size(looks)[::-1]
    pictures = functional.interpolate(images.permute(0, 3, 1, 2) / 255, size, mode="bilinear", antialias=True)
    blurred = functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    pictures = pictures.lerp(blurred, uniform(-2, 1).clamp(min=0))
    pictures = pictures.lerp(pictures.roll(1, 1), (uniform(0, 1) < 0.08).float())  # other hues
    pictures = pictures.mean(1, keepdim=True).lerp(pictures, uniform(0.5, 1.35) * (uniform(0, 1) > 0.05))  # saturation
    pictures = (pictures * uniform(0.7, 1.2) * uniform(0.92, 1.08, 3) + uniform(-0.06, 0.08)).clamp(0, 1)
    pictures = pictures ** uniform(0.75, 1.35) + torch.randn_like(pictures) * uniform(-0.03, 0.03).clamp(min=0)
    return (255 * pictures.clamp(0, 1)).permute(0, 2, 3, 1)


def _random_size(looks: Sequence[int]) -> Size:
    """In whole patches. Small too, so that `fast` can start from `accurate`, and `label` can look closely cheaply."""
    shape, choice = torch.rand(2, device="cpu").tolist()
    aspect = _ASPECTS[int(len(_ASPECTS) * shape)]
    if choice < _GLANCE_BELOW:
        patches = max(looks[-1] / 4, min(looks[0], _GLANCE))
    else:
        patches = looks[-1] * (0.5 if choice < _HALF_BELOW else 1.03)
    rows = max(2, round((patches / aspect) ** 0.5))
    return PATCH * max(2, round(rows * aspect)), PATCH * rows
