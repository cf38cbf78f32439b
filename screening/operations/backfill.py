"""Screening old studies from the archive. The `backfills` table remembers what is done, so a run can be resumed."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, exists, func, select, update

from screening.dicom.header import Demographics
from screening.dicom.instance import read_instance
from screening.errors import ScreeningError
from screening.network.peer import Peer
from screening.network.query_retrieve import Archive, FetchError, open_archive
from screening.pipeline.receive import Receipt, receive, release
from screening.settings import Settings
from screening.store.database import Store, upsert
from screening.store.peer_tables import Erased
from screening.store.tables import Backfill, Photograph, Study
from screening.store.terms import Step, now
from screening.store.work_tables import Job

# Fetching pauses while this many photographs await analysis, and stops unless this much spare disk is left for live
# work.
MOST_WAITING = 200
SPARE_MEGABYTES = 2000
PAUSE_SECONDS = 1


class Fetched(StrEnum):
    NOW = "fetched"
    BEFORE = "here already"
    NOTHING = "without photographs"


class Fetcher:
    """Finds the archive's studies of some modalities, and has their photographs received."""

    def __init__(self, store: Store, archive: Archive, modalities: Collection[str], receipts: list[Receipt]) -> None:
        self.store, self._archive, self._modalities, self._receipts = store, archive, modalities, receipts
        self._listed: dict[str, tuple[Demographics, date]] = {}

    def studies_of(self, day: date) -> list[str]:
        """List the day's studies, leaving out those of patients who have been erased since."""
        found: dict[str, tuple[Demographics, date]] = {}
        for modality in self._modalities:
            found |= {uid: (patient, day) for uid, patient in self._archive.find_studies(day, modality).items()}
        self._listed |= found
        return sorted(uid for uid in found if not self._is_erased(uid))

    def series_of(self, study_uid: str) -> set[str]:
        """List the series to fetch. A backfill can take days, in which the patient may have been erased."""
        return set() if self._is_erased(study_uid) else self._archive.find_series(study_uid, self._modalities)

    def fetch(self, study_uid: str, series: Collection[str]) -> None:
        """Fetch a study's series. Raises FetchError if they did not come whole."""
        self._receipts.clear()
        self._archive.fetch(study_uid, series)
        release(self.store, self._receipts)
        with self.store.read() as session:
            if not session.scalar(select(_is_received(study_uid))):
                raise FetchError(
                    "The archive says that it sent the study, but no photograph of it arrived. Either it holds none "
                    f"(only a video, say), or the archive has another address for {self.store.settings.ae_title}."
                )

    def _is_erased(self, study_uid: str) -> bool:
        with self.store.read() as session:
            return study_uid in self._listed and Erased.covers(session, study_uid, *self._listed[study_uid])


class Backfiller:
    """Fetches old studies, to wait behind live work."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._store, self._fetcher, self.studies_of = fetcher.store, fetcher, fetcher.studies_of

    def is_here(self, study_uid: str) -> bool:
        """Return whether the study arrived as live work, or has been fetched completely."""
        with self._store.read() as session:
            if asked := session.get(Backfill, study_uid):
                return asked.fetched_at is not None
            return bool(session.scalar(select(_is_received(study_uid))))

    def fetch(self, study_uid: str, send_results: bool, on_wait: Callable[[], object] = lambda: None) -> Fetched:
        """Fetch a study unless it is here. Raises FetchError if it did not come whole, for the next run to retry."""
        if self.is_here(study_uid):
            return Fetched.BEFORE
        self._wait_for_room(on_wait)
        series = self._fetcher.series_of(study_uid)
        if not series:
            return Fetched.NOTHING
        with self._store.write() as session:
            asked = upsert(session, Backfill).values(study_uid=study_uid, send_results=send_results)
            session.execute(asked.on_conflict_do_nothing())
        self._fetcher.fetch(study_uid, series)
        with self._store.write() as session:
            session.execute(update(Backfill).where(Backfill.study_uid == study_uid).values(fetched_at=now()))
        return Fetched.NOW

    def _wait_for_room(self, on_wait: Callable[[], object]) -> None:
        free = self._store.files.free_megabytes()
        if free < self._store.settings.min_free_megabytes + SPARE_MEGABYTES:
            raise ScreeningError(f"Only {free:,.0f} MB of the disk are free, which live work needs. Make room.")
        while self._waiting() >= MOST_WAITING:
            on_wait()
            time.sleep(PAUSE_SECONDS)

    def _waiting(self) -> int:
        with self._store.read() as session:
            return session.scalar(select(func.count()).where(Job.lane == Step.ANALYSE, Job.background)) or 0


@contextmanager
def backfilling(store: Store, modalities: Collection[str]) -> Iterator[Backfiller]:
    with fetching(store, modalities, time.sleep) as fetcher:
        yield Backfiller(fetcher)


@contextmanager
def fetching(store: Store, modalities: Collection[str], wait: Callable[[float], object]) -> Iterator[Fetcher]:
    """Connect to the archive. If it is busy, `wait` is called with the number of seconds to pause."""
    peer, receipts = archive_of(store.settings), list[Receipt]()

    def keep(file: bytes) -> None:
        receipts.append(receive(store, read_instance(file), "the archive"))

    with open_archive(peer, store.settings, keep, wait) as archive:
        yield Fetcher(store, archive, modalities, receipts)


def archive_of(settings: Settings) -> Peer:
    if not (url := settings.archive or settings.pacs):
        raise ScreeningError("No archive is set. Set SCREENING_ARCHIVE, or SCREENING_PACS, to its URL.")
    return Peer.parse(url, settings.archive_token, settings.archive_token_url, settings.archive_token_scope)


def days(first: date, last: date) -> list[date]:
    """List the days of a range, newest first, because a recent photograph says the most about a patient today."""
    return [last - timedelta(days=back) for back in range((last - first).days + 1)]


def _is_received(study_uid: str) -> ColumnElement[bool]:
    return exists().where(Study.uid == study_uid) | exists().where(Photograph.study_uid == study_uid)
