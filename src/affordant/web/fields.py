"""The fields that several routes share. Text is the thing itself, and never a path."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import File, Form, UploadFile

from affordant.calibration import MAX_FILE_BYTES
from affordant.errors import InputError, UsageError
from affordant.io.cameras import parse_camera
from affordant.io.poses import parse_pose
from affordant.structures.camera import Camera
from affordant.structures.choice import Choice
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.structures.pose import CameraPose
from affordant.workflows.model import GroundingModel

CAMERA = File(description="A camera file, or its text, such as fx,fy,cx,cy.")
CameraField = Annotated[UploadFile | str | None, CAMERA]
PoseField = Annotated[
    UploadFile | str | None,
    File(description="From the camera's frame to the robot's: a file, or a 4 x 4 matrix or x,y,z,qx,qy,qz,qw as text."),
]
UnitField = Annotated[str | None, Form(description="Such as mm, m or 0.125mm.")]
ModelField = Annotated[str | None, Form(description="A model saved on the page, in place of the served one.")]
ObjectsField = Annotated[
    list[str] | None, Form(description="Only objects of this name. Repeat it for more, or say all.")
]
PixelField = Annotated[str | None, Form(description="Only the object under the pixel x,y.")]


def read_camera(field: UploadFile | str | None) -> Camera | None:
    return parse_camera(*_document(field, "camera")) if field else None


def read_pose(field: UploadFile | str | None) -> CameraPose | None:
    return parse_pose(*_document(field, "camera_pose")) if field else None


def _document(field: UploadFile | str, name: str) -> tuple[bytes | str, str]:
    return (field, name) if isinstance(field, str) else (field.file.read(MAX_FILE_BYTES + 1), field.filename or name)


def read_choice(model: GroundingModel, names: list[str] | None, at: str | None) -> Choice:
    choice = Choice.parse(filter(None, names or ()), at or None)
    choice.check(model.predictor.synonyms)
    return choice


def read_image(model: GroundingModel, image: UploadFile) -> Photo:
    return model.predictor.read(image.file.read(), image.filename or "image")


class SentFrame:
    """A photo, with its depth if it has any, for a model to ground."""

    def __init__(
        self,
        model: GroundingModel,
        image: UploadFile,
        depth: UploadFile | None,
        camera: UploadFile | str | None,
        unit: str | None,
        pose: UploadFile | str | None = None,
    ) -> None:
        if bool(depth) != bool(camera):
            raise UsageError("depth and camera go together")
        self._model, self._camera, self._unit, self._pose = model, read_camera(camera), unit or None, read_pose(pose)
        self._photo, self._depth = read_image(model, image), depth.file.read() if depth else None
        self._depth_name = (depth.filename if depth else None) or "depth"

    def ground(self, actions: str | Iterable[str] | None = None, **options: Any) -> Grounding:
        given: dict[str, Any] = {"depth": self._depth, "camera": self._camera, "depth_unit": self._unit}
        try:
            return self._model.ground(self._photo, actions, camera_pose=self._pose, **given, **options)
        except InputError as error:  # bytes have no name
            raise InputError(str(error).replace("the depth file:", f"{self._depth_name}:")) from error

    @property
    def notes(self) -> dict[str, str | None]:
        """Headers that say what had to be assumed."""
        return {"Camera-Pose-Note": self._pose.note if self._pose else None}
