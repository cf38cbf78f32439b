"""pynetdicom's association, made tolerant of real peers and bounded in memory and time.

Only this module and `acceptor` rely on the library's insides. The library still encodes and decodes every PDU.
"""

import re
import socket
import ssl
from contextlib import suppress
from itertools import cycle
from multiprocessing.connection import wait
from typing import Any, Literal, cast

from pydicom.uid import UID
from pynetdicom import AE, _config, evt, pdu_items
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RQ, P_DATA_TF
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION
from screening.dicom.limits import MAX_PDU_BYTES

PDU_TYPES, ASSOCIATE_REQUEST, TLS_RECORDS = range(1, 8), 1, (0x15, 0x16)
TITLE_FIELDS = slice(10, 26), slice(26, 42)
# Events of the state machine (PS3.8 9.2).
CONNECTED, INVALID_PDU = "Evt2", "Evt19"
MAX_COMMAND_BYTES = 4096
MAX_UNREAD_MESSAGES = 100


class _UnknownItem(pdu_items.PDUItem):
    """A sub-item of the user information that pynetdicom does not know. A receiver must skip it (PS3.8 9.3.1)."""

    def decode(self, bytestream: bytes) -> None:
        pass

    def to_primitive(self) -> None:
        return None


# The library's log would hold patients' names.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
# Real peers pad titles and UIDs with zeros, overrun the version name, and stray outside ASCII.
_config.VALIDATORS = dict.fromkeys(_config.VALIDATORS, lambda value: (True, ""))
_config.CODECS = ("ascii", "latin-1")
pdu_items.PDUItem._wrap_uid_bytes = staticmethod(lambda uid: uid.rstrip(b"\0"))  # type: ignore[assignment]
for _kind in range(0x51, 0x100):
    pdu_items.PDU_ITEM_TYPES.setdefault(_kind, _UnknownItem)


class GuardedAssociation(Association):
    """An association over a connection that is already open.

    `fault` says how the peer broke the protocol or a limit, without quoting it. `error` is what the socket raised.
    """

    def __init__(self, mode: Literal["acceptor", "requestor"], connection: socket.socket, ae_title: str) -> None:
        super().__init__(AE(ae_title), mode)
        self.connection = connection
        self.message_ids = cycle(range(1, 2**16))
        self.fault = ""
        self.error: OSError | None = None
        self.dul = _StateMachine(self)
        self.dul.daemon = True
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        ours, theirs = (self.acceptor, self.requestor) if self.is_acceptor else (self.requestor, self.acceptor)
        ours.address_info = AddressInformation.from_tuple(connection.getsockname())
        theirs.address_info = AddressInformation.from_tuple(connection.getpeername())
        ours.ae_title, ours.maximum_length = ae_title, MAX_PDU_BYTES
        ours.implementation_class_uid = UID(IMPLEMENTATION_UID)
        ours.implementation_version_name = IMPLEMENTATION_VERSION
        self.set_socket(_Socket(self, connection) if self.is_acceptor else _Socket(self, address=ours.address_info))
        # A requestor's reactor is never started, since under load it can take a response that its caller waits for.
        self._is_paused = self.is_requestor
        self.bind(evt.EVT_PDU_RECV, self._bound_message)
        self.bind(evt.EVT_ACSE_RECV, _make_limit_usable)

    def wait_at_most(self, seconds: float) -> None:
        self.connection.settimeout(seconds)
        self.acse_timeout = self.dimse_timeout = self.network_timeout = seconds

    def refuse(self, fault: str) -> None:
        """Have the state machine abort, as it does for an invalid PDU."""
        self.fault = fault
        self.dul.event_queue.put(INVALID_PDU)

    def may_read(self) -> bool:
        """Return whether to read another PDU. While this is false, TCP holds the peer back."""
        return not self.fault and self.dimse.msg_queue.qsize() < MAX_UNREAD_MESSAGES

    def take_fragments(self, size: int) -> None:
        """Decide on `size` more bytes of the data set that is arriving, before the library stores them."""
        if self.dimse.message and self.dimse.message.data_set:
            size += self.dimse.message.data_set.tell()
        if size > MAX_PDU_BYTES:
            self.refuse("a data set is far too long")

    def close(self) -> None:
        """End the library's thread, and free any message that is half read."""
        self._kill = True
        self.dul.kill_dul()
        if self.dul.is_alive():
            self.dul.join()
        self.dimse.message = None

    def _bound_message(self, event: evt.Event) -> None:
        if isinstance(event.pdu, P_DATA_TF):
            # The first byte of a fragment says whether it belongs to the command or to the data set (PS3.8 E.2).
            fragments = [each.data for each in event.pdu.presentation_data_value_items if each.data]
            held = self.dimse.message.encoded_command_set.tell() if self.dimse.message else 0
            if held + sum(len(each) for each in fragments if each[0] & 1) > MAX_COMMAND_BYTES:
                self.refuse("a command is far too long")
            else:
                self.take_fragments(sum(len(each) - 1 for each in fragments if not each[0] & 1))


def _make_limit_usable(event: evt.Event) -> None:
    """Make the peer's limit on a PDU even, and neither tiny nor huge. It may have given none."""
    if isinstance(theirs := event.primitive, A_ASSOCIATE):  # type: ignore[attr-defined]
        limit = min(theirs.maximum_length_received or MAX_PDU_BYTES, MAX_PDU_BYTES)
        theirs.maximum_length_received = max(limit // 2 * 2, 8)


def has_input(connection: socket.socket, seconds: float = 0) -> bool:
    """Return whether there is something to read. pynetdicom's `select` fails in a process with over 1,024 files."""
    return bool((isinstance(connection, ssl.SSLSocket) and connection.pending()) or wait([connection], seconds))


class _Socket(AssociationSocket):
    _assoc: GuardedAssociation
    _expects_header = True

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        return self._assoc.connection

    def connect(self, primitive: T_CONNECT) -> None:
        self._is_connected, primitive.result = True, CONNECTED
        self.provider_queue.put(primitive)
        self._ready.set()

    @property
    def ready(self) -> bool:
        """Whether to read a PDU. The last must have been acted on, so that the limits see all that is held."""
        may_read = self._is_connected and self._assoc.may_read() and self.provider_queue.empty()
        return may_read and self.event_queue.empty() and has_input(self._assoc.connection)

    def send(self, bytestream: bytes) -> None:
        super().send(bytestream)
        # A peer that has Nagle's delay on would wait 40 ms a message for Linux's delayed acknowledgement.
        with suppress(AttributeError, OSError):
            self._assoc.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)

    def recv(self, nr_bytes: int) -> bytearray:
        """Read a PDU's header or its body, in turn. A header is judged before any of its body is read."""
        data = self._read(nr_bytes)
        if self._expects_header and len(data) == nr_bytes and (fault := _fault_in(data)):
            self._assoc.fault = fault
            return bytearray(nr_bytes)
        self._expects_header = not self._expects_header
        return data

    def _read(self, count: int) -> bytearray:
        data = bytearray()
        try:
            while len(data) < count and not self._assoc._kill:
                if not (more := self._assoc.connection.recv(count - len(data))):
                    raise ConnectionResetError
                data += more
                self._assoc.dul._idle_timer.restart()
        except OSError as error:
            self._assoc.error = error.with_traceback(None)
            if isinstance(error, TimeoutError):
                self.event_queue.put(INVALID_PDU)
        return data


def _fault_in(header: bytearray) -> str:
    if header[0] in TLS_RECORDS:
        return "it speaks TLS and we do not (see dicom_tls and dicoms://)"
    if header[0] not in PDU_TYPES:
        return "it does not speak DICOM"
    return "a PDU is far longer than was agreed" if int.from_bytes(header[2:]) > 2 * MAX_PDU_BYTES else ""


class _StateMachine(DULServiceProvider):
    _assoc: GuardedAssociation

    def run_reactor(self) -> None:
        """Run until the connection ends, and then wake whoever still waits for the peer."""
        try:
            super().run_reactor()
        except Exception:  # noqa: BLE001 (the library raises many kinds for a PDU that makes no sense)
            self._assoc.fault = self._assoc.fault or "it broke the protocol"
        self.to_user_queue.put(cast(Any, None))
        self._assoc.dimse.msg_queue.put((None, None))

    def _decode_pdu(self, bytestream: bytearray) -> tuple[Any, str]:
        if bytestream[0] == ASSOCIATE_REQUEST:
            for field in TITLE_FIELDS:
                # The library refuses a title of spaces, but takes one of zeros.
                if not re.search(b"[!-~]", title := bytestream[field]):
                    bytestream[field] = bytes(len(title))
        try:
            pdu, event = super()._decode_pdu(bytestream)
            if isinstance(pdu, A_ASSOCIATE_RQ | A_ASSOCIATE_AC):
                # What fails here is answered with an A-ABORT. If it failed later, the connection would only close.
                pdu.to_primitive()
            return pdu, event
        except Exception:
            self._assoc.fault = f"a PDU of type {bytestream[0]} is malformed"
            raise
