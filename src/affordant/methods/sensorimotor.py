"""Our default. Each group of frozen features scores the classes by ridge regression, and a small head fuses them.

The head trains on scores from regressions that did not see the clip's subject. So it learns how far each group can
be trusted on a stranger, its probabilities are calibrated, and no clip has to be set aside for validation.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.errors import DatasetError, UsageError
from affordant.interaction.front_end import SAMPLED_FRAMES
from affordant.methods.base.recognition import RecognitionData, RecognitionMethod, RecognitionSettings, sketch
from affordant.parallel import in_order, usable_cores
from affordant.recognition.config import BY_APPEARANCE
from affordant.recognition.datasets import LabelledClip
from affordant.recognition.features import APPEARANCE, TAPS, VIEW_SIZE, describe
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder, EncoderSpec
from affordant.structures.arrays import Floats
from affordant.training.features import FeatureCache
from affordant.training.loop import Batch
from affordant.training.settings import Count, Positive, Weight

_FOLDS = 8
_ENOUGH_ROWS = 2000  # with more clips than this, variants add time and little else


@dataclass(frozen=True, kw_only=True)
class Settings(RecognitionSettings):
    size: Count = VIEW_SIZE
    epochs: Count = 30
    batch_size: Count = 64
    learning_rate: Positive = 0.05
    weight_decay: Weight = 0.0
    ridge: Positive = 0.1
    variants: Count = 4  # of each training clip, itself included
    colour: bool = True  # use colour frames, if every training clip has them
    motion: bool = True

    def __post_init__(self) -> None:
        if (self.size, self.frames) != (VIEW_SIZE, SAMPLED_FRAMES):
            raise UsageError("size and frames are fixed for the sensorimotor method")


class Sensorimotor(RecognitionMethod):
    presets: ClassVar = {"laptop": Settings()}
    needs_validation = False
    pairs: Tensor

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.settings, self.encoder = settings, EncoderSpec.of("dinov2-small", TAPS)
        self._encode = Encoder(self.encoder, ONE_THREAD)
        self._cache = FeatureCache(data.features, f"{self._encode.name}-sensorimotor", self._extract)
        variants = min(settings.variants, max(1, _ENOUGH_ROWS // len(data.clips)))
        jobs = [(clip, variant) for variant in range(variants) for clip in data.clips]
        encoded = in_order(lambda job: self.describe(*job), jobs, usable_cores())
        described = list(data.track(encoded, "Encoding clips", len(jobs)))
        self.inputs = [
            name
            for name in described[0]
            if all(name in each for each in described)
            and (settings.colour or name != "object_colour")
            and (settings.motion or name in APPEARANCE)
        ]
        if not self.inputs:
            raise DatasetError("without motion there is nothing to learn from: these clips have no object stream")

        self._targets = torch.utils.data.default_collate([data.targets(clip) for clip in data.clips])
        self._sizes = [len(names) for names in data.labels.values()]
        wanted = torch.cat([functional.one_hot(self._targets[head]) for head in data.labels], dim=1).float()
        groups = [torch.from_numpy(np.stack([each[name] for each in described])) for name in self.inputs]
        wanted, folds = wanted.repeat(variants, 1), self._folds().repeat(variants)
        regressions = [_Ridge(group, wanted, settings.ridge * variants, folds) for group in groups]
        self.regressions = nn.ModuleList(regressions)
        self._held_out = torch.stack([each.held_out[: len(data.clips)] for each in regressions], dim=1)

        self.trust = nn.Parameter(torch.zeros(len(data.labels) + 1, len(groups)))  # the last row: appearance alone
        self.coupling = nn.Parameter(torch.tensor([0.0, -3.0]))
        self._appearance = [float(name in APPEARANCE) for name in self.inputs]
        if len(data.labels) == 2:
            self.register_buffer("pairs", data.pair_table())
        if "object" in data.labels and any(self._appearance) and settings.motion:
            self.outputs.append(BY_APPEARANCE)

    def _extract(self, job: tuple[LabelledClip, int]) -> np.ndarray:
        return _packed(describe(job[0].streams(), self._encode, job[1]))

    def describe(self, clip: LabelledClip, variant: int = 0) -> dict[str, Floats]:
        packed = np.load(self._cache.derived_path(f"{clip.fingerprint} {variant}".encode(), lambda: (clip, variant)))
        return {name: packed[name].copy() for name in packed.dtype.names}

    def read(self, clip: LabelledClip) -> dict[str, Any]:
        described = self.describe(clip)
        if missing := [name for name in self.inputs if name not in described]:
            raise DatasetError(f"{clip.name}: lacks a stream that the training clips have ({missing[0]})")
        return {name: described[name] for name in self.inputs}

    def _folds(self) -> Tensor:
        """Whole subjects, if every class would still have clips; otherwise each class's clips in turn."""
        groups = np.unique([clip.group for clip in self.data.clips], return_inverse=True)[1]
        folds = torch.from_numpy(groups % _FOLDS)
        if all(
            len(folds[labels == label].unique()) > 1 for labels in self._targets.values() for label in labels.unique()
        ):
            return folds
        return next(iter(self._targets.values())).argsort(stable=True).argsort() % _FOLDS

    def fuse(self, scores: Tensor) -> dict[str, Tensor]:
        """Batch x groups x classes -> logits."""
        trust, by_label = 8 * self.trust.exp() / len(self.inputs) ** 0.5, scores.float().split(self._sizes, dim=2)
        logits: dict[str, Tensor] = {
            head: (by_label[index] * trust[index, :, None]).sum(1) for index, head in enumerate(self.data.labels)
        }
        fused = {f"{head}_logits": value for head, value in logits.items()}
        if len(logits) == 2 and self.settings.motion:
            # An object is likelier if it offers what seems to be done with it, and the other way round.
            strength, leak = self.coupling.exp()
            for head, other, table in (("object", "affordance", self.pairs.T), ("affordance", "object", self.pairs)):
                support = (logits[other].softmax(1)[:, :, None] * table).sum(1)
                fused[f"{head}_logits"] = logits[head] + strength * (support + leak).log()
        if BY_APPEARANCE in self.outputs:
            fused[BY_APPEARANCE] = (by_label[0] * (trust[-1] * trust.new_tensor(self._appearance))[:, None]).sum(1)
        return fused

    def forward(self, *groups: Tensor) -> tuple[Tensor, ...]:
        scores, offsets = zip(
            *(ridge(group) for ridge, group in zip(self.regressions, groups, strict=True)), strict=True
        )
        results = self.fuse(torch.stack(scores, dim=1)) | {"embedding": sketch(torch.cat(offsets, dim=1))}
        return tuple(results[name] for name in self.outputs)

    def loss(self, batch: Batch) -> Tensor:
        errors = [
            functional.cross_entropy(logits, batch[name.split("_")[0]], label_smoothing=0.005)
            for name, logits in self.fuse(batch["scores"]).items()
        ]
        # Stay near equal trust unless the clips give a reason; it matters when there are few.
        return torch.stack(errors).sum() + self.trust.square().sum() / len(self.data.clips)

    def samples(self) -> "Sensorimotor":
        return self

    def __len__(self) -> int:
        return len(self.data.clips)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        return {"scores": self._held_out[index], **{head: values[index] for head, values in self._targets.items()}}

    @torch.no_grad()
    def held_out_scores(self) -> dict[str, Floats]:
        return {name: logits.numpy() for name, logits in self.fuse(self._held_out).items()}


class _Ridge(nn.Module):
    """Ridge regression from centred, unit-length features to one-hot labels, solved in the dual."""

    mean: Tensor
    weight: Tensor

    def __init__(self, features: Tensor, wanted: Tensor, ridge: float, folds: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", features.mean(0), persistent=False)
        self._usual = float((features - self.mean).norm(dim=1).mean().clamp(min=1e-6))
        unit, wanted = functional.normalize(features - self.mean), wanted - wanted.mean(0)
        kernel = unit @ unit.T

        def solve(rows: Tensor) -> Tensor:
            return torch.linalg.solve(kernel[rows][:, rows] + ridge * torch.eye(int(rows.sum())), wanted[rows])

        self.held_out = torch.zeros_like(wanted)
        for fold in folds.unique():
            self.held_out[folds == fold] = kernel[folds == fold][:, folds != fold] @ solve(folds != fold)
        self.register_buffer("weight", unit.T @ solve(folds >= 0), persistent=False)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The classes' scores, and the features' offset from the mean in units of a usual one."""
        offset = features - self.mean
        return functional.normalize(offset) @ self.weight, offset / self._usual


def _packed(groups: dict[str, Floats]) -> np.ndarray:
    """One record with a field for each group, which fits in a `.npy` file."""
    return np.array(tuple(groups.values()), [(name, np.float32, values.shape) for name, values in groups.items()])
