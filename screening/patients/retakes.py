"""Finding the visit that a retake belongs to, when its camera sends it as a study of its own."""

from datetime import datetime, timedelta

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.patients.identity import contradictions, same_id
from screening.store.patient_tables import Patient
from screening.store.tables import Study
from screening.store.terms import StudyState, now

# Long enough to dilate the pupils and try again.
LONGEST_VISIT = timedelta(hours=2)
# A camera whose clock starts afresh each morning gives visits on different days nearly the same time.
ARRIVES_WITHIN = timedelta(hours=12)

# A sender waits on this, so it is built once.
_RECENT = (
    select(Study)
    .where(Study.person_id == bindparam("person_id"), Study.received_at > bindparam("since"))
    .order_by(Study.id.desc())
)


def is_one_visit(first: Demographics, first_at: datetime, second: Demographics, second_at: datetime) -> bool:
    """Return whether two studies of one patient, with these demographics and camera times, are one visit.

    They must say who the patient is and agree in everything, since strangers may share a placeholder ID, and each
    order needs its own result. A study with the very same time was exported again, and is no retake.
    """
    says_who = all(each.patient_name or each.birth_date for each in (first, second))
    agree = same_id(first, second) and not set(contradictions(first, second)) - {"patient_id"}
    return says_who and agree and timedelta(0) < abs(second_at - first_at) <= LONGEST_VISIT


def visit_in_progress(
    session: Session, patient: Patient, site: str, demographics: Demographics, taken_at: datetime, *, backfill: bool
) -> Study | None:
    """Find the patient's study at this site that a new one continues."""
    for study in session.scalars(_RECENT, {"person_id": patient.id, "since": now() - ARRIVES_WITHIN}):
        stands = study.state not in (StudyState.HELD, StudyState.WITHDRAWN)
        comparable = stands and (study.site, study.backfill) == (site, backfill)
        if comparable and is_one_visit(study.demographics, study.wrong_time or study.taken_at, demographics, taken_at):
            return study
    return None
