"""Our default. Each group of frozen features scores the classes by ridge regression, and a small head fuses them.

The head trains on scores from regressions that did not see the clip's subject. So it learns how far each group can
be trusted on a stranger, its probabilities are calibrated, and no clip has to be set aside for validation.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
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
from affordant.recognition.limbs import LIMB_GROUPS
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder, EncoderSpec
from affordant.structures.arrays import Floats
from affordant.training.features import FeatureCache
from affordant.training.loop import Batch
from affordant.training.ridge import LANDMARKS, Ridge
from affordant.training.settings import Count, Positive, Weight

_FOLDS = 8
_FIRST_TRUST = 8  # from a regression's scores, which are about 0 to 1, to logits
_JOINT_RIDGE = 0.1  # of `ridge`: many groups together overfit less than each alone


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
    limbs: bool = False  # describe a whole body by its moving limb

    def __post_init__(self) -> None:
        if (self.size, self.frames) != (VIEW_SIZE, SAMPLED_FRAMES):
            raise UsageError("size and frames are fixed for the sensorimotor method")


class Sensorimotor(RecognitionMethod):
    presets: ClassVar = {"laptop": Settings(limbs=True)}
    needs_validation = False
    pairs: Tensor

    def __init__(self, settings: Settings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.settings, self.encoder = settings, EncoderSpec.of("dinov2-small", TAPS)
        self._encode = Encoder(self.encoder, ONE_THREAD)
        self._cache = FeatureCache(data.features, f"{self._encode.name}-sensorimotor", self._extract)
        # With more clips than the regressions have landmarks, variants add time and little else.
        variants = min(settings.variants, max(1, LANDMARKS // len(data.clips)))
        jobs = [(clip, variant) for variant in range(variants) for clip in data.clips]
        encoded = in_order(lambda job: self.features_file(*job), jobs, usable_cores())
        files = list(data.track(encoded, "Encoding clips", len(jobs)))
        self.inputs = _usable_groups(files, settings)

        self._targets = torch.utils.data.default_collate([data.targets(clip) for clip in data.clips])
        self._sizes = [len(names) for names in data.labels.values()]
        wanted = torch.cat([functional.one_hot(self._targets[head]) for head in data.labels], dim=1).float()
        wanted, folds = wanted.repeat(variants, 1), self._folds().repeat(variants)
        # A gesture's groups are fitted as one, so that one of them can correct another within a class.
        is_joint = LIMB_GROUPS[0] in self.inputs
        self._blocks = [self.inputs] if is_joint else [[name] for name in self.inputs]
        ridge = settings.ridge * variants * (_JOINT_RIDGE if is_joint else 1)
        regressions = [
            Ridge(partial(_read_groups, files, names), wanted, ridge, folds)
            for names in data.track(self._blocks, "Fitting regressions", len(self._blocks))
        ]
        self.regressions = nn.ModuleList(regressions)
        self._held_out = torch.stack([each.held_out[: len(data.clips)] for each in regressions], dim=1)

        # For each label, and last for the object by appearance alone.
        self.trust = nn.Parameter(torch.zeros(len(data.labels) + 1, len(self._blocks)))
        self.coupling = nn.Parameter(torch.tensor([0.0, -3.0]))  # the logs of its strength and its leak
        self._appearance = [float(names[0] in APPEARANCE) for names in self._blocks]
        if len(data.labels) == 2:
            self.register_buffer("pairs", data.pair_table())
        if "object" in data.labels and any(self._appearance) and settings.motion:
            self.outputs.append(BY_APPEARANCE)

    def _extract(self, job: tuple[LabelledClip, int]) -> np.ndarray:
        return _packed(describe(job[0].streams(), self._encode, job[1], self.settings.limbs))

    def features_file(self, clip: LabelledClip, variant: int = 0) -> Path:
        limbs = " limbs" if self.settings.limbs else ""
        return self._cache.derived_path(f"{clip.fingerprint} {variant}{limbs}".encode(), lambda: (clip, variant))

    def read(self, clip: LabelledClip) -> dict[str, Any]:
        described = np.load(self.features_file(clip))
        if missing := [name for name in self.inputs if name not in described.dtype.names]:
            raise DatasetError(f"{clip.name}: lacks a stream that the training clips have ({missing[0]})")
        return {name: described[name].copy() for name in self.inputs}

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
        trust = _FIRST_TRUST * self.trust.exp() / len(self._blocks) ** 0.5
        by_label = scores.float().split(self._sizes, dim=2)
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
        by_name = dict(zip(self.inputs, groups, strict=True))
        pairs = zip(self.regressions, self._blocks, strict=True)
        scores, offsets = zip(*(ridge(*(by_name[name] for name in names)) for ridge, names in pairs), strict=True)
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


class ShuffledMotion(Sensorimotor):
    """A control: each clip keeps its looks, and has the motion of a training clip that is drawn at random."""

    def features_file(self, clip: LabelledClip, variant: int = 0) -> Path:
        donor = self.data.clips[np.random.default_rng(list(clip.name.encode())).integers(len(self.data.clips))]
        files = super().features_file(clip, variant), super().features_file(donor, variant)
        cache = FeatureCache(self.data.features, f"{self._encode.name}-shuffled", _looks_and_motion)
        return cache.derived_path(" ".join(each.name for each in files).encode(), lambda: files)


def _usable_groups(files: list[Path], settings: Settings) -> list[str]:
    """Those that every clip has, and that the settings don't leave out."""
    found = Counter(name for file in files for name in np.load(file, mmap_mode="r").dtype.names)
    names = [
        name
        for name, count in found.items()
        if count == len(files)
        and (settings.colour or name != "object_colour")
        and (settings.motion or name in APPEARANCE)
    ]
    if not names:
        raise DatasetError("without motion there is nothing to learn from: these clips have no object stream")
    return names


def _looks_and_motion(files: tuple[Path, Path]) -> np.ndarray:
    own, donor = map(np.load, files)
    looks = {name: own[name] for name in own.dtype.names if name in APPEARANCE}
    return _packed({name: donor[name] for name in donor.dtype.names if name not in APPEARANCE} | looks)


def _read_groups(files: list[Path], names: list[str], rows: Tensor) -> list[Tensor]:
    records = (np.load(files[row], mmap_mode="r") for row in rows.tolist())
    by_row = [[record[name].copy() for name in names] for record in records]
    return [torch.from_numpy(np.stack(group)) for group in zip(*by_row, strict=True)]


def _packed(groups: dict[str, Floats]) -> np.ndarray:
    """One record with a field for each group, which fits in a `.npy` file."""
    return np.array(tuple(groups.values()), [(name, np.float32, values.shape) for name, values in groups.items()])
