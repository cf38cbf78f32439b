"""Bringing what is derived from a patient's studies back into line, after any change to one of them."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.pathway.follow_ups import settle_follow_ups, visits_of
from screening.programme.counting import count_visits
from screening.reading.circumstances import earlier_cdrs, only_eye_at
from screening.reading.revisions import grade_again
from screening.reading.second_reading import drop_readings
from screening.settings import Settings
from screening.store.database import lock_study
from screening.store.patient_tables import FollowUp, Patient
from screening.store.tables import Review, Revision, Study
from screening.store.terms import StudyState


def reconcile(session: Session, settings: Settings, patient: Patient) -> list[FollowUp]:
    """Settle the one-eye record, the grades that rest on other visits, the follow-ups and the counts.

    Returns the follow-ups that changed. The patient must be locked.
    """
    visits = visits_of(session, patient.id)
    said = session.scalar(
        select(Review)
        .join(Revision, Revision.review_id == Review.id)
        .where(Review.study_id.in_([study.id for study in visits]), Review.eyes.is_not(None), ~Revision.withdrawn)
        .order_by(Review.id.desc())
        .limit(1)
    )
    patient.only_eye_review_id = said.id if said and said.eyes != "both" else None
    for study in visits:
        if study.screened and not study.due_at and _is_outdated(session, study, visits):
            grade_again(session, lock_study(session, study.id))
    drop_readings(session, [study.id for study in visits if study.revision and not study.screened])
    changed = settle_follow_ups(session, settings, visits)
    count_visits(session, visits)
    return changed


def _is_outdated(session: Session, study: Study, visits: Sequence[Study]) -> bool:
    """Whether what it took from other visits has changed. A reader who signed without any is not asked again."""
    taken = study.only_eye, study.earlier
    now = only_eye_at(session, study), earlier_cdrs(visits, study)
    return any(
        was != is_now and (was or study.state is not StudyState.SIGNED) for was, is_now in zip(taken, now, strict=True)
    )
