"""The bases of the grounding paper's methods: a trunk, one kind of sample, and the two presets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from affordant.datasets import Example
from affordant.methods.base.grounding import GroundingData, GroundingMethod, GroundingSettings
from affordant.methods.grounding_paper.backbones import Trunk
from affordant.methods.grounding_paper.samplers import CrossViewGroups, LabelledPhotos, PhotosWithMaps
from affordant.methods.grounding_paper.transforms import CachedReader, CropReader, Reader
from affordant.runtime.backbones import BACKBONES
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import NETWORK_FILE
from affordant.runtime.torch_cpu import has_native_bfloat16
from affordant.structures.arrays import Pixels
from affordant.training.export import export_onnx, quantise_convolutions
from affordant.training.features import FeatureCache
from affordant.training.loop import Samples
from affordant.training.pretrained import standardise
from affordant.training.settings import Count, Optimiser, Positive, Schedule, Weight, Whole

_FAINT = 0.05  # what `above_mean` keeps of the rest of a map
_CERTAIN = 20.0  # a logit


@dataclass(frozen=True, kw_only=True)
class PublishedSettings(GroundingSettings):
    """The defaults are the `paper` preset of a method that has no recipe of its own."""

    epochs: Count = 35
    batch_size: Count = 32
    learning_rate: Positive = 1e-3
    weight_decay: Weight = 5e-4
    optimiser: Optimiser = "nesterov"
    schedule: Schedule = "constant"
    layered_rates: bool = False  # x2 for biases, and x10 for the `boosted` layers
    boosted: Literal["new", "named"] = "new"  # all that are not pretrained, or those that the method's code picks
    backbone: str = "resnet50"
    frozen: bool = False
    cached: bool = True  # keep a frozen backbone's features on disk; photos are then mirrored, but not cropped
    dilated: bool = False  # a ResNet at stride 8
    keep_aspect: bool = False  # crop from the photo in its own shape, and not stretched to a square
    width: Whole = 0  # narrow a frozen backbone to this many channels
    hidden: Count = 1024  # channels of the layers after the trunk
    above_mean: bool = False  # keep mostly the part of a map that is above its mean
    quantise: bool = False  # export a convolutional network as int8


@dataclass(frozen=True, kw_only=True)
class CrossViewSettings(PublishedSettings):
    exocentric_photos: Count = 3  # N
    separate_views: bool = False  # each view takes its own pass through the trunk's batch norm


LAPTOP: dict[str, Any] = {
    "epochs": 3,
    "learning_rate": 2e-3,
    "weight_decay": 0.05,
    "optimiser": "adamw",
    "schedule": "cosine",
    "backbone": "dinov2-small",
    "frozen": True,
    "width": 64,
    "hidden": 32,
    "above_mean": True,
}


class PublishedMethod(GroundingMethod):
    """Subclasses give `locate` and `loss`."""

    stack_conv5: ClassVar[bool] = False
    boosted_layers: ClassVar[tuple[str, ...]] = ("classifier.",)

    def __init__(self, settings: PublishedSettings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.settings = settings
        self.trunk = Trunk(
            settings.backbone, settings.size, settings.frozen, settings.width, self.stack_conv5, settings.dilated
        )
        self.encoder = self.trunk.encoder

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """The method's test-time outputs, as named in `outputs`."""
        raise NotImplementedError

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        maps, *others = self.locate(inputs)
        if self.settings.above_mean:
            # Frozen transformer tokens all carry some of the photo's class, which lifts the whole map.
            excess = (maps - maps.mean((2, 3), keepdim=True)).relu()
            maps = excess + _FAINT * (maps - maps.amin((2, 3), keepdim=True))
        return maps, *others

    def rate_factor(self, parameter_name: str) -> float:
        if not self.settings.layered_rates:
            return 1.0
        is_pretrained = parameter_name.startswith(("trunk.body", "trunk.last"))
        is_named = parameter_name.startswith(self.boosted_layers)
        is_boosted = is_named if self.settings.boosted == "named" else not is_pretrained
        return (10 if is_boosted else 1) * (2 if parameter_name.endswith("bias") else 1)

    def reader(self, examples: Sequence[Example], data: GroundingData) -> Reader:
        settings = self.settings
        if not (self.encoder or (settings.frozen and settings.cached)):
            return CropReader(settings.size, settings.keep_aspect)
        if self.encoder:
            encoder = Encoder(self.encoder, ONE_THREAD)
            self._features = FeatureCache(data.features, encoder.name, encoder)
        else:
            variant = "".join(str(int(each)) for each in (self.stack_conv5, settings.dilated, has_native_bfloat16()))
            name = f"{settings.backbone}-{BACKBONES[settings.backbone].revision[:8]}-{variant}"
            self.trunk.eval()
            self._features = FeatureCache(data.features, name, self._frozen_features)
        return CachedReader((each.photo for each in examples), settings.size, self._features, data.track)

    @torch.no_grad()
    def _frozen_features(self, pixels: Pixels) -> NDArray[np.float16]:
        with torch.autocast("cpu", enabled=has_native_bfloat16()):
            return self.trunk.body(standardise(torch.tensor(pixels)[None]))[0].half().numpy()

    def inputs(self, pixels: Pixels) -> dict[str, Tensor]:
        if self.encoder:
            return {"features": torch.from_numpy(np.load(self._features.path(pixels)))[None]}
        return {"image": torch.tensor(pixels)[None]}

    def export(self, photos: Sequence[Pixels]) -> dict[str, bytes]:
        graph = export_onnx(self.for_inference(), self.inputs(photos[0]), self.outputs)
        if self.settings.quantise and not self.encoder:
            graph = quantise_convolutions(graph, ({"image": pixels[None]} for pixels in photos))
        return {NETWORK_FILE: graph.SerializeToString()}

    def for_inference(self) -> "PublishedMethod":
        """A network with the same outputs, which may be cheaper to run."""
        return self


class ExocentricMethod(PublishedMethod):
    """Weakly supervised localisation: a classifier of exocentric photos, applied to egocentric ones."""

    needs = "exocentric photos"

    @classmethod
    def learnable_actions(cls, examples: Sequence[Example]) -> set[str]:
        return {each.action for each in examples if each.view == "exocentric"}

    def samples(self, data: GroundingData) -> Samples:
        examples = [each for each in data.examples if each.view == "exocentric"]
        return LabelledPhotos(examples, data.actions, self.reader(examples, data))


class CamMethod(ExocentricMethod):
    """A convolutional classifier whose maps, averaged, are its scores."""

    outputs = ("maps", "evidence", "embedding")

    def __init__(self, settings: PublishedSettings, action_count: int) -> None:
        super().__init__(settings, action_count)
        self.classifier = nn.Sequential(
            nn.Conv2d(self.trunk.channels, settings.hidden, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(settings.hidden, settings.hidden, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(settings.hidden, action_count, 1),
        )

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.trunk(inputs)
        maps = self.classifier(features)
        return maps, class_logits(maps), features.mean((2, 3))


class CrossViewMethod(PublishedMethod):
    """Learns from groups of exocentric photos beside an egocentric one."""

    needs = "both exocentric and egocentric photos"
    settings: CrossViewSettings

    @classmethod
    def learnable_actions(cls, examples: Sequence[Example]) -> set[str]:
        egocentric = {each.action for each in examples if each.view == "egocentric"}
        return egocentric & ExocentricMethod.learnable_actions(examples)

    def samples(self, data: GroundingData) -> Samples:
        examples = [each for each in data.examples if each.action in data.actions]
        return CrossViewGroups(examples, data.actions, self.reader(examples, data), self.settings.exocentric_photos)

    def both_views(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Trunk maps of the exocentric photos (samples x N as one axis) and of the egocentric ones."""
        exocentric = batch["exocentric"].flatten(0, 1)
        if self.settings.separate_views:
            return self.trunk(exocentric), self.trunk(batch["egocentric"])
        with torch.autocast(exocentric.device.type, enabled=False):  # under bfloat16, it refuses cached float16
            both = torch.cat([exocentric, batch["egocentric"]])
        features = self.trunk(both)
        return features[: len(exocentric)], features[len(exocentric) :]


class SaliencyMethod(PublishedMethod):
    """Predicts where people look, and knows no actions. Subclasses give `saliency`."""

    needs = "maps, masks or boxes"
    reads_annotations = True
    action_blind = True
    map_side: int

    def samples(self, data: GroundingData) -> Samples:
        examples = [each for each in data.examples if each.annotation]
        return PhotosWithMaps(examples, self.reader(examples, data), self.map_side)

    def saliency(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def locate(self, inputs: Tensor) -> tuple[Tensor, ...]:
        # It can't tell that an action is absent, so every action counts as present.
        return self.saliency(inputs), torch.full((len(inputs), 1), _CERTAIN, device=inputs.device)


def class_logits(maps: Tensor) -> Tensor:
    """Class activation maps (batch x actions x rows x columns) -> each action's log-probability."""
    return maps.mean((2, 3)).log_softmax(1)


def unit_range(maps: Tensor) -> Tensor:
    """Min-max scaling along the last axis."""
    low, high = maps.amin(-1, keepdim=True), maps.amax(-1, keepdim=True)
    return (maps - low) / (high - low).clamp(min=1e-12)


def of_action(values: Tensor, actions: Tensor) -> Tensor:
    """Each sample's entry for its own action."""
    return values[torch.arange(len(actions), device=actions.device), actions]
