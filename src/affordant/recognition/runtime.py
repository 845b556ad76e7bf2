"""A loaded recognition model. Runs on ONNX Runtime alone."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist
from scipy.special import softmax

from affordant.errors import InputError, ModelError, UsageError
from affordant.interaction.footage import Footage
from affordant.interaction.front_end import Streams
from affordant.interaction.sighted_streams import streams_of
from affordant.io.clips import Clip, only_clip
from affordant.io.depth import Unit, parse_unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.recognition.config import BY_APPEARANCE, EMBEDDINGS_FILE, RecognitionConfig
from affordant.recognition.datasets import LabelledClip
from affordant.recognition.features import describe
from affordant.recognition.inputs import CENTRE, WHOLE, crop, stream_pictures
from affordant.recognition.limbs import LIMB_GROUPS
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import NETWORK_FILE, own_file, read_config
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.camera import Camera

CONFIDENT = 0.5


@dataclass(frozen=True)
class Recognition:
    """`object` and `affordance` are None if the model lacks that label, or the clip is unlike its training clips."""

    clip: str
    probabilities: dict[str, dict[str, float]]  # for "object" and "affordance", by name
    familiar: bool  # whether the clip is in distribution
    by_appearance: str | None = field(default=None, repr=False)  # the object, judged without the motion
    damage: str | None = field(default=None, repr=False)  # set if the clip was cut short
    usual: bool = field(default=True, repr=False)  # whether it is as near to the training clips as most people's are

    @property
    def object(self) -> str | None:
        return self.label("object")

    @property
    def affordance(self) -> str | None:
        return self.label("affordance")

    @property
    def uncertain(self) -> bool:
        return not all(map(self.is_sure_of, self.probabilities))

    def is_sure_of(self, head: str) -> bool:
        return self.familiar and self.usual and max(self.probabilities[head].values()) > CONFIDENT

    def label(self, head: str) -> str | None:
        chances = self.probabilities.get(head)
        return max(chances, key=chances.__getitem__) if chances and self.familiar else None

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"clip": self.clip, "uncertain": self.uncertain}
        for head, chances in self.probabilities.items():
            record[head] = self.label(head)
            record[f"{head}_probabilities"] = {name: round(chance, 4) for name, chance in chances.items()}
        return record


class RecognitionModel:
    """Made by `affordant.load`."""

    def __init__(self, folder: Path, compute: Compute = DEFAULT_COMPUTE) -> None:
        self.name, self.config = str(folder), read_config(folder, RecognitionConfig)
        # From its path, since a large graph keeps its weights in a file beside it.
        self._network = Session(own_file(folder, NETWORK_FILE), self.name, compute)
        self._encoder = self.config.encoder and Encoder(self.config.encoder, compute)
        self._limbs = any(name in LIMB_GROUPS for name in self._network.inputs)
        try:
            self._training_embeddings = load_file(own_file(folder, EMBEDDINGS_FILE))["embeddings"]
        except (OSError, SafetensorError, KeyError) as error:
            raise ModelError(f"{folder / EMBEDDINGS_FILE}: can't be read ({error})") from error

    def recognize(
        self,
        clip: str | os.PathLike[str] | Clip,
        *,
        camera: Camera | None = None,
        depth_unit: Unit | None = None,
        topics: Topics = ANY_TOPICS,
    ) -> Recognition:
        """Label one raw clip: a video, a folder of frames, a multi-page depth file, or a bag."""
        found = clip if isinstance(clip, Clip) else only_clip(Path(clip), topics)
        footage = Footage(found, camera, None if depth_unit is None else parse_unit(depth_unit))
        result = self.recognize_streams(streams_of(footage, self.config.separation), footage.name)
        return replace(result, damage=footage.damage)

    def recognize_streams(self, streams: Streams, name: str) -> Recognition:
        config = self.config
        if self._encoder:
            return self._decide(describe(streams, self._encoder, limbs=self._limbs), name)
        pictures = {
            each: stream_pictures(streams, each, config.ranges, config.frames, name) for each in self._network.inputs
        }
        return self._decide(self._framed(pictures), name)

    def recognize_prepared(self, clip: LabelledClip) -> Recognition:
        if clip.ranges or self._encoder:
            return self.recognize_streams(clip.streams(), clip.name)
        pictures = clip.pictures(self._network.inputs, self.config.ranges, self.config.frames)
        return self._decide(self._framed(pictures), clip.name)

    def ground(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(f"{self.name} is a recognition model: it labels clips, and can't ground photos")

    def _framed(self, pictures: dict[str, list[Image.Image]]) -> dict[str, Pixels]:
        return crop(pictures, self.config.preprocessing.size, WHOLE if self.config.whole_picture else CENTRE)

    def _decide(self, inputs: Mapping[str, np.ndarray], name: str) -> Recognition:
        if missing := [each for each in self._network.inputs if each not in inputs]:
            if self._limbs:
                raise InputError(f"{name}: shows things on a table; {self.name} was trained on whole bodies")
            lacks = (
                "colour frames"
                if missing == ["object_colour"]
                else "object stream, since no object was seen to be used"
            )
            raise InputError(f"{name}: has no {lacks}; {self.name} was trained with that")
        outputs = {key: value[0] for key, value in self._network.run(**{k: v[None] for k, v in inputs.items()}).items()}
        labels = self.config.labels
        shapes = {f"{head}_logits": (len(names),) for head, names in labels.items()} | {
            "embedding": self._training_embeddings.shape[1:]
        }
        if any(np.shape(outputs.get(key, ())) != shape for key, shape in shapes.items()):
            raise ModelError(f"{self.name}: the network's outputs don't match its labels")
        distance = float(distance_to_nearest(outputs["embedding"][None], self._training_embeddings)[0])
        in_distribution = distance <= self.config.familiar_within
        probabilities = {}
        for head, names in labels.items():
            # Far from its training clips, a network's confidence means nothing.
            chances = softmax(
                outputs[f"{head}_logits"].astype(float) * in_distribution / self.config.temperatures.get(head, 1)
            )
            probabilities[str(head)] = dict(zip(names, chances.tolist(), strict=True))
        by_appearance = labels["object"][outputs[BY_APPEARANCE].argmax()] if BY_APPEARANCE in outputs else None
        usual = self.config.sure_within is None or distance <= self.config.sure_within
        return Recognition(name, probabilities, in_distribution, by_appearance, usual=usual)


def distance_to_nearest(embeddings: Floats, others: Floats) -> Floats:
    """N x D and M x D -> N."""
    nearest = [cdist(embeddings, others[first : first + 1024]).min(axis=1) for first in range(0, len(others), 1024)]
    return np.min(nearest, axis=0)
