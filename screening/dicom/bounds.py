"""Limits on what pydicom parses and inflates. It has none of its own."""

import struct
import zlib
from io import SEEK_CUR, BytesIO

from pydicom import Dataset, Sequence
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.errors import BytesLengthException

from screening.dicom import limits
from screening.errors import ScreeningError

BULK_BYTES = limits.MEBIBYTE // 4
MAX_READ_BYTES = 16 * limits.MEBIBYTE
BINARY = (None, "UN", "OB", "OW", "OB or OW")
ICON = 0x00880200

# What pydicom raises on malformed bytes; it has no one type for them.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    BytesLengthException,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


class UnreadableError(ScreeningError):
    """The bytes are not DICOM, are damaged, or are past a limit."""


def inflate(deflated: bytes) -> bytes:
    inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(deflated, limits.MAX_INSTANCE_BYTES + 1)
    if len(inflated) > limits.MAX_INSTANCE_BYTES:
        raise UnreadableError(f"The file inflates past the limit of {limits.MAX_INSTANCE_BYTES >> 20} MiB.")
    return inflated


class CountedStream(BytesIO):
    """A stream that stops a parse which reads too much, and skips large values such as a maker's raw data."""

    reads = volume = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > BULK_BYTES:
            self.seek(size, SEEK_CUR)
            return b""
        self.reads += 1
        self.volume += size or 0
        # pydicom reads about twice for each attribute.
        if self.reads > 2 * limits.MAX_ATTRIBUTES:
            raise UnreadableError(f"The header has more than the limit of {limits.MAX_ATTRIBUTES:,} attributes.")
        if self.volume > MAX_READ_BYTES:
            raise _too_long()
        return super().read(size)


def check_header(dataset: Dataset, depth: int = 0, budget: int = limits.MAX_HEADER_BYTES) -> int:
    """Check a header against the limits.

    Returns what is left of the budget. pydicom parses a value only when it is used, so this comes before that. Private
    attributes and the icon may be large and are never used, so they are dropped unread.
    """
    if depth > limits.MAX_NESTING:
        raise too_deep()
    for element in list(dataset.values()):
        if element.tag.is_private or int(element.tag) == ICON:
            del dataset[element.tag]
            continue
        unstated = element.VR in (None, "UN") and dictionary_has_tag(element.tag)
        vr = dictionary_VR(element.tag) if unstated else element.VR
        if isinstance(element.value, bytes) and vr not in BINARY:
            budget -= len(element.value)
        if budget < 0:
            raise _too_long()
        if vr != "SQ":
            continue
        try:
            children = dataset[element.tag].value
        except RecursionError:
            raise
        except MALFORMED:
            del dataset[element.tag]
            continue
        for child in children if isinstance(children, Sequence) else ():
            budget = check_header(child, depth + 1, budget)
    return budget


def _too_long() -> UnreadableError:
    return UnreadableError(f"The header is longer than the limit of {limits.MAX_HEADER_BYTES >> 20} MiB.")


def too_deep() -> UnreadableError:
    return UnreadableError(f"The header's sequences are nested deeper than the limit of {limits.MAX_NESTING}.")
