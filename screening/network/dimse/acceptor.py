"""An association that a sender opens: what it may ask for, and how much of what it sends is held in memory."""

import socket
import threading
from collections.abc import Callable, Collection
from io import BytesIO
from typing import cast

from pydicom.uid import UID
from pynetdicom import build_context, evt
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE, N_ACTION, DimseServiceType
from pynetdicom.pdu import A_RELEASE_RQ, P_DATA_TF
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.service_class import StorageServiceClass

from screening.dicom.files import DECODED_SYNTAXES, PICTURE_CLASSES
from screening.dicom.limits import MAX_INSTANCE_BYTES, MEBIBYTE
from screening.dicom.recoding import PLAIN_SYNTAXES
from screening.network.dimse.association import GuardedAssociation
from screening.network.dimse.requestor import ECHO

# Memory stays bounded because only a few large instances are read at once; TCP holds the others back.
LARGE_BYTES = 16 * MEBIBYTE
LARGE_AT_ONCE = 4
# Of another modality only the header is kept, so it may be far larger than a photograph.
HEADER_BYTES = 4 * MEBIBYTE
MAX_DISCARDED_BYTES = 4096 * MEBIBYTE
MAX_UID_LENGTH = 64
# A state of the state machine (PS3.8 9.2). What a sender says during it is read afterwards.
ANSWERING_THE_REQUEST = "Sta3"


class Acceptor(GuardedAssociation):
    """Our end of a sender's association. `large` is the semaphore at which large instances take turns.

    The handler of an N-ACTION may set `after_response` to what is to be done once its response has been queued.
    """

    def __init__(self, connection: socket.socket, ae_title: str, large: threading.Semaphore) -> None:
        super().__init__("acceptor", connection, ae_title)
        self.after_response: Callable[[], object] | None = None
        self._large, self._has_turn = large, False
        self._received_bytes = 0
        self._storing = False
        self.bind(evt.EVT_PDU_RECV, self._on_pdu)
        self.bind(evt.EVT_DIMSE_RECV, self._on_message)
        self.bind(evt.EVT_SOP_COMMON, self._storage_classes)

    @property
    def calling_title(self) -> str:
        """The sender's AE title, without its padding and safe to log. It may be empty."""
        title = self.requestor.primitive.calling_ae_title if self.requestor.primitive else ""
        return "".join(each if each.isprintable() else "?" for each in title.partition("\0")[0].strip(" "))

    def offer(self, services: Collection[str]) -> None:
        """Agree to verification, to storage, and to the SOP classes in `services`.

        Any storage class is taken, private ones too, so that a PACS that routes everything here sees no failure. In
        each context the sender's first usable syntax is chosen, since that is the one that it need not transcode to.
        """
        supported: dict[str, list[str]] = {}
        for context in self.requestor.requested_contexts:
            sop_class, offered = context.abstract_syntax or UID(""), context.transfer_syntax
            if fault := _fault_in_context(sop_class, offered):
                self.fault = f"presentation context {context.context_id} has {fault}"
                self.abort()
                self.kill()
                return
            if sop_class in services or sop_class == ECHO[0] or _is_storage(sop_class):
                readable = PLAIN_SYNTAXES if sop_class in services else DECODED_SYNTAXES
                usable = [syntax for syntax in offered if syntax in readable]
                context.transfer_syntax = [(usable or offered)[0]]
                must_be_read = sop_class in services or sop_class in PICTURE_CLASSES
                supported.setdefault(sop_class, []).extend(readable if must_be_read else context.transfer_syntax)
        self.acceptor.supported_contexts = [build_context(*each) for each in supported.items()]

    def reject(self, result: int, source: int, reason: int) -> None:
        self.acse.send_reject(result, source, reason)
        self.kill()

    def may_read(self) -> bool:
        answering = self._storing or self.dul.state_machine.current_state == ANSWERING_THE_REQUEST
        return not answering and self.dimse.msg_queue.empty() and super().may_read()

    def take_fragments(self, size: int) -> None:
        """Drop what is past an instance's limit, so that its sender still gets a status."""
        message = self.dimse.message
        if not isinstance(message, C_STORE_RQ):
            self._received_bytes = 0
            super().take_fragments(0 if message is None else size)
            return
        self._received_bytes += size
        if self._received_bytes > MAX_DISCARDED_BYTES:
            self.refuse("an instance does not end")
        elif self._trim(message) + size > LARGE_BYTES and not self._has_turn:
            if self._large.acquire(timeout=self.network_timeout):
                self._has_turn = True
            else:
                self.refuse("other large instances kept this one waiting for too long")

    def _serve_request(self, msg: DimseServiceType, context_id: int) -> None:
        super()._serve_request(msg, context_id)
        if isinstance(msg, C_STORE):
            self._end_turn()
            self._storing = False
            if not msg.is_valid_request:
                self.refuse("its command is incomplete")
        elif isinstance(msg, N_ACTION) and (follow_up := self.after_response):
            self.after_response = None
            follow_up()
        # The time that we took over a request is not the sender's silence.
        self.dul._idle_timer.restart()

    def close(self) -> None:
        super().close()
        self._end_turn()

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._large.release()

    def _on_pdu(self, event: evt.Event) -> None:
        if isinstance(event.pdu, A_RELEASE_RQ) and self.dimse.message:
            self.refuse("it let go in the middle of a message")
        elif isinstance(event.pdu, P_DATA_TF):
            used = {each.context_id for each in event.pdu.presentation_data_value_items}
            if not used <= {each.context_id for each in self.accepted_contexts}:
                self.refuse("it used a presentation context that was not accepted")

    def _on_message(self, event: evt.Event) -> None:
        if isinstance(event.message, C_STORE_RQ):
            self._trim(event.message)
            self._storing = True

    @staticmethod
    def _trim(message: C_STORE_RQ) -> int:
        """Cut an instance off just past its limit, and return how many bytes are held."""
        is_picture = message.command_set.get("AffectedSOPClassUID") in PICTURE_CLASSES
        held = cast(BytesIO, message.data_set)
        if held.tell() > (limit := MAX_INSTANCE_BYTES + 1 if is_picture else HEADER_BYTES):
            held.seek(held.truncate(limit))
        return held.tell()

    def _storage_classes(self, event: evt.Event) -> dict[UID, SOPClassCommonExtendedNegotiation]:
        """Tell pynetdicom which classes go to its storage service, since it does not know the private ones."""
        items = {}
        for context in self.acceptor.supported_contexts:
            if context.abstract_syntax and _is_storage(context.abstract_syntax):
                item = items[context.abstract_syntax] = SOPClassCommonExtendedNegotiation()
                item.sop_class_uid, item.service_class_uid = context.abstract_syntax, UID(StorageServiceClass.uid)
        return items


def _fault_in_context(sop_class: UID, syntaxes: list[UID]) -> str:
    if not sop_class or not syntaxes:
        return f"no {'transfer' if sop_class else 'abstract'} syntax"
    return f"a UID of over {MAX_UID_LENGTH} characters" if len(sop_class) > MAX_UID_LENGTH else ""


def _is_storage(sop_class: UID) -> bool:
    name = sop_class.name
    return name == sop_class or ("Storage" in name and "Commitment" not in name)
