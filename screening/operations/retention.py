"""Housekeeping: closing old low-risk studies, and removing old pixels, old orders and files that no row refers to."""

import itertools
import logging
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, select, union
from sqlalchemy.orm import Session

from screening.dicom.stripping import encode_header
from screening.eye.terms import Grade
from screening.operations.first_plans import plan_older_patients
from screening.orders.expiry import remove_never_photographed
from screening.orders.missed import record_missed_attendances
from screening.pathway.changing import changing_study
from screening.pathway.loading import visits_of
from screening.pipeline.building import header_of
from screening.programme.counting import count_visits
from screening.reading.second_reading import after_first_reading
from screening.settings import ResultKind
from screening.store import removals
from screening.store.database import Store, lock_study
from screening.store.deliveries import IS_PENDING
from screening.store.history import record
from screening.store.programme_tables import SecondReading
from screening.store.quality_tables import ProgrammeStudy
from screening.store.scratch import remove_old_copies
from screening.store.tables import FILE_COLUMNS, Delivery, Photograph, Review, Study
from screening.store.terms import PhotographState, ReadingState, StudyState, now
from screening.store.work_tables import Heartbeat, Job

# Far longer than any step takes between writing a file and committing its row.
ORPHAN_GRACE = timedelta(hours=6)
# A crash leaves its orphaned file in a recent day's folder, so those folders are swept every time. The older ones are
# swept in turn, a few each hour.
RECENT_DAYS, TURNS = 7, 7 * 24
BATCH = 500
PICTURE_KINDS = (ResultKind.PHOTOGRAPH, ResultKind.SUMMARY, ResultKind.PDF, ResultKind.FHIR)

log = logging.getLogger(__name__)


def tidy(store: Store, stopping: threading.Event | None = None) -> None:
    """Do all the housekeeping that is due. Several workers may run this at the same time."""
    settings, stopping = store.settings, stopping or threading.Event()
    # Finish whatever an interrupted erasure, backup or restore left undone.
    removals.remove_files(store)
    removals.empty_journal(store)
    remove_old_copies(settings.data_dir)
    plan_older_patients(store, stopping)
    record_missed_attendances(store)
    closed = stripped = 0
    if settings.close_low_after_days is not None:
        closable = _closable(now() - timedelta(days=settings.close_low_after_days))
        closed = sum(_close(store, each, closable) for each in _studies(store, closable, stopping))
    if settings.retention_days is not None:
        expired = _expired(now() - timedelta(days=settings.retention_days))
        stripped = sum(_remove_pixels(store, each, expired) for each in _studies(store, expired, stopping))
        while not stopping.is_set() and remove_never_photographed(store, timedelta(days=settings.retention_days)):
            pass
    _count_older_studies(store, stopping)
    orphans = _remove_orphans(store)
    with store.write() as session:
        session.execute(delete(Heartbeat).where(Heartbeat.expires_at < now()))
    if closed or stripped or orphans:
        log.info("Tidied", extra={"closed": closed, "pixels_removed": stripped, "orphans": orphans})


def _count_older_studies(store: Store, stopping: threading.Event) -> None:
    """Fill in the programme's rows for the studies that were stored before an upgrade."""
    pending = select(ProgrammeStudy.study_id).where(ProgrammeStudy.month.is_(None)).limit(BATCH)
    while not stopping.is_set():
        with store.read() as session:
            study_ids = session.scalars(pending).all()
        if not study_ids:
            return
        for study_id in study_ids:
            with store.write() as session:
                count_visits(session, visits_of(session, lock_study(session, study_id).person_id))


def _closable(before: datetime) -> ColumnElement[bool]:
    low = Study.backfill.in_([False, True]) & (Study.state == StudyState.UNREAD) & (Study.rank == Grade.LOW.rank)
    # A signature that was withdrawn may have been a referral, which only a reader can do away with.
    return low & ~exists().where(Review.study_id == Study.id) & _at_rest_since(before)


def _expired(before: datetime) -> ColumnElement[bool]:
    read = Study.state.in_([StudyState.SIGNED, StudyState.CLOSED, StudyState.DECLINED, StudyState.WITHDRAWN])
    has_pixels = exists().where(Photograph.study_id == Study.id, Photograph.has_pixels)
    pending = exists().where(Delivery.study_id == Study.id, IS_PENDING) | exists().where(Job.study_id == Study.id)
    unsettled = SecondReading.state.in_([ReadingState.WAITING, ReadingState.DISPUTED])
    to_read_again = exists().where(SecondReading.study_id == Study.id, unsettled)
    return read & has_pixels & _at_rest_since(before) & ~pending & ~to_read_again & Study.second_look.is_(None)


def _at_rest_since(before: datetime) -> ColumnElement[bool]:
    undecided = Photograph.state.in_([PhotographState.WAITING, PhotographState.HELD])
    unsettled = exists().where(Photograph.study_id == Study.id, undecided | (Photograph.received_at >= before))
    return Study.due_at.is_(None) & ~unsettled


def _studies(store: Store, condition: ColumnElement[bool], stopping: threading.Event) -> Iterable[int]:
    with store.read() as session:
        found = session.scalars(select(Study.id).where(condition)).all()
    return itertools.takewhile(lambda _: not stopping.is_set(), found)


def _lock_if(session: Session, study_id: int, condition: ColumnElement[bool]) -> Study | None:
    """Lock a study, and return it if it still meets the condition."""
    study = lock_study(session, study_id)
    return study if session.scalar(select(Study.id).where(Study.id == study_id, condition)) else None


def _close(store: Store, study_id: int, closable: ColumnElement[bool]) -> bool:
    with store.write() as session, changing_study(session, study_id):
        if study := _lock_if(session, study_id, closable):
            study.state = StudyState.CLOSED
            record(session, study.id, "Closed unread, as this site lets low-risk studies be.")
            after_first_reading(session, store.settings, study)
    return study is not None


def _remove_pixels(store: Store, study_id: int, expired: ColumnElement[bool]) -> bool:
    """Remove an expired study's pictures.

    Headers stay, since a late photograph or a withdrawal still needs them for its objects.
    """
    with store.read() as session:
        kept = session.scalars(select(Photograph).filter_by(study_id=study_id, has_pixels=True)).all()
        headers = {each.id: store.files.write(encode_header(header_of(store, each))) for each in kept}
        sources = {each.id: each.file for each in kept}
    unwanted: list[str | None] = list(headers.values())
    with store.write() as session:
        study = _lock_if(session, study_id, expired)
        # An erasure may have rewritten a header meanwhile.
        if study and all(each.file == sources.get(each.id, each.file) for each in study.photographs):
            unwanted = []
            for photograph in [each for each in study.photographs if each.id in headers]:
                unwanted += [photograph.file, photograph.close_up_file]
                photograph.file, photograph.close_up_file, photograph.has_pixels = headers[photograph.id], None, False
            for result in [each for revision in study.revisions for each in revision.results]:
                if result.kind in PICTURE_KINDS:
                    unwanted.append(result.file)
                    result.file = None
            record(session, study.id, "Pixels removed at the end of the retention period.")
        removals.schedule(session, unwanted)
    removals.remove_files(store)
    return study is not None


def _remove_orphans(store: Store) -> int:
    count, old = 0, _old_files(store)
    while names := list(itertools.islice(old, BATCH)):
        with store.read() as session:
            named = set(session.scalars(union(*(select(column).where(column.in_(names)) for column in FILE_COLUMNS))))
        store.files.remove(set(names) - named)
        count += len(set(names) - named)
    return count


def _old_files(store: Store) -> Iterator[str]:
    before, days, turn = now() - ORPHAN_GRACE, store.files.days(), int(now().timestamp() // 3600) % TURNS
    for day in days[:-RECENT_DAYS][turn::TURNS] + days[-RECENT_DAYS:]:
        yield from (name for name, written_at in store.files.written_on(day) if written_at < before)
