"""A small head on frozen DINOv2 tokens, trained on masks or boxes. It knows no objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.numpy import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from affordant.datasets import Example
from affordant.errors import require_extra
from affordant.files import write_bytes
from affordant.methods.base.grounding import GroundingData, GroundingMethod, GroundingSettings
from affordant.methods.base.maps import LEAST_LOGIT, PLATEAU, dice, divergence, mixer, unfold, where_known
from affordant.methods.pseudo_labels.settings import PseudoLabelSettings
from affordant.parallel import in_order, usable_cores
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import WIDTHS, Encoder, EncoderSpec, check_sides
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.structures.arrays import Pixels
from affordant.training.features import FeatureCache
from affordant.training.loop import Batch
from affordant.training.mosaics import Mosaics, label_photos
from affordant.training.pretrained import standardise
from affordant.training.settings import Count, Positive, Share, Weight, Whole
from affordant.training.targets import UNKNOWN

UPSAMPLING = 4  # map cells along each side of a patch
_USUAL_SCENES = 100  # that the mean token is measured on


@dataclass(frozen=True, kw_only=True)
class Settings(PseudoLabelSettings, GroundingSettings):
    backbone: str = "dinov2-small"
    taps: tuple[int, ...] = (6, 8, 10, 12)
    scenes_per_photo: Positive = 12.0  # augmented scenes to encode, for each marked photo
    width: Count = 128
    fine_width: Count = 32
    context_blocks: Whole = 2
    dropout: Share = 0.25
    pixel_weight: Weight = 1.0
    balance: Share = 0.5  # 0: every mask counts the same; 1: every action does
    strangers: Share = 0.08  # the share of samples whose features are scrambled into an unknown thing
    mine: bool = False  # also learn from masks mined for the unmarked photos, as `watch` does
    temperature: Positive = 1.1
    learning_rate: Positive = 2e-3


class Supervised(GroundingMethod):
    presets: ClassVar = {
        "accurate": Settings(size=406, epochs=4, scenes_per_photo=13, balance=0.25, dropout=0.35),
        "fast": Settings(size=238, epochs=5, scenes_per_photo=16),
    }
    reads_annotations = True
    emphasis: Tensor
    near: Tensor
    far: Tensor

    def __init__(self, settings: Settings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.settings, self.grid = settings, settings.size // PATCH
        check_sides(settings.size)
        self.encoder = EncoderSpec.of(settings.backbone, settings.taps)
        channels, width, fine = (WIDTHS[settings.backbone] * len(settings.taps), settings.width, settings.fine_width)
        self.patches = nn.Linear(channels, width)
        self.whole = nn.Linear(channels, width)
        self.context = nn.Sequential(*(_Context(width, settings.dropout) for _ in range(settings.context_blocks)))
        self.norm = nn.LayerNorm(width)
        self.coarse = nn.Linear(width, action_count)
        # Edges come from the pixels: tokens say what is there, and a shallow branch says where it ends.
        self.expand = nn.Linear(width, fine * 4)
        self.edges = nn.Sequential(nn.Conv2d(3, fine, 4, stride=2, padding=1), nn.ReLU())
        self.refine = nn.Sequential(nn.Conv2d(fine, fine, 3, padding=1), nn.ReLU(), nn.Conv2d(fine, action_count, 1))
        self.judge = nn.Parameter(torch.zeros(action_count, 2 * width))
        self.judge_peak = nn.Parameter(torch.full((action_count,), 0.5))
        self.judge_bias = nn.Parameter(torch.zeros(action_count))
        nn.init.constant_(self.coarse.bias, -3.0)
        self.register_buffer("emphasis", torch.ones(action_count), persistent=False)
        cells = torch.linspace(0, 1, self.grid * UPSAMPLING)
        for name, sigma in (("near", 0.03), ("far", 0.15)):  # Gaussian blurs as matrices; sigma is a share of the side
            blur = ((cells[:, None] - cells) / sigma).square().div(-2).exp().clamp(min=1e-6)
            self.register_buffer(name, blur, persistent=False)

    def logits(self, image: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        grid, side = self.grid, self.grid * UPSAMPLING
        tokens = features.to(torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32)
        scale: Tensor | float = TOKEN_STEP
        if self.training:  # whole channels drop out, which is cheaper and stronger than single values
            scale = functional.dropout(torch.full_like(tokens[:, :1], TOKEN_STEP), self.settings.dropout)
        tokens = tokens * scale
        whole = self.whole(tokens[:, 0])
        hidden = self.patches(tokens[:, -grid * grid :]) + whole[:, None]
        hidden = self.norm(self.context(hidden.unflatten(1, (grid, grid))))
        coarse = self.coarse(hidden).permute(0, 3, 1, 2)

        expanded = unfold(self.expand(hidden)).permute(0, 3, 1, 2)
        guide = self.edges(standardise(image))
        fine = self.refine(functional.relu(_resize(expanded, side) + guide))
        maps = (fine + _resize(coarse, side)).float()

        # Is the action offered? Judge by what lies under its own map, and by the photo as a whole.
        attention = coarse.flatten(2).float()
        under_map = attention.detach().softmax(2) @ hidden.flatten(1, 2).float()
        seen = torch.cat([under_map, functional.gelu(whole)[:, None].expand_as(under_map)], dim=2)
        offer_logits = (seen * self.judge).sum(2) + self.judge_peak * attention.amax(2) + self.judge_bias
        return maps, offer_logits

    def forward(self, image: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        maps, offer_logits = self.logits(self._guide(image), features)
        density = (maps - maps.amax((2, 3), keepdim=True)) / self.settings.temperature
        density = density.clamp(min=LEAST_LOGIT).exp()
        # Cells with strong neighbours are favoured, so that the peak stays in the part's middle from frame to frame.
        level = (density / PLATEAU).clamp(max=1)
        near, far = self.near @ level @ self.near, self.far @ level.square() @ self.far
        return level * (0.15 * near.log() + 0.1 * far.log()).exp(), offer_logits

    def loss(self, batch: Batch) -> Tensor:
        maps, offer_logits = self.logits(batch["guide"], batch["features"])
        maps, targets = maps.flatten(0, 1).flatten(1), batch["targets"].flatten(0, 1).flatten(1)
        is_annotated = targets.amax(1) > 0
        maps, truth = where_known(maps[is_annotated], targets[is_annotated])
        misplaced = divergence(maps, truth) + self.settings.pixel_weight * dice(maps, truth, smoothing=0)
        where = (misplaced * self.emphasis.repeat(len(offer_logits))[is_annotated]).sum() / len(offer_logits)

        offers = batch["offers"].float()
        weight = (offers != UNKNOWN) * (1 + 2 * offers)  # most known pairs are negatives
        errors = functional.binary_cross_entropy_with_logits(offer_logits, offers.clamp(0.01, 0.99), reduction="none")
        return where + 2 * (errors * weight).sum() / weight.sum().clamp(min=1)

    def samples(self, data: GroundingData) -> "_StoredScenes":
        assert self.encoder
        size = self.settings.size
        encoder = Encoder(self.encoder, ONE_THREAD)
        self._features = FeatureCache(data.features, encoder.name, encoder)
        photos = label_photos([*data.examples, *self._mine(data)], data.actions, data.impossible)
        annotated = torch.tensor([action for each in photos for action in each.annotations], dtype=torch.long)
        masks = torch.bincount(annotated, minlength=len(data.actions)).clamp(min=1).float()  # mining may find none
        self.emphasis = masks**-self.settings.balance / (masks ** (1 - self.settings.balance)).sum() * masks.sum()
        maker = Mosaics(photos, len(data.actions), size, self.grid * UPSAMPLING)
        count = max(1, round(self.settings.scenes_per_photo * sum(maker.leading)))

        def store(index: int) -> tuple[Path, Path]:
            scene = maker.make(np.random.default_rng([self.settings.seed, index]))
            path = data.scratch / "scenes" / f"{index}.safetensors"
            guide = self._guide(torch.tensor(scene.image)[None])[0].round().to(torch.uint8).contiguous().numpy()
            write_bytes(path, save({"guide": guide, "targets": scene.targets, "offers": scene.offers}))
            return path, self._features.path(scene.image)

        files = data.track(in_order(store, range(count), usable_cores()), "Encoding scenes", count)
        return _StoredScenes(list(files), self.settings.strangers)

    def _mine(self, data: GroundingData) -> list[Example]:
        if self.reads_annotations and not self.settings.mine:
            return []
        require_extra("train", "Mining masks", "transformers", "sentencepiece")
        from affordant.methods.pseudo_labels.labeller import make_pseudo_labels

        return make_pseudo_labels(data, self.settings, size=392 if self.settings.size > 200 else self.settings.size)

    def _guide(self, image: Tensor) -> Tensor:
        """The photo at twice the map's resolution."""
        return _resize(image.permute(0, 3, 1, 2).float(), 2 * UPSAMPLING * self.grid).permute(0, 2, 3, 1)

    def inputs(self, pixels: Pixels) -> dict[str, Tensor]:
        features = np.load(self._features.path(pixels))
        return {"image": torch.tensor(pixels)[None], "features": torch.from_numpy(features)[None]}


class _Context(nn.Module):
    """A residual block that lets each patch see its neighbours. Channels last."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.neighbours = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.mix, self.dropout = mixer(width), dropout

    def forward(self, hidden: Tensor) -> Tensor:
        update = self.mix(hidden + self.neighbours(hidden.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        if self.training:
            update = update * functional.dropout(torch.ones_like(update[:, :1, :1]), self.dropout)
        return hidden + update


class _StoredScenes:
    def __init__(self, files: Sequence[tuple[Path, Path]], strangers: float) -> None:
        self._files, self._strangers = files, strangers
        some = files[:_USUAL_SCENES]
        self._usual = sum(np.load(features).astype(np.float32) for _, features in some) / len(some)

    def __len__(self) -> int:
        return len(self._files)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        scene, features = self._files[index]
        sample = {**load_file(scene), "features": np.load(features)}
        if random.random() < self._strangers:
            # Every training photo shows something useful, so a head would call a cat a cup. Mirroring many
            # channels about their mean makes a thing of no known kind, which offers nothing.
            flipped = random.random(sample["features"].shape[1]) < random.uniform(0.3, 0.5)
            scrambled = np.where(flipped, 2 * self._usual - sample["features"], sample["features"])
            sample["features"] = scrambled.round().clip(-128, 127).astype(np.int8)
            sample["targets"][:], sample["offers"][:] = 0, 0
        return sample


def _resize(maps: Tensor, side: int) -> Tensor:
    return functional.interpolate(maps, (side, side), mode="bilinear")
