"""The application: its routes, its key check, its health and its metrics."""

import shutil
import tempfile

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from ocr_worker import __version__
from ocr_worker.errors import InvalidInput, NotFound, WorkerError
from ocr_worker.platforms.http import job_routes, mistral_routes, page_routes, zai_routes
from ocr_worker.platforms.http.admission import AdmissionControl
from ocr_worker.platforms.http.calls import Server
from ocr_worker.platforms.http.description import SCHEMAS
from ocr_worker.platforms.http.errors import json_response
from ocr_worker.platforms.http.keys import KeyCheck, keys_of
from ocr_worker.platforms.http.metrics import Metrics
from ocr_worker.platforms.http.uploads import Uploads
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.viewer.forms import routes_html

_state = APIRouter(tags=["state"])
# About what the pages of one job take while they are in work.
_LEAST_FREE_BYTES = 20_000_000


def make_app(worker: JsonWorker, uploads: Uploads) -> FastAPI:
    services = worker.services
    admission = AdmissionControl(services.settings)
    server = Server(worker, admission, Metrics(services, admission))
    services.on_job_end = server.metrics.count_job
    app = FastAPI(title="glm-ocr-worker", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.server, app.state.uploads = server, uploads
    for router in (job_routes.router, mistral_routes.router, zai_routes.router, _state, page_routes.router):
        app.include_router(router)
    for kind in (WorkerError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(KeyCheck, keys=keys_of(services.settings), refusal=server.refusal)
    description = app.openapi()
    components = description.setdefault("components", {})
    components.setdefault("schemas", {}).update(SCHEMAS)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}]
    return app


@_state.get("/health")
async def health(request: Request) -> Response:
    """200 when jobs can run. 503 while the engine starts, is away or has failed, or the disk is full. No key."""
    state = _engine_state(request)
    return json_response({"status": state}, 200 if state == "ready" else 503)


@_state.get("/ping")
async def ping(request: Request) -> Response:
    """As RunPod's load balancer wants it: 204 while starting, 200 when ready, 503 when broken. No key is needed."""
    return Response(status_code={"starting": 204, "ready": 200}.get(_engine_state(request), 503))


@_state.get("/docs", include_in_schema=False)
async def docs(request: Request) -> Response:
    return HTMLResponse(routes_html(request.app.openapi()))


@_state.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.server.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _engine_state(request: Request) -> str:
    """A restart counts as ready: jobs wait it out, and a platform would kill them if it saw a failed check."""
    worker: JsonWorker = request.app.state.server.worker
    if worker.broken or worker.services.engine.is_away:
        return "broken" if worker.broken else "engine_away"
    if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
        return "disk_full"
    return "ready" if worker.started else "starting"


async def _refuse(request: Request, error: Exception) -> Response:
    server: Server = request.app.state.server
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = InvalidInput(f'"{fault["loc"][-1]}": {fault["msg"]}.')
    elif isinstance(error, HTTPException):
        response = server.refusal(
            request.scope["path"], NotFound("there is no such route. /docs lists them.").as_result()
        )
        response.status_code = error.status_code
        response.headers.update(error.headers or {})
        return response
    assert isinstance(error, WorkerError)
    return server.refusal(request.scope["path"], error.as_result())
