"""Puts the routes, the page and the guard together."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig

from affordant import __version__
from affordant.errors import AffordantError, ModelError, OutputError
from affordant.web import api, grasping, teaching
from affordant.web.guard import Guard, refusal
from affordant.web.policy import Policy
from affordant.web.service import Service
from affordant.web.workspace import NoSuchPhotoError, Workspace

_NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
_STATIC = Path(__file__).with_name("static")


def create_app(service: Service, workspace: Path, policy: Policy) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="affordant", version=__version__, docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    app.add_middleware(Guard, policy=policy)
    app.include_router(api.routes(service))
    app.include_router(teaching.routes(service, Workspace(service.model, workspace)))
    app.include_router(grasping.routes(service))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(AffordantError)
    async def explain(request: Request, error: AffordantError) -> Response:
        status = (
            404 if isinstance(error, NoSuchPhotoError) else 409 if isinstance(error, OutputError | ModelError) else 422
        )
        return refusal(status, str(error))

    @app.exception_handler(RequestValidationError)
    async def explain_fields(request: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(f"{each['loc'][:2][-1]}: {each['msg']}" for each in error.errors()))

    return app
