"""The routes of the Teach page."""

from collections.abc import Callable
from dataclasses import asdict

from fastapi import APIRouter, Response, UploadFile

from affordant.io.images import read_photo
from affordant.web import schemas
from affordant.web.service import PREVIEW_SIDE, Service, as_json, preview
from affordant.web.workspace import Workspace


def routes(service: Service, workspace: Workspace) -> APIRouter:
    router = APIRouter(prefix="/v1/teach", tags=["teaching"], responses=schemas.PROBLEMS)

    async def locked(work: Callable[[], Response]) -> Response:
        def alone() -> Response:
            with workspace.lock:
                return work()

        return await service.run(alone)

    async def view_after(change: Callable[[], object], action: str | None) -> Response:
        def work() -> Response:
            change()
            return as_json(workspace.view(action))

        return await locked(work)

    @router.get("", response_model=schemas.Teaching)
    async def view(action: str | None = None) -> Response:
        return await view_after(lambda: None, action)

    @router.post("/photos", response_model=schemas.Teaching)
    async def add_photo(image: UploadFile, action: str | None = None) -> Response:
        """The photo is kept in the workspace."""
        return await view_after(lambda: workspace.add(image.file.read(), image.filename or "photo"), action)

    @router.get("/photos/{photo}", response_class=Response, responses=schemas.JPEG)
    async def show_photo(photo: str) -> Response:
        return await locked(lambda: preview(read_photo(workspace.path(photo), PREVIEW_SIDE // 2)))

    @router.delete("/photos/{photo}", response_model=schemas.Teaching)
    async def remove_photo(photo: str, action: str | None = None) -> Response:
        """Deletes the workspace's copy, and its marks."""
        return await view_after(lambda: workspace.remove(photo), action)

    @router.post("/clicks", response_model=schemas.Teaching)
    async def click(made: schemas.NewClick) -> Response:
        return await view_after(
            lambda: workspace.click(made.photo, made.action, made.x, made.y, made.negative), made.action
        )

    @router.post("/undo", response_model=schemas.Teaching)
    async def undo(last: schemas.ForAction) -> Response:
        return await view_after(lambda: workspace.undo(last.action), last.action)

    @router.post("/save", response_model=schemas.Saved)
    async def save(wanted: schemas.Save) -> Response:
        def work() -> Response:
            folder, model = workspace.save(wanted.name, wanted.overwrite)
            return as_json({"folder": str(folder.absolute()), "taught": list(map(asdict, model.taught.values()))})

        return await locked(work)

    return router
