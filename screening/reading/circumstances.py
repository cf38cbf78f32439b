"""What the record knows of a study besides its photographs."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.eye.progression import EarlierCdr, baselines
from screening.eye.study import Circumstances, age_on
from screening.eye.terms import Eye, Grade
from screening.pathway.follow_ups import visits_of
from screening.patients.collisions import held_against
from screening.store.tables import Finding, Photograph, Review, Revision, Study
from screening.store.terms import PhotographState


def circumstances_of(session: Session, study: Study) -> Circumstances:
    born = study.birth_date or study.patient.birth_date
    return Circumstances(
        only_eye=only_eye_at(session, study),
        held=bool(held_against(session, study)),
        age=age_on(study.taken_at.date(), born) if born else None,
        earlier=earlier_cdrs(visits_of(session, study.person_id), study),
        examination=study.examination,
        misfiled_as=misfiled_as(session, [each for each in study.photographs if each.counts and each.file]),
    )


def misfiled_as(session: Session, pictures: Collection[Photograph]) -> Grade | None:
    """Find whether a reader's last word on one of these pictures, before a withdrawal, was high or suspect."""
    withdrawn = select(Photograph.id).filter_by(state=PhotographState.WITHDRAWN)
    withdrawn = withdrawn.where(Photograph.fingerprint.in_({each.fingerprint for each in pictures}))
    signed = select(Finding.photograph_id, Revision.grade).select_from(Revision).join(Revision.findings)
    signed = signed.where(Finding.photograph_id.in_(withdrawn), Revision.review_id.is_not(None)).order_by(Revision.id)
    last = {row.photograph_id: row.grade for row in session.connection().execute(signed)}.values()
    said = {*last, *(each.misfiled_as for each in pictures)}
    return next((grade for grade in (Grade.HIGH, Grade.SUSPECT) if grade in said), None)


def only_eye_at(session: Session, study: Study) -> Eye | None:
    """Give the one eye that the patient is recorded as having. The record says nothing of visits before its own."""
    if study.patient.only_eye_review_id is None:
        return None
    review = session.get_one(Review, study.patient.only_eye_review_id)
    return Eye(str(review.eyes)) if review.study.taken_at.date() <= study.taken_at.date() else None


def earlier_cdrs(visits: Sequence[Study], study: Study) -> tuple[EarlierCdr, ...]:
    """Give the measures that a study's are compared with, from its patient's visits on earlier days."""
    measured = [
        EarlierCdr(eye, visit.taken_at.date(), cdr, photograph)
        for visit in visits
        for eye, cdr, photograph in (
            (Eye.RIGHT, visit.right_cdr, visit.right_photograph_id),
            (Eye.LEFT, visit.left_cdr, visit.left_photograph_id),
        )
        if cdr is not None and photograph and visit.taken_at.date() < study.taken_at.date()
    ]
    return baselines(measured)
