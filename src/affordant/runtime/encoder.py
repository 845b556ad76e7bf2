"""The encoder that heads are trained on. Its graph is built on first use and cached."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affordant.errors import ModelError, UsageError
from affordant.runtime.backbones import BACKBONES
from affordant.runtime.cache import open_graph
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute, Precision
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP, WHOLE_PHOTO_TOKENS
from affordant.structures.arrays import Floats, Pixels

RANGES_FOLDER = Path(__file__).with_name("ranges")
BLOCKS = 12
WIDTHS = {"dinov2-small": 384, "dinov2-base": 768}  # channels in each tap
_BUILT_BY = ("vit_graph.py", "transformer.py", "vit_weights.py", "graphs.py", "preprocessing.py")


@dataclass(frozen=True)
class EncoderSpec:
    """Which features a head expects. `taps` counts blocks from 1; blocks after the last are not run."""

    backbone: str
    revision: str
    taps: tuple[int, ...]
    tuned: str | None = None  # the SHA-256 of the model's own weights for the encoder, if it has some

    @classmethod
    def of(cls, backbone: str, taps: tuple[int, ...]) -> "EncoderSpec":
        return cls(backbone, BACKBONES[backbone].revision if backbone in BACKBONES else "", taps)

    @property
    def width(self) -> int:
        """Channels in each tap."""
        return WIDTHS[self.backbone]

    @property
    def parameters(self) -> int:
        """The weights in the blocks that are run."""
        return max(self.taps) * (12 * self.width**2 + 15 * self.width)

    def __post_init__(self) -> None:
        if self.backbone not in WIDTHS:
            raise UsageError(f"unknown encoder backbone {self.backbone!r}; known: {', '.join(WIDTHS)}")
        if self.revision != BACKBONES[self.backbone].revision:
            raise UsageError(f"unknown revision {self.revision!r} of {self.backbone}")
        if not self.taps or list(self.taps) != sorted(set(self.taps) & set(range(1, BLOCKS + 1))):
            raise UsageError(f"taps must be rising block numbers from 1 to {BLOCKS}, not {self.taps}")


class Encoder:
    """Takes pictures of any height and width in whole patches. `tuned` is the file that the spec names, if any."""

    def __init__(self, spec: EncoderSpec, compute: Compute = DEFAULT_COMPUTE, tuned: bytes | None = None) -> None:
        if spec.tuned != (tuned and hashlib.sha256(tuned).hexdigest()):
            raise ModelError("the model's encoder weights are damaged, or are another model's")
        sources = *map(Path(__file__).with_name, _BUILT_BY), RANGES_FOLDER / f"{spec.backbone}.safetensors"
        # The name differs wherever the features could.
        self.name, self._graph = open_graph(
            spec.backbone,
            spec,
            sources,
            compute,
            lambda portable: build_graph(spec, compute.arithmetic, tuned, portable),
        )

    def __call__(self, image: Pixels) -> NDArray[np.int8]:
        """Height x width x 3 -> tokens x channels; see `vit_graph`."""
        check_sides(*image.shape[:2])
        return self._graph.run(image=image[None])["features"][0]


def check_sides(*sides: int) -> None:
    for side in sides:
        if side % PATCH or side < PATCH:
            raise UsageError(f"the input size must be a multiple of {PATCH}, not {side}")


def patch_tokens(tokens: NDArray[np.int8]) -> Floats:
    """The patches alone, row by row, with unit variance."""
    return tokens[WHOLE_PHOTO_TOKENS:] * np.float32(TOKEN_STEP)


def build_graph(spec: EncoderSpec, precision: Precision, tuned: bytes | None = None, portable: bool = False) -> bytes:
    """A `portable` graph has only standard operators."""
    from affordant.runtime.vit_graph import VitGraph  # importing onnx is slow, and a cached graph needs none of it
    from affordant.runtime.vit_weights import read_weights

    weights = read_weights(spec.backbone, RANGES_FOLDER, tuned)
    return VitGraph(weights, spec.taps, precision, portable).model().SerializeToString()
