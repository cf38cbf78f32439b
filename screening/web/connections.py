"""Limits on the web's connections, so that no client can use up the open files that the cameras need too.

Uvicorn times only the wait between two requests, and its own cap answers 503 without closing anything.
"""

import asyncio
import logging
import socket
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With the DICOM and HL7 listeners' connections, this stays under systemd's default of 1,024 open files.
MOST_CONNECTIONS = 400
# A connection that is dropped keeps its file until its request has ended.
MOST_CLOSING = 50
HEAD_SECONDS = 20
WARN_EVERY_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    client: tuple[str, int]
    waiting_since: float = field(default_factory=time.monotonic)
    last_request: object = None
    dropped: bool = False

    def drop(self) -> None:
        """End the connection. The event loop, which owns the socket, then sees that and closes it."""
        self.dropped = True
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class LimitedSocket(socket.socket):
    """A listening socket that counts what it accepts, even before a TLS handshake. Use it from the event loop only."""

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._connections: list[_Connection] = []
        self._warned_at = -float("inf")
        self._is_making_room = False

    def accept(self) -> tuple[socket.socket, Any]:
        """Accept a connection. If there is no room, drop the longest waiting one of the address that has most."""
        if self._is_making_room:
            # The event loop gets a turn, in which it closes what was dropped.
            self._is_making_room = False
            raise BlockingIOError
        accepted, address = super().accept()
        self._forget_the_closed()
        if len(self._connections) >= MOST_CONNECTIONS + MOST_CLOSING:
            accepted.close()
            raise ConnectionAbortedError
        live = [each for each in self._connections if not each.dropped]
        if len(live) >= MOST_CONNECTIONS:
            ((host, count),) = Counter(each.client[0] for each in live).most_common(1)
            min((each for each in live if each.client[0] == host), key=lambda each: each.waiting_since).drop()
            self._is_making_room = True
            if time.monotonic() - self._warned_at > WARN_EVERY_SECONDS:
                self._warned_at = time.monotonic()
                log.warning("The web has too many connections. %s has %d, so its oldest are dropped", host, count)
        self._connections.append(_Connection(accepted, address[:2]))
        return accepted, address

    def drop_the_silent(self, protocols: Iterable[Any]) -> None:
        """Drop each connection that has taken too long over a request's head. `protocols` are uvicorn's."""
        self._forget_the_closed()
        by_client, moment = {each.client: each for each in protocols}, time.monotonic()
        for each in self._connections:
            if (protocol := by_client.get(each.client)) and (request := protocol.cycle):
                is_served = not request.response_complete or protocol.transport.get_write_buffer_size()
                if is_served or request is not each.last_request:
                    each.waiting_since, each.last_request = moment, request
            if moment - each.waiting_since > HEAD_SECONDS and not each.dropped:
                each.drop()

    def _forget_the_closed(self) -> None:
        self._connections = [each for each in self._connections if each.socket.fileno() >= 0]


def with_body_timeout(app: ASGIApp, seconds: float) -> ASGIApp:
    """Wrap an application, so that a request whose body falls silent for this long gets 408."""

    async def timed(scope: Scope, receive: Receive, send: Send) -> None:
        more_body = True

        async def receive_in_time() -> Message:
            nonlocal more_body
            try:
                message = await asyncio.wait_for(receive(), seconds if more_body else None)
            except TimeoutError:
                raise HTTPException(408, "The request stopped arriving.", {"Connection": "close"}) from None
            more_body = message.get("more_body", False)
            return message

        await app(scope, receive_in_time, send)

    return timed
