"""What the page asks for first: the models to choose from, which files it may send, and a sample."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from affordant.errors import ModelError
from affordant.io import sample
from affordant.io.depth_formats import DEPTH_SUFFIXES
from affordant.io.frames import VIDEO_SUFFIXES
from affordant.io.images import PHOTO_SUFFIXES
from affordant.web import schemas
from affordant.web.policy import Policy
from affordant.web.service import as_json
from affordant.web.workspace.models import Listed, Models

_SUFFIXES = {
    "photo": sorted(PHOTO_SUFFIXES),
    "video": sorted(VIDEO_SUFFIXES),
    "depth": sorted(DEPTH_SUFFIXES),
    "text": [".json", ".yaml", ".yml", ".xml", ".ini", ".conf", ".txt", ".csv"],  # may be a camera's
}


def routes(models: Models, policy: Policy) -> APIRouter:
    router = APIRouter(prefix="/v1/page", tags=["page"], responses=schemas.PROBLEMS)

    def described(listed: Listed) -> dict[str, Any]:
        record = {"name": listed.name, "source": listed.source}
        try:
            config = models.config(listed)
        except ModelError as error:
            return record | {"problem": str(error)}
        taught = [each.action for each in config.teaching.actions] if config.teaching else []
        return record | {"actions": config.labels, "taught": taught}

    @router.get("/settings", response_model=dict[str, Any])
    def settings() -> Response:
        listed = list(map(described, models.all().values()))
        limits = {"max_upload": policy.max_upload, "suffixes": _SUFFIXES}
        return as_json({"models": listed, "first_choice": models.first_choice(), **limits})

    @router.get("/sample/{name}", include_in_schema=False)
    def sample_file(name: Literal["table.jpg", "table_depth.png", "camera.json"]) -> Response:
        return FileResponse(sample.TABLE.with_name(name))

    return router
