"""The route that names what is done in a clip."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, File, Form, Request, Response, UploadFile

from affordant.errors import InputError, UsageError
from affordant.io.clips import Clip
from affordant.io.depth_formats import DEPTH_SUFFIXES
from affordant.io.frames import VIDEO_SUFFIXES, Topics
from affordant.web import schemas
from affordant.web.clips import Clips, Scratch
from affordant.web.fields import CameraField, UnitField, read_camera
from affordant.web.service import Service, as_json
from affordant.workflows.arguments import read_calibration

_SUFFIXES = (*DEPTH_SUFFIXES, *VIDEO_SUFFIXES, ".bag", ".mcap", ".db3")


def routes(service: Service, clips: Clips) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=schemas.PROBLEMS)

    @router.post("/recognize", response_model=list[schemas.Recognised])
    async def recognize(
        request: Request,
        clip: Annotated[UploadFile | None, File(description="A video, a bag, a multi-page TIFF or an .npy.")] = None,
        depth: Annotated[list[UploadFile] | None, File(description="Or depth frames, named by number or time.")] = None,
        colour: list[UploadFile] | None = None,
        camera: CameraField = None,
        depth_unit: UnitField = None,
        colour_topic: Annotated[str | None, Form()] = None,
        depth_topic: Annotated[str | None, Form()] = None,
    ) -> Response:
        """The record of `affordant recognize --json`, in a list."""
        if bool(clip) == bool(depth):
            raise UsageError("send either one `clip`, or its frames as `depth` (and `colour`)")

        def work(scratch: Scratch) -> Response:
            intrinsics, unit = read_calibration(read_camera(camera), depth_unit or None)
            first, *others = scratch.store("depth", [clip] if clip else depth or [], ".tiff", _SUFFIXES)
            colours = scratch.store("colour", colour, ".png")[0].parent if colour else None
            name, topics = scratch.names[first], Topics(colour_topic, depth_topic)
            stored = Clip(name, first.parent if others else first, colours, topics=topics)
            recogniser = service.recogniser or clips.untrained_recogniser()
            result = recogniser.recognize(stored, camera=intrinsics, depth_unit=unit)
            if result.damage:
                raise InputError(result.damage)
            return as_json([replace(result, clip=name).record()])

        return await clips.run(request, work)

    return router
