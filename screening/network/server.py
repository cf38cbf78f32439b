"""A TCP server with a thread for each connection, a cap on their number, TLS and an orderly way to stop."""

import logging
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

HANDSHAKE_SECONDS = 10
GRACE_SECONDS = 3
LAST_ANSWER_SECONDS = 20

log = logging.getLogger(__name__)


class Server(socketserver.ThreadingTCPServer):
    """Calls `serve` with each connection that `admits` lets in, and the address that it came from."""

    allow_reuse_address = True
    request_queue_size = 256

    def __init__(
        self,
        family: socket.AddressFamily,
        address: tuple[Any, ...],
        capacity: int,
        serve: Callable[[socket.socket, str], None],
        tls: ssl.SSLContext | None = None,
        admits: Callable[[str], bool] = lambda address: True,
    ) -> None:
        self.address_family = family
        self._capacity, self._serve, self._tls, self._admits = capacity, serve, tls, admits
        self._open: set[socket.socket] = set()
        self._changed = threading.Condition()
        super().__init__(address, socketserver.BaseRequestHandler)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.1,), name="listener", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        with self._changed:
            self._open.add(request)
            return len(self._open) <= self._capacity

    def finish_request(self, request: Any, client_address: Any) -> None:
        address = client_address[0]
        if not self._admits(address):
            return
        request.settimeout(HANDSHAKE_SECONDS)
        try:
            with ExitStack() as stack:
                if self._tls:
                    # Wrapping detaches a socket, and `drain` needs this one to end the connection.
                    request = stack.enter_context(
                        self._tls.wrap_socket(stack.enter_context(request.dup()), server_side=True)
                    )
                self._serve(request, address)
        except ssl.SSLError as error:
            if not isinstance(error, ssl.SSLEOFError):
                log.warning("TLS with %s failed: %s", address, error.reason)
        except OSError as error:
            log.debug("The connection from %s ended: %s", address, type(error).__name__)

    def close_request(self, request: Any) -> None:
        with self._changed:
            self._open.discard(request)
            request.close()
            self._changed.notify_all()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("The connection from %s failed", client_address[0])

    def drain(self) -> None:
        """Stop listening, and give connections time to end.

        One that goes on sending is then cut off, because Linux still delivers data after SHUT_RD.
        """
        self.shutdown()
        self.socket.close()
        with self._changed:
            for seconds, how in ((GRACE_SECONDS, socket.SHUT_RD), (LAST_ANSWER_SECONDS, socket.SHUT_RDWR)):
                self._changed.wait_for(lambda: not self._open, seconds)
                for connection in self._open:
                    with suppress(OSError):
                        connection.shutdown(how)
        self.server_close()
