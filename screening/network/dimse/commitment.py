"""Storage Commitment, push model (PS3.4 J): telling a camera which of its instances are safe here."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.dimse_messages import N_EVENT_REPORT_RSP
from pynetdicom.dimse_primitives import N_EVENT_REPORT
from pynetdicom.dsutils import encode

from screening.dicom.bounds import MALFORMED
from screening.dicom.files import items, text
from screening.dicom.recoding import PLAIN_SYNTAXES
from screening.errors import ScreeningError, UnavailableError
from screening.network import statuses
from screening.network.dimse.acceptor import Acceptor
from screening.network.dimse.requestor import accepted, associate, status_of
from screening.network.peer import Peer
from screening.settings import Settings

STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE = UID("1.2.840.10008.1.20.1"), UID("1.2.840.10008.1.20.1.1")
REQUEST_COMMITMENT, ALL_COMMITTED, SOME_FAILED = 1, 1, 2
NO_SUCH_INSTANCE, INVALID_ARGUMENT = 0x0112, 0x0115
# A camera may start listening only after it has released its association. If all these tries fail, it asks again.
SECONDS_BEFORE_EACH_TRY = (0, 1, 5, 30)
REPORTS_AT_ONCE = 4

SafeAmong = Callable[[Collection[str]], Collection[str]]
"""Gives those of some SOP Instance UIDs that are kept whole."""

log = logging.getLogger(__name__)


class CommitmentRequest(NamedTuple):
    """A transaction's UID, and the SOP class of each instance that it asks about."""

    transaction: str
    classes: dict[str, str]


def commitment_cameras(settings: Settings) -> dict[str, Peer | None]:
    """Return where each camera is called back, by its AE title. None means on the camera's own association.

    A title that is also a destination's or the archive's is called back there, since a PACS such as Orthanc does not
    wait on its own association.
    """
    urls = [*(each.url for each in settings.all_destinations), settings.archive or "", *settings.commitment_cameras]
    peers = [Peer.parse(url) for url in urls if url.strip().lower().startswith(("dicom://", "dicoms://"))]
    by_title = {peer.user: peer for peer in peers}
    titles = (Peer.parse(entry).user if "://" in entry else entry for entry in settings.commitment_cameras)
    return {title: by_title.get(title) for title in titles}


class Committer:
    """Answers the cameras in `commitment_cameras`, on a new association if it knows their address."""

    def __init__(self, settings: Settings, safe_among: SafeAmong) -> None:
        self._settings, self._safe_among = settings, safe_among
        self._cameras = commitment_cameras(settings)
        self._reporters, self._stopping = ThreadPoolExecutor(REPORTS_AT_ONCE), threading.Event()

    def serves(self, ae_title: str) -> bool:
        return ae_title in self._cameras

    @contextmanager
    def answering(self, association: Acceptor) -> Iterator[None]:
        """Answer an association's requests. When it ends, log whether the camera left without hearing a report."""
        unheard: set[int] = set()

        def note_response(event: evt.Event) -> None:
            if isinstance(event.message, N_EVENT_REPORT_RSP):
                unheard.discard(event.message.command_set.MessageIDBeingRespondedTo)

        association.bind(evt.EVT_N_ACTION, self._answer, [association, unheard])
        association.bind(evt.EVT_DIMSE_RECV, note_response)
        yield
        if unheard:
            log.warning(
                "%(title)s did not wait for its storage commitment. "
                "Name it in commitment_cameras by its URL, as dicom://%(title)s@host:port, so that it is called back",
                {"title": association.calling_title},
            )

    def stop(self) -> None:
        self._stopping.set()
        self._reporters.shutdown(wait=False, cancel_futures=True)

    def _answer(self, event: evt.Event, association: Acceptor, unheard: set[int]) -> tuple[int, None]:
        """Respond to an N-ACTION. The report follows the response."""
        if event.context.abstract_syntax != STORAGE_COMMITMENT:
            return statuses.CLASS_NOT_SUPPORTED, None
        if not (request := _read_request(event)):
            log.warning("Could not read a request for storage commitment from %s", association.calling_title)
            return INVALID_ARGUMENT, None
        if camera := self._cameras[association.calling_title]:
            association.after_response = partial(self._reporters.submit, self._call_back, camera, request)
        else:
            association.after_response = partial(self._report_here, event, association, request, unheard)
        return statuses.SUCCESS, None

    def _report_here(
        self, event: evt.Event, association: Acceptor, request: CommitmentRequest, unheard: set[int]
    ) -> None:
        """Report without waiting for the answer, as `send_n_event_report` would, since the camera may be leaving."""
        message = N_EVENT_REPORT()
        report, message.EventTypeID = self._report(request)
        message.AffectedSOPClassUID, message.AffectedSOPInstanceUID = STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE
        message.EventInformation = BytesIO(encode(report, event.context.transfer_syntax.is_implicit_VR, True) or b"")
        message.MessageID = number = next(association.message_ids)
        unheard.add(number)
        association.dimse.send_msg(message, event.context.context_id)

    def _call_back(self, camera: Peer, request: CommitmentRequest) -> None:
        contexts = [(STORAGE_COMMITMENT, str(syntax)) for syntax in PLAIN_SYNTAXES]
        for seconds in SECONDS_BEFORE_EACH_TRY:
            if self._stopping.wait(seconds):
                return
            try:
                with associate(camera, contexts, self._settings, provides=(STORAGE_COMMITMENT,)) as association:
                    if accepted(association).keys().isdisjoint(contexts):
                        raise ScreeningError(f"{camera} does not take reports of storage commitment.")
                    report, event_type = self._report(request)
                    answer = association.send_n_event_report(
                        report, event_type, STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE
                    )
                    status_of(answer[0])
                return
            except ScreeningError as error:
                log.warning("Could not report on storage commitment. %s", error)

    def _report(self, request: CommitmentRequest) -> tuple[Dataset, int]:
        """Return the data set and the event type of an N-EVENT-REPORT (J.3.3)."""
        safe: Collection[str] = ()
        reason = statuses.RESOURCE_LIMITATION
        with suppress(UnavailableError):
            safe, reason = self._safe_among(request.classes), NO_SUCH_INSTANCE
        report = Dataset()
        report.TransactionUID = request.transaction
        for instance, sop_class in request.classes.items():
            item = Dataset()
            item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class, instance
            if instance not in safe:
                item.FailureReason = reason
            sequence = report.setdefault("ReferencedSOPSequence" if instance in safe else "FailedSOPSequence", [])
            sequence.value.append(item)
        log.info("Storage commitment given for %d of %d instances", len(safe), len(request.classes))
        return report, SOME_FAILED if "FailedSOPSequence" in report else ALL_COMMITTED


def _read_request(event: evt.Event) -> CommitmentRequest | None:
    if event.action_type != REQUEST_COMMITMENT:
        return None
    try:
        asked = event.action_information
        classes = {
            text(item, "ReferencedSOPInstanceUID"): text(item, "ReferencedSOPClassUID")
            for item in items(asked, "ReferencedSOPSequence")
        }
    except (*MALFORMED, RecursionError):
        return None
    transaction = text(asked, "TransactionUID")
    return CommitmentRequest(transaction, classes) if transaction and classes else None
