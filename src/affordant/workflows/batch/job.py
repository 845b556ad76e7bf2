"""What is done to one photo of a batch, wherever it runs."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from affordant.errors import AffordantError, InputError, MissingExtraError, OutputError
from affordant.files import stamp
from affordant.structures.arrays import Box
from affordant.structures.camera import Camera
from affordant.structures.choice import Choice
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.workflows.batch.ledger import Entry, pack_mask
from affordant.workflows.batch.outputs import write_pictures
from affordant.workflows.model import GroundingModel


@dataclass(frozen=True)
class Task:
    name: str  # as the user gave it
    photo: Path  # full paths, since another machine has another working folder
    depth: Path | None
    stem: str

    def stamps(self) -> dict[str, Any]:
        return {str(path): stamp(path) for path in (self.photo, self.depth) if path}


@dataclass(frozen=True)
class Done:
    result: Entry | AffordantError
    is_reused: bool = False


@dataclass(frozen=True)
class Job:
    model: GroundingModel
    actions: list[str]
    box: Box | None = None
    camera: Camera | None = None
    depth_unit: float | None = None
    out: Path | None = None
    pictures: bool = True
    follow: bool | None = None
    choice: Choice = field(default_factory=Choice)

    @cached_property
    def conditions(self) -> dict[str, Any]:
        """All that changes an action's result. Which other actions are asked for does not."""
        predictor = self.model.predictor
        return {
            "affordant": version("affordant"),
            "model_digest": predictor.bundle.digest,
            "precision": predictor.compute.arithmetic,
            "backend": predictor.compute.encoder_backend,
            "device": predictor.compute.device,
            "box": self.box,
            "camera": self.camera and asdict(self.camera),
            "depth_unit": self.depth_unit,
            "follow": bool(self.follow),
            **({"objects": sorted(self.choice.names), "at": self.choice.at} if self.choice else {}),
        }

    @cached_property
    def settings(self) -> str:
        return hashlib.sha256(ascii(self.conditions).encode()).hexdigest()

    @property
    def run(self) -> dict[str, Any]:
        """What a table says that it is from."""
        return {"id": self.settings[:10], "model": self.model.name, **self.conditions}

    def __call__(self, task: Task | Done, ground: Callable[[Photo, Task], Grounding] | None = None) -> Done:
        """`ground` stands in for grounding the photo by itself."""
        if isinstance(task, Done):
            return task
        inputs = task.stamps()
        try:
            result = (ground or self._ground)(self.model.predictor.read(task.photo, task.name), task)
            missing, size = self.choose(result), list(result.size)
            entry = Entry(task.stem, "", task.name, self.actions, result.records(), size, result.depth_unit, missing)
            if self.out:
                entry = replace(_with_masks(entry, result), settings=self.settings, inputs=inputs)
            if self.out and self.pictures:
                outputs = {path.name: stamp(path) for path in write_pictures(result, self.out, task.stem)}
                entry = replace(entry, outputs=outputs, drawn=self.actions)
        except (InputError, MissingExtraError, OutputError) as error:
            return Done(error)
        return Done(entry)

    def choose(self, result: Grounding) -> str | None:
        """Set the result's `chosen`, unless a stream has. Gives what is missing, in words."""
        if not self.choice:
            return None
        if result.chosen is not None:
            return None if result.chosen or result.lost else f"no {self.choice} was found"
        result.chosen, missing = self.choice.of(result)
        return missing

    def _ground(self, photo: Photo, task: Task) -> Grounding:
        return self.model.ground(
            photo, self.actions, box=self.box, depth=task.depth, camera=self.camera, depth_unit=self.depth_unit
        )


def _with_masks(entry: Entry, result: Grounding) -> Entry:
    objects = result.objects if result.scene and result.chosen is None else result.chosen or []
    return replace(
        entry,
        objects=[(each.record(), pack_mask(each.extent)) for each in objects],
        masks=[pack_mask(region.extent) for each in result.recorded() for region in each.regions],
    )
