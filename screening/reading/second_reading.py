"""Checking the readers: a sample is read again, masked, and a third reader settles a disagreement by signing."""

import hashlib

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from screening.errors import StaleError
from screening.eye.terms import Grade
from screening.pathway.changing import changing_study
from screening.reading.deciding import check_grade
from screening.settings import Settings
from screening.store.history import record
from screening.store.programme_tables import SecondReading
from screening.store.tables import Review, Study
from screening.store.terms import ReadingState, StudyState, now


def is_sampled(study_uid: str, grade: Grade, settings: Settings) -> bool:
    """Return whether a study gets a second reading.

    The draw comes from its UID, so signing again does not change it.
    """
    chance = int.from_bytes(hashlib.sha256(study_uid.encode()).digest()[:4]) / 2**32
    return grade in settings.second_read_grades or (grade is Grade.LOW and chance < settings.second_read_share)


def reading_of(session: Session, study: Study) -> SecondReading | None:
    return session.scalar(select(SecondReading).filter_by(study_id=study.id))


def after_first_reading(session: Session, settings: Settings, study: Study, user_id: int | None = None) -> None:
    """Sample a locked study that was just signed or closed unread, or let its signature settle a disagreement."""
    reading = reading_of(session, study)
    if reading is None and study.grade and is_sampled(study.uid, study.grade, settings.at(study.site)):
        session.add(SecondReading(study_id=study.id))
    if reading is None or reading.state is not ReadingState.DISPUTED or study.state is not StudyState.SIGNED:
        return
    # One of the two readers can settle it only by signing the other's grade.
    others_grade = {reading.first_user_id: reading.grade, reading.user_id: reading.first_grade}
    if others_grade.get(user_id, study.grade) is study.grade:
        reading.state = ReadingState.SETTLED
        record(session, study.id, "That signature settles the disagreement with the second reader.")


def awaits(user_id: int) -> ColumnElement[bool]:
    """Select, in a join with their studies, the second readings that this user can do: none that they signed."""
    signed = exists().where(Review.study_id == Study.id, Review.user_id == user_id)
    at_rest = Study.state.in_([StudyState.SIGNED, StudyState.CLOSED])
    return (SecondReading.state == ReadingState.WAITING) & at_rest & ~signed


def left_to_a_third(user_id: int) -> ColumnElement[bool]:
    """Select the studies that are on the worklist only for a disagreement in which this user is one of the readers."""
    party = (SecondReading.user_id == user_id) | (SecondReading.first_user_id == user_id)
    disputed = exists().where(SecondReading.study_id == Study.id, SecondReading.state == ReadingState.DISPUTED, party)
    return (Study.state != StudyState.UNREAD) & Study.second_look.is_(None) & disputed


def read_again(
    session: Session, reading_id: int, revision: int, grade: Grade, note: str, user_id: int, reader: str
) -> SecondReading:
    """Record a second reader's grade for the revision that they were shown, by its id. It is never changed."""
    with changing_study(session, session.get_one(SecondReading, reading_id).study_id) as study:
        reading = session.get_one(SecondReading, reading_id, populate_existing=True)
        if (reading.user_id, reading.grade) == (user_id, grade):
            return reading
        check_grade(grade)
        mine = select(SecondReading.id).join(Study).where(SecondReading.id == reading_id, awaits(user_id))
        if study.revisions[-1].id != revision or not session.scalar(mine):
            raise StaleError("This study has changed or been read again since you opened it, or you signed it.")
        first = study.revisions[-1].review
        reading.user_id, reading.reader, reading.read_at, reading.grade, reading.note = (
            user_id,
            reader,
            now(),
            grade,
            note,
        )
        reading.first_grade, reading.first_user_id = study.grade, first.user_id if first else None
        reading.state = ReadingState.AGREED if grade is study.grade else ReadingState.DISPUTED
        outcome = "which agrees" if grade is study.grade else "so a third reader must decide"
        record(session, study.id, f"Read again, masked, as {grade.label.lower()}, {outcome}.", reader)
        return reading
