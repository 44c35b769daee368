"""What needs no key: health, the description of the API, and the demo."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel

from avbio.core.errors import AvbioError
from avbio.gallery import attempts
from avbio.reporting.pages import page
from avbio.service.gate import refusal
from avbio.service.schemas import Name
from avbio.service.state import Service


class _DemoRequest(BaseModel):
    kind: attempts.Kind
    name: Name | None = None


def router(service: Service) -> APIRouter:
    routes = APIRouter()

    @routes.get("/health")
    def health() -> JSONResponse:
        """Status 200 while the server takes work and its gallery answers, and otherwise 503."""
        if service.is_draining:
            return refusal(503, "The server is shutting down.")
        try:
            service.gallery.attempts.report("0")
        except AvbioError:
            return refusal(503, "The gallery does not answer.")
        return JSONResponse({"status": "ok"})

    @routes.get("/docs", include_in_schema=False)
    def docs(request: Request) -> HTMLResponse:
        """FastAPI's own page loads scripts from other sites."""
        return HTMLResponse(page("api.html", api=request.app.openapi()))

    return routes


def demo_router(service: Service) -> APIRouter:
    """It plays the application's server, for anyone who can reach it."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    def home() -> HTMLResponse:
        return HTMLResponse(page("demo.html"))

    @routes.post("/demo/attempts")
    def open_attempt(body: _DemoRequest) -> dict[str, str]:
        attempt_id, token = service.gallery.attempts.open(attempts.Request(body.kind, body.name))
        return {"id": attempt_id, "token": token}

    @routes.get("/demo/attempts/{id}")
    def read_attempt(id: str) -> dict[str, Any]:
        if (report := service.gallery.attempts.report(id)) is None:
            raise HTTPException(404, "There is no such attempt.")
        return {"passed": bool(report.outcome and report.outcome["passed"])}

    return routes
