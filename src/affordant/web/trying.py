"""The routes of the Try screen. Photos are not kept, so each question comes with its photo."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile

from affordant.errors import UsageError
from affordant.grounding.streaming import Stream
from affordant.io.images import read_photo
from affordant.structures.choice import Choice
from affordant.structures.frame import Frame
from affordant.structures.window import parse_box
from affordant.web import schemas
from affordant.web.clips import Clips, Scratch
from affordant.web.fields import SentFrame, read_image
from affordant.web.scene import describe
from affordant.web.service import PREVIEW_SIDE, Service, as_headers, as_json, preview
from affordant.web.workspace.models import Models
from affordant.workflows.model import GroundingModel

_Text = Annotated[str | None, Form()]
_VIDEOS = 32  # beyond these, the one that has rested longest starts afresh when it goes on


@dataclass
class _Video:
    """It keeps the model and the choice that came with its first frame."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    stream: Stream | None = None
    choice: Choice = field(default_factory=Choice)
    refusal: str | None = None  # of the choice; everything is followed instead

    def answer(self, model: GroundingModel, choice: Choice, image: UploadFile) -> Response:
        if self.stream is None:
            try:
                choice.check(model.predictor.synonyms)
                self.choice = choice
            except UsageError as error:
                self.refusal = str(error)
            self.stream = model.stream((), objects=self.choice.names, at=self.choice.at)
        result, missing = self.stream.process(Frame(read_image(model, image))), self.refusal
        if result.chosen == []:
            missing = "it can't be seen now" if result.lost else f"no {self.choice} was found"
        return as_json(describe(result, result.chosen, missing))


def routes(service: Service, models: Models, clips: Clips) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["page"], responses=schemas.PROBLEMS)
    video_called = lru_cache(_VIDEOS)(lambda key: _Video())

    @router.post("/preview", response_class=Response, responses=schemas.JPEG)
    async def upright(image: UploadFile) -> Response:
        """The upright photo as a small JPEG. The header Photo-Size has its full width and height."""
        name = image.filename or "image"
        return await service.run(lambda: preview(read_photo(image.file.read(), PREVIEW_SIDE // 2, name)))

    @router.post("/page/scene", response_model=dict[str, Any])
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
            corners, knows_objects = parse_box(box) if box else None, bool(grounder.config.objects)
            frame = SentFrame(grounder, image, depth, camera, depth_unit)
            result = frame.ground(box=None if knows_objects else corners)
            try:
                chosen, missing = choice.of(result) if choice else (None, None)
            except UsageError as error:  # such as an unknown name, which is an answer too
                chosen, missing = [], str(error)
            if corners and knows_objects:
                chosen = frame.ground(objects={"xyxy": [corners], "tracker_id": [len(result.objects) + 1]}).objects
            return as_json(describe(result, chosen, missing))

        return await service.run(work)

    @router.post("/page/frame", response_model=dict[str, Any])
    async def frame(
        image: UploadFile, stream: Annotated[str, Form()], model: _Text = None, object: _Text = None, at: _Text = None
    ) -> Response:
        """The same for the next frame of the video that the page calls `stream`. Only the first may have `at`."""
        video = video_called(stream)

        def work() -> Response:
            with video.lock:
                return video.answer(models.get(model), Choice.parse(object or None, at or None), image)

        return await service.run(work)

    @router.post("/page/playable", response_class=Response, responses={200: {"content": {"video/webm": {}}}})
    async def playable(request: Request, video: UploadFile) -> Response:
        """For a browser that can't play the video as it is. The header Ends-Early says why, if the copy does."""

        def work(scratch: Scratch) -> Response:
            path = scratch.store_video(video)
            from affordant.web.playable import as_webm

            copy, cause = as_webm(path)
            return Response(copy, headers=as_headers({"Ends-Early": cause}), media_type="video/webm")

        return await clips.run(request, work)

    return router
