"""The web application: its routes, the headers on every response, and how errors are answered."""

import logging
import re
from importlib.metadata import version
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from screening.errors import ScreeningError, StaleError, UnavailableError
from screening.eye.terms import NOT_A_DEVICE
from screening.network.dicomweb.stow import MAX_BODY_BYTES
from screening.store import audit
from screening.store.database import Store
from screening.web import monitoring, pictures, refusals, stow
from screening.web.api import reference
from screening.web.api import routes as api
from screening.web.audit import routes as audit_log
from screening.web.auth import sign_in, single_sign_on
from screening.web.auth.current_user import SAFE_METHODS, address_of, audit_once, store_of
from screening.web.camera import booked, uploads
from screening.web.camera import routes as camera
from screening.web.decoding import Decoder
from screening.web.front_desk import routes as front_desk
from screening.web.letters import routes as letters
from screening.web.operations import routes as operations
from screening.web.orders import contacts
from screening.web.orders import routes as orders
from screening.web.orders import sheets as order_sheets
from screening.web.patients import routes as patients
from screening.web.programme import cameras
from screening.web.programme import routes as programme
from screening.web.rendering import render
from screening.web.second_reading import routes as second_reading
from screening.web.study import routes as study
from screening.web.users import routes as users
from screening.web.worklist import routes as worklist

log = logging.getLogger(__name__)

PAGES = (
    sign_in,
    single_sign_on,
    users,
    worklist,
    study,
    front_desk,
    orders,
    order_sheets,
    patients,
    contacts,
    camera,
    second_reading,
    letters,
    programme,
    cameras,
    operations,
    audit_log,
    reference,
    monitoring,
    stow,
)
APIS = (
    api.router,
    pictures.router,
    uploads.api,
    booked.api,
    camera.api,
    second_reading.api,
    front_desk.api,
    letters.api,
    orders.api,
    order_sheets.api,
    patients.api,
    contacts.api,
    programme.api,
    cameras.api,
    operations.api,
    audit_log.api,
)

MOST_FORM_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(store: Store) -> FastAPI:
    app = FastAPI(
        title="Glaucoma screening",
        summary=NOT_A_DEVICE,
        version=version("glaucoma-screening"),
        openapi_url="/api/openapi.json",
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        # A trace would carry the URL of a search, and so a patient's name.
        telemetry={"tracing": False, "logs": False, "metrics": False},
        dependencies=[Depends(_refuse_other_sites)],
    )
    app.state.store, app.state.decoder = store, Decoder(store)
    for pages in PAGES:
        app.include_router(pages.router, include_in_schema=False)
    for documented in APIS:
        app.include_router(
            documented, responses=reference.ERRORS, dependencies=[Depends(reference.refuse_unknown_parameters)]
        )
    app.mount("/static", StaticFiles(packages=[("screening.web", "static")]))
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, ScreeningError, Exception):
        app.add_exception_handler(kind, _answer)
    single_sign_on.connect(app, store.settings)
    app.add_middleware(_Guard)
    return app


class _Guard:
    """Refuses large bodies, and keeps patients' details out of the browser's cache."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(HEADERS | {"Cache-Control": caching})
            await send(message)

        most = MAX_BODY_BYTES if scope["path"].startswith(stow.router.prefix) else MOST_FORM_BYTES
        most = uploads.MOST_BYTES if scope["path"] == uploads.PATH else most
        await RequestBodyLimitMiddleware(self.app, most)(scope, receive, send_with_headers)


async def _refuse_other_sites(request: Request) -> None:
    """Refuse a change asked for by another site's page. Sec-Fetch-Site comes only over TLS and to loopback."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        is_foreign = site not in ("same-origin", "none")
    else:
        is_foreign = "Origin" in headers and headers["Origin"].partition("://")[2] != headers.get("Host")
    if is_foreign and request.method not in SAFE_METHODS:
        raise HTTPException(403, "The request came from another site.")


def _answer(request: Request, error: Exception) -> Response:
    status, message = _explain(request, error)
    if status == 403:
        _audit_refusal(request)
    is_api = request.url.path.startswith(("/api", "/dicom-web")) or "X-CSRF-Token" in request.headers
    if is_api and not _is_navigation(request):
        return JSONResponse({"detail": message}, status, getattr(error, "headers", None))
    if status == 401:
        here = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse("/sign-in" if here == "/" else f"/sign-in?{urlencode({'then': here})}", 303)
    return render(request, "error.html", status, code=status, message=message, back=_form_page(request))


def _is_navigation(request: Request) -> bool:
    """Return whether a browser will show the answer as a page, as it does when someone follows a link to a PDF."""
    return request.headers.get("Accept", "").startswith("text/html") and "Authorization" not in request.headers


def _form_page(request: Request) -> str | None:
    """Give the page whose form was sent, unless that page was itself the answer to this form."""
    came_from = urlsplit(request.headers.get("Referer", ""))
    if request.method in SAFE_METHODS or came_from.path == request.url.path or not re.match(r"/\w", came_from.path):
        return None
    return f"{came_from.path}?{came_from.query}".rstrip("?")


def _audit_refusal(request: Request) -> None:
    current_user = getattr(request.state, "current_user", None)
    actor = current_user.actor if current_user else audit.Actor(audit.UNKNOWN, address_of(request))
    # A stranger's path may hold a link's secret, so only its route is named.
    path = request.url.path[:200] if current_user else request.scope["route"].path
    audit_once(store_of(request), actor, audit.REFUSED, detail=f"{request.method} {path}")


def _explain(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        from_a_browser = _is_navigation(request) or "Sec-Fetch-Site" in request.headers
        return 422, refusals.explain(error.errors(), for_a_person=from_a_browser)
    if isinstance(error, ClientDisconnect):
        return 400, "The request was cut short."
    if isinstance(error, UnavailableError):
        log.warning("A request could not be served: %s", error)
        return 503, "The service cannot reach its database or its files. Try again in a moment."
    if isinstance(error, ScreeningError):
        return 409 if isinstance(error, StaleError) else 422, str(error)
    return 500, "Something went wrong. The service's log says what."
