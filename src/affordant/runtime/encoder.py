"""The frozen encoder that heads are trained on. Its graph is built on first use and cached."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affordant.errors import ModelError, UsageError
from affordant.files import cache_folder, write_bytes
from affordant.runtime.backbones import BACKBONES, weights_path
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.runtime.session import DEFAULT_COMPUTE, Compute, Precision, Session
from affordant.structures.arrays import Floats, Pixels

RANGES_FOLDER = Path(__file__).with_name("ranges")
BLOCKS = 12
WIDTHS = {"dinov2-small": 384, "dinov2-base": 768}  # channels in each tap
_WHOLE_PHOTO_TOKENS = 5  # the class token and the registers
_GRAPH_VERSION = 1  # raise it when vit_graph.py or the ranges change, so that cached graphs are rebuilt


@dataclass(frozen=True)
class EncoderSpec:
    """Which features a head expects. `taps` counts blocks from 1; blocks after the last are not run."""

    backbone: str
    revision: str
    taps: tuple[int, ...]

    @classmethod
    def of(cls, backbone: str, taps: tuple[int, ...]) -> "EncoderSpec":
        return cls(backbone, BACKBONES[backbone].revision if backbone in BACKBONES else "", taps)

    @property
    def parameters(self) -> int:
        """The weights in the blocks that are run."""
        width = WIDTHS[self.backbone]
        return max(self.taps) * (12 * width * width + 15 * width)

    def __post_init__(self) -> None:
        if self.backbone not in WIDTHS:
            raise UsageError(f"unknown encoder backbone {self.backbone!r}; known: {', '.join(WIDTHS)}")
        if self.revision != BACKBONES[self.backbone].revision:
            raise UsageError(f"unknown revision {self.revision!r} of {self.backbone}")
        if not self.taps or list(self.taps) != sorted(set(self.taps) & set(range(1, BLOCKS + 1))):
            raise UsageError(f"taps must be rising block numbers from 1 to {BLOCKS}, not {self.taps}")


class Encoder:
    def __init__(self, spec: EncoderSpec, size: int, compute: Compute = DEFAULT_COMPUTE) -> None:
        if size % PATCH or size < PATCH:
            raise UsageError(f"the input size must be a multiple of {PATCH}, not {size}")
        precision = compute.arithmetic
        taps = "_".join(map(str, spec.taps))
        self.name = f"{spec.backbone}-{spec.revision[:8]}-{size}-{taps}-{precision}-v{_GRAPH_VERSION}"
        path = cache_folder() / "encoders" / f"{self.name}.onnx"
        with suppress(ModelError):  # not built yet, or damaged
            self._session = Session(path, str(path), compute)
            return
        # Two first runs may both get here. Each writes the same bytes under its own temporary name.
        write_bytes(path, build_graph(spec, size, precision))
        self._session = Session(path, str(path), compute)

    def __call__(self, image: Pixels) -> NDArray[np.int8]:
        """Tokens x channels; see `VitGraph`."""
        return self._session.run(image=image)["tokens"][0]


def patch_tokens(tokens: NDArray[np.int8]) -> Floats:
    """The patches alone, row by row, with unit variance."""
    return tokens[_WHOLE_PHOTO_TOKENS:] * np.float32(TOKEN_STEP)


def build_graph(spec: EncoderSpec, size: int, precision: Precision, portable: bool = False) -> bytes:
    from safetensors.numpy import load_file

    from affordant.runtime.vit_graph import VitGraph

    weights = load_file(weights_path(spec.backbone))
    ranges = load_file(RANGES_FOLDER / f"{spec.backbone}.safetensors") if precision == "int8" else None
    return VitGraph(weights, size, spec.taps, ranges, half=precision == "float16", portable=portable).serialise()
