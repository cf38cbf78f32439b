"""Which letters a patient's next step calls for, and why one must wait. Pure rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from screening.eye.terms import Action, Grade, Urgency
from screening.pathway.circumstances import is_under_care, last_hospital_finding
from screening.pathway.history import Arrangement, History, Visit
from screening.pathway.planning import NextStep, Plan
from screening.pathway.recommending import RESCREEN, for_pressure
from screening.pathway.triage import attention_for
from screening.store.terms import Absence, PatientStatus, ReadingState, StudyState

# Time to write to a patient and find them an appointment.
RESCREEN_NOTICE = timedelta(weeks=8)


class Recipient(StrEnum):
    """A doctor's letter goes to the hospital or, if a referral is closed, to the patient's own doctor."""

    DOCTOR = "doctor"
    PATIENT = "patient"


class Letter(StrEnum):
    REFERRAL = "referral"
    EMERGENCY = "emergency"
    HIGH = "high"
    PRESSURE = "pressure"
    SUSPECT = "suspect"
    UNGRADABLE = "ungradable"
    LOW = "low"
    OTHER = "other"
    RECALL = "recall"
    CLOSED = "closed"
    CLOSED_DOCTOR = "closed-doctor"

    @property
    def recipient(self) -> Recipient:
        return Recipient.DOCTOR if self in (Letter.REFERRAL, Letter.CLOSED_DOCTOR) else Recipient.PATIENT

    @property
    def label(self) -> str:
        return {
            Letter.REFERRAL: "To the hospital: referral",
            Letter.EMERGENCY: "To the patient: emergency referral",
            Letter.PRESSURE: "To the patient: raised pressure",
            Letter.OTHER: "To the patient: low risk, referred for another finding",
            Letter.RECALL: "To the patient: recall",
            Letter.CLOSED: "To the patient: referral closed without being seen",
            Letter.CLOSED_DOCTOR: "To their doctor: referral closed without being seen",
        }.get(self) or f"To the patient: {Grade(self).label.lower()}"


@dataclass(frozen=True)
class Letters:
    """The letters that may be printed now, and the reason why any other is `withheld`."""

    printable: tuple[Letter, ...] = ()
    withheld: str = ""


def is_recall(action: Action, due_on: date, today: date) -> bool:
    """Return whether a step is a rescreen that is nearly due, so that its letter invites the patient back."""
    return action is Action.RESCREEN and due_on <= today + RESCREEN_NOTICE


def letters_for(history: History, step: NextStep, today: date) -> Letters:
    """Decide a step's letters. Nothing holds up the hospital's, and none reassures while anything is unresolved."""
    if step.step.action is Action.REFER:
        if held := next((visit for visit in step.serves if visit.held), None):
            return Letters((Letter.REFERRAL,), _may_be_anothers(held))
        return Letters((Letter.REFERRAL, _result_letter(step)))
    recall = is_recall(step.step.action, step.due_on, today)
    if step.after and recall:
        return Letters((Letter.RECALL,))
    if step.after and step.after.closed_unseen and step.after.action is Action.REFER:
        return _closing_letters(step.visit)
    if step.after:
        return Letters()
    letter = Letter.RECALL if recall else _result_letter(step)
    causes = [*_unsettled(step.visit), *(unresolved(history, step.visit) if letter is Letter.LOW else ())]
    return Letters(withheld=causes[0]) if causes else Letters((letter,))


def letters_on_closing(history: History, planned: Plan, referral: Arrangement) -> Letters:
    """Decide the letters about a referral that was closed unseen, whatever the patient's next step is."""
    if planned.status.value in list(Absence):
        return Letters(withheld=f"The patient has {Absence(planned.status).label}, so no letter is printed.")
    seen_since = any(each.seen and each.id > referral.id for each in history.arrangements)
    if seen_since or planned.status is PatientStatus.REFERRED:
        return Letters(withheld="The patient has been referred again, so the closing letters are out of date.")
    return _closing_letters(history.visit(referral.visit_id))


def _closing_letters(visit: Visit) -> Letters:
    if visit.opinion is None:
        return Letters(withheld=f"The result of study {visit.id} was withdrawn, so no letter may tell of it.")
    if visit.held:
        return Letters(withheld=_may_be_anothers(visit))
    return Letters((Letter.CLOSED_DOCTOR, Letter.CLOSED))


def unresolved(history: History, subject: Visit) -> Iterator[str]:
    """List what must be settled before a patient is told that all was well at a visit. No other visit is named."""
    if history.identity_in_doubt:
        yield "Another record has this patient's ID, and an administrator must decide first."
    if is_under_care(last_hospital_finding(history.arrangements)):
        yield "The patient is under hospital care, so no letter may reassure them."
    for visit in history.visits:
        attention = attention_for(visit)
        in_progress = visit.being_graded or visit.held or visit.state is StudyState.PENDING
        to_read_again = visit.second_opinion is not None and visit.second_opinion.state is ReadingState.WAITING
        if to_read_again and visit is subject:
            yield f"Study {visit.id} awaits its second reading."
        elif to_read_again or in_progress or visit.disputed or (attention and attention.grade is not Grade.LOW):
            yield "The patient has another visit that is not settled, so no letter may reassure them."


def _unsettled(visit: Visit) -> Iterator[str]:
    """List the reasons why a visit's result may still change."""
    if visit.held:
        yield _may_be_anothers(visit)
    if visit.disputed:
        yield f"Two readers disagree on study {visit.id}, and a third must decide first."
    if visit.being_graded or attention_for(visit) or visit.state not in (StudyState.SIGNED, StudyState.CLOSED):
        yield f"Study {visit.id} has changed since it was signed, and must be read again first."


def _may_be_anothers(visit: Visit) -> str:
    return f"The photographs of study {visit.id} may be another patient's, and an administrator must decide first."


def _result_letter(step: NextStep) -> Letter:
    """Choose the letter that tells the patient what was found. It speaks of the photographs only if they show it."""
    visit = step.serves[0]
    grade = visit.opinion.grade if visit.opinion else Grade.LOW
    raised_pressure = for_pressure(visit.examination) != RESCREEN
    field_defect = any(each.field_defect for each in visit.examination.eyes.values())
    if step.step.urgency is Urgency.EMERGENCY:
        return Letter.EMERGENCY
    if grade is Grade.HIGH and (visit.machine_grade is Grade.HIGH or not (raised_pressure or field_defect)):
        return Letter.HIGH
    if raised_pressure and (grade is not Grade.LOW or step.step != RESCREEN):
        return Letter.PRESSURE
    if grade is Grade.LOW:
        return Letter.OTHER if step.step.action is Action.REFER else Letter.LOW
    return Letter.UNGRADABLE if grade is Grade.UNGRADABLE else Letter.SUSPECT
