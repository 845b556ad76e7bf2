"""Puts the routes, the page and the guard together."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from affordant import __version__
from affordant.errors import AffordantError, ModelError, OutputError
from affordant.files import SCRATCH
from affordant.io.depth import STATE_THE_UNIT
from affordant.web import api, grasping, recognition, settings, sorting, teaching, trying
from affordant.web.clips import Clips
from affordant.web.guard import Guard, refusal
from affordant.web.policy import Policy
from affordant.web.service import Service
from affordant.web.workspace.examples import Examples, NoSuchPhotoError
from affordant.web.workspace.index import IndexFile
from affordant.web.workspace.models import ModelExistsError, Models

_NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
_STATIC = Path(__file__).with_name("static")
_STATUSES = {NoSuchPhotoError: 404, ModelExistsError: 412, OutputError: 409, ModelError: 409}


def create_app(service: Service, workspace: Path, policy: Policy) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="affordant", version=__version__, docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    app.add_middleware(Guard, policy=policy)
    index, clips = IndexFile(workspace), Clips(service.model.predictor.compute)
    models = Models(service, workspace, index)
    app.include_router(api.routes(service, models))
    app.include_router(grasping.routes(service, models))
    app.include_router(recognition.routes(service, clips))
    app.include_router(settings.routes(models, policy))
    app.include_router(sorting.routes(service))
    app.include_router(trying.routes(service, models, clips))
    app.include_router(teaching.routes(service, models, Examples(workspace / "examples", index), index, clips))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(AffordantError)
    async def explain(request: Request, error: AffordantError) -> Response:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)
        return refusal(status, str(error).replace(STATE_THE_UNIT, "State it in the depth unit field."))

    @app.exception_handler(RequestValidationError)
    async def explain_fields(request: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(f"{each['loc'][:2][-1]}: {each['msg']}" for each in error.errors()))

    @app.exception_handler(400)
    async def explain_body(request: Request, error: HTTPException) -> Response:
        if isinstance(cause := error.__cause__, OSError):  # a large upload waits on the disk
            return refusal(409, f"{SCRATCH}: can't be written: {cause.strerror}")
        return refusal(400, error.detail)

    return app
