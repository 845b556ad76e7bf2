"""What a recognition method provides, and what it is given."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from affordant.interaction.front_end import SAMPLED_FRAMES, Separation
from affordant.progress import Track
from affordant.recognition.config import Frames, Head
from affordant.recognition.datasets import LabelledClip
from affordant.recognition.pictures import Ranges
from affordant.runtime.encoder import EncoderSpec
from affordant.structures.arrays import Floats
from affordant.training.loop import Samples, Trainable
from affordant.training.settings import Count, LoopSettings

_EMBEDDING = 256
_PREDICT_BATCH = 8


@dataclass(frozen=True, kw_only=True)
class RecognitionSettings(LoopSettings):
    separation: Separation = "geometry"  # for raw clips; prepared ones keep their own
    size: Count = 224
    frames: Frames = SAMPLED_FRAMES


@dataclass(frozen=True)
class RecognitionData:
    clips: list[LabelledClip]
    labels: dict[Head, tuple[str, ...]]
    ranges: Ranges | None
    features: Path  # where to cache frozen features
    track: Track

    def targets(self, clip: LabelledClip) -> dict[str, int]:
        return {head: names.index(clip.labels[head]) for head, names in self.labels.items()}

    def pair_table(self) -> Tensor:
        """Objects x affordances: 1 for each pair that occurs in training."""
        table = torch.zeros(len(self.labels["object"]), len(self.labels["affordance"]))
        for targets in map(self.targets, self.clips):
            table[targets["object"], targets["affordance"]] = 1
        return table


class RecognitionMethod(Trainable):
    """`forward` takes `inputs` and gives `outputs`: each label's logits (batch x classes), then an embedding."""

    presets: ClassVar[Mapping[str, RecognitionSettings]]  # the first is the default
    learns: ClassVar[tuple[Head, ...]] = ()  # if empty, whichever labels the data has
    needs_validation: ClassVar[bool] = True
    encoder: EncoderSpec | None = None
    whole_picture = False  # as in the model's config
    inputs: list[str]

    def __init__(self, settings: RecognitionSettings, data: RecognitionData) -> None:
        super().__init__()
        self.data, self._at_once = data, settings.micro_batch or _PREDICT_BATCH
        self.outputs = [*(f"{head}_logits" for head in data.labels), "embedding"]

    def check(self, clips: Sequence[LabelledClip]) -> None:
        """Refuse a clip that lacks an input, without reading any."""

    def samples(self) -> Samples:
        raise NotImplementedError

    def read(self, clip: LabelledClip) -> dict[str, Any]:
        """One clip's inputs, without augmentation; frozen features where they are cached."""
        raise NotImplementedError

    def example(self) -> dict[str, Tensor]:
        """Inputs as inference gives them, as a batch of one."""
        return default_collate([self.read(self.data.clips[0])])

    def finish(self) -> None:
        """Fit whatever is not learnt by gradient, once the rest is."""

    def before_finish(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The outputs that validation judges during training."""
        return self(*inputs)

    def held_out_scores(self) -> dict[str, Floats] | None:
        """Logits for the training clips from models that did not see them, if the method has any."""
        return None

    @torch.no_grad()
    def predict(
        self, clips: Sequence[LabelledClip], through: Callable[..., tuple[Tensor, ...]] | None = None
    ) -> dict[str, Floats]:
        """Each of `outputs`, with a row for each clip. `through` takes the place of `forward`."""
        device, parts, run = next(self.parameters()).device, defaultdict(list), through or self.__call__
        for first in range(0, len(clips), self._at_once):
            batch = default_collate([self.read(clip) for clip in clips[first : first + self._at_once]])
            for name, value in zip(self.outputs, run(*(batch[name].to(device) for name in self.inputs)), strict=True):
                parts[name].append(value.float().cpu().numpy())
        return {name: np.concatenate(values) for name, values in parts.items()}


def sketch(features: Tensor) -> Tensor:
    """Batch x channels -> batch x 256, at about the same distances: channels get fixed signs and are summed in bins."""
    signs = torch.from_numpy(np.random.default_rng(0).choice(np.array([-1, 1], np.float32), features.shape[1]))
    padded = functional.pad(features * signs.to(features.device), (0, -features.shape[1] % _EMBEDDING))
    return padded.unflatten(1, (-1, _EMBEDDING)).sum(1)
