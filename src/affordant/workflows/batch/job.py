"""What is done to one photo or recording of a batch, wherever it runs. Each command says what is made of a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from PIL import Image

from affordant.errors import AffordantError, InputError, MissingExtraError
from affordant.files import stamp
from affordant.grounding.sources import Source
from affordant.grounding.streaming import Stream
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.structures.arrays import Box
from affordant.structures.choice import Choice
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.workflows.batch.inputs import Sensor
from affordant.workflows.model import GroundingModel

Made = TypeVar("Made")


@dataclass(frozen=True)
class Task:
    name: str  # as the user gave it
    photo: Path  # full paths, since another machine has another working folder
    depth: Path | None
    pose: Path | None
    stem: str

    def stamps(self) -> dict[str, Any]:
        return {str(path): stamp(path) for path in (self.photo, self.depth, self.pose) if path}


@dataclass(frozen=True)
class Done(Generic[Made]):
    result: Made | AffordantError
    is_reused: bool = False


@dataclass(frozen=True, kw_only=True)
class Job(ABC, Generic[Made]):
    model: GroundingModel
    actions: list[str]
    choice: Choice
    sensor: Sensor
    box: Box | None = None
    out: Path | None = None
    pictures: bool = True
    follow: bool | None = None

    VIDEO: ClassVar[str]  # how the name of a recording's video ends

    @abstractmethod
    def finish(self, task: Task, stamps: dict[str, Any], result: Grounding, missing: str | None) -> Made:
        """Make a photo's records, and write its pictures. `stamps` are its files', from before they were read."""

    @abstractmethod
    def draw(self, result: Grounding, max_side: int) -> Image.Image:
        """A frame of the video."""

    def __call__(self, task: Task | Done[Made], ground: Callable[[Photo, Task], Grounding] | None = None) -> Done[Made]:
        """`ground` stands in for grounding the photo by itself."""
        if isinstance(task, Done):
            return task
        stamps = task.stamps()
        try:
            result = (ground or self._ground)(self.model.predictor.read(task.photo, task.name), task)
            return Done(self.finish(task, stamps, result, self.choice.apply(result)))
        except (InputError, MissingExtraError) as error:  # not a full disk, which would fail every photo that follows
            return Done(error)

    def stream(self, frames: Source, depth: Path | None = None, topics: Topics = ANY_TOPICS) -> Stream:
        return self.model.stream(
            frames,
            self.actions,
            objects=self.choice.names,
            at=self.choice.at,
            follow=self.follow,
            box=self.box,
            depth=depth,
            camera=self.sensor.camera,
            depth_unit=self.sensor.depth_unit,
            camera_pose=self.sensor.robot.pose,
            frame=self.sensor.robot.name,
            topics=topics,
        )

    def _ground(self, photo: Photo, task: Task) -> Grounding:
        return self.model.ground(
            photo,
            self.actions,
            box=self.box,
            depth=task.depth,
            camera=self.sensor.camera,
            depth_unit=self.sensor.depth_unit,
            camera_pose=(task.pose or self.sensor.robot.pose) if task.depth else None,
        )
