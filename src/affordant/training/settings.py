"""Settings that every method shares, and how users override any setting."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias, TypeVar

import msgspec

from affordant.errors import UsageError

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]
Weight: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    epochs: Count = 10
    batch_size: Count = 16
    learning_rate: Positive = 1e-3
    weight_decay: Weight = 0.05
    optimiser: Literal["adamw", "sgd", "nesterov"] = "adamw"  # both kinds of SGD have momentum 0.9
    schedule: Literal["cosine", "constant", "plateau"] = "cosine"  # plateau halves the rate when validation stalls
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


AnySettings = TypeVar("AnySettings", bound=LoopSettings)


def choose_settings(
    presets: Mapping[str, AnySettings], preset: str | None, overrides: Mapping[str, object]
) -> AnySettings:
    """A preset (the first by default) with some values replaced. Text is parsed; lists are comma-separated."""
    name = (preset or next(iter(presets))).lower()
    if name not in presets:
        raise UsageError(f"unknown preset {preset!r}; this method has: {', '.join(presets)}")
    values = dataclasses.asdict(presets[name])
    for key, value in overrides.items():
        key = key.replace("-", "_").lower()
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
