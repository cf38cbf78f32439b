"""HTTP requests to a peer, for DICOMweb and FHIR: credentials, and what an answer means."""

import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oauth2.rfc6749 import OAuth2Token

from screening.errors import UnavailableError
from screening.network import tls
from screening.network.connections import unavailable
from screening.network.peer import Peer, TokenEndpoint
from screening.network.statuses import LONGEST_WAIT_SECONDS, TAKEN, SendOutcome, State
from screening.settings import Settings

ABOUT_THE_OBJECT = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
FROM_A_GATEWAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)

# Each endpoint's token is kept here, because a client lasts for only one delivery.
_tokens: dict[TokenEndpoint, OAuth2Token] = {}
_renewing = threading.Lock()


@contextmanager
def connect(peer: Peer, settings: Settings, accept: str) -> Iterator[httpx2.Client]:
    """Open a client that follows no redirect and uses no proxy, so patients' data goes only where the settings say."""
    headers = {"Accept": accept} | ({"Authorization": f"Bearer {peer.token}"} if peer.token else {})
    password = (peer.user, peer.password) if peer.user and not peer.token else None
    auth = ClientCredentials(peer.token_endpoint, settings) if peer.token_endpoint else password
    url = str(peer).removeprefix("fhir+")
    with (
        _as_outage(peer),
        httpx2.Client(base_url=url, auth=auth, headers=headers, **_options(peer, settings)) as client,
    ):
        yield client


def _options(peer: Peer, settings: Settings) -> dict[str, Any]:
    verify = tls.client_context(settings) if peer.uses_tls else False
    return {"verify": verify, "timeout": settings.send_timeout_seconds, "trust_env": False}


@contextmanager
def _as_outage(peer: Peer) -> Iterator[None]:
    try:
        yield
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
        raise UnavailableError(f"The URL or token of {peer} has a character that HTTP does not allow.") from None
    except httpx2.HTTPError as error:
        raise unavailable(peer, error) from error


class ClientCredentials(httpx2.Auth):
    """OAuth 2.0's client credentials grant (RFC 6749 4.4). Authlib fetches the token.

    Authlib's own client would not renew a token that is turned down before it expires. This does so, once.
    """

    def __init__(self, endpoint: TokenEndpoint, settings: Settings) -> None:
        self._endpoint, self._settings = endpoint, settings

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        request.headers["Authorization"] = f"Bearer {(token := self._token())}"
        if (yield request).status_code == HTTPStatus.UNAUTHORIZED:
            request.headers["Authorization"] = f"Bearer {self._token(instead_of=token)}"
            yield request

    def _token(self, instead_of: str = "") -> str:
        with _renewing:
            token = _tokens.get(self._endpoint)
            if not token or token.is_expired() or token["access_token"] == instead_of:
                token = _tokens[self._endpoint] = self._fetch()
        return str(token["access_token"])

    def _fetch(self) -> OAuth2Token:
        server, scope = Peer.parse(self._endpoint.url), self._endpoint.scope
        client = OAuth2Client(server.user, server.password, scope=scope, **_options(server, self._settings))
        with _as_outage(server), client, suppress(AuthlibBaseError, httpx2.HTTPStatusError, TypeError, ValueError):
            url = httpx2.URL(self._endpoint.url).copy_with(userinfo=b"")
            if "access_token" in (token := client.fetch_token(str(url), grant_type="client_credentials")):
                return token
        raise UnavailableError(
            f"{server} gave no token. Check that it is running, and the client's ID, secret and scope."
        )


def explain(response: httpx2.Response, peer: Peer) -> str | None:
    """Say what is wrong with an answer, or None if it is a success of the service that was meant."""
    status = response.status_code
    if response.is_success:
        page = "html" in response.headers.get("Content-Type", "")
        service = "FHIR" if peer.speaks_fhir else "DICOMweb"
        return f"{peer} answers with a web page. Give the URL of its {service} service." if page else None
    cure = ""
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        cure = " Check the user and password in its URL, or its token."
    elif status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        after = "/metadata, such as /fhir" if peer.speaks_fhir else "/studies, such as /dicom-web"
        cure = f" Check the URL's path: it is the part before {after}."
    elif response.is_redirect:
        cure = " Redirects are not followed, so give the final URL."
    return f"{peer} answered HTTP {status}.{cure}"


def outcome_of(response: httpx2.Response, peer: Peer) -> SendOutcome:
    """Return what the HTTP status of an answer means for the object that was sent."""
    if not (fault := explain(response, peer)):
        return TAKEN
    if response.status_code in ABOUT_THE_OBJECT:
        return SendOutcome(State.REFUSED, fault)
    if response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR:
        return SendOutcome(State.FAILED, fault)
    return SendOutcome(State.OUTAGE, fault, retry_after(response), unanswered=response.status_code in FROM_A_GATEWAY)


def retry_after(response: httpx2.Response) -> float:
    """Return how many seconds the peer asks us to wait (RFC 9110 10.2.3), or 0."""
    asked = response.headers.get("Retry-After", "").strip()
    try:
        seconds = int(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
    return min(max(seconds, 0), LONGEST_WAIT_SECONDS)
