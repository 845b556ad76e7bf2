"""What a grounding method provides, and what it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from torch import Tensor

from affordant.datasets import Example
from affordant.datasets.impossible import Impossible
from affordant.progress import Track
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import NETWORK_FILE
from affordant.structures.arrays import Pixels
from affordant.training.export import export_onnx
from affordant.training.loop import Samples, Trainable
from affordant.training.settings import Count, LoopSettings


@dataclass(frozen=True, kw_only=True)
class GroundingSettings(LoopSettings):
    size: Count = 224  # the side of the network's square input


@dataclass(frozen=True)
class GroundingData:
    examples: Sequence[Example]  # the training split, both views; every photo is readable
    actions: Sequence[str]
    impossible: Impossible
    features: Path  # where to cache frozen features
    scratch: Path  # for this run's other files
    track: Track


class GroundingMethod(Trainable):
    """A network and its loss.

    `forward` gives maps (batch x actions x rows x columns), which are stretched over the whole photo, and the logits
    that each action is offered (batch x actions). Stored graphs name the logits `evidence`.
    """

    presets: ClassVar[Mapping[str, GroundingSettings]]  # the first is the default
    needs: ClassVar[str] = "masks or boxes"  # what an action must have to be learnt, in words
    reads_annotations: ClassVar[bool] = False
    validates_on_annotations: ClassVar[bool] = True  # if not, the last epoch is kept and no mask is opened
    action_blind: ClassVar[bool] = False  # one map for whatever action is asked
    outputs: ClassVar[tuple[str, ...]] = ("maps", "evidence")  # any others serve the report's figures
    encoder: EncoderSpec | None = None  # set if the network reads the shared encoder's `features`

    def __init__(self, settings: GroundingSettings, action_count: int) -> None:
        super().__init__()

    @classmethod
    def learnable_actions(cls, examples: Sequence[Example]) -> set[str]:
        """The actions that these examples can teach. By default, those with annotations."""
        return {example.action for example in examples if example.annotation}

    def samples(self, data: GroundingData) -> Samples:
        raise NotImplementedError

    def inputs(self, pixels: Pixels) -> dict[str, Tensor]:
        """The arguments of `forward` for one photo (size x size x 3), as a batch of one. Called after `samples`."""
        raise NotImplementedError

    def export(self, photos: Sequence[Pixels]) -> dict[str, bytes]:
        """The model folder's ONNX graphs by file name. `photos` are from the training split."""
        return {NETWORK_FILE: export_onnx(self, self.inputs(photos[0]), self.outputs).SerializeToString()}
