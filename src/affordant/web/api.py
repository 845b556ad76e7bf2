"""The routes that ground a photo, and describe the model."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Form, Response, UploadFile
from PIL import Image

from affordant import __version__
from affordant.errors import UsageError
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.structures.arrays import fit_within
from affordant.structures.window import parse_box
from affordant.web import fields, schemas
from affordant.web.service import Service, as_json
from affordant.web.workspace.models import Models


def routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=schemas.PROBLEMS)

    @router.post("/ground", response_model=list[schemas.Record])
    async def ground(
        image: UploadFile,
        action: Annotated[list[str] | None, Form(description="Only this action. Repeat it for more.")] = None,
        object: fields.ObjectsField = None,
        at: fields.PixelField = None,
        boxes: Annotated[
            str | None, Form(description="Your own detector's objects, as JSON: [[left, top, right, bottom], ...].")
        ] = None,
        box: Annotated[str | None, Form(description="Look only at left,top,right,bottom.")] = None,
        depth: UploadFile | None = None,
        camera_pose: fields.PoseField = None,
        camera: fields.CameraField = None,
        depth_unit: fields.UnitField = None,
        model: fields.ModelField = None,
        heatmaps: bool = Form(False),
        heatmap_side: Annotated[int, Form(ge=1, le=2048, description="Shrink heatmaps to fit this.")] = 2048,
    ) -> Response:
        """The records of `affordant ground --json`, one for each chosen object and action.

        The header Objects-Missing says what was asked for and is not there.
        """

        def work() -> Response:
            grounder = models.get(model)
            choice = fields.read_choice(grounder, object, at)
            frame = fields.SentFrame(grounder, image, depth, camera, depth_unit, camera_pose)
            result = frame.ground(
                filter(None, action or ()),
                objects=_boxes(boxes) if boxes else None,
                box=parse_box(box) if box else None,
            )
            missing = choice.apply(result)
            records = [dict(record) for record in result.records()]
            for record, each in zip(records, result.recorded(), strict=True):
                if heatmaps and each.present:
                    record["heatmap"] = _as_base64_png(each.picture(fit_within(result.size, heatmap_side)))
            return as_json(records, frame.notes | {"Objects-Missing": missing})

        return await service.run(work)

    @router.get("/model")
    async def model() -> schemas.Model:
        labels = service.recogniser.config.labels if service.recogniser else {}
        return schemas.Model(
            name=Path(service.model.name).name,
            version=__version__,
            actions=list(service.model.actions),
            objects=list(service.model.predictor.synonyms or ()),
            recognises={str(head): list(names) for head, names in labels.items()},
        )

    return router


def _as_base64_png(image: Image.Image) -> str:
    image.save(buffer := BytesIO(), "PNG", compress_level=1)
    return b64encode(buffer.getvalue()).decode()


def _boxes(text: str) -> list[tuple[float, float, float, float]]:
    try:
        boxes = msgspec.json.decode(text, type=list[tuple[float, float, float, float]])
    except msgspec.DecodeError as error:
        raise UsageError(f"boxes are JSON, [[left, top, right, bottom], ...]: {error}") from error
    if len(boxes) > MAX_OBJECTS:  # the library would drop some, and tell only the server's log
        raise UsageError(f"send at most {MAX_OBJECTS} boxes, not {len(boxes)}")
    return boxes
