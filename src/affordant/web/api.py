"""The routes for robots: grounding, recognition and the model's description."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
from fastapi import APIRouter, File, Form, HTTPException, Response, UploadFile

from affordant import __version__
from affordant.calibration import MAX_FILE_BYTES
from affordant.errors import InputError, UsageError
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.io.cameras import parse_camera
from affordant.io.clips import Clip
from affordant.io.depth_formats import DEPTH_SUFFIXES
from affordant.io.frame_names import in_frame_order
from affordant.io.frames import Topics
from affordant.io.images import read_photo
from affordant.structures.arrays import fit_within
from affordant.structures.camera import Camera
from affordant.structures.choice import Choice
from affordant.structures.photo import Photo
from affordant.structures.window import parse_box
from affordant.web import schemas
from affordant.web.poses import PoseField, noting, read_pose_field
from affordant.web.service import PREVIEW_SIDE, Service, as_base64_png, as_json, preview
from affordant.web.workspace.models import Models

_CameraField = Annotated[UploadFile | str | None, File(description="A camera file, or its text, such as fx,fy,cx,cy.")]
_UnitField = Annotated[str | None, Form(description="Such as mm, m or 0.125mm.")]
_CLIP_SUFFIXES = (*DEPTH_SUFFIXES, ".bag", ".mcap", ".db3")


def read_upload(upload: UploadFile, min_side: int) -> Photo:
    return read_photo(upload.file.read(), min_side, upload.filename or "image")


def routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=schemas.PROBLEMS)

    @router.post("/ground", response_model=list[schemas.Record])
    async def ground(
        image: UploadFile,
        action: Annotated[list[str] | None, Form(description="Only this action. Repeat it for more.")] = None,
        object: Annotated[
            list[str] | None, Form(description="Only objects of this name. Repeat it for more, or say all.")
        ] = None,
        at: Annotated[str | None, Form(description="Only the object under the pixel x,y.")] = None,
        boxes: Annotated[
            str | None, Form(description="Your own detector's objects, as JSON: [[left, top, right, bottom], ...].")
        ] = None,
        box: Annotated[str | None, Form(description="Look only at left,top,right,bottom.")] = None,
        depth: UploadFile | None = None,
        camera_pose: PoseField = None,
        camera: _CameraField = None,
        depth_unit: _UnitField = None,
        model: schemas.ModelField = None,
        heatmaps: bool = Form(False),
        heatmap_side: Annotated[int, Form(ge=1, le=2048, description="Shrink heatmaps to fit this.")] = 2048,
    ) -> Response:
        """The records of `affordant ground --json`, one for each chosen object and action.

        The header Objects-Missing says what was asked for and is not there.
        """

        def work() -> Response:
            grounder = models.get(model) if model else service.grounder
            if (depth is None) != (camera is None):
                raise UsageError("depth and camera go together")
            choice = Choice.parse(filter(None, object or ()), at or None)
            choice.check(grounder.config.objects.names if grounder.config.objects else None)
            result = grounder.ground(
                grounder.predictor.read(image.file.read(), image.filename or "image"),
                filter(None, action or ()),
                objects=_boxes(boxes) if boxes else None,
                box=parse_box(box) if box else None,
                depth=depth.file.read() if depth else None,
                camera=read_camera(camera),
                depth_unit=depth_unit,
                camera_pose=(pose := read_pose_field(camera_pose)),
            )
            result.chosen, missing = choice.of(result) if choice else (None, None)
            records = [dict(record) for record in result.records()]
            for record, each in zip(records, result.recorded(), strict=True):
                if heatmaps and each.present:
                    record["heatmap"] = as_base64_png(each.picture(fit_within(result.size, heatmap_side)))
            answer = noting(pose, as_json(records))
            if missing:
                answer.headers["Objects-Missing"] = ascii(missing)[1:-1]
            return answer

        return await service.run(work)

    @router.post("/preview", response_class=Response, responses=schemas.JPEG)
    async def upright(image: UploadFile) -> Response:
        """The upright photo as a small JPEG. The header Photo-Size has its full width and height."""
        return await service.run(lambda: preview(read_upload(image, PREVIEW_SIDE // 2)))

    @router.post("/recognize", response_model=list[schemas.Recognised])
    async def recognize(
        clip: Annotated[UploadFile | None, File(description="A multi-page TIFF, an .npy file, or a bag.")] = None,
        depth: Annotated[
            list[UploadFile] | None, File(description="Or the depth frames, named by number or time.")
        ] = None,
        colour: list[UploadFile] | None = None,
        camera: _CameraField = None,
        depth_unit: _UnitField = None,
        colour_topic: Annotated[str | None, Form()] = None,
        depth_topic: Annotated[str | None, Form()] = None,
    ) -> Response:
        """The record of `affordant recognize --json`, in a list."""
        if (recogniser := service.recogniser) is None:
            raise HTTPException(409, "this server has no recognition model; start it with --recogniser DIR")
        if bool(clip) == bool(depth):
            raise UsageError("send either one `clip`, or its frames as `depth` (and `colour`)")

        def work() -> Response:
            with TemporaryDirectory() as scratch:
                names = _store(Path(scratch, "depth"), [clip] if clip else depth or [])
                name = next(iter(names.values()))
                source = Path(next(iter(names))) if len(names) == 1 else Path(scratch, "depth")
                names |= _store(Path(scratch, "colour"), colour or [], ".png")
                stored = Clip(
                    name, source, Path(scratch, "colour") if colour else None, topics=Topics(colour_topic, depth_topic)
                )
                try:
                    result = recogniser.recognize(stored, camera=read_camera(camera), depth_unit=depth_unit)
                    if result.damage:
                        raise InputError(result.damage)
                except InputError as error:
                    cause = str(error)
                    for path, given in (
                        *names.items(),
                        (f"{Path(scratch, 'colour')}", "colour"),
                        (f"{Path(scratch, 'depth')}", "depth"),
                    ):
                        cause = cause.replace(path, given)
                    raise InputError(cause) from error
            return as_json([replace(result, clip=name).record()])

        return await service.run(work)

    @router.get("/model")
    async def model() -> schemas.Model:
        labels = service.recogniser.config.labels if service.recogniser else {}
        return schemas.Model(
            name=Path(service.model.name).name,
            version=__version__,
            actions=list(service.model.actions),
            objects=list(known.names) if (known := service.model.config.objects) else [],
            recognises={str(head): list(names) for head, names in labels.items()},
        )

    return router


def _boxes(text: str) -> list[tuple[float, float, float, float]]:
    try:
        boxes = msgspec.json.decode(text, type=list[tuple[float, float, float, float]])
    except msgspec.DecodeError as error:
        raise UsageError(f"boxes are JSON, [[left, top, right, bottom], ...]: {error}") from error
    if len(boxes) > MAX_OBJECTS:  # the library would drop some, and tell only the server's log
        raise UsageError(f"send at most {MAX_OBJECTS} boxes, not {len(boxes)}")
    return boxes


def read_camera(field: UploadFile | str | None) -> Camera | None:
    """Text is the camera itself, and never a path."""
    if field is None:
        return None
    if isinstance(field, str):
        return parse_camera(field, "camera")
    return parse_camera(field.file.read(MAX_FILE_BYTES + 1), field.filename or "camera")


def _store(folder: Path, uploads: list[UploadFile], suffix: str | None = None) -> dict[str, str]:
    """Under safe names that keep each frame's number or time, by which they are paired. Gives the user's names."""
    folder.mkdir()
    given = [PureWindowsPath(upload.filename or "") for upload in uploads]
    stems = ["frame_" + re.sub(r"[^A-Za-z0-9.-]", "_", path.stem[-150:]) for path in given]
    if len({stem.lower() for stem in stems}) < len(stems):  # they have no names of their own, only an order
        stems = [str(number) for number in range(len(stems))]
    names = {}
    for upload, stem, stated in zip(uploads, stems, (path.suffix.lower() for path in given), strict=True):
        name = upload.filename or folder.name
        path = folder / f"{stem}{suffix or (stated if stated in _CLIP_SUFFIXES else '.tiff')}"
        with path.open("wb") as file:
            copyfileobj(upload.file, file)
        names[path] = name
    return {str(path): names[path] for path in in_frame_order(names)}
