"""The multipart/related bodies of DICOMweb (PS3.18 8.6.1.2)."""

import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from io import BytesIO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from screening.dicom.bounds import UnreadableError
from screening.dicom.limits import MAX_INSTANCE_BYTES

DICOM_PARTS = 'multipart/related; type="application/dicom"'
DICOM_JSON = "application/dicom+json"
MAX_PREAMBLE_BYTES = 4096


def join(instance: bytes) -> tuple[str, bytes]:
    """Return the content type and the body of a request that carries one instance."""
    boundary = secrets.token_hex(16)
    head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    return content_type(boundary), b"".join((head, instance, f"\r\n--{boundary}--\r\n".encode()))


def content_type(boundary: str) -> str:
    return f"{DICOM_PARTS}; boundary={boundary}"


def boundary_of(header: str) -> bytes | None:
    """Return the boundary in a Content-Type header, or None if the content is not DICOM instances."""
    kind, options = parse_options_header(header)
    carries_dicom = options.get(b"type", b"application/dicom").lower().startswith(b"application/dicom")
    if kind.lower() != b"multipart/related" or not carries_dicom or b"+" in options.get(b"type", b""):
        return None
    return options.get(b"boundary") or None


def split(boundary: bytes, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each part of a body as soon as it is complete. A part that is too large is cut off just past the limit.

    Raises UnreadableError if the body is malformed or ends early.
    """
    part, complete, ended = BytesIO(), deque[bytes](), list[bool]()

    def add(data: bytes, start: int, end: int) -> None:
        if part.tell() <= MAX_INSTANCE_BYTES:
            part.write(memoryview(data)[start:end])

    def finish() -> None:
        nonlocal part
        complete.append(part.getvalue())
        part = BytesIO()

    try:
        parser = MultipartParser(
            boundary, {"on_part_data": add, "on_part_end": finish, "on_end": lambda: ended.append(True)}
        )
        for index, chunk in enumerate(chunks):
            # RFC 2046 allows text before the first boundary; the parser does not.
            parser.write(chunk if index else chunk[max(chunk.find(b"--" + boundary, 0, MAX_PREAMBLE_BYTES), 0) :])
            while complete:
                yield complete.popleft()
    except FormParserError as error:
        raise UnreadableError("The multipart body is malformed.") from error
    finally:
        # The parser's callbacks form a cycle, which would hold the part until the next full collection.
        part.close()
    if not ended:
        raise UnreadableError("The multipart body is cut short.")
