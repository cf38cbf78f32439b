"""Sending HL7 messages, and reading their acknowledgements (HL7 v2.5.1 2.9)."""

import socket
from collections.abc import Iterator, Sequence

from screening.errors import UnavailableError
from screening.network.connections import open_connection, unavailable
from screening.network.hl7 import mllp
from screening.network.peer import Peer
from screening.network.statuses import TAKEN, SendOutcome, State
from screening.settings import Settings

ACCEPTED = ("AA", "CA")
# Each of these may be temporary, as when the health record does not know the patient yet. None means an outage.
TURNED_DOWN = {"AE": "found an error in", "CR": "found an error in", "AR": "rejected", "CE": "could not store"}


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[SendOutcome]:
    """Send each message on a new connection, so that a late acknowledgement is never taken for the next one's."""
    for message in payloads:
        with open_connection(peer, settings) as connection:
            try:
                reply = _exchange(connection, message, settings.send_timeout_seconds)
            except OSError as error:
                raise unavailable(peer, error) from error
            except mllp.FramingError as error:
                raise UnavailableError(f"{peer} does not answer in MLLP. Check its port.") from error
        yield _judge(message, reply, peer)


def _exchange(connection: socket.socket, message: bytes, seconds: float) -> bytes:
    """Send a message and return its acknowledgement. If only an MLLP commit block comes, return that."""
    mllp.write_block(connection, message)
    blocks = mllp.read_blocks(connection, seconds)
    if (reply := next(blocks, None)) is None:
        raise ConnectionResetError
    try:
        return next(blocks, reply) if reply == mllp.COMMITTED else reply
    except OSError:
        return reply


def _judge(message: bytes, reply: bytes, peer: Peer) -> SendOutcome:
    if reply == mllp.COMMITTED:
        return TAKEN
    code, answered = ("CE", "") if reply == mllp.NOT_COMMITTED else (_field(reply, b"MSA", 1), _field(reply, b"MSA", 2))
    if (code := code.upper()) in TURNED_DOWN:
        return SendOutcome(State.FAILED, f"{peer} {TURNED_DOWN[code]} the message ({code}). Its own log says why.")
    if code not in ACCEPTED:
        return SendOutcome(State.OUTAGE, f"{peer} answered with something other than an HL7 acknowledgement.")
    if answered not in ("", _field(message, b"MSH", 9)):
        return SendOutcome(State.OUTAGE, f"{peer} acknowledged another message than the one sent.")
    return TAKEN


def _field(message: bytes, name: bytes, separators_before: int) -> str:
    """Return the first component of a field in the first segment of that name, or an empty string."""
    segment = next((each for each in mllp.segments(message) if each.startswith(name)), b"").decode("latin-1")
    fields = segment.split(segment[3:4] or "|")
    return fields[separators_before].partition("^")[0].strip() if separators_before < len(fields) else ""
