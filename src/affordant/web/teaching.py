"""The routes of the Teach screen. A change answers with its edits, which the tab that made it keeps for undoing."""

import asyncio
import gzip
import json
import shlex
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile

from affordant.io.images import read_photo
from affordant.parallel import Result
from affordant.web import schemas
from affordant.web.clips import Clips, Scratch
from affordant.web.scene import as_levels
from affordant.web.service import PREVIEW_SIDE, Service, as_json, preview
from affordant.web.workspace.examples import Example, Examples, spelt
from affordant.web.workspace.index import IndexFile
from affordant.web.workspace.live_teacher import LiveTeacher
from affordant.web.workspace.marks import Edit
from affordant.web.workspace.models import Models

_ZIPPED_JSON = {"Content-Type": "application/json", "Content-Encoding": "gzip"}


def routes(service: Service, models: Models, examples: Examples, index: IndexFile, clips: Clips) -> APIRouter:
    router = APIRouter(prefix="/v1/teach", tags=["page"], responses=schemas.PROBLEMS)
    turn, latest = asyncio.Lock(), list[LiveTeacher]()

    async def with_teacher(model: str | None, work: Callable[[LiveTeacher], Result]) -> Result:
        """One at a time, and waiting outside the pool, so that a robot's requests still get a thread."""

        def run() -> Result:
            base = models.base_of(model)
            if not latest or latest[0].base.bundle.digest != base.bundle.digest:
                latest[:] = [LiveTeacher(base)]
            return work(latest[0])

        async with turn:
            return await service.run(run)

    @router.get("", response_model=schemas.Teaching)
    def view() -> Response:
        photos = examples.all()
        actions = sorted({mark.action for each in photos for mark in each.marks})
        return as_json({"photos": list(map(_described, photos)), "actions": actions, "problems": index.problems()})

    @router.get("/heatmaps", response_model=dict[str, schemas.Found])
    async def heatmaps(action: str, model: str | None = None) -> Response:
        """By photo: what all of the action's marks together give it."""

        def work(teacher: LiveTeacher) -> Response:
            answers, problems = teacher.preview(examples.all(), spelt(action))
            threshold = teacher.base.config.calibration.threshold
            found = {
                photo: {"heat": as_levels(grid), "score": score, "present": score > threshold}
                for photo, (grid, score) in answers.items()
            }
            body = json.dumps(found | {photo: {"problem": cause} for photo, cause in problems.items()}).encode()
            return Response(gzip.compress(body, 1), headers=_ZIPPED_JSON)  # it is 50 kB a photo, and mostly zeros

        return await with_teacher(model, work)

    @router.post("/photos")
    async def add_photo(image: UploadFile) -> schemas.Added:
        """The photo is kept in the workspace."""
        added = await service.run(lambda: examples.add(image.file.read(), image.filename or "photo"))
        return schemas.Added(photos=[added.id])

    @router.post("/videos")
    async def add_video(request: Request, video: UploadFile, action: Annotated[schemas.Name, Form()]) -> schemas.Added:
        """Each frame that shows where a hand later takes something is kept, with that place marked."""

        def work(scratch: Scratch) -> list[str]:
            path, observer = scratch.store_video(video), clips.observer
            from affordant.web.workspace.contacts import add_contacts  # those two have checked its extra

            return add_contacts(examples, path, scratch.names[path], spelt(action), observer)

        return schemas.Added(photos=await clips.run(request, work))

    @router.get("/photos/{photo}", response_class=Response, responses=schemas.JPEG)
    async def show_photo(photo: str) -> Response:
        def work() -> Response:
            example = examples.find(photo)
            return preview(read_photo(example.path, PREVIEW_SIDE // 2, example.name))

        return await service.run(work)

    @router.delete("/photos/{photo}", status_code=204)
    def remove_photo(photo: str, marks: int = 0) -> None:
        """Deletes the workspace's copy and its marks, unless it has more than `marks`."""
        examples.remove(photo, marks)

    @router.post("/marks", response_model=list[Edit])
    def mark(made: schemas.NewMark) -> Response:
        return _as_json(examples.mark(made.photo, made.action, made.points, made.negative))

    @router.post("/relabel", response_model=list[Edit])
    def relabel(wanted: schemas.Relabel) -> Response:
        return _as_json(examples.relabel(wanted.action, wanted.to))

    @router.post("/edits", response_model=list[Edit])
    def edit(edits: list[Edit]) -> Response:
        """Answers with those that were made: a mark that has changed since is left alone."""
        return _as_json(examples.edit(edits))

    @router.post("/save", response_model=schemas.Saved)
    async def save(wanted: schemas.Save) -> Response:
        def work(teacher: LiveTeacher) -> Response:
            taught, left_out = teacher.teach(examples.all())
            assert taught.config.teaching
            reports = taught.config.teaching.actions
            if not wanted.overwrite:
                models.check_free(wanted.name, {each.action for each in reports})
            folder = str(models.save(wanted.name, taught, teacher.base, wanted.overwrite).absolute())
            command = shlex.join(["affordant", "ground", "photo.jpg", "--model", folder])
            saved = {"name": wanted.name, "folder": folder, "command": command}
            return as_json(saved | {"taught": list(map(asdict, reports)), "left_out": left_out})

        return await with_teacher(wanted.model, work)

    return router


def _described(example: Example) -> dict[str, Any]:
    return {
        "id": example.id,
        "name": example.name,
        "origin": example.origin,
        "version": str(example.stamps[0]),
        "size": example.size,
        "marks": list(map(vars, example.marks)),
        "problems": example.problems,
    }


def _as_json(edits: list[Edit]) -> Response:
    return as_json(list(map(vars, edits)))
