"""Recording what the front desk learns: a booking, an outcome, or that a patient has left the programme."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError
from screening.eye.terms import Action
from screening.pathway.changing import changing, changing_records, changing_study
from screening.pathway.describing import describe
from screening.pathway.loading import visits_of
from screening.store.history import record
from screening.store.tables import FollowUp
from screening.store.terms import Absence, FollowUpOutcome, FollowUpState, PatientStatus, now, today


@dataclass(frozen=True)
class Progress:
    """The progress of a follow-up. It replaces what was recorded before, so recording the earlier values undoes it.

    A `reason` closes a follow-up whose patient was not seen. If `missed` is None, each missed appointment is counted.
    """

    booked: bool
    appointment_on: date | None = None
    outcome: FollowUpOutcome | None = None
    outcome_on: date | None = None
    reason: str = ""
    missed: int | None = None

    @classmethod
    def of(cls, row: FollowUp) -> Self:
        return cls(row.booked_at is not None, row.appointment_on, row.outcome, row.outcome_on, row.reason, row.missed)


def record_progress(
    session: Session, follow_up_id: int, version: int, progress: Progress, actor: str, *, by_clinician: bool = False
) -> FollowUp:
    """Record the progress of a follow-up, which must still have this `version`. A repeat changes nothing."""
    with changing_study(session, session.get_one(FollowUp, follow_up_id).study_id):
        row = session.get_one(FollowUp, follow_up_id, populate_existing=True)
        before = Progress.of(row)
        after = _completed(progress, before)
        # Marking it booked again says that its appointment suits the urgency that it now has.
        rebooked = after.booked and row.state is FollowUpState.OPEN and not after.outcome
        if after == before and not rebooked:
            return row
        if version != row.version:
            raise StaleError(f"It has changed since the list was shown. {describe(row)}. Look at it again.")
        _check(row, before, after, by_clinician)

        row.booked_at, row.booked_as = (row.booked_at or now(), row.urgency) if after.booked else (None, None)
        row.appointment_on, row.outcome, row.outcome_on = after.appointment_on, after.outcome, after.outcome_on
        row.reason, row.missed = after.reason, after.missed or 0
        row.handled_at, row.handled_by, row.version = now(), actor, version + 1
        record(session, row.study_id, f"{row.action.noun.capitalize()} {_in_words(after)}.", actor)
    return row


def record_absence(
    session: Session, person_id: int, absence: Absence | None, actor: str, shown: PatientStatus | None = None
) -> int | None:
    """Record that a patient has opted out, moved away or died, or with None that they are in the programme after all.

    `shown` is the status that the person saw. Returns the study whose history tells of it, if anything changed.
    """
    with changing_records(session), changing(session, person_id) as patient:
        if patient.merged_into:
            raise StaleError(f"Record {patient.id} was merged into record {patient.survivor.id}. Use that one.")
        recorded = any(each.absence for each in patient.records)
        if (absence and patient.status is PatientStatus(absence)) or not (absence or recorded):
            return None
        if patient.status and shown not in (None, patient.status):
            raise StaleError(f"The patient's status has changed to “{patient.status.label}”. Look at it again.")
        for each in patient.records:
            each.absence = each.absence_recorded_at = None
        patient.absence, patient.absence_recorded_at = absence, now() if absence else None
        latest = next((study.id for study in reversed(visits_of(session, person_id))), None)
        if latest:
            said = f"The patient has {absence.label}." if absence else "The patient is back in the programme."
            record(session, latest, said, actor)
    return latest


def _completed(progress: Progress, before: Progress) -> Progress:
    """Fill in what was left out: the outcome's date, and the count of missed appointments."""
    earlier_day = before.outcome_on if before.outcome is progress.outcome else None
    outcome_on = (progress.outcome_on or earlier_day or today()) if progress.outcome else None
    newly_missed = progress.outcome is FollowUpOutcome.DID_NOT_ATTEND and outcome_on != earlier_day
    return replace(
        progress,
        appointment_on=progress.appointment_on if progress.booked else None,
        outcome_on=outcome_on,
        reason=progress.reason.strip(),
        missed=(before.missed or 0) + newly_missed if progress.missed is None else progress.missed,
    )


def _check(row: FollowUp, before: Progress, after: Progress, by_clinician: bool) -> None:
    study, outcome = row.study, after.outcome
    if outcome and outcome.seen and row.action is not Action.REFER:
        raise ScreeningError(f"Only a referral can end in “{outcome.label}”.")
    if after.reason and (outcome is None or outcome.seen):
        raise ScreeningError("A reason goes with the outcome “did not attend”, “declined” or “cancelled”.")
    if after.reason not in ("", before.reason) and row.action is not Action.RESCREEN and not by_clinician:
        raise ScreeningError(f"Only a clinician can close a {row.action.noun} when the patient has not been seen.")
    earliest = study.taken_at.date() if study.backfill else study.received_at.astimezone().date()
    if after.outcome_on and not earliest <= after.outcome_on <= today():
        raise ScreeningError("The outcome's date must lie between the study's arrival and today.")
    if after.appointment_on and after.appointment_on < earliest and after.appointment_on != before.appointment_on:
        raise ScreeningError(f"The appointment cannot be on {after.appointment_on}, which is before the study.")
    day, missed_on = after.appointment_on, after.outcome_on if outcome is FollowUpOutcome.DID_NOT_ATTEND else None
    recorded_before = (before.outcome, before.outcome_on, before.appointment_on) == (outcome, missed_on, day)
    if day and missed_on and missed_on < day and not recorded_before:
        raise ScreeningError(
            f"The appointment is on {day:%d %b %Y}, so the patient cannot have missed it on {missed_on:%d %b %Y}. "
            "If it was moved, set its date first. If they will not come, choose “Declined”."
        )


def _in_words(progress: Progress) -> str:
    if progress.outcome:
        return f"{'closed with the' if progress.reason else 'given the'} outcome “{progress.outcome.label}”"
    if progress.appointment_on:
        return f"marked booked for {progress.appointment_on}"
    return "marked booked" if progress.booked else "marked not booked"
