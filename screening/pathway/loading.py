"""Reading a patient's history from the database, in the same few queries however many visits they have."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Text, bindparam, cast, exists, select
from sqlalchemy.orm import Session, aliased

from screening.eye.clinical import Examination
from screening.eye.terms import Eye, Grade
from screening.pathway.history import (
    Arrangement,
    Departure,
    History,
    OneEye,
    Opinion,
    SecondOpinion,
    Visit,
    visit_order,
)
from screening.pathway.recommending import for_grade, step_of
from screening.store.patient_tables import Patient
from screening.store.programme_tables import SecondReading
from screening.store.tables import Finding, FlaggedPicture, FollowUp, Photograph, Review, Revision, Study
from screening.store.terms import LEFT_OUT, Ending, FollowUpState, PhotographState, StudyState

# These run at every change to a patient, so they are built once.
_theirs = Study.person_id == bindparam("person_id")
_STUDIES = select(Study).where(_theirs)
_FOLLOW_UPS = select(FollowUp).join(FollowUp.study).where(_theirs).order_by(FollowUp.id)
_SIGNATURES = (
    select(Revision.study_id, Revision.created_at, Review.id, Review.signed_at, Review.eyes)
    .add_columns(Review.grade, Review.action, Review.urgency)
    .join(Revision.review)
    .join(Revision.study)
    .where(_theirs, ~Revision.withdrawn)
    .order_by(Revision.id)
)
_SECOND_READINGS = select(SecondReading.study_id, SecondReading.state, SecondReading.grade).join(Study).where(_theirs)
_other, _others_study = aliased(Photograph), aliased(Study)
_counted = select(Photograph.study_id).join(Study).where(_theirs, Photograph.state.not_in(LEFT_OUT))
# Comparing the state as text keeps a planner off its index, which would lead through every patient's photographs.
_is_held, _is_withdrawn = (
    cast(_other.state, Text) == state.value for state in (PhotographState.HELD, PhotographState.WITHDRAWN)
)
# A held photograph may belong to any study that shares its study's UID or its own, or whose picture it copies.
_HELD = (
    select(Study.id)
    .join(_others_study, _others_study.uid == Study.uid)
    .join(_other, _other.study_id == _others_study.id)
    .where(_theirs, _is_held)
    .union(
        _counted.join(_other, _other.uid == Photograph.uid).where(_is_held),
        _counted.join(_others_study, _others_study.uid == Photograph.study_uid)
        .join(_other, _other.study_id == _others_study.id)
        .where(_is_held),
        _counted.join(_other, _other.fingerprint == Photograph.fingerprint).where(
            _is_held, _other.copy_of_id == Photograph.id
        ),
    )
)
_PERHAPS_MISFILED = _counted.where(
    exists().where(FlaggedPicture.fingerprint == Photograph.fingerprint)
    | exists().where(_other.fingerprint == Photograph.fingerprint, _is_withdrawn)
)


@dataclass(frozen=True)
class Loaded:
    """A patient's history, with the rows that it was read from, by their numbers."""

    history: History
    studies: dict[int, Study]
    follow_ups: dict[int, FollowUp]


def visits_of(session: Session, person_id: int) -> list[Study]:
    """List a patient's studies, oldest first."""
    return sorted(session.scalars(_STUDIES, {"person_id": person_id}), key=_order)


def follow_ups_of(session: Session, person_id: int) -> Sequence[FollowUp]:
    """List a patient's follow-ups, in the order in which they were opened."""
    return session.scalars(_FOLLOW_UPS, {"person_id": person_id}).all()


def history_of(session: Session, patient: Patient) -> History:
    """Read a patient's history. The session must see every site, since the rules count visits at all of them."""
    return load(session, patient).history


def load(session: Session, patient: Patient, *, afresh: bool = False) -> Loaded:
    """Read a patient's history. With `afresh`, rows that the session already has are read again."""
    whose, options = {"person_id": patient.id}, {"populate_existing": afresh}
    studies = {each.id: each for each in session.scalars(_STUDIES, whose, execution_options=options)}
    follow_ups = {each.id: each for each in session.scalars(_FOLLOW_UPS, whose, execution_options=options)}
    ask = session.connection().execute
    opinions, issued, one_eye = _signatures(session, studies, patient)
    second = {row.study_id: SecondOpinion(row.state, row.grade) for row in ask(_SECOND_READINGS, whose)}
    held = set(ask(_HELD, whose).scalars())
    misfiled = {
        each: misfiled_as(session, [one for one in studies[each].photographs if one.counts and one.file])
        for each in set(ask(_PERHAPS_MISFILED, whose).scalars())
    }
    visits = tuple(
        Visit(
            id=study.id,
            taken_at=study.taken_at,
            arrived_at=study.received_at,
            state=study.state,
            grade=study.grade,
            machine_grade=study.machine_grade,
            opinion=opinions.get(study.id),
            second_opinion=second.get(study.id),
            second_look=study.second_look,
            examination=study.examination,
            cdrs=study.comparable_cdrs or (),
            born=patient.birth_date or study.birth_date,
            wrong_date=study.wrong_time.date() if study.wrong_time else None,
            issued_at=issued.get(study.id),
            site=study.site,
            from_archive=study.backfill,
            being_graded=study.due_at is not None,
            held=study.id in held and study.state is not StudyState.WITHDRAWN,
            misfiled_as=misfiled.get(study.id),
        )
        for study in studies.values()
    )
    arrangements = tuple(map(_arrangement, follow_ups.values()))
    return Loaded(History(visits, arrangements, _departure(patient), one_eye, patient.in_doubt), studies, follow_ups)


def misfiled_as(session: Session, pictures: Collection[Photograph]) -> Grade | None:
    """Find whether a reader had one of these pictures as high or suspect when it was withdrawn or erased."""
    withdrawn = select(Photograph.id).filter_by(state=PhotographState.WITHDRAWN)
    fingerprints = {each.fingerprint for each in pictures}
    withdrawn = withdrawn.where(Photograph.fingerprint.in_(fingerprints))
    signed = select(Finding.photograph_id, Revision.grade).select_from(Revision).join(Revision.findings)
    signed = signed.where(Finding.photograph_id.in_(withdrawn), Revision.review_id.is_not(None)).order_by(Revision.id)
    last = {row.photograph_id: row.grade for row in session.connection().execute(signed)}.values()
    erased = session.scalars(select(FlaggedPicture.grade).where(FlaggedPicture.fingerprint.in_(fingerprints)))
    said = {*last, *erased}
    return next((grade for grade in (Grade.HIGH, Grade.SUSPECT) if grade in said), None)


def _signatures(
    session: Session, studies: dict[int, Study], patient: Patient
) -> tuple[dict[int, Opinion], dict[int, datetime], OneEye | None]:
    """Read each study's current signature and when it was last issued, and whether the patient has only one eye."""
    rows = session.connection().execute(_SIGNATURES, {"person_id": patient.id}).all()
    opinions: dict[int, Opinion] = {}
    for row in rows:
        # Release 0.1.0 let a signature name no action.
        before = opinions.get(row.study_id)
        implied = before.action if before and before.grade is row.grade else for_grade(row.grade).action
        opinion = Opinion(
            row.grade, row.action or implied, row.urgency, row.signed_at.astimezone().date(), row.created_at
        )
        if before and step_of(before, Examination()) == step_of(opinion, Examination()):
            opinion = replace(opinion, asked_on=before.asked_on, asked_at=before.asked_at)
        opinions[row.study_id] = opinion
    said = max((row for row in rows if row.eyes), key=lambda row: row.id, default=None)
    has_one = said is not None and said.eyes != "both"
    one_eye = OneEye(Eye(said.eyes), studies[said.study_id].taken_at.date(), said.id) if said and has_one else None
    return opinions, {row.study_id: row.created_at for row in rows}, one_eye


def _arrangement(row: FollowUp) -> Arrangement:
    # A due date that was counted from a wrong camera clock is not one to keep.
    misdated = row.study.wrong_time is not None and row.due_on < row.study.taken_at.date()
    closed = row.state is FollowUpState.CLOSED and row.ending is not Ending.OUTCOME
    return Arrangement(
        id=row.id,
        action=row.action,
        urgency=row.urgency,
        visit_id=row.study_id,
        serves=row.serves,
        after_id=row.after_id,
        booked_as=row.booked_as,
        appointment_on=row.appointment_on,
        written=bool(row.doctor_letter_at or row.result_letter_at),
        missed=row.missed,
        outcome=row.outcome,
        outcome_on=row.outcome_on,
        recorded_at=row.handled_at,
        closed_unseen=bool(row.reason),
        dropped=row.ending if closed else None,
        due_on=None if misdated else row.due_on,
        issued_at=row.issued_at,
    )


def _departure(patient: Patient) -> Departure | None:
    """Give the latest that was recorded, on this record or on one that was merged into it."""
    recorded = [
        Departure(each.absence, at) for each in patient.records if each.absence and (at := each.absence_recorded_at)
    ]
    return max(recorded, key=lambda each: each.recorded_at, default=None)


def _order(study: Study) -> tuple[bool, datetime, int]:
    return visit_order(study.id, study.taken_at, undated=study.backfill and study.wrong_time is not None)
