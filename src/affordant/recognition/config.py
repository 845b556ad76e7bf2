"""A recognition model's `config.json`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from affordant.interaction.front_end import SAMPLED_FRAMES, Separation
from affordant.recognition.pictures import Ranges
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import Preprocessing

Head: TypeAlias = Literal["object", "affordance"]
Frames: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=SAMPLED_FRAMES)]

HEADS: tuple[Head, ...] = ("object", "affordance")
EMBEDDINGS_FILE = "familiar.safetensors"  # the training clips' embeddings
BY_APPEARANCE = "object_by_appearance"  # an optional output: the object's scores without the motion streams


@dataclass(frozen=True, kw_only=True)
class RecognitionConfig:
    format_version: int = 2
    kind: Literal["recognition"] = "recognition"
    method: str
    labels: dict[Head, tuple[str, ...]]
    separation: Separation
    ranges: Ranges | None  # None: trained on pictures that were coloured elsewhere
    preprocessing: Preprocessing
    whole_picture: bool = False  # pictures are scaled to the input size; if not, their centre is
    frames: Frames
    encoder: EncoderSpec | None  # None: the network takes the streams as pictures
    temperatures: dict[Head, Annotated[float, msgspec.Meta(gt=0)]]
    familiar_within: float  # in distribution: this near to a training clip's embedding
    sure_within: float | None = None  # beyond this, a clip in distribution has labels but is uncertain
    provenance: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)
