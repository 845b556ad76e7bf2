"""A tuned DINOv2 with the detector and the decoder, its settings, and its loss."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
import torch
from safetensors.numpy import load_file, save
from torch import Tensor
from torch.nn import functional

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import Scene
from affordant.methods.scenes.graphs import head_graphs
from affordant.methods.scenes.heads import HEAD_WIDTH, Decoder, Detector
from affordant.methods.scenes.losses import Truth, decoding_loss, detection_loss, sample_boxes
from affordant.methods.scenes.survey import Survey
from affordant.parallel import in_processes
from affordant.progress import Track
from affordant.runtime.backbones import weights_path
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import (
    ENCODER_FILE,
    FORMAT_VERSION,
    HEADS_FILE,
    Looks,
    ModelConfig,
    ObjectSettings,
    Preprocessing,
)
from affordant.runtime.preprocessing import PATCH, WHOLE_PHOTO_TOKENS
from affordant.runtime.vit_weights import pack_weights
from affordant.training.cameras import as_another_camera
from affordant.training.clutter import Clutter
from affordant.training.loop import Batch, Trainable
from affordant.training.pretrained import standardise
from affordant.training.rasters import Raster
from affordant.training.settings import Count, LoopSettings, Positive, Weight, Whole
from affordant.training.targets import UNKNOWN, action_emphasis
from affordant.training.vit import Vit

_BACKBONE = "dinov2-small"
_TAUGHT_TAPS = (10, 12)  # teaching and phrases read the last two taps, so those stay like these of DINOv2
_SHAKEN, _PROPOSED, _MAPPED = 10, 18, 16  # boxes a picture for the decoder, and how many of them get maps
_MEASURED = 32  # pictures
_LEAST_SIDE = 13  # pixels
_DROPOUT = 0.1  # of whole channels


@dataclass(frozen=True, kw_only=True)
class Settings(LoopSettings):
    looks: Looks = (940,)  # patches in the picture. With two, the second is only for what is not a close-up.
    taps: Annotated[tuple[int, ...], msgspec.Meta(min_length=len(_TAUGHT_TAPS))] = (3, 6, 10, 12)
    rank: Count = 32  # of the encoder's update
    encoder_rate: Weight = 0.5  # as a share of the learning rate; 0 trains the heads alone, which a CPU can do
    distillation: Weight = 1.0  # the pull of the last two taps towards DINOv2's
    distilled_share: Positive = 0.25  # of each batch
    width: Count = 192
    decoder_width: Annotated[int, msgspec.Meta(ge=1, multiple_of=HEAD_WIDTH)] = 128
    fine_width: Count = 32
    grid: Count = 14  # the decoder's tokens along a box's side; its maps have four times as many cells
    pictures_per_epoch: Whole = 50_000  # 0 keeps all of `start`, and trains only the survey
    survey_side: Count = 28  # of its square views, in patches
    survey_views: Count = 3  # of each photo in which its dataset annotates a place
    survey_epochs: Count = 6
    start: str = ""  # "accurate", or the folder of a model that this method trained, to go on from
    batch_size: Count = 32
    epochs: Count = 4
    learning_rate: Positive = 1.5e-3


class SceneNetwork(Trainable):
    presets: ClassVar = {
        "accurate": Settings(),
        "fast": Settings(
            looks=(130, 280),
            grid=10,
            survey_side=16,
            survey_epochs=4,
            batch_size=48,
            epochs=1,
            learning_rate=6e-4,
            start="accurate",
        ),
    }
    gradient_limit = 5.0
    emphasis: Tensor

    def __init__(self, settings: Settings, kinds: Kinds) -> None:
        super().__init__()
        self.settings, self.kinds = settings, kinds
        self.spec = EncoderSpec.of(_BACKBONE, settings.taps)
        weights = load_file(weights_path(_BACKBONE))
        self.encoder = Vit(weights, settings.taps, settings.rank)
        self.teacher = Vit(weights, _TAUGHT_TAPS, rank=0)
        channels = self.spec.width * len(settings.taps)
        self.detector = Detector(channels, settings.width, settings.decoder_width, settings.fine_width)
        self.decoder = Decoder(
            settings.decoder_width, settings.fine_width, settings.grid, len(kinds.named), len(kinds.actions)
        )
        self.register_buffer("emphasis", torch.ones(len(kinds.actions)), persistent=False)

    def rate_factor(self, parameter_name: str) -> float:
        return self.settings.encoder_rate if parameter_name.startswith("encoder.") else 1.0

    def samples(self, scenes: Sequence[Scene], scratch: Path, track: Track) -> Clutter:
        write = partial(Raster.write, kinds=self.kinds, folder=scratch / "rasters")
        rasters = list(track(in_processes(write, scenes, None), "Drawing labels", len(scenes)))
        known = sum((each.objects.places != UNKNOWN).sum(axis=0) for each in rasters)
        self.emphasis = torch.from_numpy(action_emphasis(known))
        # A photo with no label, and not known to be empty, most likely shows something that was missed.
        # A large source, such as many shots of one bench, counts for less than its size. A full photo counts for more.
        sizes = Counter(each.source for each in scenes)
        weights = [
            sizes[scene.source] ** -0.5
            * (1 + min(len(raster.objects), 15)) ** 0.5
            * (2 if scene.is_complete else bool(raster.objects))
            for scene, raster in zip(scenes, rasters, strict=True)
        ]
        held = {number for number, kind in enumerate(self.kinds.named) if next(iter(kind.actions)) == "hold"}
        # 5 : 4, and a little larger than the largest look, so that no picture is enlarged.
        unit = PATCH * (max(self.settings.looks) / 20) ** 0.5
        size = round(5 * unit * 1.04), round(4 * unit * 1.04)
        return Clutter(rasters, weights, held | {len(self.kinds.named)}, size, self.settings.pictures_per_epoch)

    def loss(self, batch: Batch) -> Tensor:
        image = as_another_camera(batch["image"][..., :3], self.settings.looks)
        pictures = standardise(image)
        with torch.set_grad_enabled(self.settings.encoder_rate > 0):
            taps = self.encoder(pictures)
        drift = self._drift(pictures, taps) if self.settings.encoder_rate else 0.0
        tokens = torch.cat(taps, dim=2)
        tokens = tokens * functional.dropout(torch.ones_like(tokens[:, :1]), _DROPOUT, self.training)
        patches = tokens[:, WHOLE_PHOTO_TOKENS:].unflatten(1, (image.shape[1] // PATCH, -1))
        detected = self.detector(image, patches, tokens[:, 0])
        truth = Truth.of(batch, _LEAST_SIDE / torch.tensor(image.shape[2:0:-1], device=image.device))
        found, trust = detection_loss(detected, truth)
        boxes, trust = sample_boxes(detected, truth, trust, _SHAKEN, _PROPOSED)
        judged = self.decoder(detected.hidden, boxes)
        maps = self.decoder.maps(image, detected.fine, judged.tokens[:, :_MAPPED], judged.windows[:, :_MAPPED])
        decoded = decoding_loss(boxes, trust, judged, maps, truth, self.emphasis)
        return found + decoded + self.settings.distillation * drift

    def weights(self, samples: Clutter) -> dict[str, bytes]:
        """The model folder's files of weights. The encoder's ranges, for int8, are measured on `samples`."""
        ranges: dict[str, Tensor] = {}
        for index in range(_MEASURED):
            image = torch.tensor(samples.draw(index, np.random.default_rng(index))["image"])
            rows, columns = (side // PATCH * PATCH for side in image.shape[:2])
            with torch.no_grad():
                self.encoder(standardise(image[None, :rows, :columns, :3]), ranges)
        learnt = {name: value.detach().numpy() for name, value in (ranges | self.encoder.learnt()).items()}
        heads = {name: value for name, value in self.state_dict().items() if name.startswith(("detector.", "decoder."))}
        return {
            ENCODER_FILE: pack_weights(learnt),
            HEADS_FILE: save({name: value.half().numpy() for name, value in heads.items()}),
        }

    def tuned(self, weights: Mapping[str, bytes]) -> EncoderSpec:
        return replace(self.spec, tuned=hashlib.sha256(weights[ENCODER_FILE]).hexdigest())

    def stored(
        self, weights: Mapping[str, bytes], survey: Survey, provenance: dict[str, Any]
    ) -> tuple[ModelConfig, dict[str, bytes]]:
        """The model folder's configuration and all its files, given those of `weights`."""
        config = ModelConfig(
            format_version=FORMAT_VERSION,
            method="scenes",
            labels=tuple(self.kinds.actions),
            preprocessing=Preprocessing(round(PATCH * max(self.settings.looks) ** 0.5)),
            encoder=self.tuned(weights),
            objects=ObjectSettings(self.settings.looks, {kind.name: kind.synonyms for kind in self.kinds.named}),
            provenance=provenance,
        )
        return config, {**weights, **head_graphs(self.detector, self.decoder, survey, self.kinds)}

    def _drift(self, pictures: Tensor, taps: Sequence[Tensor]) -> Tensor:
        """One minus the cosine of the last two taps to DINOv2's. Both have unit variance, so it is a mean product."""
        count = max(1, round(self.settings.distilled_share * len(pictures)))
        with torch.no_grad():
            wanted = torch.stack(self.teacher(pictures[:count]))
        return 1 - (torch.stack([tap[:count] for tap in taps[-2:]]) * wanted).mean()
