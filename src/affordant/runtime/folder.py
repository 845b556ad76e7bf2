"""The model folder: `config.json` beside `network.onnx`."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.errors import ModelError, OutputError
from affordant.files import atomic, children, write_bytes, write_json
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.preprocessing import MAX_INPUT_SIZE

FORMAT_VERSION = 2  # for recognisers and models that know objects; any other is still written as 1
CONFIG_FILE = "config.json"
NETWORK_FILE = "network.onnx"
WEIGHTS_FILE = "network.onnx.data"  # only for a network over ONNX's limit of 2 GB
INSIGHTS_FILE = "insights.onnx"  # optional: a method's inner maps, for the report
UNTAUGHT_FILE = "untaught.onnx"  # these two let a taught model be taught again
LESSONS_FILE = "lessons.safetensors"
ENCODER_FILE = "encoder.safetensors"  # optional: a tuned encoder's own weights
DETECTOR_FILE = "detector.onnx"  # in a model that knows objects: this finds boxes,
DECODER_FILE = "decoder.onnx"  # this looks inside each by itself, and the network then weighs them together
HEADS_FILE = "heads.safetensors"  # optional: lets such a model be trained further
SHARED_FILES = (ENCODER_FILE, DETECTOR_FILE, DECODER_FILE)  # what teaching leaves as it is
GROUNDING_FILES = (NETWORK_FILE, *SHARED_FILES, HEADS_FILE, INSIGHTS_FILE, UNTAUGHT_FILE, LESSONS_FILE)
SHIPPED = ("accurate", "fast")
MAX_LABELS = 4096
MAX_GRAPH_BYTES = 2**31 - 2**27  # protobuf, and so one ONNX file, ends at 2 GB
MAX_CONFIG_BYTES = 2**24

_UNFINISHED_FILE = ".unfinished"
_REPLACED_FILES = (WEIGHTS_FILE, *GROUNDING_FILES)
_KINDS = ("grounding", "recognition")
_Config = TypeVar("_Config")
Looks = Annotated[tuple[Annotated[int, msgspec.Meta(ge=4, le=9216)], ...], msgspec.Meta(min_length=1, max_length=2)]


@dataclass(frozen=True)
class Preprocessing:
    """The upright RGB photo is stretched to `size` x `size`; the graphs take it as uint8."""

    size: Annotated[int, msgspec.Meta(ge=14, le=MAX_INPUT_SIZE)]


@dataclass(frozen=True)
class ObjectSettings:
    """The photo keeps its shape, and is resized to about `looks` patches. A second look is skipped for a close-up."""

    looks: Looks
    names: dict[str, tuple[str, ...]]  # in the network's order, each with its synonyms


@dataclass(frozen=True)
class Calibration:
    """score = sigmoid(slope * evidence + offset), and an action is present above `threshold`."""

    slope: float = 1.0
    offset: float = 0.0
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5

    def score(self, evidence: ArrayLike) -> NDArray[np.float64]:
        return (1 + np.tanh((self.slope * np.asarray(evidence, float) + self.offset) / 2)) / 2


@dataclass(frozen=True)
class Taught:
    """One taught action. The examples that last changed it were each scored as taught by all the others, if any."""

    action: str
    examples: int
    hit: float | None = None
    sim: float | None = None
    worst: str | None = None  # the photo that fits worst


@dataclass(frozen=True)
class TaughtName:
    """One taught name of objects. `hit` is the share of the examples' objects that get it from the other photos."""

    name: str
    examples: int
    hit: float | None = None
    worst: str | None = None


@dataclass(frozen=True)
class Teaching:
    base_labels: tuple[str, ...]
    actions: tuple[Taught, ...]
    names: tuple[TaughtName, ...] = ()
    new_names: tuple[str, ...] = ()  # those of them that the base lacks


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    format_version: int = 1
    kind: Literal["grounding"] = "grounding"
    method: str
    labels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_LABELS)]
    preprocessing: Preprocessing
    encoder: EncoderSpec | None  # None: the network holds its own backbone
    objects: ObjectSettings | None = None  # None: it gives one map of the whole photo for each action
    action_blind: bool = False  # a saliency model: one map, given for any action
    calibration: Calibration = Calibration()
    zero_shot: tuple[str, ...] = ()  # labels that are guesses from words, and were never learnt
    teaching: Teaching | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Header:
    format_version: int
    kind: str


def locate(model: str | os.PathLike[str]) -> Path:
    """The folder of a shipped model's name, or of a path."""
    if isinstance(model, str) and model.lower() in SHIPPED:
        return Path(__file__).with_name("shipped") / model.lower()
    if not (Path(model) / CONFIG_FILE).is_file():
        raise ModelError(
            f"{os.fspath(model)}: not a model. Give {' or '.join(SHIPPED)}, or a folder with a {CONFIG_FILE}."
        )
    return Path(model)


def read_kind(folder: Path) -> str:
    """Whether the model is for grounding or for recognition."""
    if (kind := read_config(folder, _Header).kind) not in _KINDS:
        raise ModelError(f"{folder / CONFIG_FILE}: not an affordant model's configuration; its kind is {kind[:40]!r}")
    return kind


def read_config(folder: Path, schema: type[_Config]) -> _Config:
    path = own_file(folder, CONFIG_FILE)
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise ModelError(f"{path}: larger than the limit of {MAX_CONFIG_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Header).format_version) > FORMAT_VERSION:
            raise ModelError(f"{path}: format version {found} is newer than this release reads; upgrade affordant")
        return msgspec.json.decode(text, type=schema)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ModelError(f"{path}: not a valid model configuration: {error}") from error


def own_file(folder: Path, name: str) -> Path:
    """A model from a stranger must not reach outside its folder, or hand us a pipe or a device."""
    path = folder / name
    if path.exists() and not (path.is_file() and path.resolve().parent == folder.resolve()):
        raise ModelError(f"{path}: a link out of the model's folder, or not a plain file; put a copy there")
    return path


def check_free(folder: Path, overwrite: bool, *own: str) -> None:
    """Refuse to write a model over something else. What a killed run left behind, or `own`, is no obstacle.

    `overwrite` lets a model be replaced, and other files stay beside the new one. It never replaces those.
    """
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder}: a file, where a folder for the model is needed")
    is_model, is_unfinished = _holds_model(folder), (folder / _UNFINISHED_FILE).exists()
    if is_model and not overwrite:
        raise OutputError(f"{folder}: already holds a model; choose another folder, or pass --overwrite")
    for name in () if is_model else (CONFIG_FILE,) if is_unfinished else (CONFIG_FILE, *_REPLACED_FILES):
        if os.path.lexists(folder / name):
            raise OutputError(f"{folder / name}: not written by affordant, so never replaced; choose another folder")
    if folder.exists() and not (overwrite or is_unfinished) and {child.name for child in children(folder)} - set(own):
        raise OutputError(f"{folder}: not empty; choose another folder, or pass --overwrite")


def _holds_model(folder: Path) -> bool:
    try:
        return bool(read_kind(folder))
    except ModelError:
        return False


def begin_model(folder: Path) -> None:
    """Claim a free folder, so that the same command may finish it after a kill."""
    write_bytes(folder / _UNFINISHED_FILE, b"")


def write_model(folder: Path, config: object, files: Mapping[str, bytes | Path]) -> None:
    """Write or move the files in. An earlier model stays until all are on the disk.

    The configuration goes first and returns last, so a folder with one is whole.
    """
    check_free(folder, overwrite=True)
    begin_model(folder)
    with ExitStack() as swap:  # it ends in reverse order
        write_json(swap.enter_context(atomic(folder / CONFIG_FILE)), config)
        for name, content in files.items():
            staged = swap.enter_context(atomic(folder / name))
            if isinstance(content, Path):
                content.replace(staged)
            else:
                staged.write_bytes(content)
        for name in (CONFIG_FILE, *_REPLACED_FILES):
            (folder / name).unlink(missing_ok=True)
    (folder / _UNFINISHED_FILE).unlink()
