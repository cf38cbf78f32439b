"""Health, readiness and metrics. They hold nothing about a patient, and need no sign-in."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from screening.operations.health import problems
from screening.operations.metrics import exposition
from screening.web.auth.current_user import store_of

router = APIRouter()


@router.get("/health")
async def health() -> Response:
    return JSONResponse({"status": "alive"})


@router.get("/ready")
def ready(request: Request) -> Response:
    found = problems(store_of(request))
    return JSONResponse({"status": "not ready" if found else "ready", "problems": found}, 503 if found else 200)


@router.get("/metrics")
def metrics(request: Request) -> Response:
    return Response(exposition(store_of(request)), media_type=CONTENT_TYPE_LATEST)
