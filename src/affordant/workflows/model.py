"""The grounding model that users hold. It joins the layers below, and has no logic of its own."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from affordant.errors import InputError, UsageError
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.objects.detections import read_detections
from affordant.grounding.objects.given import ground_given
from affordant.grounding.predictor import Predictor
from affordant.grounding.sources import Source
from affordant.grounding.streaming import Stream
from affordant.grounding.unit_check import UnitCheck
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.runtime.folder import ModelConfig, Taught
from affordant.structures.camera import Camera, CameraSource
from affordant.structures.choice import Choice
from affordant.structures.frame import DepthSource
from affordant.structures.grounding import KNOWS_NO_OBJECTS, Grounding
from affordant.structures.names import listed
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.pose import PoseSource
from affordant.structures.window import Window, parse_box

if TYPE_CHECKING:
    from affordant.datasets.marked import Marked


class GroundingModel:
    """Made by `affordant.load`. One model can serve several threads at once."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def __repr__(self) -> str:
        return f"<GroundingModel {self.name}: {', '.join(self.actions)}>"

    @property
    def name(self) -> str:
        return self.predictor.name

    @property
    def config(self) -> ModelConfig:
        return self.predictor.config

    @property
    def actions(self) -> tuple[str, ...]:
        return self.predictor.actions

    def ground(
        self,
        image: ImageSource | Photo,
        actions: str | Iterable[str] | None = None,
        *,
        objects: Any = None,
        box: Sequence[float] | None = None,
        depth: DepthSource | None = None,
        camera: CameraSource | None = None,
        depth_unit: Unit | None = None,
        camera_pose: PoseSource | None = None,
    ) -> Grounding:
        """Find the objects, and where each action happens on them.

        Args:
            image: A path, encoded bytes, a PIL image, or an RGB (not BGR) `uint8` array of height x width x 3.
            actions: Keep only these actions.
            objects: Your own detector's, in place of the model's: N x 4 boxes in pixels, N x height x width masks, or
                anything with the fields of supervision's `Detections`. At most 64 are used.
            box: Look only at (left, top, right, bottom), in the upright photo's pixels.
            depth: A depth file or array, which adds 3D contacts. It needs `camera`.
            camera: A `Camera`, its file, its 3 x 3 matrix, or fx, fy, cx, cy.
            depth_unit: Such as "mm" or "0.125mm". By default the camera's; else integers are mm and floats m.
            camera_pose: From the camera's frame to the robot's, which all 3D results are then in: a 4 x 4 matrix, a
                (position, quaternion as x, y, z, w) pair, or a calibration file.
        """
        wanted = self.predictor.match_actions(actions)
        if objects is not None and not self.config.objects:
            raise UsageError(f"{self.name}: {KNOWS_NO_OBJECTS}")
        if camera_pose is not None and depth is None:
            raise UsageError("camera_pose moves 3D results, which need depth= and camera=")
        corners = None if box is None else parse_box(box)
        photo = self.predictor.read(image)
        camera = None if camera is None else Camera.load(camera)
        aligned = None if depth is None else AlignedDepth.read(photo, depth, camera, depth_unit).placed(camera_pose)
        window = replace(Window.of(photo, corners), depth=aligned)
        if objects is None:
            result = self.predictor.ground(photo, window, wanted)
        else:
            result = ground_given(self.predictor, photo, window, read_detections(objects, photo, window.box), wanted)
        return UnitCheck()(result)

    def stream(
        self,
        frames: Source,
        actions: str | Iterable[str] | None = None,
        *,
        objects: str | Iterable[str] | None = None,
        at: Sequence[float] | None = None,
        live: bool = False,
        follow: bool | None = None,
        box: Sequence[float] | None = None,
        depth: str | os.PathLike[str] | None = None,
        camera: CameraSource | None = None,
        depth_unit: Unit | None = None,
        camera_pose: PoseSource | None = None,
        frame: str | None = None,
        topics: Topics = ANY_TOPICS,
    ) -> Stream:
        """Ground frame after frame. Each result has a `moment`. A file that is cut short raises after its last frame.

        Args:
            frames: The path of a video, a bag or a folder of frames; a webcam's number; or an iterable of images or of
                `affordant.Frame`.
            objects: Choose the objects of these names, or "all", in whichever frame they appear.
            at: Choose the object under this (x, y) of the first frame. Each result's `chosen` has the chosen objects
                that can be seen, and its `lost` those that can't.
            live: Drop the frames that come while the last one is worked on. A webcam always is.
            follow: Keep ids and steady points. By default on, except for a bag in which nothing is chosen.
            depth: For a video or a folder of frames, the folder of their depth files. It needs `camera`.
            camera: For frames with depth, or in place of a bag's `camera_info`.
            camera_pose: As for `ground`. A `Frame` may bring its own.
            frame: For a bag, give 3D results in this frame of its /tf, as it stood at each picture's time.
            topics: Which of a bag's topics to read.
        """
        wanted = self.predictor.match_actions(actions)
        return Stream(
            self.predictor,
            frames,
            wanted,
            choice=Choice.parse(objects, at),
            live=live,
            follow=follow,
            box=box,
            depth=depth,
            camera=None if camera is None else Camera.load(camera),
            depth_unit=depth_unit,
            camera_pose=camera_pose,
            frame=frame,
            topics=topics,
        )

    def teach(self, examples: str | os.PathLike[str] | Iterable["Marked"]) -> "GroundingModel":
        """A new model that knows the examples' actions too. This one is not changed.

        Args:
            examples: A folder of marked photos (LabelMe, COCO, YOLO or AGD20K's layout), or `affordant.Marked` photos.
        """
        from affordant.grounding.few_shot.teach import Teacher
        from affordant.workflows.few_shot import learn, list_examples

        def refuse(messages: list[str]) -> NoReturn:
            raise InputError("\n".join(messages))

        return GroundingModel(learn(Teacher(self.predictor), list_examples(examples), refuse)[0])

    def with_parts(self, parts: str | Iterable[str]) -> "GroundingModel":
        """A new model that also guesses where parts such as "the lid" are, from the words. Needs the `phrase` extra."""
        from affordant.grounding.zero_shot import with_parts

        return GroundingModel(with_parts(self.predictor, listed(parts)))

    @property
    def taught(self) -> dict[str, Taught]:
        """For each taught action, its leave-one-out `hit` and `sim`, and the example that fits `worst`."""
        return {each.action: each for each in self.config.teaching.actions} if self.config.teaching else {}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as a folder that `affordant.load` opens."""
        self.predictor.bundle.save(Path(folder), overwrite)

    def recognize(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(f"{self.name} is a grounding model: it finds places in photos, and can't label clips")
