"""VGG-16 in pieces, named as in the paper, and the base of every network that is built from them."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affordant.errors import UsageError
from affordant.interaction.stage import SIDE
from affordant.methods.base.recognition import RecognitionData, RecognitionMethod, RecognitionSettings
from affordant.recognition.config import Head
from affordant.recognition.datasets import LabelledClip
from affordant.recognition.inputs import CENTRE, CROP, WHOLE, Stream, crop, patch
from affordant.runtime.torch_cpu import has_native_bfloat16
from affordant.structures.arrays import Box
from affordant.training.features import FeatureCache
from affordant.training.loop import Batch
from affordant.training.pretrained import pretrained, standardise
from affordant.training.settings import Count, Optimiser, Positive, Schedule, Share, Weight, Whole

ConvLayer = Literal["RL3_3", "RL4_1", "RL4_3", "RL5_1", "RL5_3"]

# Each layer's end in timm's `features`, its channels, and its stride.
_CONV = {
    "RL3_3": (16, 256, 4),
    "RL4_1": (19, 512, 8),
    "RL4_3": (23, 512, 8),
    "RL5_1": (26, 512, 16),
    "RL5_3": (30, 512, 16),
}
_DENSE = ("FC6", "RL6", "RL7")


@dataclass(frozen=True, kw_only=True)
class PaperSettings(RecognitionSettings):
    """The defaults are what a checkpoint means that lacks the setting. `presets` makes the `paper` preset of them."""

    separation: Literal["geometry", "paper"] = "paper"
    epochs: Count = 60
    batch_size: Count = 32
    learning_rate: Positive = 5e-3
    weight_decay: Weight = 5e-4
    optimiser: Optimiser = "sgd"
    schedule: Schedule = "plateau"
    dropout: Share = 0.5
    # With a width, each stream's own convolutions are frozen and cached, and all later ones have this many channels.
    width: Whole = 0
    hidden: Count = 4096
    whole_picture: bool = False  # scale all of a picture, and pool all of a map; if not, take the central 224 pixels
    random_crops: bool = True  # train on 224 pixels from anywhere in a picture, unless features are cached


AnySettings = TypeVar("AnySettings", bound=PaperSettings)


def presets(paper: AnySettings, laptop_size: int = 112) -> dict[str, AnySettings]:
    paper = replace(paper, whole_picture=True)
    laptop = replace(paper, separation="geometry", size=laptop_size, frames=10, width=32, hidden=128, dropout=0.2)
    laptop = replace(laptop, epochs=20, batch_size=16, learning_rate=1e-3, weight_decay=0.05)
    return {"laptop": replace(laptop, optimiser="adamw", schedule="cosine", micro_batch=0), "paper": paper}


class Parts:
    """Makes pieces of VGG-16: with ImageNet's weights wherever the shapes are VGG's, and fresh elsewhere."""

    def __init__(self, settings: PaperSettings) -> None:
        if settings.size < 32:
            raise UsageError("VGG-16 needs a size of at least 32")
        self._settings = settings

    def channels(self, layer: str) -> int:
        return self._settings.hidden if layer in _DENSE else self._settings.width or _CONV[layer][1]

    def side(self, layer: str) -> int:
        return self._halved(self._settings.size, _CONV[layer][2])

    def _halved(self, side: int, stride: int) -> int:
        return math.ceil(side / stride) if self._settings.whole_picture else side // stride

    def _pooling(self) -> nn.MaxPool2d:
        return nn.MaxPool2d(2, ceil_mode=self._settings.whole_picture)

    def convolutions(self, after: str | None, upto: str) -> nn.Sequential:
        """ImageNet's own layers. VGG-16 is read once: frozen layers are shared, and those that train are copies."""
        layers = pretrained("vgg16", shared=True).features[_CONV[after][0] if after else 0 : _CONV[upto][0]]
        for index, layer in enumerate(layers):  # `layers` is a slice, so the shared network stays as it is
            if isinstance(layer, nn.MaxPool2d):
                layers[index] = self._pooling()
        return layers.requires_grad_(False) if self._settings.width else deepcopy(layers).requires_grad_(True)

    def between(self, after: str, upto: str) -> nn.Sequential:
        """The layers that follow the convolutional layer `after`, as far as `upto`."""
        settings = self._settings
        layers = list(self.convolutions(after, upto if upto in _CONV else "RL5_3"))
        if settings.width:
            layers = [
                self.convolution(settings.width, 3)[:-1] if isinstance(each, nn.Conv2d) else each for each in layers
            ]
        if upto in _DENSE:
            fc6, fc7 = self.flattened(), nn.Linear(settings.hidden, settings.hidden)
            if (settings.size, settings.width, settings.hidden) == (CROP, 0, 4096):
                dense = pretrained("vgg16", shared=True).pre_logits
                for linear, source in ((fc6[-1], dense.fc1), (fc7, dense.fc2)):
                    linear.load_state_dict({"weight": source.weight.flatten(1), "bias": source.bias})
            layers += [fc6, self.activation(), nn.Sequential(fc7, self.activation())][: _DENSE.index(upto) + 1]
        return nn.Sequential(*layers)

    def convolution(self, inputs: int, kernel: int = 1, like: str = "RL5_3") -> Any:
        outputs = self.channels(like)
        norm = nn.BatchNorm2d(outputs) if self._settings.width else nn.Identity()  # narrow layers start untrained
        return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), norm, nn.ReLU())

    def flattened(self) -> nn.Sequential:
        """The last pooling, and FC6."""
        inputs = self.channels("RL5_3") * self._halved(self.side("RL5_3"), 2) ** 2
        return nn.Sequential(self._pooling(), nn.Flatten(), nn.Linear(inputs, self._settings.hidden))

    def dense(self, inputs: int) -> nn.Sequential:
        return nn.Sequential(nn.Linear(inputs, self._settings.hidden), self.activation())

    def activation(self) -> nn.Sequential:
        return nn.Sequential(nn.ReLU(), nn.Dropout(self._settings.dropout))


class Tower(nn.Module):
    """One stream's VGG-16 as far as a layer.

    It takes batch x frames x size x size x 3 of uint8, or cached features, and gives batch x frames x channels, with
    rows x columns after that for a convolutional layer.
    """

    def __init__(self, settings: PaperSettings, upto: str) -> None:
        super().__init__()
        parts = Parts(settings)
        self.cut = "RL5_3" if upto in _DENSE else upto
        self.body = parts.convolutions(None, self.cut)
        self.narrow = parts.convolution(_CONV[self.cut][1]) if settings.width else nn.Identity()
        self.rest = parts.between(self.cut, upto) if upto in _DENSE else nn.Identity()

    def forward(self, frames: Tensor) -> Tensor:
        flat = frames.flatten(0, 1)
        features = self.body(standardise(flat)) if flat.dtype == torch.uint8 else flat.float()
        return self.rest(self.narrow(features)).unflatten(0, frames.shape[:2])


class PaperNetwork(RecognitionMethod):
    """Subclasses add towers, in the order of `forward`'s arguments."""

    learns: ClassVar[tuple[Head, ...]] = ("object",)

    def __init__(self, settings: PaperSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.settings, self.parts, self.inputs = settings, Parts(settings), []
        self.whole_picture = settings.whole_picture
        self._towers: dict[str, Tower] = {}

    def tower(self, stream: Stream, upto: str) -> Tower:
        self.inputs.append(stream)
        return self._towers.setdefault(stream, Tower(self.settings, upto))

    def classifier(self, head: Head | None = None) -> nn.Linear:
        return nn.Linear(self.settings.hidden, len(self.data.labels[head or self.learns[0]]))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.before_finish(*(batch[name] for name in self.inputs))
        return torch.stack(
            [functional.cross_entropy(logits[i].float(), batch[head]) for i, head in enumerate(self.learns)]
        ).sum()

    def pictures(self, clip: LabelledClip, names: list[str], box: Box | None = None) -> dict[str, Any]:
        pictures = clip.pictures(names, self.data.ranges, self.settings.frames)
        return crop(pictures, self.settings.size, box or (WHOLE if self.whole_picture else CENTRE))

    def read(self, clip: LabelledClip) -> dict[str, Any]:
        if not self.settings.width:
            return self.pictures(clip, self.inputs)
        return {name: self._cached(clip, name) for name in self.inputs}

    def _cached(self, clip: LabelledClip, stream: str) -> np.ndarray:
        tower, settings = self._towers[stream], self.settings
        cache = FeatureCache(self.data.features, f"vgg16-{tower.cut}", partial(_frozen_features, tower))
        source = (
            clip.fingerprint,
            self.data.ranges and astuple(self.data.ranges),
            stream,
            settings.size,
            settings.frames,
            settings.whole_picture,
        )
        return np.load(cache.derived_path(repr(source).encode(), lambda: self.pictures(clip, [stream])[stream]))

    def example(self) -> dict[str, Tensor]:
        return {
            name: torch.from_numpy(value)[None]
            for name, value in self.pictures(self.data.clips[0], self.inputs).items()
        }

    def check(self, clips: Sequence[LabelledClip]) -> None:
        for clip in clips:
            clip.check_has(self.inputs)

    def samples(self) -> "PaperNetwork":
        if self.settings.width:
            for clip in self.data.track(self.data.clips, "Encoding clips", len(self.data.clips)):
                self.read(clip)
        return self

    def __len__(self) -> int:
        return len(self.data.clips)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        clip = self.data.clips[index]
        if self.settings.width or not self.settings.random_crops:
            return self.read(clip) | self.data.targets(clip)
        box = patch(*random.integers(SIDE - CROP + 1, size=2).tolist())
        return self.pictures(clip, self.inputs, box) | self.data.targets(clip)


@torch.no_grad()
def _frozen_features(tower: Tower, pictures: np.ndarray) -> np.ndarray:
    device = next(tower.body.parameters()).device
    with torch.autocast("cpu", enabled=has_native_bfloat16()):
        return tower.body(standardise(torch.from_numpy(pictures).to(device))).half().contiguous().cpu().numpy()
