"""The listener: C-ECHO, C-STORE, storage commitment and the modality worklist. It knows nothing of the record."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Generic, Self, TypeVar

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.pdu_primitives import A_RELEASE

from screening.dicom.instance import Instance, read_instance
from screening.errors import ScreeningError, UnavailableError
from screening.network import statuses, tls
from screening.network.address import explain_bind_failure, listening_address
from screening.network.admission import AllowedSender
from screening.network.dimse.acceptor import LARGE_AT_ONCE, Acceptor
from screening.network.dimse.association import has_input
from screening.network.dimse.commitment import STORAGE_COMMITMENT, Committer, SafeAmong
from screening.network.server import Server
from screening.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

OnWorklist = Callable[[Dataset, str, str], Iterable[Dataset]]
"""Gives the answers to a modality worklist query from an AE title, which may be empty, at an address."""

MODALITY_WORKLIST = "1.2.840.10008.5.1.4.31"
# The result, source and reason of a rejection (PS3.8 9.3.4).
UNKNOWN_SENDER, TOO_BUSY = (1, 1, 3), (2, 3, 2)
# Connections past max_associations that stay long enough to be told to try again.
SPARE_CONNECTIONS = 64
PROPOSAL_SECONDS = 10


class Listener(Generic[T]):
    """Serves associations, a thread for each.

    An instance is acknowledged when `on_instance(instance, calling AE title)` returns. `on_release` gets what that
    returned in an association that ends in good order.
    """

    def __init__(
        self,
        settings: Settings,
        on_instance: Callable[[Instance, str], T],
        on_release: Callable[[list[T]], object],
        safe_among: SafeAmong = lambda uids: (),
        on_worklist: OnWorklist | None = None,
    ) -> None:
        self._settings = settings
        self._on_instance, self._on_release, self._on_worklist = on_instance, on_release, on_worklist
        self._allowed = [AllowedSender.parse(entry) for entry in settings.allowed_senders]
        self._committer = Committer(settings, safe_among)
        self._tls = tls.server_context(settings) if settings.dicom_tls else None
        self._family, self._address = listening_address(settings)
        self._associations = threading.Semaphore(settings.max_associations)
        self._large = threading.Semaphore(LARGE_AT_ONCE)
        self._server: Server | None = None

    @property
    def port(self) -> int:
        return int(self._server.server_address[1]) if self._server else self._settings.dicom_port

    def start(self) -> Self:
        try:
            capacity = self._settings.max_associations + SPARE_CONNECTIONS
            self._server = Server(self._family, self._address, capacity, self._serve, self._tls)
        except OSError as error:
            raise ScreeningError(explain_bind_failure(error, self._settings)) from error
        self._server.start()
        return self

    def stop(self) -> None:
        """Stop listening. Associations get a moment to end, and an instance that is arriving is stored and answered."""
        self._committer.stop()
        if self._server:
            self._server.drain()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _serve(self, connection: socket.socket, address: str) -> None:
        seconds = min(PROPOSAL_SECONDS, self._settings.idle_seconds)
        # pynetdicom polls, so it is not given a connection that has said nothing.
        if not has_input(connection, seconds):
            return
        with closing(Acceptor(connection, self._settings.ae_title, self._large)) as association, ExitStack() as held:
            association.wait_at_most(seconds)
            association.bind(evt.EVT_REQUESTED, self._admit, [association, address, held])
            association.run()
        if association.fault:
            log.warning("Dropped the connection from %s: %s", address, association.fault)
        elif isinstance(association.error, ssl.SSLError):
            raise association.error

    def _admit(self, event: evt.Event, association: Acceptor, address: str, held: ExitStack) -> None:
        """Reject the association, or set it up. `held` is closed when it ends."""
        title = association.calling_title
        if self._allowed and not any(allowed.admits(title, address) for allowed in self._allowed):
            log.warning("Turned away %s@%s, which is not in allowed_senders", title, address)
            association.reject(*UNKNOWN_SENDER)
            return
        if not self._associations.acquire(blocking=False):
            log.warning("Asked %s to try again: max_associations are open", title)
            association.reject(*TOO_BUSY)
            return
        held.callback(self._associations.release)
        association.wait_at_most(self._settings.idle_seconds)
        sender, results, services = title or address, list[T](), list[str]()
        association.bind(evt.EVT_C_STORE, self._store, [sender, results])
        association.bind(evt.EVT_ACSE_RECV, self._note_release, [sender, results, held])
        if self._committer.serves(title):
            services.append(STORAGE_COMMITMENT)
            held.enter_context(self._committer.answering(association))
        if self._on_worklist:
            services.append(MODALITY_WORKLIST)
            association.bind(evt.EVT_C_FIND, _answer_worklist, [self._on_worklist, title, address])
        association.offer(services)

    def _store(self, event: evt.Event, sender: str, results: list[T]) -> Dataset:
        def store() -> T:
            return self._on_instance(read_instance(event.encoded_dataset()), sender)

        return _status(*statuses.attempt_store(store, results, sender))

    def _note_release(self, event: evt.Event, sender: str, results: list[T], held: ExitStack) -> None:
        """Act on a release before it is answered, so that the sender can at once open another association."""
        if isinstance(event.primitive, A_RELEASE):  # type: ignore[attr-defined]
            try:
                self._on_release(results)
            except Exception:
                log.exception("Could not note that %s released; its studies wait out their quiet period", sender)
            held.close()


def _answer_worklist(
    event: evt.Event, on_worklist: OnWorklist, title: str, address: str
) -> Iterator[tuple[int | Dataset, Dataset | None]]:
    """Answer a C-FIND (PS3.4 K.4.1)."""
    sender = title or address
    if event.context.abstract_syntax != MODALITY_WORKLIST:
        yield statuses.CLASS_NOT_SUPPORTED, None
        return
    try:
        for answer in on_worklist(event.identifier, title, address):
            if event.is_cancelled:
                yield statuses.CANCELLED, None
                return
            yield statuses.PENDING, answer
    except ScreeningError as error:
        log.warning("Could not answer a worklist query from %s: %s", sender, error)
        away = isinstance(error, UnavailableError)
        yield statuses.OUT_OF_RESOURCES if away else _status(statuses.IDENTIFIER_MISMATCH, str(error)), None
    except Exception:
        log.exception("Could not answer a worklist query from %s", sender)
        yield statuses.CANNOT_UNDERSTAND, None


def _status(code: int, comment: str) -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment.encode("ascii", "replace").decode().replace("\\", "/")[:64]
    return status
