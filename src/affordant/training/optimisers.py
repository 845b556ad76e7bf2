"""The optimiser that a run's settings name, and its learning rate at each step."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from affordant.training.settings import LoopSettings

_WARM_UP = 0.05  # share of the steps, under the cosine schedule
_PLATEAU_EPOCHS = 3


def make_optimiser(
    network: nn.Module, rate_factor: Callable[[str], float], settings: LoopSettings
) -> torch.optim.Optimizer:
    """`rate_factor` gives what the learning rate is multiplied by, for a parameter's name."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            decay = settings.weight_decay if parameter.ndim > 1 or settings.decay_all else 0.0
            groups.setdefault((rate_factor(name), decay), []).append(parameter)
    listed = [{"params": group, "factor": factor, "weight_decay": decay} for (factor, decay), group in groups.items()]
    if settings.optimiser in ("adamw", "adam"):
        return (torch.optim.AdamW if settings.optimiser == "adamw" else torch.optim.Adam)(listed, fused=True)
    return torch.optim.SGD(listed, momentum=0.9, nesterov=settings.optimiser == "nesterov")


def set_rate(
    optimiser: torch.optim.Optimizer, settings: LoopSettings, done: float, scores: Sequence[float | None]
) -> None:
    """`done` is the share of the run, and `scores` has each finished epoch's validation score."""
    for group in optimiser.param_groups:
        group["lr"] = group["factor"] * _rate(settings, done, scores)


def _rate(settings: LoopSettings, done: float, scores: Sequence[float | None]) -> float:
    if settings.schedule == "cosine":
        return settings.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
    rate = settings.learning_rate
    if settings.schedule == "step":
        return rate * settings.rate_drop ** (len(scores) // settings.drop_every)
    if settings.schedule == "plateau":
        best, stalled = math.inf, 0
        for score in scores:
            best, stalled = (score, 0) if score is not None and score < best else (best, stalled + 1)
            if score is not None and stalled == _PLATEAU_EPOCHS:
                rate, stalled = rate * settings.rate_drop, 0
    return rate
