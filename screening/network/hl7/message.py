"""Reading an HL7 v2 message in the character set that it declares (HL7 v2.5.1 2.5 to 2.7).

Text that cannot be read for certain raises ScreeningError, because a guess could replace a correct name with garbage.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import hl7

from screening.errors import ScreeningError
from screening.network.hl7 import mllp

# Only these segments are decoded and parsed, so a long note or a picture in another costs nothing.
SEGMENTS_READ = (b"PID", b"PD1", b"ROL", b"MRG", b"PV1", b"ORC", b"TQ1", b"OBR", b"IPC", b"ZDS")
MAX_DELIMITERS = 5000
# How HL7 says that a field is to be emptied. It reads as no text, and `Value.is_null` tells it from a blank.
NULL = '""'

# Python's codec for each name in HL7 table 0211, and for the common names outside it, without punctuation.
CODECS = {
    **dict.fromkeys(("UNICODEUTF8", "UNICODE", "UTF8"), "utf-8"),
    **{f"{iso}8859{part}": f"iso8859-{part}" for iso in ("", "ISO") for part in range(1, 17) if part != 12},
    **{f"{family}{page}": f"cp{page}" for family in ("WINDOWS", "CP") for page in range(1250, 1259)},
    **dict.fromkeys(("GB180302000", "GB18030"), "gb18030"),
    **dict.fromkeys(("ISOIR14", "ISOIR87", "ISOIR159"), "iso2022_jp_ext"),
    "KSX1001": "euc_kr",
    "BIG5": "big5",
}
_NOT_HL7 = "The message is not HL7."
_NOT_AS_DECLARED = "The message is not in the character set that MSH-18 names, or UTF-8 if it names none."


@dataclass(frozen=True)
class Value:
    """One repetition of a field."""

    message: "Message"
    parts: Any

    def is_null(self, component: int = 1) -> bool:
        return bool(_part(_part(self.parts, component), 1).strip() == NULL)

    def text(self, component: int = 1, subcomponent: int = 1) -> str:
        written = _part(_part(self.parts, component), subcomponent).strip()
        return "" if written == NULL else self.message.unescape(written)


@dataclass(frozen=True)
class Segment:
    message: "Message"
    fields: Sequence[Any] = ("",)

    @property
    def name(self) -> str:
        return str(self.fields[0])

    def values(self, field: int) -> list[Value]:
        return [Value(self.message, each) for each in self.fields[field]] if field < len(self.fields) else []

    def value(self, field: int) -> Value:
        return next(iter(self.values(field)), Value(self.message, ""))

    def text(self, field: int, component: int = 1, subcomponent: int = 1) -> str:
        return self.value(field).text(component, subcomponent)


class Message:
    """A message whose header has been read. `undeclared` names its character set if MSH-18 does not."""

    def __init__(self, block: bytes, undeclared: str = "") -> None:
        self._lines = mllp.segments(block)
        first = self._lines[0]
        if not re.match(rb"MSH([^\w\s])(?!\1)[^\w\s]{4,5}\1", first) or not first[:8].isascii():
            raise ScreeningError(_NOT_HL7)
        self._delimiters = first[3:8].decode()
        self.codec = _declared_codec(first, self._delimiters) or codec_named(undeclared) or "utf-8"
        # The header holds nothing about a patient, so a stray byte in it is no reason to refuse the message.
        self._header = first.decode(self.codec, "replace")
        (self.header,) = self._parse([])

    @property
    def kind(self) -> tuple[str, str]:
        """The message's code and its trigger event, such as ADT and A08."""
        return self.header.text(9), self.header.text(9, 2)

    @cached_property
    def segments(self) -> list[Segment]:
        """Those of `SEGMENTS_READ`, in order."""
        if any(line.startswith(b"MSH") for line in self._lines[1:]):
            raise ScreeningError("The block holds several messages. Send each in a block of its own.")
        return self._parse([self._decode(line) for line in self._lines if line.startswith(SEGMENTS_READ)])[1:]

    def first(self, name: str) -> Segment:
        """Return the first segment of that name, or an empty one."""
        return next((each for each in self.segments if each.name == name), Segment(self))

    def unescape(self, written: str) -> str:
        """Replace escape sequences. python-hl7 would read hexadecimal data as Latin-1, and log what it cannot read."""
        escape = self._delimiters[3]
        plain = dict(zip("FSRET", self._delimiters, strict=True)) | {"H": "", "N": "", ".br": " "}
        # One character's bytes may be spread over several sequences.
        pieces = written.split(escape)
        text, pending = pieces[0], b""
        for sequence, following in zip(pieces[1::2], [*pieces[2::2], None], strict=False):
            if following is None or not (sequence in plain or re.fullmatch(r"X([0-9A-Fa-f]{2})+", sequence)):
                raise ScreeningError("The message has an escape sequence that cannot be read.")
            pending += b"" if sequence in plain else bytes.fromhex(sequence[1:])
            if following or sequence in plain:
                text, pending = text + self._decode(pending) + plain.get(sequence, "") + following, b""
        text += self._decode(pending)
        if re.search(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ufffd]", text):
            raise ScreeningError("The message has a control character, or one that was lost before it was sent.")
        return " ".join(text.split())

    def _decode(self, data: bytes) -> str:
        try:
            text = data.decode(self.codec)
        except UnicodeDecodeError:
            raise ScreeningError(_NOT_AS_DECLARED) from None
        # Any bytes are valid Latin-1, but no name has this pair, which is how UTF-8 writes an accented letter.
        if self.codec in ("iso8859-1", "iso8859-15", "cp1252") and re.search(rb"[\xc3-\xc5][\x80-\xbf]", data):
            raise ScreeningError(_NOT_AS_DECLARED)
        return text

    def _parse(self, lines: list[str]) -> list[Segment]:
        text = "\r".join([self._header, *lines])
        if sum(map(text.count, f"{self._delimiters}\r")) > MAX_DELIMITERS:
            raise ScreeningError(f"The message has more than the limit of {MAX_DELIMITERS:,} fields and components.")
        try:
            return [Segment(self, each) for each in hl7.parse(text)]
        except (AssertionError, LookupError, hl7.ParseException):
            raise ScreeningError(_NOT_HL7) from None


def codec_named(name: str) -> str | None:
    return CODECS.get(re.sub(r"[^A-Z0-9]", "", name.upper()))


def _declared_codec(header: bytes, delimiters: str) -> str | None:
    """Read MSH-18. In GB 18030 and Big5 half a character can look like a delimiter, and so push that field along."""
    field, repetition = delimiters[0], delimiters[2]
    later_fields = header.decode("latin-1").split(field, 40)[17:40]
    names = [name for each in later_fields for name in each.split(repetition, 3)]
    return next(filter(None, map(codec_named, names)), None)


def _part(whole: Any, number: int) -> Any:
    """Take a component or subcomponent. Plain text is its own first part (HL7 v2.5.1 2.6.2)."""
    parts = [whole] if isinstance(whole, str) else whole
    return parts[number - 1] if number <= len(parts) else ""
