"""The routes of the Try screen. Photos are not kept, so each question comes with its photo."""

import threading
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile

from affordant.errors import InputError, UsageError
from affordant.grounding.streaming import Stream
from affordant.structures.choice import Choice
from affordant.structures.frame import Frame
from affordant.structures.window import parse_box
from affordant.web import schemas
from affordant.web.api import read_camera
from affordant.web.scene import describe
from affordant.web.service import Service, as_json
from affordant.web.videos import Videos, as_webm
from affordant.web.workspace.models import Models
from affordant.workflows.model import GroundingModel

_Text = Annotated[str | None, Form()]
_STREAMS = 8  # beyond these, the one that has rested longest starts afresh when it goes on


def routes(service: Service, models: Models, videos: Videos) -> APIRouter:
    router = APIRouter(prefix="/v1/page", tags=["page"], responses=schemas.PROBLEMS)

    @lru_cache(_STREAMS)
    def open_stream(key: str, model: GroundingModel, choice: Choice) -> tuple[Stream, threading.Lock]:
        return model.stream((), objects=choice.names, at=choice.at), threading.Lock()

    @router.post("/scene", response_model=dict[str, Any])
    async def scene(
        image: UploadFile,
        model: _Text = None,
        object: _Text = None,
        at: _Text = None,
        box: _Text = None,
        depth: UploadFile | None = None,
        camera: UploadFile | None = None,
        depth_unit: _Text = None,
    ) -> Response:
        """Every object in a photo, and those that are asked about by name, by a pixel, or by a box round one."""

        def work() -> Response:
            grounder, choice = models.get(model), Choice.parse(object or None, at or None)
            if (depth is None) != (camera is None):
                raise UsageError("depth and camera go together")
            photo = grounder.predictor.read(image.file.read(), image.filename or "image")
            corners, knows_objects = parse_box(box) if box else None, bool(grounder.config.objects)
            given: dict[str, Any] = {"depth": depth.file.read() if depth else None, "camera": read_camera(camera)}
            given["depth_unit"] = depth_unit or None
            try:
                result = grounder.ground(photo, box=None if knows_objects else corners, **given)
            except InputError as error:  # bytes have no name
                raise InputError(str(error).replace("the depth file:", f"{depth and depth.filename}:")) from error
            try:
                chosen, missing = choice.of(result) if choice else (None, None)
            except UsageError as error:  # such as an unknown name, which is an answer too
                chosen, missing = [], str(error)
            if corners and knows_objects:
                boxed = {"xyxy": [corners], "tracker_id": [len(result.objects) + 1]}
                chosen = grounder.ground(photo, objects=boxed, **given).objects
            return as_json(describe(result, chosen, missing))

        return await service.run(work)

    @router.post("/frame", response_model=dict[str, Any])
    async def frame(
        image: UploadFile, stream: Annotated[str, Form()], model: _Text = None, object: _Text = None, at: _Text = None
    ) -> Response:
        """The same for the next frame of the video that the page calls `stream`. `at` is in its first frame."""

        def work() -> Response:
            grounder, choice = models.get(model), Choice.parse(object or None, at or None)
            try:
                (frames, lock), missing = open_stream(stream, grounder, choice), None
            except UsageError as error:
                (frames, lock), missing = open_stream(stream, grounder, Choice()), str(error)
            with lock:
                result = frames.process(Frame(grounder.predictor.read(image.file.read(), image.filename or "frame")))
                if result.chosen == []:
                    missing = "it can't be seen now" if result.lost else f"no {choice} was found"
                return as_json(describe(result, result.chosen, missing))

        return await service.run(work)

    @router.post("/playable", response_class=Response, responses={200: {"content": {"video/webm": {}}}})
    async def playable(video: UploadFile) -> Response:
        """For a browser that can't play the video as it is."""
        return Response(await videos.run(video, as_webm), media_type="video/webm")

    return router
