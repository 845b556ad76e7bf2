"""Visual affordances: where on an object an action happens."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from affordant.datasets.marked import Marked
from affordant.errors import AffordantError, ModelError, require_extra
from affordant.grounding.predictor import Predictor
from affordant.io.frames import Topics
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import locate, read_kind
from affordant.runtime.session import Compute, Precision
from affordant.structures.affordance import Affordance
from affordant.structures.camera import Camera
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding
from affordant.structures.region import Region
from affordant.workflows.model import GroundingModel

if TYPE_CHECKING:
    from affordant.recognition.runtime import RecognitionModel

__all__ = [
    "Affordance",
    "AffordantError",
    "Camera",
    "Frame",
    "Grounding",
    "GroundingModel",
    "Marked",
    "Region",
    "Topics",
    "load",
    "load_grounder",
    "load_recogniser",
]
__version__ = "0.1.0"


@overload
def load(
    model: Literal["accurate", "fast"] = ...,
    *,
    threads: int | None = ...,
    precision: Precision | None = ...,
    device: str = ...,
) -> GroundingModel: ...
@overload
def load(
    model: str | os.PathLike[str], *, threads: int | None = ..., precision: Precision | None = ..., device: str = ...
) -> "GroundingModel | RecognitionModel": ...
def load(
    model: str | os.PathLike[str] = "accurate",
    *,
    threads: int | None = None,
    precision: Precision | None = None,
    device: str = "cpu",
) -> "GroundingModel | RecognitionModel":
    """Load a model of either kind.

    Args:
        model: "accurate", "fast", or the path of a model folder.
        threads: CPU threads for one photo or clip. By default, one for each core.
        precision: The encoder's arithmetic: by default "int8" on the CPU and "float16" on CUDA. Or "float32".
        device: "cpu", "cuda" or "cuda:N". A device that isn't there is an error.
    """
    loader = load_recogniser if read_kind(locate(model)) == "recognition" else load_grounder
    return loader(model, threads=threads, precision=precision, device=device)


def load_grounder(
    model: str | os.PathLike[str],
    *,
    threads: int | None = None,
    precision: Precision | None = None,
    device: str = "cpu",
) -> GroundingModel:
    """`load` for a model that must be for grounding."""
    folder = _folder_of_kind(model, "grounding")
    return GroundingModel(Predictor(Bundle.read(folder, Path(model)), Compute(threads, precision, device)))


def load_recogniser(
    model: str | os.PathLike[str],
    *,
    threads: int | None = None,
    precision: Precision | None = None,
    device: str = "cpu",
) -> "RecognitionModel":
    """`load` for a model that must be for recognition."""
    folder = _folder_of_kind(model, "recognition")
    require_extra("rgbd", "Recognition", "cv2", "scipy")
    from affordant.recognition.runtime import RecognitionModel

    return RecognitionModel(folder, Compute(threads, precision, device))


def _folder_of_kind(model: str | os.PathLike[str], wanted: str) -> Path:
    folder = locate(model)
    if (kind := read_kind(folder)) != wanted:
        raise ModelError(f"{os.fspath(model)}: a {kind} model, where a {wanted} model is needed")
    return folder
