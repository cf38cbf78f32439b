"""Letters to the hospital and to the patient: their templates, and what fills them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from string import Template

from screening.dicom.header import Details
from screening.errors import ScreeningError
from screening.eye.study import StudyVerdict
from screening.eye.terms import Action, Grade
from screening.reports.result import Signature
from screening.reports.wording import referred_otherwise

LONGEST_TEMPLATE = 3000
PLACEHOLDERS = {
    "name": "The patient's name, given name first",
    "institution": "The clinic's name",
    "visit_date": "When the photographs were taken",
    "due_date": "When the follow-up is due",
    "by_when": "“by” and that date or, once it has passed, “as soon as possible”",
    "next_step": "What happens next, in plain words",
    "checked_by": "Whether a clinician looked at the photographs, or only software",
    "urgency": "“urgent” or “routine”",
    "grade": "The signed grade",
    "findings": "Its reasons, with any pressures, one to a line",
    "note": "The reader's note",
    "reader": "The reader's name",
}


class Letter(StrEnum):
    REFERRAL = "referral"
    HIGH = "high"
    SUSPECT = "suspect"
    UNGRADABLE = "ungradable"
    LOW = "low"
    OTHER = "other"
    RECALL = "recall"

    @property
    def label(self) -> str:
        return {
            Letter.REFERRAL: "To the hospital: referral",
            Letter.OTHER: "To the patient: low risk, referred for another finding",
            Letter.RECALL: "To the patient: recall",
        }.get(self) or f"To the patient: {Grade(self).label.lower()}"

    @property
    def default(self) -> str:
        return Path(__file__).with_name(f"{self}.txt").read_text("utf-8")


@dataclass(frozen=True)
class Case:
    """What the letters about one follow-up say. A study that closed unread has no `signature`."""

    details: Details
    visit_date: date
    verdict: StudyVerdict
    signature: Signature | None
    action: Action
    urgent: bool
    due_on: date
    recall: bool
    replaces: bool  # the result was amended or corrected, and a letter may have given the one before
    booked: bool
    appointment_on: date | None
    written_on: date
    institution: str
    letterhead: tuple[str, ...]


def letters_for(case: Case) -> list[Letter]:
    """List the letters that a follow-up calls for: its recall, or those that give its result."""
    if case.recall:
        return [Letter.RECALL]
    result = Letter.OTHER if referred_otherwise(case.verdict.grade, case.action) else Letter(case.verdict.grade)
    return [Letter.REFERRAL, result] if case.action is Action.REFER else [result]


def checked(template: str) -> str:
    """Refuse a template that could not be filled, and give it with plain line ends."""
    text = "\n".join(template.strip().splitlines())
    if not text or len(text) > LONGEST_TEMPLATE or not text.replace("\n", "").replace("\t", "").isprintable():
        raise ScreeningError(f"A letter is plain text of 1 to {LONGEST_TEMPLATE:,} characters.")
    if not Template(text).is_valid():
        raise ScreeningError("A $ must start a placeholder. Write $$ for the sign itself.")
    if unknown := [name for name in Template(text).get_identifiers() if name not in PLACEHOLDERS]:
        raise ScreeningError(f"There is no placeholder ${unknown[0]}. They are ${', $'.join(PLACEHOLDERS)}.")
    return text


def filled(template: str, case: Case) -> str:
    """Fill a template. A paragraph that comes out empty is left out."""
    paragraphs = Template(template).substitute(_values(case)).split("\n\n")
    return "\n\n".join(each.strip() for each in paragraphs if each.strip())


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _values(case: Case) -> Mapping[str, str]:
    family, given = [*next(filter(None, case.details.patient_name.split("=")), "").split("^"), ""][:2]
    signature, reasons = case.signature, case.verdict.reasons
    return {
        "name": f"{given} {family}".strip() or "patient",
        "institution": case.institution or "Glaucoma screening",
        "visit_date": long_date(case.visit_date),
        "due_date": long_date(case.due_on),
        "by_when": _by_when(case),
        "next_step": _next_step(case),
        "checked_by": "A clinician has looked at them." if signature else "They were checked by software.",
        "urgency": "urgent" if case.urgent else "routine",
        "grade": "low risk of glaucoma, with another finding"
        if referred_otherwise(case.verdict.grade, case.action)
        else case.verdict.grade.label.lower(),
        "findings": "\n".join(f"•  {reason}" for reason in reasons),
        "note": signature.note if signature else "",
        "reader": signature.reader if signature else "",
    }


def _by_when(case: Case) -> str:
    return f"by {long_date(case.due_on)}" if case.due_on > case.written_on else "as soon as possible"


def _next_step(case: Case) -> str:
    booked = "An appointment is booked for you. Contact us if you have not been told when it is." * case.booked
    if case.appointment_on:
        tense = "was" if case.appointment_on < case.written_on else "is"
        booked = f"Your appointment {tense} on {long_date(case.appointment_on)}."
    if case.action is Action.REFER:
        when = "a week before then" if (case.due_on - case.written_on).days > 7 else "in a few days"
        waiting = f"You should be seen {_by_when(case)}. If you have heard nothing {when}, contact us."
        return f"We have referred you{' urgently' * case.urgent} to an eye clinic. {booked or waiting}"
    if case.action is Action.RETAKE:
        return f"We would like to see you again. {booked or f'Please book a visit {_by_when(case)}.'}"
    if case.recall:
        return booked or "Please contact us to make an appointment."
    again = booked or f"We will invite you to be photographed again around {case.due_on:%B %Y}."
    return (
        again
        if case.verdict.grade is Grade.LOW
        else f"Unless an eye clinic already sees you, please contact us about this result. {again}"
    )
