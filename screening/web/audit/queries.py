"""Asking the audit log who saw, changed or exported what."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
from pydantic import Field
from sqlalchemy import ColumnElement, Select, Text, func, select, tuple_, type_coerce, union
from sqlalchemy.orm import Session, aliased

from screening.patients.matching import has_id
from screening.store import audit
from screening.store.access_tables import AuditedStudy, AuditEntry
from screening.store.patient_tables import Patient
from screening.store.search import folded_id
from screening.store.tables import Photograph, Revision, Study
from screening.web.fields import FormModel, Id, Line

PAGE_SIZE = 100
Day = Annotated[date, Field(gt=date(1970, 1, 1), lt=date(9999, 1, 1))]


class Question(FormModel, str_strip_whitespace=True):
    """Which entries to give. They come newest first."""

    user: Line = Field("", description="A user name, in upper or lower case.")
    patient_id: Line = Field("", description="A whole patient ID, of any issuer. An earlier ID finds its patient too.")
    person_id: Id | None = Field(None, description="The number of a patient's record, even if it has been erased.")
    study: Id | None = Field(None, description="A study's number.")
    since: Day | None = Field(None, description="The first day, in the server's time zone.")
    until: Day | None = Field(None, description="The last such day.")
    before: Id | None = Field(None, description="The last `id` of the previous page.")

    @property
    def in_words(self) -> dict[str, str]:
        """What is asked, as labels and values."""
        patient = [f"ID {self.patient_id}"] * bool(self.patient_id) + [f"record {self.person_id}"] * bool(
            self.person_id
        )
        return {
            "Patient": ", ".join(patient) or "Any",
            "Study": str(self.study or "Any"),
            "User": self.user or "Any",
            "From": str(self.since or "The first entry"),
            "To": str(self.until or "The latest entry"),
        }

    def query(self, **changes: Any) -> str:
        """Write it as a URL's query, from the first page unless `before` is given."""
        values = self.model_dump(mode="json", exclude={"before"}) | changes
        return urlencode({name: value for name, value in values.items() if value})


def entries(session: Session, question: Question, size: int = PAGE_SIZE) -> Sequence[AuditEntry]:
    query = select(AuditEntry).where(*_filters(session, question))
    return session.scalars(query.order_by(AuditEntry.at.desc(), AuditEntry.id.desc()).limit(size)).all()


def studies_asked_about(session: Session, question: Question) -> list[int] | None:
    """List the studies that the question is narrowed to, or return None if it is about any.

    An erased study has no row, but its entries remain, so it is listed too.
    """
    answers = [{question.study}] if question.study else []
    if question.patient_id:
        answers.append(_studies_of(session, _people_ever_known_as(session, question.patient_id)))
    if question.person_id and (patient := session.get(Patient, question.person_id)):
        answers.append(_studies_of(session, {patient.survivor.id}))
    elif question.person_id:
        answers.append({entry.study_id for entry in audit.erasure_of(session, question.person_id) if entry.study_id})
    return sorted(set.intersection(*answers)) if answers else None


def _records_asked_about(session: Session, question: Question) -> set[int]:
    """Return the numbers of the patient's records, including those that were merged."""
    by_id = _people_ever_known_as(session, question.patient_id) if question.patient_id else set()
    numbers = {question.person_id} if question.person_id else by_id
    found = [each.survivor for each in session.scalars(select(Patient).where(Patient.id.in_(numbers)))]
    if question.patient_id and question.person_id and by_id.isdisjoint(each.id for each in found):
        return set()
    return numbers.union(record.id for each in found for record in each.records)


def _studies_of(session: Session, person_ids: set[int]) -> set[int]:
    return set(session.scalars(select(Study.id).where(Study.person_id.in_(person_ids))))


def _people_ever_known_as(session: Session, patient_id: str) -> set[int]:
    """Find the patients with this ID, in either case: now, on a merged record, or before a correction."""
    people = {each.survivor.id for each in session.scalars(select(Patient).where(has_id(patient_id)))}
    people.update(session.scalars(select(Study.person_id).filter_by(patient_id=patient_id)))
    stored = msgspec.json.encode(patient_id).decode()
    for table, column in ((Photograph, Photograph.sent_as), (Revision, Revision.filed_as)):
        earlier = select(Study.person_id, column).join_from(table, Study)
        rows = session.execute(earlier.where(type_coerce(column, Text).icontains(stored, autoescape=True)))
        people.update(
            person for person, known in rows if known and folded_id(known.patient_id) == folded_id(patient_id)
        )
    return people


def _filters(session: Session, question: Question) -> Iterator[ColumnElement[bool]]:
    if question.user:
        # Users' names are stored in lower case. A name from the command line is the operating system's own.
        yield AuditEntry.user.in_({question.user, question.user.lower()})
    if question.since:
        yield AuditEntry.at >= datetime.combine(question.since, time.min).astimezone()
    if question.until:
        yield AuditEntry.at < datetime.combine(question.until + timedelta(days=1), time.min).astimezone()
    if question.before and (last := session.get(AuditEntry, question.before)):
        yield tuple_(AuditEntry.at, AuditEntry.id) < (last.at, last.id)
    if (studies := studies_asked_about(session, question)) is not None:
        about_them = [
            select(AuditEntry.id).where(AuditEntry.study_id.in_(studies)),
            select(AuditedStudy.entry_id).where(AuditedStudy.study_id.in_(studies)),
            _backups_of(studies),
        ]
        if not question.study:
            # A patient who has an order and no study yet is named by their record alone.
            records = _records_asked_about(session, question)
            about_them += [select(AuditEntry.id).where(audit.names_record(each)) for each in sorted(records)]
        yield AuditEntry.id.in_(union(*about_them))


def _backups_of(studies: list[int]) -> Select[int]:
    """Select the backups that may hold these studies. When an erased one came is not known, so any earlier one may."""
    first_received = select(func.min(Study.received_at)).where(Study.id.in_(studies)).scalar_subquery()
    erasure = aliased(AuditEntry)
    erased = select(func.max(erasure.at)).where(erasure.action == audit.ERASED, erasure.study_id.in_(studies))
    in_time = (AuditEntry.at >= first_received) | (AuditEntry.at <= erased.scalar_subquery())
    return select(AuditEntry.id).where(AuditEntry.action == audit.BACKED_UP, in_time)
