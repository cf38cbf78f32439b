"""The accepting side of one association (PS3.8), on a blocking socket.

pynetdicom supplies the PDUs and their encoding. Its own reactor is not used here because it polls in two threads for
each association, reads 4 kB at a time, and takes a PDU or a message of any length into memory.
"""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

from pydicom import uid
from pynetdicom.dsutils import decode
from pynetdicom.pdu import A_ABORT_RQ, A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ, A_RELEASE_RP
from pynetdicom.pdu_primitives import (
    A_ASSOCIATE,
    ImplementationClassUIDNotification,
    ImplementationVersionNameNotification,
    MaximumLengthNotification,
)
from pynetdicom.presentation import PresentationContext

from screening.dicom.files import MALFORMED, PICTURE_CLASSES
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION
from screening.dicom.limits import MAX_PDU_BYTES

ASSOCIATE, DATA, RELEASE, ABORT = 1, 4, 5, 7
COMMAND, LAST = 1, 2
C_STORE, C_ECHO, RESPONSE = 0x0001, 0x0030, 0x8000
NO_DATA_SET = 0x0101
MAX_COMMAND_BYTES = 4096
VERIFICATION = "1.2.840.10008.1.1"
ACCEPTED, CLASS_NOT_SUPPORTED, SYNTAXES_NOT_SUPPORTED = 0, 3, 4

# Result, source and reason of an A-ASSOCIATE-RJ (PS3.8 9.3.4).
UNKNOWN_SENDER = (1, 1, 3)
TOO_BUSY = (2, 3, 2)

DECODED_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *(syntax for syntax in uid.JPEG2000TransferSyntaxes if "Part 2" not in syntax.name),
    uid.RLELossless,
)


class ProtocolError(Exception):
    """The peer broke the protocol or a limit. The message quotes nothing that it sent."""


@dataclass(frozen=True)
class Request:
    context_id: int
    transfer_syntax: str
    operation: int
    message_id: int
    sop_class_uid: bytes
    sop_instance_uid: bytes
    has_data_set: bool

    def file_meta(self) -> bytes:
        """What goes before the data set to make it a file (PS3.10 7.1)."""
        uids = {2: self.sop_class_uid, 3: self.sop_instance_uid}
        uids |= {0x10: self.transfer_syntax.encode(), 0x12: IMPLEMENTATION_UID.encode()}
        elements = struct.pack("<HH2s2xL2s", 2, 1, b"OB", 2, b"\0\1") + b"".join(
            struct.pack("<HH2sH", 2, number, b"UI", len(_even(value))) + _even(value) for number, value in uids.items()
        )
        return struct.pack("<128x4sHH2sHL", b"DICM", 2, 0, b"UL", 4, len(elements)) + elements


class Acceptor:
    """Each method raises ProtocolError, or OSError if the peer goes away or stays silent."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._stream = connection.makefile("rb", buffering=2**16)
        self._syntaxes: dict[int, str] = {}
        self._left_in_pdu = 0

    def close(self) -> None:
        self._stream.close()

    def read_proposal(self) -> A_ASSOCIATE:
        kind, length = self._read_pdu_header()
        if kind != ASSOCIATE:
            raise ProtocolError("it did not ask for an association")
        body = self._read(length)
        proposal = A_ASSOCIATE_RQ()
        try:
            proposal.decode(struct.pack(">BxL", kind, length) + body)
            return proposal.to_primitive()
        except (*MALFORMED, AssertionError) as error:
            raise ProtocolError("its association request is malformed") from error

    def reject(self, why: tuple[int, int, int]) -> None:
        rejection = A_ASSOCIATE_RJ()
        rejection.result, rejection.source, rejection.reason_diagnostic = why
        self._connection.sendall(rejection.encode())

    def accept(self, proposal: A_ASSOCIATE) -> None:
        contexts = [_negotiate(context) for context in proposal.presentation_context_definition_list]
        self._syntaxes = {cx.context_id or 0: cx.transfer_syntax[0] for cx in contexts if cx.result == ACCEPTED}
        answer = A_ASSOCIATE()
        answer.application_context_name = uid.UID("1.2.840.10008.3.1.1.1")
        answer.calling_ae_title, answer.called_ae_title = proposal.calling_ae_title, proposal.called_ae_title
        answer.presentation_context_definition_results_list = contexts
        length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
        version = ImplementationVersionNameNotification()
        length.maximum_length_received = MAX_PDU_BYTES
        implementation.implementation_class_uid = uid.UID(IMPLEMENTATION_UID)
        version.implementation_version_name = IMPLEMENTATION_VERSION
        answer.user_information = [length, implementation, version]
        self._connection.sendall(A_ASSOCIATE_AC(answer).encode())

    def abort(self) -> None:
        pdu = A_ABORT_RQ()
        pdu.source, pdu.reason_diagnostic = 2, 0
        with suppress(OSError):
            self._connection.sendall(pdu.encode())

    def confirm_release(self) -> None:
        self._connection.sendall(A_RELEASE_RP().encode())

    def read_request(self) -> Request | None:
        """The next command, or None if the peer asks to release."""
        if not self._left_in_pdu and not self._start_data_pdu():
            return None
        command = BytesIO()
        for _ in range(MAX_COMMAND_BYTES):
            context_id, flags, fragment = self._read_fragment()
            command.write(fragment)
            if not flags & COMMAND or command.tell() > MAX_COMMAND_BYTES:
                break
            if flags & LAST:
                return self._parse_command(context_id, command)
        raise ProtocolError("it sent something other than a command")

    def read_data_set(self, request: Request) -> Iterator[bytes]:
        flags = 0 if request.has_data_set else LAST
        while not flags & LAST:
            context_id, flags, fragment = self._read_fragment()
            if flags & COMMAND or context_id != request.context_id or not (fragment or flags & LAST):
                raise ProtocolError("it broke off a data set")
            yield fragment

    def respond(self, request: Request, status: int, comment: str = "") -> None:
        """PS3.7 9.3.1.2 and 9.3.5.2, in Implicit VR Little Endian."""
        values = {
            0x0002: _even(request.sop_class_uid),
            0x0100: struct.pack("<H", request.operation | RESPONSE),
            0x0120: struct.pack("<H", request.message_id),
            0x0800: struct.pack("<H", NO_DATA_SET),
            0x0900: struct.pack("<H", status),
            0x0902: _even(comment.encode("ascii", "replace")[:64], b" "),
            0x1000: _even(request.sop_instance_uid),
        }
        elements = b"".join(struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in values.items() if value)
        command = struct.pack("<HHLL", 0, 0, 4, len(elements)) + elements
        header = struct.pack(">BxLLBB", DATA, len(command) + 6, len(command) + 2, request.context_id, COMMAND | LAST)
        self._connection.sendall(header + command)

    def _parse_command(self, context_id: int, encoded: BytesIO) -> Request:
        try:
            values = {int(element.tag): element.value or b"" for element in decode(encoded, True, True).values()}
            operation, message_id, data_set = (struct.unpack("<H", values[tag])[0] for tag in (0x100, 0x110, 0x800))
            sop_class, sop_instance = (values.get(tag, b"").rstrip(b"\0 ") for tag in (0x0002, 0x1000))
            syntax = self._syntaxes[context_id]
        except MALFORMED as error:
            raise ProtocolError("its command is malformed, or in a context that was not accepted") from error
        return Request(context_id, syntax, operation, message_id, sop_class, sop_instance, data_set != NO_DATA_SET)

    def _read_fragment(self) -> tuple[int, int, bytes]:
        if not self._left_in_pdu and not self._start_data_pdu():
            raise ProtocolError("it asked to release in the middle of a message")
        length, context_id, flags = struct.unpack(">LBB", self._read(6))
        self._left_in_pdu -= 4 + length
        if length < 2 or self._left_in_pdu < 0:
            raise ProtocolError("a fragment overruns its PDU")
        return context_id, flags, self._read(length - 2)

    def _start_data_pdu(self) -> bool:
        kind, length = self._read_pdu_header()
        if kind == DATA:
            self._left_in_pdu = length
            return True
        self._read(length)
        if kind == RELEASE:
            return False
        raise ConnectionAbortedError() if kind == ABORT else ProtocolError("it sent a PDU out of turn")

    def _read_pdu_header(self) -> tuple[int, int]:
        kind, length = struct.unpack(">BxL", self._read(6))
        if not ASSOCIATE <= kind <= ABORT:
            raise ProtocolError("it speaks TLS, and dicom_tls is off" if kind == 0x16 else "it does not speak DICOM")
        if length > 2 * MAX_PDU_BYTES:
            raise ProtocolError("a PDU is far longer than was agreed")
        return kind, length

    def _read(self, count: int) -> bytes:
        if len(data := self._stream.read(count)) < count:
            raise ConnectionResetError
        return data


def _negotiate(proposed: PresentationContext) -> PresentationContext:
    """Take any storage class, private ones too, so that a PACS that routes everything here sees no failure.

    The sender's first usable syntax is the one that it need not transcode to.
    """
    sop_class, offered = proposed.abstract_syntax, proposed.transfer_syntax
    if not sop_class or not offered:
        raise ProtocolError("a presentation context is incomplete")
    usable = [syntax for syntax in offered if syntax in DECODED_SYNTAXES] or offered
    stores = sop_class.name == sop_class or ("Storage" in sop_class.name and "Commitment" not in sop_class.name)
    context = PresentationContext()
    context.context_id, context.abstract_syntax = proposed.context_id, sop_class
    context.transfer_syntax = usable[:1]
    if not stores and sop_class != VERIFICATION:
        context.result = CLASS_NOT_SUPPORTED
    elif sop_class in PICTURE_CLASSES and usable[0] not in DECODED_SYNTAXES:
        context.result = SYNTAXES_NOT_SUPPORTED
    else:
        context.result = ACCEPTED
    return context


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)
