"""Put the service together, as an ASGI application."""

import logging
import sys
from typing import Any

from fastapi import Depends, FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

import avbio
from avbio.core.errors import AvbioError
from avbio.service import api, outcomes, pages
from avbio.service.gate import Gate, as_origin, refusal
from avbio.service.settings import Settings
from avbio.service.state import Service
from avbio.service.stream import serve_stream

logger = logging.getLogger(__name__)

_NO_TELEMETRY: Any = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)


async def _answer_error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):  # whose own answer would quote the upload
        faults = (f"{'.'.join(map(ascii, e['loc'][1:]))}: {e['msg']}" for e in error.errors())
        return refusal(422, "; ".join(faults))
    status, outcome = outcomes.of_error(error)
    if status >= 500:
        logger.warning("a request failed: %r", error)
    return JSONResponse(outcome, status)


def create_app(settings: Settings) -> FastAPI:
    """`app.state.service` is its `Service`."""
    service = Service(settings)
    app = FastAPI(
        title="avbio",
        summary=avbio.__doc__,
        version=avbio.__version__,
        lifespan=service.lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry=_NO_TELEMETRY,
    )
    app.state.service = service
    MultiPartParser.spool_max_size = sys.maxsize  # no upload reaches the disk
    app.add_middleware(Gate, service=service, origins=set(map(as_origin, settings.origins)))
    for kind in (HTTPException, RequestValidationError, AvbioError, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.include_router(api.router(service))
    app.include_router(pages.router(service))
    if settings.demo:
        app.include_router(pages.demo_router(service))
    app.mount("/static", StaticFiles(packages=[("avbio.reporting", "static")]))

    @app.websocket("/v1/stream")
    async def stream(socket: WebSocket) -> None:
        await serve_stream(service, socket)

    @app.get("/metrics", dependencies=[Depends(HTTPBearer())])
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app
