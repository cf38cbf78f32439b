"""Keeping a patient's follow-ups in step with their signatures and visits, and what the front desk records on them."""

from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError
from screening.eye.study import StudyVerdict
from screening.eye.terms import Action, Grade
from screening.pathway.follow_up_rules import (
    Progress,
    Request,
    action_outdated,
    carried_over,
    default_actions,
    due_on,
    settle,
)
from screening.programme.counting import count_visits
from screening.settings import Settings
from screening.store.database import lock_study
from screening.store.history import record
from screening.store.patient_tables import FollowUp
from screening.store.tables import Study
from screening.store.terms import FollowUpOutcome, StudyState, now, today

# Time to write to a patient and find them an appointment.
RESCREEN_NOTICE = timedelta(weeks=8)


def visits_of(session: Session, person_id: int) -> Sequence[Study]:
    """List a patient's studies, oldest first."""
    return session.scalars(select(Study).filter_by(person_id=person_id).order_by(Study.taken_at, Study.id)).all()


def actions_for(session: Session, study: Study, verdict: StudyVerdict | None = None) -> dict[Grade, Action]:
    """Give the action that each grade takes on this study, where the reader names none."""
    before = [each for each in visits_of(session, study.person_id) if each.screened and each.order < study.order]
    standing = (study.signed_grade, study.action) if study.signed_grade and study.action else None
    signed = study.signed_revision and study.signed_revision.verdict
    if study.action and signed and verdict and action_outdated(study.action, signed, verdict):
        standing = None
    return default_actions(standing, before[-1].grade if before else None, verdict)


def settle_follow_ups(session: Session, settings: Settings, visits: Sequence[Study]) -> list[FollowUp]:
    """Open, close and reopen one patient's follow-ups, as their visits now stand. Returns those that changed."""
    changed = []
    for study in visits:
        wanted = _wanted(session, settings, study)
        later = [other.examination for other in visits if other.screened and other.order > study.order]
        came_back = any(each.repeats_raised_pressures(study.examination) for each in later)
        for follow_up in study.follow_ups:
            settled = settle(_progress(follow_up, wanted), signed=wanted is not None, came_back=came_back)
            if settled != (follow_up.state, follow_up.ending):
                follow_up.state, follow_up.ending = settled
                follow_up.version += 1
                record(session, study.id, f"{describe(follow_up)}.")
                changed.append(follow_up)
        study.follow_up_id, study.action = (wanted.id, wanted.action) if wanted else (None, None)
        study.action_done_at = (wanted.booked_at or (wanted.handled_at if wanted.outcome else None)) if wanted else None
    return changed


def describe(follow_up: FollowUp) -> str:
    """Say what a follow-up is and where it has got to: "Urgent referral: booked"."""
    name = follow_up.action.noun if follow_up.routine else f"urgent {follow_up.action.noun}"
    why = follow_up.outcome or follow_up.ending
    return f"{name.capitalize()}: {follow_up.state.label}{f' ({why.label})' if why else ''}"


def is_recall(follow_up: FollowUp) -> bool:
    """Whether it is a rescreen that is nearly due, so that its letter invites the patient back and gives no result."""
    return follow_up.action is Action.RESCREEN and follow_up.due_on <= today() + RESCREEN_NOTICE


def record_progress(
    session: Session,
    settings: Settings,
    follow_up_id: int,
    actor: str,
    *,
    version: int,
    booked: bool,
    appointment_on: date | None = None,
    outcome: FollowUpOutcome | None = None,
    outcome_on: date | None = None,
) -> FollowUp:
    """Record where a follow-up has got to, in place of what `version` said. Undoing is recording that again.

    Saying what it says already changes nothing, so a double click is harmless.
    """
    study = lock_study(session, session.get_one(FollowUp, follow_up_id).study_id)
    follow_up = session.get_one(FollowUp, follow_up_id, populate_existing=True)
    appointment_on = appointment_on if booked else None
    outcome_on = (outcome_on or follow_up.outcome_on or today()) if outcome else None
    said = bool(follow_up.booked_at), follow_up.appointment_on, follow_up.outcome, follow_up.outcome_on
    if said == (booked, appointment_on, outcome, outcome_on):
        return follow_up
    if version != follow_up.version:
        raise StaleError(f"It has changed since the list was shown. {describe(follow_up)}. Look at it again.")
    if outcome and outcome.seen and follow_up.action is not Action.REFER:
        raise ScreeningError(f"Only a referral can end in “{outcome.label}”.")
    earliest = study.taken_at.date() if study.backfill else study.received_at.astimezone().date()
    if outcome_on and not earliest <= outcome_on <= today():
        raise ScreeningError("The outcome's date must lie between the study's arrival and today.")
    if appointment_on and appointment_on < earliest and appointment_on != follow_up.appointment_on:
        raise ScreeningError(f"The appointment cannot be on {appointment_on}, which is before the study.")

    follow_up.booked_at = (follow_up.booked_at or now()) if booked else None
    follow_up.appointment_on, follow_up.outcome, follow_up.outcome_on = appointment_on, outcome, outcome_on
    follow_up.handled_at, follow_up.handled_by, follow_up.version = now(), actor, version + 1
    booking = f"booked for {appointment_on}" if appointment_on else "booked" if booked else "not booked"
    recorded = f"outcome recorded as {outcome.label}" if outcome else f"marked {booking}"
    record(session, study.id, f"{follow_up.action.noun.capitalize()} {recorded}.", actor)
    visits = visits_of(session, study.person_id)
    settle_follow_ups(session, settings, visits)
    count_visits(session, visits)
    return follow_up


def _wanted(session: Session, settings: Settings, study: Study) -> FollowUp | None:
    """Find or open the follow-up that a study's standing signature asks for. One closed unread is due a rescreen."""
    review = study.signed_revision.review if study.signed_at and study.signed_revision else None
    if review and review.follow_up and not _given_up(review.follow_up):
        return review.follow_up
    if review:
        request = Request.of(review.grade, review.action or actions_for(session, study)[review.grade])
    elif study.state is StudyState.CLOSED:
        request = Request(Action.RESCREEN)
    else:
        return None
    current = next((each for each in study.follow_ups if each.id == study.follow_up_id), None)
    index = carried_over(request, [_progress(each, current) for each in study.follow_ups])
    if index is None:
        due = due_on(request, today(), study.taken_at.date(), settings.at(study.site))
        study.follow_ups.append(
            FollowUp(site=study.site, action=request.action, routine=not request.urgent, due_on=due)
        )
        session.flush()
    follow_up = study.follow_ups[-1 if index is None else index]
    if review:
        review.follow_up = follow_up
    return follow_up


def _given_up(follow_up: FollowUp) -> bool:
    """Whether it was cancelled for a later signature's sake. If that one is withdrawn, it must be arranged anew."""
    return follow_up.outcome is FollowUpOutcome.CANCELLED and follow_up.id != follow_up.study.follow_up_id


def _progress(follow_up: FollowUp, wanted: FollowUp | None) -> Progress:
    request, booked = Request(follow_up.action, follow_up.urgent), follow_up.booked_at is not None
    return Progress(request, follow_up is wanted, booked, follow_up.outcome, follow_up.result_letter_at is not None)
