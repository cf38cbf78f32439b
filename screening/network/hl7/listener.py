"""The listener for HL7 messages. It acknowledges each once it has been acted on."""

import logging
import re
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from screening.dicom.identity import MODEL_NAME
from screening.errors import ScreeningError, StaleError, UnavailableError
from screening.network import tls
from screening.network.address import explain_bind_failure, listening_address
from screening.network.admission import AllowedSender
from screening.network.hl7 import mllp
from screening.network.hl7.message import Message, codec_named
from screening.network.server import Server
from screening.settings import Settings

MAX_CONNECTIONS = 16
# The server also holds connections that are in their TLS handshake, or are being turned away.
MAX_SOCKETS = 128
# An interface engine keeps its connection open between messages.
IDLE_SECONDS = 3600

OnMessage = Callable[[Message, str], object]
"""Acts on a message from an address. UnavailableError asks for it again, and any other ScreeningError refuses it."""
OnAnswer = Callable[[str, float], object]
"""Hears each acknowledgement's code, and how many seconds its message took."""
OnRefusal = Callable[[str, str], object]
"""Hears the address of each message that is answered AE, and why it was refused."""

log = logging.getLogger(__name__)


class Connections:
    """The open connections. A new one is never turned away: the one that is least in use makes room for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # For each: whether it has sent a message, when it was last heard from, and its address.
        self._open: dict[socket.socket, tuple[bool, float, str]] = {}

    @contextmanager
    def holding(self, connection: socket.socket, address: str) -> Iterator[None]:
        with self._lock:
            if len(self._open) >= MAX_CONNECTIONS:
                quietest = min(self._open, key=self._open.__getitem__)
                log.warning("Closed the quietest HL7 connection, from %s, to make room", self._open.pop(quietest)[2])
                with suppress(OSError):
                    # A TLS socket's own method would drop its session under the thread that is reading it.
                    socket.socket.shutdown(quietest, socket.SHUT_RDWR)
            self._open[connection] = False, time.monotonic(), address
        try:
            yield
        finally:
            with self._lock:
                self._open.pop(connection, None)

    def heard_from(self, connection: socket.socket, address: str) -> None:
        with self._lock:
            if connection in self._open:
                self._open[connection] = True, time.monotonic(), address


@contextmanager
def listening_for_hl7(
    settings: Settings,
    on_message: OnMessage,
    on_answer: OnAnswer = lambda *_: None,
    on_refusal: OnRefusal = lambda *_: None,
) -> Iterator[int]:
    """Listen at `adt_host` and `adt_port`. Gives the port."""
    check_character_set(settings)
    allowed = [AllowedSender.parse_address(entry) for entry in settings.adt_senders]
    context = tls.server_context(settings, "adt_client_ca") if settings.adt_tls else None
    connections = Connections()

    def admits(address: str) -> bool:
        admitted = not allowed or any(each.admits("", address) for each in allowed)
        if not admitted:
            log.warning("Turned away %s, which is not in adt_senders", address)
        return admitted

    def serve(connection: socket.socket, address: str) -> None:
        try:
            with connections.holding(connection, address):
                for block in mllp.read_blocks(connection, IDLE_SECONDS):
                    connections.heard_from(connection, address)
                    mllp.write_block(connection, _answer(block, address, settings, on_message, on_answer, on_refusal))
        except mllp.FramingError as error:
            log.warning("Dropped the connection from %s: %s", address, error)
        except (UnavailableError, StaleError) as error:
            # Interface engines such as Mirth take any answer as final, and send again only if there is none.
            log.warning("Closed the connection from %s unanswered, so that it sends again: %s", address, error)

    try:
        server = Server(*listening_address(settings, "adt"), MAX_SOCKETS, serve, context, admits=admits)
    except OSError as error:
        raise ScreeningError(explain_bind_failure(error, settings, "adt")) from error
    server.start()
    try:
        yield server.server_address[1]
    finally:
        server.drain()


def check_character_set(settings: Settings) -> None:
    if not codec_named(settings.adt_character_set):
        raise ScreeningError(
            f"adt_character_set is {settings.adt_character_set!r}, which is not like UTF-8, 8859/1 or Windows-1252."
        )


def _answer(
    block: bytes, address: str, settings: Settings, on_message: OnMessage, on_answer: OnAnswer, on_refusal: OnRefusal
) -> bytes:
    """Act on a message, and make its acknowledgement. Raises if the message should be sent again."""
    codec, code, comment, start = "latin-1", "AA", "", time.monotonic()
    try:
        message = Message(block, settings.adt_character_set)
        codec = message.codec
        on_message(message, address)
    except (UnavailableError, StaleError):
        raise
    except ScreeningError as error:
        log.warning("Refused a message from %s: %s", address, error)
        code, comment = "AE", str(error)
    except Exception:
        # Asking for it again would hold up every message behind it.
        log.exception("Could not act on a message from %s", address)
        code, comment = "AE", "The message could not be applied. The service's log says why."
    if code == "AE":
        on_refusal(address, comment)
    on_answer(code, time.monotonic() - start)
    return _acknowledgement(mllp.segments(block)[0].decode(codec, "replace"), code, comment).encode(codec, "replace")


def _acknowledgement(header: str, code: str, comment: str) -> str:
    """Answer a message, even one that could not be parsed (HL7 v2.5.1 2.9.2)."""
    given = header.split(header[3:4] or "|", 18)[:18] if header.startswith("MSH") else []
    field = [each.replace("|", "")[:200] for each in ("", *given, *[""] * 18)]
    event, sent = field[9].partition("^")[2][:3], f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    comment = re.sub(r"[|^~\\&]", " ", comment)
    return (
        f"MSH|^~\\&|{MODEL_NAME}|{field[6]}|{field[3]}|{field[4]}|{sent}||ACK^{event}^ACK|{secrets.token_hex(10)}"
        f"|{field[11] or 'P'}|{field[12] or '2.5.1'}||||||{field[18]}".rstrip("|")
        + f"\rMSA|{code}|{field[10]}|{comment}\r"
    )
