"""The one way to change a patient's record: take the locks, record a fact, and let the pathway follow.

When a block ends, every patient who was locked in the transaction is planned again and their rows are made to agree
with the plan. So no action has rules of its own for what to open or close, and undoing one needs no code. Blocks may be
nested, and then the outermost one does this.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from screening.pathway.applying import Changes, apply_plan
from screening.pathway.reporting import schedule_report
from screening.store.database import lock_patients, lock_register, lock_study, locks_of, settings_of
from screening.store.patient_tables import Patient
from screening.store.tables import Study


@contextmanager
def changing(session: Session, person_id: int) -> Iterator[Patient]:
    """Lock one patient, and give their record as it now is."""
    with _then_planning(session):
        yield lock_patients(session, person_id)[0]


@contextmanager
def changing_study(session: Session, study_id: int) -> Iterator[Study]:
    """Lock a study and its patient, and give the study as it now is."""
    with _then_planning(session):
        yield lock_study(session, study_id)


@contextmanager
def changing_records(session: Session) -> Iterator[Changes]:
    """Allow a change to several patients, or to who is who. What followed from it is known once the block has ended."""
    with _then_planning(session) as changes:
        lock_register(session)
        yield changes


@contextmanager
def _then_planning(session: Session) -> Iterator[Changes]:
    if "changes" in session.info:
        yield session.info["changes"]
        return
    changes = session.info["changes"] = Changes()
    try:
        yield changes
        plan_those_locked(session, changes)
    finally:
        del session.info["changes"]


def plan_those_locked(session: Session, changes: Changes | None = None) -> None:
    """Plan every patient whom the transaction has locked, and queue the reports that are due."""
    locks, changes = locks_of(session), changes or Changes()
    session.flush()
    # An erased patient's rows are gone by now.
    for patient in filter(None, [session.get(Patient, each) for each in sorted(locks.patients)]):
        locks.studies |= apply_plan(session, settings_of(session), patient, changes)
    for study in filter(None, [session.get(Study, each) for each in sorted(locks.studies)]):
        schedule_report(session, study)
