"""Runs a stored model: embed a photo once, then decode what is asked of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.errors import ModelError
from affordant.io.images import read_photo
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import NETWORK_FILE, SHARED_FILES, ModelConfig
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Box, Floats, Pixels
from affordant.structures.grounding import Grounding
from affordant.structures.names import listed, match_action, normalise
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.window import Window


@dataclass(frozen=True, eq=False)
class Embedding:
    """The costly half of a prediction. Any network on the same encoder can decode it."""

    pixels: Pixels  # as the encoder saw them
    tokens: NDArray[np.int8]  # tokens x channels; empty if the network has its own backbone


class Prediction(NamedTuple):
    maps: Floats  # actions x rows x columns, on the network's own scale
    logits: Floats  # for each action, before calibration

    def scaled_maps(self) -> Floats:
        """Each from 0 to 1."""
        low, high = self.maps.min(axis=(1, 2), keepdims=True), self.maps.max(axis=(1, 2), keepdims=True)
        return np.divide(self.maps - low, high - low, out=np.ones_like(self.maps), where=high > low)


class Predictor:
    """Holds no state between calls, so several threads can share one."""

    def __init__(self, bundle: Bundle, compute: Compute = DEFAULT_COMPUTE, encoder: Encoder | None = None) -> None:
        self.bundle, self.config, self.name, self.compute = bundle, bundle.config, bundle.name, compute
        self._network = Session(bundle.file(NETWORK_FILE), bundle.name, compute)
        spec = self.config.encoder
        self._encoder = encoder or (Encoder(spec, compute, bundle.tuned_encoder) if spec else None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.bundle.in_memory(), self.compute)

    def derived(self, config: ModelConfig, files: Mapping[str, bytes]) -> "Predictor":
        """Another network on the same running encoder."""
        shared = {name: self.bundle.files[name] for name in SHARED_FILES if name in self.bundle.files}
        return Predictor(replace(self.bundle, config=config, files=shared | dict(files)), self.compute, self._encoder)

    @property
    def actions(self) -> tuple[str, ...]:
        return self.config.labels

    def match_actions(self, actions: str | Iterable[str] | None) -> list[str]:
        """The model's own spelling of each name; all its actions if there are none."""
        is_blind = self.config.action_blind
        matched = (normalise(name) if is_blind else match_action(name, self.actions) for name in listed(actions))
        return list(dict.fromkeys(matched) or self.actions)

    def read(self, image: ImageSource | Photo, name: str | None = None) -> Photo:
        """A large JPEG is decoded in no more detail than the network can use."""
        return read_photo(image, 2 * self.config.preprocessing.size, name)

    def embed(self, photo: Photo, box: Box | None = None) -> Embedding:
        pixels = photo.resized((self.config.preprocessing.size,) * 2, box)
        return Embedding(pixels, self._encoder(pixels) if self._encoder else np.empty(0, np.int8))

    def outputs(self, embedding: Embedding) -> dict[str, Floats]:
        """All that the network gives, by name."""
        outputs = self._network.run(image=embedding.pixels[None], features=embedding.tokens[None])
        return {name: value[0] for name, value in outputs.items()}

    def decode(self, embedding: Embedding) -> Prediction:
        outputs, missing = self.outputs(embedding), np.empty(0, np.float32)
        maps, logits = outputs.get("maps", missing), outputs.get("evidence", missing)  # the stored graphs' names
        count = 1 if self.config.action_blind else len(self.actions)
        if maps.ndim != 3 or len(maps) != count or not maps.size or logits.shape != (count,):
            raise ModelError(f"{self.name}: the network's outputs don't match its {len(self.actions)} labels")
        if not np.isfinite(maps.sum() + logits.sum()):
            raise ModelError(f"{self.name}: the network gave values that are not finite")
        return Prediction(maps, logits)

    def ground(self, photo: Photo, window: Window | None = None, actions: Iterable[str] | None = None) -> Grounding:
        """By default, every action in the whole photo."""
        window, wanted = window or Window.of(photo), self.match_actions(actions)
        return self.result(photo, window, self.decode(self.embed(photo, window.box)), wanted)

    def result(self, photo: Photo, window: Window, prediction: Prediction, actions: Iterable[str]) -> Grounding:
        grids, scores = prediction.scaled_maps(), self.config.calibration.score(prediction.logits)
        affordances = []
        for action in actions:
            index = 0 if self.config.action_blind else self.actions.index(action)
            score = float(scores[index])
            zero_shot = action in self.config.zero_shot  # a guess can say where, but not whether
            present = zero_shot or score > self.config.calibration.threshold
            affordances.append(Affordance.from_grid(action, grids[index], score, present, window, zero_shot))
        return Grounding(photo, window, affordances)
