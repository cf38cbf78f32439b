"""Finding old studies in an archive and fetching their photographs: by C-FIND and C-MOVE, or QIDO-RS and WADO-RS."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus
from typing import Any, Protocol
from urllib.parse import quote

import httpx2
from pydicom import Dataset, uid

from screening.dicom.bounds import MALFORMED, UnreadableError
from screening.dicom.files import text
from screening.dicom.header import Demographics
from screening.dicom.instance import parse_date, parse_time
from screening.errors import ScreeningError, UnavailableError
from screening.network import http
from screening.network.dicomweb import client as dicomweb
from screening.network.dicomweb import multipart
from screening.network.dimse.association import GuardedAssociation
from screening.network.dimse.requestor import accepted, associate, status_of
from screening.network.peer import Peer
from screening.network.statuses import SUCCESS
from screening.settings import Settings

FIND = "1.2.840.10008.5.1.4.1.2.2.1", uid.ImplicitVRLittleEndian
MOVE = "1.2.840.10008.5.1.4.1.2.2.2", uid.ImplicitVRLittleEndian
LOW_PRIORITY = 2
DESTINATION_UNKNOWN = 0xA801
STUDY_UID, SERIES_UID, MODALITY, PATIENT_ID, BIRTH_DATE = "0020000D", "0020000E", "00080060", "00100020", "00100030"
MINUTES_A_DAY = 24 * 60
PAGE_SIZE = 100
# Some archives cut an answer to C-FIND short without saying so. If an answer is this long, each half of its range of
# times is asked for separately.
SUSPICIOUS_COUNT = 50
# An archive may have to bring a study back from tape.
MOVE_PATIENCE = 10
# What to wait before each further try at an archive that is busy, unless it says how long.
BUSY_SECONDS = (1, 2, 5, 10, 30, 60, 60, 60)


class FetchError(ScreeningError):
    """One study could not be fetched whole. Others may be."""


class Archive(Protocol):
    """An archive that can be searched and fetched from. Studies and series are named by their UIDs."""

    def find_studies(self, day: date, modality: str) -> dict[str, Demographics]:
        """Give each study's patient, by ID and birth date alone."""

    def find_series(self, study_uid: str, modalities: Collection[str]) -> set[str]: ...

    def fetch(self, study_uid: str, series: Collection[str]) -> None: ...


@contextmanager
def open_archive(
    peer: Peer, settings: Settings, on_file: Callable[[bytes], object], wait: Callable[[float], object] | None = None
) -> Iterator[Archive]:
    """Connect to an archive. Files from WADO-RS go to `on_file`, and files from C-MOVE go to the listener.

    If the archive is busy, `wait` is called with the seconds to pause, and the request is made again. With no `wait`, a
    busy archive counts as unavailable.
    """
    if peer.speaks_dimse:
        yield DimseArchive(peer, settings)
    else:
        with dicomweb.connect(peer, settings) as client:
            yield WebArchive(peer, client, on_file, wait)


@dataclass(frozen=True)
class DimseArchive:
    """An archive by Study Root C-FIND and C-MOVE (PS3.4 C.6.2). Each call has its own association."""

    peer: Peer
    settings: Settings

    def find_studies(self, day: date, modality: str) -> dict[str, Demographics]:
        with self._associate() as association:
            return self._find_between(association, day, modality, 0, MINUTES_A_DAY - 1, narrowed=False)

    def find_series(self, study_uid: str, modalities: Collection[str]) -> set[str]:
        with self._associate() as association:
            query = _query("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="", Modality="")
            answers, complete = self._find(association, query)
        if not complete:
            raise FetchError(f"{self.peer} did not list the study's series.")
        return {text(each, "SeriesInstanceUID") for each in answers if text(each, "Modality") in modalities} - {""}

    def fetch(self, study_uid: str, series: Collection[str]) -> None:
        with self._associate() as association:
            association.wait_at_most(MOVE_PATIENCE * self.settings.send_timeout_seconds)
            for series_uid in series:
                self._move(association, _query("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid))

    @contextmanager
    def _associate(self) -> Iterator[GuardedAssociation]:
        with associate(self.peer, [FIND, MOVE], self.settings) as association:
            if not {FIND, MOVE} <= accepted(association).keys():
                raise ScreeningError(
                    f"{self.peer} does not offer Study Root C-FIND and C-MOVE to {self.settings.ae_title}. "
                    "Allow it to query and retrieve, or set archive to the AE title that does."
                )
            yield association

    def _find_between(
        self, association: GuardedAssociation, day: date, modality: str, first: int, last: int, narrowed: bool = True
    ) -> dict[str, Demographics]:
        """Find the studies from minute `first` to minute `last`. The query names no time unless it is `narrowed`."""
        span = f"{_start_of(first)}-{last // 60:02}{last % 60:02}59.999999" if narrowed else ""
        keys = {"StudyDate": f"{day:%Y%m%d}", "StudyTime": span, "ModalitiesInStudy": modality, "StudyInstanceUID": ""}
        answers, complete = self._find(association, _query("STUDY", **keys, PatientID="", PatientBirthDate=""))
        found = {
            study_uid: Demographics(text(each, "PatientID"), birth_date=parse_date(text(each, "PatientBirthDate")))
            for each in answers
            if (study_uid := text(each, "StudyInstanceUID"))
        }
        if complete and len(found) < SUSPICIOUS_COUNT:
            return found
        minutes = {_minute(text(answer, "StudyTime")) for answer in answers} - {None}
        ignores_time = not minutes or any(minute not in range(first, last + 1) for minute in minutes)
        if first == last or ignores_time:
            if not complete:
                raise ScreeningError(f"{self.peer} did not list all the studies of {day}. Raise its limit on C-FIND.")
            return found
        middle = (first + last) // 2
        for half in ((first, middle), (middle + 1, last)):
            found |= self._find_between(association, day, modality, *half)
        return found

    def _find(self, association: GuardedAssociation, query: Dataset) -> tuple[list[Dataset], bool]:
        """Return the answers, and whether the archive says that they are all."""
        *pending, (final, _) = association.send_c_find(query, FIND[0], next(association.message_ids), LOW_PRIORITY)
        if "Status" not in final and (association.error or association.acse.is_aborted()):
            raise UnavailableError(
                f"{self.peer} broke off a query. Check that it allows {self.settings.ae_title} to query and retrieve."
            )
        answers = [answer for _, answer in pending if answer is not None]
        if len(answers) < len(pending):
            raise UnavailableError(f"{self.peer} cannot be understood: an answer to a query is malformed.")
        return answers, status_of(final) == SUCCESS

    def _move(self, association: GuardedAssociation, series: Dataset) -> None:
        number = next(association.message_ids)
        *_, (final, _) = association.send_c_move(series, self.settings.ae_title, MOVE[0], number, LOW_PRIORITY)
        status = status_of(final)
        cure = f"It must know {self.settings.ae_title} at the listener's address and port, and be in allowed_senders."
        if status == DESTINATION_UNKNOWN:
            raise ScreeningError(f"{self.peer} does not know where to send. {cure}")
        if status != SUCCESS or final.get("NumberOfFailedSuboperations"):
            raise FetchError(f"{self.peer} did not send the whole study (status {status:04X}). {cure}")


@dataclass(frozen=True)
class WebArchive:
    """An archive by QIDO-RS and WADO-RS (PS3.18 10.6 and 10.4)."""

    peer: Peer
    client: httpx2.Client
    on_file: Callable[[bytes], object]
    wait: Callable[[float], object] | None

    def find_studies(self, day: date, modality: str) -> dict[str, Demographics]:
        found = self._search("studies", STUDY_UID, StudyDate=f"{day:%Y%m%d}", ModalitiesInStudy=modality)
        return {
            study_uid: Demographics(_first(each, PATIENT_ID).strip(), birth_date=parse_date(_first(each, BIRTH_DATE)))
            for study_uid, each in found.items()
        }

    def find_series(self, study_uid: str, modalities: Collection[str]) -> set[str]:
        found = self._search(f"studies/{_segment(study_uid)}/series", SERIES_UID)
        return {series_uid for series_uid, attributes in found.items() if _first(attributes, MODALITY) in modalities}

    def fetch(self, study_uid: str, series: Collection[str]) -> None:
        for series_uid in series:
            self._retrieve(f"studies/{_segment(study_uid)}/series/{_segment(series_uid)}")

    @contextmanager
    def _get(self, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """Stream the answer to a GET, waiting for as long as a busy archive asks."""
        for seconds in (*BUSY_SECONDS, None):
            with self.client.stream("GET", path, **options) as response:
                if response.status_code not in http.BUSY:
                    yield response
                    return
            if not (self.wait and seconds):
                raise UnavailableError(f"{self.peer} is too busy (HTTP {response.status_code}).")
            self.wait(http.retry_after(response) or seconds)

    def _search(self, path: str, key: str, **filters: str) -> dict[str, Any]:
        """Page through a search until a page has nothing new, because a server may send a short page and have more."""
        found: dict[str, Any] = {}
        offset = 0
        while True:
            with self._get(path, params={**filters, "limit": PAGE_SIZE, "offset": offset}) as response:
                response.read()
            if fault := http.explain(response, self.peer):
                raise UnavailableError(fault) if key == STUDY_UID else FetchError(fault)
            try:
                page = response.json() if response.status_code != HTTPStatus.NO_CONTENT and response.content else []
                fresh = {name: each for each in page if (name := _first(each, key)) and name not in found}
            except MALFORMED as error:
                raise ScreeningError(f"{self.peer} does not answer a search in DICOM JSON.") from error
            # PS3.18 8.3.4.4: a server that caps its answer says so in a Warning header.
            capped = len(page) == PAGE_SIZE or "additional results" in response.headers.get("Warning", "")
            if page and not fresh and capped:
                raise ScreeningError(f"{self.peer} gives the same page whatever the offset. Use its dicom:// URL.")
            if not fresh:
                return found
            found |= fresh
            offset += len(page)

    def _retrieve(self, path: str) -> None:
        with self._get(path, headers={"Accept": f"{multipart.DICOM_PARTS}; transfer-syntax=*"}) as reply:
            if fault := http.explain(reply, self.peer):
                raise FetchError(fault)
            if not (boundary := multipart.boundary_of(reply.headers.get("Content-Type", ""))):
                raise FetchError(f"{self.peer} did not answer with DICOM files.")
            faults = ["It has only part of the series."] * (reply.status_code == HTTPStatus.PARTIAL_CONTENT)
            try:
                for file in multipart.split(boundary, reply.iter_bytes()):
                    try:
                        self.on_file(file)
                    except UnreadableError as error:
                        faults.append(str(error))
            except UnreadableError as error:
                faults.append(str(error))
        if faults:
            raise FetchError(f"{self.peer} did not send the whole study. {faults[0]}")


def _query(level: str, **keys: str) -> Dataset:
    query = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        setattr(query, keyword, value)
    return query


def _start_of(minute: int) -> str:
    """Write a range's start in its shortest form. Orthanc compares times as text, so to it 1200 is before 120000."""
    return f"{minute // 60:02}{minute % 60:02}" if minute % 60 else f"{minute // 60:02}"


def _minute(time: str) -> int | None:
    return (parsed := parse_time(time)).hour * 60 + parsed.minute if time else None


def _first(attributes: dict[str, Any], tag: str) -> str:
    return str((attributes.get(tag, {}).get("Value") or [""])[0])


def _segment(name: str) -> str:
    if not name.strip("."):
        raise FetchError("The archive lists a UID that is not one.")
    return quote(name, safe="")
