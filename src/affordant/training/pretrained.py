"""Pretrained PyTorch networks, from the same checked files as the inference graphs."""

from functools import cache
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor

from affordant.runtime.backbones import BACKBONES, weights_path
from affordant.runtime.preprocessing import IMAGENET_MEAN, IMAGENET_STD


def pretrained(name: str, shared: bool = False) -> Any:
    """A `shared` network is loaded once, and must stay frozen."""
    return _shared(name) if shared else _load(name)


def _load(name: str) -> Any:
    with torch.device("meta"):  # no time is spent on random weights
        network = timm.create_model(BACKBONES[name].repository.removeprefix("timm/"))
    network.load_state_dict({key: value.clone() for key, value in load_file(_checked_path(name)).items()}, assign=True)
    return network


_shared, _checked_path = cache(_load), cache(weights_path)


def standardise(images: Tensor) -> Tensor:
    """Batch x height x width x 3 of uint8 -> batch x 3 x height x width, as ImageNet networks expect."""
    mean, deviation = (torch.tensor(values, device=images.device) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return ((images.float() - mean) / deviation).permute(0, 3, 1, 2)
