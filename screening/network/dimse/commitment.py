"""Storage Commitment, push model (PS3.4 J): telling a camera which of its instances are safe here."""

import logging
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from pydicom import Dataset

from screening.dicom.bounds import MALFORMED
from screening.dicom.files import items, text
from screening.dicom.recoding import PLAIN_SYNTAXES
from screening.errors import ScreeningError, UnavailableError
from screening.network import statuses
from screening.network.dimse import data_sets, upper_layer
from screening.network.dimse.requestor import associate
from screening.network.dimse.upper_layer import Command, Link
from screening.network.peer import Peer
from screening.settings import Settings

STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1", "1.2.840.10008.1.20.1.1"
REQUEST_COMMITMENT, ALL_COMMITTED, SOME_FAILED = 1, 1, 2
NO_SUCH_INSTANCE, INVALID_ARGUMENT = 0x0112, 0x0115
# A camera may start listening only once it has let go. If these tries all fail, it asks again.
SECONDS_BEFORE_EACH_TRY = (0, 1, 5, 30)
REPORTS_AT_ONCE = 4

SafeAmong = Callable[[Collection[str]], Collection[str]]
"""Gives those of some SOP Instance UIDs that are kept whole."""

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """A transaction's UID, and the SOP class of each instance that it asks about."""

    transaction: str
    classes: dict[str, str]


class Committer:
    """Answers the cameras in `commitment_cameras`: on their own association, or on a new one if they have a URL."""

    def __init__(self, settings: Settings, safe_among: SafeAmong) -> None:
        self._settings, self._safe_among = settings, safe_among
        peers = [Peer.parse(entry) for entry in settings.commitment_cameras if "://" in entry]
        self._cameras: dict[str, Peer | None] = dict.fromkeys(settings.commitment_cameras)
        self._cameras |= {peer.user: peer for peer in peers}
        self._reporters, self._stopping = ThreadPoolExecutor(REPORTS_AT_ONCE), threading.Event()

    def serves(self, ae_title: str) -> bool:
        return ae_title in self._cameras

    def answer(self, line: Link, action: Command, syntax: str, ae_title: str) -> None:
        """Respond to an N-ACTION, and then report on it."""
        request = _decode(line.read_short_data_set(action), syntax)
        understood = request and action.number(upper_layer.ACTION_TYPE) == REQUEST_COMMITMENT
        response = {
            upper_layer.OPERATION: upper_layer.N_ACTION | upper_layer.RESPONSE,
            upper_layer.ANSWERED_ID: action.number(upper_layer.MESSAGE_ID),
            upper_layer.STATUS: statuses.SUCCESS if understood else INVALID_ARGUMENT,
        }
        line.write_message(action.context_id, _about_commitment(response))
        if not (request and understood):
            log.warning("Could not read a request for storage commitment from %s", ae_title)
        elif camera := self._cameras[ae_title]:
            self._reporters.submit(self._call_back, camera, request)
        else:
            command, report = self._report(request, syntax)
            line.write_message(action.context_id, command | {upper_layer.MESSAGE_ID: 1}, report)

    def stop(self) -> None:
        self._stopping.set()
        self._reporters.shutdown(wait=False, cancel_futures=True)

    def _call_back(self, camera: Peer, request: Request) -> None:
        contexts = [(STORAGE_COMMITMENT, str(syntax)) for syntax in PLAIN_SYNTAXES]
        for seconds in SECONDS_BEFORE_EACH_TRY:
            if self._stopping.wait(seconds):
                return
            try:
                with associate(camera, contexts, self._settings, provides=(STORAGE_COMMITMENT,)) as association:
                    if not (context := next(iter(association.accepted), None)):
                        raise ScreeningError(f"{camera} does not take reports of storage commitment.")
                    association.request(context, *self._report(request, context[1]))
                return
            except ScreeningError as error:
                log.warning("Could not report on storage commitment. %s", error)

    def _report(self, request: Request, syntax: str) -> tuple[dict[int, int | str], bytes]:
        """The command and data set of an N-EVENT-REPORT (J.3.3)."""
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
        event = SOME_FAILED if "FailedSOPSequence" in report else ALL_COMMITTED
        command = _about_commitment({upper_layer.OPERATION: upper_layer.N_EVENT_REPORT, upper_layer.EVENT_TYPE: event})
        return command, data_sets.encode(report, syntax)


def _about_commitment(command: dict[int, int]) -> dict[int, int | str]:
    return {**command, upper_layer.SOP_CLASS: STORAGE_COMMITMENT, upper_layer.SOP_INSTANCE: WELL_KNOWN_INSTANCE}


def _decode(data_set: bytes, syntax: str) -> Request | None:
    try:
        asked = data_sets.decode(data_set, syntax)
        classes = {
            text(item, "ReferencedSOPInstanceUID"): text(item, "ReferencedSOPClassUID")
            for item in items(asked, "ReferencedSOPSequence")
        }
    except (*MALFORMED, RecursionError):
        return None
    transaction = text(asked, "TransactionUID")
    return Request(transaction, classes) if transaction and classes else None
