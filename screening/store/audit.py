"""The log of who saw, exported or changed what. Entries name studies by number, and are never changed."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, insert, select
from sqlalchemy.orm import Session

from screening.store.access_tables import AuditedStudy, AuditEntry
from screening.store.terms import now

# No user's name has brackets.
SERVICE, UNKNOWN, HL7_FEED = "(service)", "(unknown)", "(hl7)"
VIEWED, LISTED, SAW_A_PICTURE = "viewed", "listed", "saw a picture"
REFUSED, LOCKED_OUT, BACKED_UP = "was refused", "was locked out", "backed up"
OPENED_A_RECORD, ERASED = "opened a patient's record", "erased a patient"

# Pages refresh themselves and programs try again, so the same action within this time is one entry.
ONE_ENTRY = dict.fromkeys((VIEWED, OPENED_A_RECORD, REFUSED), timedelta(minutes=1))
ONE_ENTRY[LOCKED_OUT] = timedelta(minutes=15)
ONE_LISTING = timedelta(hours=1)


class Actor(NamedTuple):
    """Who does something, and from which network address. A study's history gives their `full_name`, if any."""

    name: str
    address: str = ""
    full_name: str = ""

    def did(self, session: Session, action: str, study_id: int | None = None, detail: str = "") -> AuditEntry:
        return record(session, self.name, action, study_id, detail, self.address)


THE_SERVICE = Actor(SERVICE)


def record(
    session: Session, user: str, action: str, study_id: int | None = None, detail: str = "", address: str = ""
) -> AuditEntry:
    entry = AuditEntry(user=user, action=action, study_id=study_id, detail=detail, address=address)
    session.add(entry)
    session.flush()
    return entry


def cover(session: Session, entry: AuditEntry, study_ids: Collection[int]) -> None:
    """Link an entry to the studies that its list or export held, so that each study's own log shows it."""
    if study_ids:
        session.execute(insert(AuditedStudy), [{"study_id": each, "entry_id": entry.id} for each in set(study_ids)])


def is_repeat(session: Session, actor: Actor, action: str, study_id: int | None = None, detail: str = "") -> bool:
    """Return whether the same entry was written a moment ago."""
    if action not in ONE_ENTRY:
        return False
    same = select(AuditEntry.study_id).filter_by(user=actor.name, address=actor.address, action=action, detail=detail)
    return study_id in session.scalars(same.where(AuditEntry.at > _lately(ONE_ENTRY[action]))).all()


def not_listed_lately(session: Session, actor: Actor, study_ids: Collection[int]) -> list[int]:
    """Return those of the studies that no list or thumbnail has shown this actor within the hour."""
    recent = (AuditEntry.user == actor.name, AuditEntry.at > _lately(ONE_LISTING), AuditEntry.address == actor.address)
    listings = select(AuditEntry.id).where(*recent, AuditEntry.action.in_([LISTED, SAW_A_PICTURE]))
    seen = select(AuditedStudy.study_id).where(
        AuditedStudy.study_id.in_(study_ids), AuditedStudy.entry_id.in_(listings)
    )
    return sorted(set(study_ids).difference(session.scalars(seen)))


def name_records(*person_ids: int) -> str:
    """Write the detail of an entry about patients' records."""
    return f"Record{'s' if person_ids[1:] else ''} {', '.join(map(str, person_ids))}"


def names_record(person_id: int) -> ColumnElement[bool]:
    """Match the entries whose detail, as `name_records` wrote it, names this record."""
    return AuditEntry.detail.startswith("Record") & (AuditEntry.detail + ",").contains(f" {person_id},")


def erasure_of(session: Session, person_id: int) -> list[AuditEntry]:
    """Return the entries that a record's erasure wrote, one for each study. There are none unless it was erased."""
    return list(session.scalars(select(AuditEntry).where(AuditEntry.action == ERASED, names_record(person_id))))


def _lately(span: timedelta) -> datetime:
    """Return when the span began, or midnight if that is later, so that each day's log is complete by itself."""
    moment = now().astimezone()
    return max(moment - span, moment.replace(hour=0, minute=0, second=0, microsecond=0))
