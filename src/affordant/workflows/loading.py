"""Opening a model by its name or its folder."""

import os
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from affordant.errors import ModelError, require_extra
from affordant.grounding.predictor import Predictor
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import Compute, Precision
from affordant.runtime.folder import SHIPPED, locate, read_kind
from affordant.workflows.model import GroundingModel

if TYPE_CHECKING:
    from affordant.recognition.runtime import RecognitionModel

_latest: deque[Predictor] = deque(maxlen=0)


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
    name = model if isinstance(model, str) and model.lower() in SHIPPED else model_argument(Path(model))
    predictor = Predictor(Bundle.read(folder, name), Compute(threads, precision, device))
    _latest.append(predictor)
    return GroundingModel(predictor)


def never_free_the_latest() -> None:
    """For a process that ends with its one job: freeing an encoder takes longer than grounding a photo with it."""
    global _latest
    _latest = deque(maxlen=1)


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


def model_argument(folder: Path) -> str:
    """What `load` and `--model` read as this folder, and not as a shipped model's name or as an option."""
    text = os.fspath(folder)
    return f"./{text}" if text.lower() in SHIPPED or text.startswith("-") else text


def _folder_of_kind(model: str | os.PathLike[str], wanted: str) -> Path:
    folder = locate(model)
    if (kind := read_kind(folder)) != wanted:
        raise ModelError(f"{os.fspath(model)}: a {kind} model, where a {wanted} model is needed")
    return folder
