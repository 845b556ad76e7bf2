"""Settings that every method shares, and how users override any setting."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec

from affordant.errors import UsageError

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]
Weight: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Whole: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Optimiser: TypeAlias = Literal["adamw", "adam", "sgd", "nesterov"]  # both kinds of SGD have momentum 0.9
Schedule: TypeAlias = Literal["cosine", "constant", "plateau", "step"]


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    epochs: Count = 10
    batch_size: Count = 16
    micro_batch: Whole = 0  # accumulate a step's gradient over passes of at most this many samples; 0 for one pass
    learning_rate: Positive = 1e-3
    weight_decay: Weight = 0.05
    decay_all: bool = False  # decay biases and normalisation weights too
    optimiser: Optimiser = "adamw"
    schedule: Schedule = "cosine"
    rate_drop: Share = 0.5  # multiplies the rate: when validation stalls (plateau), or every `drop_every` epochs (step)
    drop_every: Count = 30
    seed: Whole = 0
    workers: Whole | None = field(default=None, compare=False)  # loader processes; by default none on a CPU, up to 8

    def identity(self) -> dict[str, Any]:
        """The settings that can change a run's result."""
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.compare}


AnySettings = TypeVar("AnySettings", bound=LoopSettings)


def setting_name(typed: str) -> str:
    return typed.replace("-", "_").lower()


def choose_settings(
    presets: Mapping[str, AnySettings], preset: str | None, overrides: Mapping[str, object]
) -> AnySettings:
    """A preset (the first by default) with some values replaced. Text is parsed; lists are comma-separated."""
    name = (preset or next(iter(presets))).lower()
    if name not in presets:
        raise UsageError(f"unknown preset {preset!r}; this method has: {', '.join(presets)}")
    values = dataclasses.asdict(presets[name])
    for key, value in overrides.items():
        key = setting_name(key)
        if key not in values:
            raise UsageError(f"unknown setting {key!r}; this method has: {', '.join(values)}")
        is_list = isinstance(values[key], tuple) and isinstance(value, str)
        values[key] = [part.strip() for part in str(value).split(",")] if is_list else value
    try:
        settings = msgspec.convert(values, type(presets[name]), strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"wrong setting: {error}".replace("`$.", "`")) from error
    for key, value in vars(settings).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise UsageError(f"wrong setting: `{key}` must be a finite number")
    return settings
