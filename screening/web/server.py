"""The web server, which runs on a thread of its own."""

import socket
import threading
from typing import Self

import uvicorn
from fastapi import FastAPI

from screening.errors import ScreeningError
from screening.network.tls import server_context
from screening.settings import Settings
from screening.settings.access import require_private_web
from screening.store.access_tables import CredentialKind
from screening.store.database import Store
from screening.web import address
from screening.web.app import create_app
from screening.web.auth import accounts, credentials
from screening.web.connections import LimitedSocket, with_body_timeout
from screening.web.workbook import remove_abandoned_exports
from screening.workers.repeating import Repeating

FINISH_SECONDS = 10
TIDY_SECONDS = 600


class WebServer:
    """Serves the pages and the API. Use it as a context manager. Port 0 picks a free one, which `url` then names."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.url = address.listening_url(store.settings)

    def start(self) -> Self:
        """Start serving. Connections are accepted from the moment that this returns."""
        settings = self.store.settings
        self._app = create_app(self.store)
        configuration = _configuration(self._app, settings)
        listening = _listen(settings)
        self._server = _Server(configuration, listening)
        self.url = address.listening_url(settings, listening.getsockname()[1])
        self.public_url = (settings.web_url or self.url).rstrip("/")
        with self.store.write() as session:
            address.remember(session, self.public_url)
        self._thread = threading.Thread(target=self._server.run, args=([listening],), name="web", daemon=True)
        self._thread.start()
        self._tidying = Repeating(remove_abandoned_exports, TIDY_SECONDS).__enter__()
        return self

    def stop(self) -> None:
        """Finish the requests in progress, and stop."""
        self._server.should_exit = True
        self._thread.join()
        self._tidying.__exit__()
        self._app.state.decoder.close()

    def demo_link(self) -> str:
        """Return a link that signs in as the first administrator with no password. Use it only on a demo's database."""
        with self.store.write() as session:
            first = accounts.ensure_administrator(session)[0]
            return self.url + credentials.issue_link(session, first, CredentialKind.DEMO)

    def welcome(self) -> str:
        """Return the text to print at the start: the address and, if no administrator can sign in, a link."""
        url = self.public_url
        if link := accounts.first_sign_in(self.store):
            return f"Worklist: {url}\nChoose the administrator's password, and sign in: {url}{link}"
        return f"Worklist: {url}"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class _Server(uvicorn.Server):
    def __init__(self, configuration: uvicorn.Config, listening: LimitedSocket) -> None:
        super().__init__(configuration)
        self._listening = listening

    async def on_tick(self, counter: int) -> bool:
        self._listening.drop_the_silent(self.server_state.connections)
        return await super().on_tick(counter)


def _configuration(app: FastAPI, settings: Settings) -> uvicorn.Config:
    configuration = uvicorn.Config(
        with_body_timeout(app, settings.idle_seconds),
        # The limits on connections rest on these two, whatever else is installed.
        loop="asyncio",
        http="h11",
        log_config=None,
        log_level="warning",
        access_log=False,  # A search puts a patient's name in the URL.
        server_header=False,
        forwarded_allow_ips=list(settings.web_proxies),
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=FINISH_SECONDS,
    )
    configuration.load()
    if settings.web_tls:
        configuration.ssl = server_context(settings, "web_client_ca")
    return configuration


def _listen(settings: Settings) -> LimitedSocket:
    require_private_web(settings)
    family = socket.AF_INET6 if ":" in settings.web_host else socket.AF_INET
    try:
        listening = socket.create_server((settings.web_host, settings.web_port), family=family, backlog=512)
    except OSError as error:
        raise ScreeningError(
            f"The worklist cannot listen on {settings.web_host}:{settings.web_port}: "
            f"{str(error.strerror).partition(' (')[0]}. Change web_host or web_port."
        ) from error
    # Connections inherit this. Without it each response waits 40 ms between its head and its body.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # This ends a connection whose client has stopped reading its response.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(min(settings.idle_seconds, 3600) * 1000))
    return LimitedSocket(listening)
