"""The blocks that carry HL7 v2 messages over a socket."""

import re
import socket
import time
from collections.abc import Iterator

START, END = b"\x0b", b"\x1c"
# The whole content of a block in which MLLP release 2 says that a message was, or was not, safely stored.
COMMITTED, NOT_COMMITTED = b"\x06", b"\x15"
MAX_BLOCK_BYTES = 2**20


class FramingError(Exception):
    """The peer does not speak MLLP, or is past its limit."""


def write_block(connection: socket.socket, content: bytes) -> None:
    connection.sendall(START + content + END + b"\r")


def read_blocks(connection: socket.socket, seconds: float) -> Iterator[bytes]:
    """Yield each block's content until the peer closes. Raises TimeoutError if one takes longer than `seconds`."""
    unread = b""
    while True:
        deadline = time.monotonic() + seconds
        while END not in unread:
            if len(unread) > MAX_BLOCK_BYTES:
                raise FramingError(f"a message is longer than {MAX_BLOCK_BYTES >> 20} MiB")
            connection.settimeout(max(deadline - time.monotonic(), 1e-3))
            if not (more := connection.recv(2**16)):
                return
            unread = (unread + more).lstrip(b"\0\r\n ")
            if unread[:1] not in (START, b""):
                raise FramingError("it does not speak MLLP")
        block, _, unread = unread.partition(END)
        unread = unread.lstrip(b"\0\r\n ")
        yield block.removeprefix(START)


def segments(message: bytes) -> list[bytes]:
    """Split a message into segments, whichever line ending it uses."""
    return re.split(rb"[\r\n]+", message.removeprefix(b"\xef\xbb\xbf").strip())
