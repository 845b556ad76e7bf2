"""A loaded grounding model. Runs on ONNX Runtime alone."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError, ModelError, OutputError, UsageError
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.regions import Window
from affordant.grounding.result import Affordance, Grounding
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.io.images import read_photo
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import (
    GROUNDING_FILES,
    NETWORK_FILE,
    ModelConfig,
    Taught,
    check_free,
    read_files,
    write_model,
)
from affordant.runtime.session import DEFAULT_COMPUTE, Compute, Session
from affordant.structures.arrays import Box, Floats, Pixels
from affordant.structures.camera import Camera
from affordant.structures.frame import DepthSource
from affordant.structures.names import match_action, normalise
from affordant.structures.photo import ImageSource, Photo

if TYPE_CHECKING:
    from affordant.datasets.marked import Marked
    from affordant.grounding.streaming import Source, Stream


class Encoded(NamedTuple):
    """What the encoder and the network make of one photo."""

    tokens: NDArray[np.int8]  # empty if the network has its own backbone
    maps: Floats
    evidence: Floats


class GroundingModel:
    """Made by `affordant.load`. One model can serve several threads at once."""

    def __init__(
        self,
        config: ModelConfig,
        source: Path | Mapping[str, bytes],
        name: str | os.PathLike[str],
        compute: Compute = DEFAULT_COMPUTE,
    ) -> None:
        """`source` is the model's folder, or its files by name."""
        self.config, self.name, self.compute = config, os.fspath(name), compute
        self._folders = [source] if isinstance(source, Path) else []  # this model's, and those it was taught from
        self.files = read_files(source, GROUNDING_FILES) if isinstance(source, Path) else source
        self._network = Session(self.file(NETWORK_FILE), self.name, compute)
        self._encoder = config.encoder and Encoder(config.encoder, config.preprocessing.size, compute)

    def __repr__(self) -> str:
        return f"<GroundingModel {self.name}: {', '.join(self.actions)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """For the workers of a cluster, which then need no copy of the model's folder."""
        return _rebuilt, (self.digest, self.config, self.files, self.name, self.compute)

    @property
    def digest(self) -> str:
        """Differs for any two models, or releases, that could give different results."""
        described = ascii((self.config, self.compute.arithmetic, self.compute.device, version("affordant")))
        return hashlib.sha256(described.encode() + self.file(NETWORK_FILE)).hexdigest()

    @property
    def actions(self) -> tuple[str, ...]:
        return self.config.labels

    def match_actions(self, actions: str | Iterable[str] | None) -> list[str]:
        """The model's own spelling of each name; all its actions if there are none."""
        names = _listed(actions)
        matched = (normalise(name) if self.config.action_blind else match_action(name, self.actions) for name in names)
        return list(dict.fromkeys(matched) or self.actions)

    def ground(
        self,
        image: ImageSource | Photo,
        actions: str | Iterable[str] | None = None,
        *,
        box: Sequence[float] | None = None,
        depth: DepthSource | None = None,
        camera: Camera | None = None,
        depth_unit: Unit | None = None,
    ) -> Grounding:
        """Find where each action happens, in one pass of the encoder.

        Args:
            image: A path, encoded bytes, a PIL image, or an RGB (not BGR) `uint8` array of height x width x 3.
            actions: Keep only these actions.
            box: Look only at (left, top, right, bottom), in the upright photo's pixels.
            depth: A depth file or array, which adds 3D contacts. It needs `camera`.
            depth_unit: Such as "mm" or "0.125mm". By default the camera's; else integers are mm and floats m.
        """
        wanted = self.match_actions(actions)
        corners = None if box is None else check_box(box)
        photo = self.read(image)
        aligned = None if depth is None else AlignedDepth.read(photo, depth, camera, depth_unit)
        return self.look(photo, replace(window_of(photo, corners), depth=aligned), wanted)

    def stream(
        self,
        frames: "Source",
        actions: str | Iterable[str] | None = None,
        *,
        live: bool = False,
        follow: bool | None = None,
        box: Sequence[float] | None = None,
        camera: Camera | None = None,
        depth_unit: Unit | None = None,
        topics: Topics = ANY_TOPICS,
    ) -> "Stream":
        """Ground frame after frame. Each result has a `moment`. A file that is cut short raises after its last frame.

        Args:
            frames: A video's or bag's path, a webcam's number, or an iterable of images or of `affordant.Frame`.
            live: Drop the frames that come while the last one is worked on. A webcam always is.
            follow: Keep points steady and give regions ids. By default on, except for bags.
            camera: For frames with depth, or in place of a bag's `camera_info`.
            topics: Which of a bag's topics to read.
        """
        from affordant.grounding.streaming import Stream

        wanted = self.match_actions(actions)
        return Stream(
            self, frames, wanted, live=live, follow=follow, box=box, camera=camera, depth_unit=depth_unit, topics=topics
        )

    def look(self, photo: Photo, window: Window, wanted: Iterable[str]) -> Grounding:
        grids, evidence = self.predict(self.preprocess(photo, window.box))
        return self.result(photo, window, grids, self.config.calibration.score(evidence), wanted)

    def result(
        self, photo: Photo, window: Window, grids: Floats, scores: NDArray[Any], wanted: Iterable[str]
    ) -> Grounding:
        """`grids` and `scores` are those of all the model's actions."""
        affordances = []
        for action in wanted:
            index = 0 if self.config.action_blind else self.actions.index(action)
            score = float(scores[index])
            zero_shot = action in self.config.zero_shot  # a guess can say where, but not whether
            present = zero_shot or score > self.config.calibration.threshold
            affordances.append(Affordance.from_grid(action, grids[index], score, present, window, zero_shot))
        return Grounding(photo, affordances)

    def teach(self, examples: "str | os.PathLike[str] | Iterable[Marked]") -> "GroundingModel":
        """A new model that knows the examples' actions too. This one is not changed.

        Args:
            examples: A folder of marked photos (LabelMe, COCO, YOLO or AGD20K's layout), or `affordant.Marked` photos.
        """
        from affordant.datasets.teaching import read_examples
        from affordant.grounding.few_shot.teach import Teacher

        marked, orphans = read_examples(examples) if isinstance(examples, str | os.PathLike) else (examples, [])
        teacher = Teacher(self)
        shown, unusable = teacher.look(marked)
        if orphans or unusable:
            raise InputError("\n".join([*orphans, *unusable]))
        return teacher.teach(shown)

    def with_parts(self, parts: str | Iterable[str]) -> "GroundingModel":
        """A new model that also guesses where parts such as "the lid" are, from the words. Needs the `phrase` extra."""
        from affordant.grounding.zero_shot import with_parts

        return with_parts(self, _listed(parts))

    @property
    def taught(self) -> dict[str, Taught]:
        """For each taught action, its leave-one-out `hit` and `sim`, and the example that fits `worst`."""
        return {each.action: each for each in self.config.teaching.actions} if self.config.teaching else {}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as a folder that `affordant.load` opens."""
        self.check_destination(Path(folder), overwrite)
        write_model(Path(folder), self.config, self.files)

    def check_destination(self, folder: Path, overwrite: bool) -> None:
        if folder.exists() and any(own.exists() and folder.samefile(own) for own in self._folders):
            raise OutputError(
                f"{folder}: is the model being taught from, which is never changed; choose another folder"
            )
        check_free(folder, overwrite)

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise ModelError(f"{self.name}: has no {name}")
        return self.files[name]

    def on(self, compute: Compute) -> "GroundingModel":
        """The same model with other threads, or on another device."""
        return GroundingModel(self.config, self.files, self.name, compute)

    def derived(self, config: ModelConfig, files: Mapping[str, bytes]) -> "GroundingModel":
        """Another network on the same encoder."""
        model = object.__new__(GroundingModel)  # copy.copy would go through __reduce__, and share the result
        vars(model).update(vars(self))
        model.config, model.files = config, files
        model._network = Session(files[NETWORK_FILE], self.name, self.compute)
        return model

    def recognize(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(f"{self.name} is a grounding model: it finds places in photos, and can't label clips")

    @property
    def decoded_side(self) -> int:
        """A large JPEG need not be decoded in more detail than this."""
        return 2 * self.config.preprocessing.size

    def read(self, image: ImageSource | Photo) -> Photo:
        return read_photo(image, self.decoded_side)

    def preprocess(self, photo: Photo, box: Box | None = None) -> Pixels:
        return photo.resized((self.config.preprocessing.size,) * 2, box)

    def outputs(self, pixels: Pixels) -> dict[str, Any]:
        """All that the encoder and network give for one preprocessed photo, by name."""
        tokens = self._encoder(pixels) if self._encoder else np.empty(0, np.int8)
        outputs = self._network.run(image=pixels[None], features=tokens[None])
        return {name: value[0] for name, value in outputs.items()} | {"tokens": tokens}

    def encode(self, pixels: Pixels) -> Encoded:
        outputs, missing = self.outputs(pixels), np.empty(0, np.float32)
        maps, evidence = outputs.get("maps", missing), outputs.get("evidence", missing)
        count = 1 if self.config.action_blind else len(self.actions)
        if maps.ndim != 3 or len(maps) != count or not maps.size or evidence.shape != (count,):
            raise ModelError(f"{self.name}: the network's outputs don't match its {len(self.actions)} labels")
        return Encoded(outputs["tokens"], maps, evidence)

    def predict(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """Every action's coarse map, scaled from 0 to 1, and its evidence before calibration."""
        _, grids, evidence = self.encode(pixels)
        low, high = grids.min(axis=(1, 2), keepdims=True), grids.max(axis=(1, 2), keepdims=True)
        if not np.isfinite(low.sum() + high.sum() + evidence.sum()):
            raise ModelError(f"{self.name}: the network gave values that are not finite")
        return np.divide(grids - low, high - low, out=np.ones_like(grids), where=high > low), evidence


_last_rebuilt: dict[tuple[str, Compute], GroundingModel] = {}


def _rebuilt(
    digest: str, config: ModelConfig, files: Mapping[str, bytes], name: str, compute: Compute
) -> GroundingModel:
    """A worker gets the same model with each share of the work, and loads it once."""
    if (digest, compute) not in _last_rebuilt:
        _last_rebuilt.clear()
        _last_rebuilt[digest, compute] = GroundingModel(config, files, name, compute)
    return _last_rebuilt[digest, compute]


def _listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def check_box(box: Sequence[float | str]) -> Box:
    """The whole pixels that a box touches."""
    try:
        left, top, right, bottom = map(float, box)
        if left < right and top < bottom:
            return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
    except (TypeError, ValueError, OverflowError):
        pass
    raise UsageError(f"a box is four numbers, left < right and top < bottom: (left, top, right, bottom), not {box}")


def window_of(photo: Photo, box: Box | None) -> Window:
    if box is None:
        return Window(photo.size, (0, 0, *photo.size))
    width, height = photo.size
    left, top, right, bottom = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
    if right - left < min(2, width) or bottom - top < min(2, height):
        raise InputError(
            f"{photo.name}: the box {box} covers next to none of this {width} x {height} photo; "
            "a box is in pixels, not fractions"
        )
    return Window(photo.size, (left, top, right, bottom))
