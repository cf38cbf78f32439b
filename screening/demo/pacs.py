"""A small PACS in memory, on loopback, for the demo and for tests."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from socketserver import BaseServer
from typing import Self, cast

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import build_context
from pynetdicom.transport import ThreadedAssociationServer

from screening.dicom.files import PICTURE_CLASSES
from screening.dicom.limits import MAX_PDU_BYTES
from screening.network.dimse.requestor import ECHO
from screening.network.statuses import SUCCESS

AE_TITLE = "PACS"
POLL_SECONDS = 0.02
RESULT_CLASSES = (
    uid.SegmentationStorage,
    uid.ComprehensiveSRStorage,
    uid.SecondaryCaptureImageStorage,
    uid.EncapsulatedPDFStorage,
    uid.KeyObjectSelectionDocumentStorage,
)


class _PacsServer(ThreadedAssociationServer):
    request_queue_size = 64

    def service_actions(self) -> None:
        """Do nothing. pynetdicom would collect all of the process's garbage after every sixty polls."""


class StandInPacs:
    """Keeps one copy of each instance. It can be stopped, and started again on the same port.

    To make it misbehave, set `status`, `refused_classes` or `syntaxes`, or `on_store`, which runs before each
    instance is kept and may wait, abort `event.assoc` or return a status.
    """

    def __init__(self, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        self.port = port
        self.status = SUCCESS
        self.refused_classes: set[str] = set()
        self.syntaxes = [uid.DeflatedExplicitVRLittleEndian, *uid.AllTransferSyntaxes]
        self.on_store: Callable[[evt.Event], int | None] = lambda event: None
        self.stores = 0
        self.associations = 0
        self._tls = tls
        self._server: ThreadedAssociationServer | None = None
        self._files: dict[str, bytes] = {}
        self._changed = threading.Condition()
        self._ae = AE(AE_TITLE)
        self._ae.require_called_aet = True
        self._ae.maximum_associations, self._ae.maximum_pdu_size = 64, MAX_PDU_BYTES
        self._ae.add_supported_context(ECHO[0])

    @property
    def url(self) -> str:
        return f"{'dicoms' if self._tls else 'dicom'}://{AE_TITLE}@127.0.0.1:{self.port}"

    @property
    def files(self) -> list[bytes]:
        """The stored files, in the order in which they first arrived."""
        with self._changed:
            return list(self._files.values())

    @property
    def datasets(self) -> list[Dataset]:
        return [dcmread(BytesIO(file)) for file in self.files]

    def wait_for(self, condition: Callable[[list[Dataset]], object], timeout: float = 90) -> list[Dataset]:
        with self._changed:
            if not self._changed.wait_for(lambda: condition(self.datasets), timeout):
                raise TimeoutError(f"After {timeout:g} s the stand-in PACS holds {len(self._files)} objects.")
            return self.datasets

    def start(self) -> Self:
        handlers: list[evt.EventHandlerType] = [(evt.EVT_REQUESTED, self._offer), (evt.EVT_C_STORE, self._store)]
        server = self._ae.make_server(("127.0.0.1", self.port), None, None, self._tls, handlers, _PacsServer)
        assert server.socket
        server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.port, self._server = server.server_address[1], server
        threading.Thread(target=server.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        return self

    def stop(self) -> None:
        """Stop listening, and cut every connection. pynetdicom's own abort fails on one that has said nothing yet."""
        server, self._server = self._server, None
        if server:
            BaseServer.shutdown(server)
            server.server_close()
            for association in server.active_associations:
                if association.dul.socket and (connection := association.dul.socket.socket):
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _offer(self, event: evt.Event) -> None:
        with self._changed:
            self.associations += 1
        proposed = {context.abstract_syntax for context in event.assoc.requestor.requested_contexts}
        classes = proposed & {ECHO[0], *RESULT_CLASSES, *PICTURE_CLASSES} - self.refused_classes
        event.assoc.acceptor.supported_contexts = [build_context(str(each), list(self.syntaxes)) for each in classes]

    def _store(self, event: evt.Event) -> int:
        status = self.on_store(event) or self.status
        if status == SUCCESS:
            with self._changed:
                self._files[str(cast(C_STORE, event.request).AffectedSOPInstanceUID)] = event.encoded_dataset()
                self.stores += 1
                self._changed.notify_all()
        return status
