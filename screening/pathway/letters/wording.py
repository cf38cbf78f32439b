"""Letters to the hospital and to the patient: their templates, and what fills them."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from string import Template

from screening.dicom.contact import Contact
from screening.dicom.header import Demographics
from screening.errors import ScreeningError
from screening.eye.clinical import RAISED_PRESSURE, Examination, OtherFinding
from screening.eye.reasons import CAVEATS, Code
from screening.eye.study import Diagnosis, StudyVerdict
from screening.eye.terms import Action, Urgency
from screening.pathway.letters.rules import Letter, Recipient
from screening.pathway.recommending import Recommendation
from screening.reports.result import Signature, referred_otherwise
from screening.reports.wording import assumption

LONGEST_TEMPLATE = 3000
PLACEHOLDERS = {
    "name": "The patient's name, given name first",
    "institution": "The clinic's name",
    "visit_date": "When the photographs were taken",
    "due_date": "When the follow-up is due",
    "by_when": "“by” and that date or, once it has passed, “as soon as possible”",
    "next_step": "Any raised pressure or other eye disease, and what happens next, in plain words",
    "checked_by": "Whether a clinician looked at the photographs, or only software",
    "urgency": "“an emergency”, “urgent” or “routine”",
    "grade": "The signed grade",
    "findings": "Its reasons, with any pressures, one to a line",
    "note": "The reader's note",
    "reader": "The reader's name",
    "reason": "Why a referral was closed without the patient being seen",
}
IN_PLAIN_WORDS = {
    OtherFinding.DIABETIC_RETINOPATHY: "diabetic retinopathy, which is damage from diabetes to the back of the eye",
    OtherFinding.MACULAR_DISEASE: "macular disease, which affects the middle of your sight",
    OtherFinding.CATARACT: "cataract, which is a clouding of the eye's lens",
}


@dataclass(frozen=True)
class VisitResult:
    """What one visit showed. A study that closed unread has no `signature`."""

    day: date
    verdict: StudyVerdict
    signature: Signature | None
    examination: Examination
    prevalence: float | None  # what its estimated risks assume


@dataclass(frozen=True)
class LetterFacts:
    """What the letters about a patient's next step say. `results` are those that it answers, the gravest first.

    `replaces` says that an earlier letter may have given another result. `closed_because` is the reason for which the
    referral before this step was closed, if the patient was not seen.
    """

    demographics: Demographics
    results: tuple[VisitResult, ...]
    step: Recommendation
    due_on: date
    booked: bool
    appointment_on: date | None
    written_on: date
    institution: str
    letterhead: tuple[str, ...]
    replaces: bool = False
    diagnosis: Diagnosis | None = None
    may_be_misfiled: bool = False
    closed_because: str = ""
    contact: Contact = field(default_factory=Contact)
    referral_address: tuple[str, ...] = ()


def shipped_template(letter: Letter) -> str:
    return Path(__file__).with_name(f"{letter}.txt").read_text("utf-8")


def checked(template: str) -> str:
    """Refuse a template that could not be filled, and give it with plain line ends."""
    text = "\n".join(line.rstrip() for line in template.strip().splitlines())
    if not text or len(text) > LONGEST_TEMPLATE:
        raise ScreeningError(f"A letter is plain text of 1 to {LONGEST_TEMPLATE:,} characters.")
    # No-break spaces and joiners are allowed. Word processors put them in, and French and Persian need them.
    if odd := [each for each in text if each not in "\n\t" and unicodedata.category(each) in ("Cc", "Cs", "Co")]:
        line = text.count("\n", 0, text.index(odd[0])) + 1
        raise ScreeningError(
            f"A letter is plain text, but line {line} has a character that cannot be printed (U+{ord(odd[0]):04X}). "
            "Type that line again."
        )
    if not Template(text).is_valid():
        raise ScreeningError("A $ must start a placeholder. Write $$ for the sign itself.")
    if unknown := [name for name in Template(text).get_identifiers() if name not in PLACEHOLDERS]:
        raise ScreeningError(f"There is no placeholder ${unknown[0]}. They are ${', $'.join(PLACEHOLDERS)}.")
    return text


def filled(template: str, letter: Letter, facts: LetterFacts) -> str:
    """Fill a template. A paragraph that comes out empty is left out."""
    paragraphs = Template(template).substitute(_values(letter, facts)).split("\n\n")
    return "\n\n".join(each.strip() for each in paragraphs if each.strip())


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def addressee(letter: Letter, facts: LetterFacts) -> tuple[str, ...]:
    """Give the lines for the envelope's window. A doctor's letter never has the patient's name or address there."""
    if letter is Letter.REFERRAL:
        return facts.referral_address
    if letter.recipient is Recipient.DOCTOR:
        return tuple(filter(None, (facts.contact.doctor, *facts.contact.doctor_address)))
    return tuple(filter(None, (_given_name_first(facts.demographics), *facts.contact.address)))


def _given_name_first(demographics: Demographics) -> str:
    family, given = [*next(filter(None, demographics.patient_name.split("=")), "").split("^"), ""][:2]
    return f"{given} {family}".strip()


def _values(letter: Letter, facts: LetterFacts) -> Mapping[str, str]:
    first = facts.results[0]
    signature, grade = first.signature, first.verdict.grade
    otherwise = referred_otherwise(grade, facts.step.action)
    return {
        "name": _given_name_first(facts.demographics) or "patient",
        "institution": facts.institution or "Glaucoma screening",
        "visit_date": long_date(first.day),
        "due_date": long_date(facts.due_on),
        "by_when": _by_when(facts),
        "next_step": " ".join([*_other_findings(letter, facts), _next_step(letter, facts)]),
        "checked_by": "A clinician has looked at them." if signature else "They were checked by software.",
        "urgency": "an emergency" if facts.step.urgency is Urgency.EMERGENCY else facts.step.urgency,
        "grade": "low risk of glaucoma, with another finding" if otherwise else grade.label.lower(),
        "findings": "\n".join(_findings(letter, facts)),
        "note": signature.note if signature else "",
        "reader": signature.reader if signature else "",
        "reason": facts.closed_because,
    }


def _findings(letter: Letter, facts: LetterFacts) -> Iterator[str]:
    """List, for a doctor, the reasons of each visit and what the hospital found before."""
    if facts.may_be_misfiled:
        yield "•  Check who this patient is: the same photographs have also come under another patient's details."
    if facts.diagnosis:
        yield f"•  {facts.diagnosis.reason}"
    left_out = (*CAVEATS, Code.UNDER_HOSPITAL_CARE, Code.DISCHARGED) if letter.recipient is Recipient.DOCTOR else ()
    for number, result in enumerate(facts.results):
        if number:
            yield f"\nThe visit of {long_date(result.day)} gave: {result.verdict.grade.label.lower()}."
        yield from (f"•  {reason}" for reason in result.verdict.reasons_except(*left_out))
        if number and result.signature and result.signature.note:
            yield f"•  {result.signature.reader} noted: {result.signature.note}"
    stating_a_risk = (each for each in facts.results if any("estimated risk" in said for said in each.verdict.reasons))
    yield from map(assumption, dict.fromkeys(each.prevalence for each in stating_a_risk))


def _other_findings(letter: Letter, facts: LetterFacts) -> Iterator[str]:
    """Tell the patient, in plain words, what was found besides what their letter is about."""
    if letter in (Letter.RECALL, Letter.CLOSED, Letter.CLOSED_DOCTOR):
        return
    eyes = [eye for result in facts.results for eye in result.examination.eyes.values()]
    if letter is not Letter.PRESSURE and any((eye.pressure or 0) >= RAISED_PRESSURE for eye in eyes):
        yield "The pressure inside your eye was raised."
    if seen := [
        words for finding, words in IN_PLAIN_WORDS.items() if any(finding in eye.other_findings for eye in eyes)
    ]:
        yield f"The clinician saw signs of {', and of '.join(seen)}."


def _by_when(facts: LetterFacts) -> str:
    return f"by {long_date(facts.due_on)}" if facts.due_on > facts.written_on else "as soon as possible"


def _next_step(letter: Letter, facts: LetterFacts) -> str:
    under_care = facts.step.action is Action.HOSPITAL_CARE
    if letter is Letter.CLOSED_DOCTOR and under_care:
        return "Our records say that they are under hospital care, so we will not invite them to be screened again."
    if letter is Letter.CLOSED_DOCTOR:
        return f"We will invite them to be screened again {_by_when(facts)}."
    if under_care:
        return "Our records say that an eye clinic already looks after you. Please keep your appointments there."
    booked = "An appointment is booked for you. Contact us if you have not been told when it is." * facts.booked
    if facts.booked and facts.appointment_on:
        tense = "was" if facts.appointment_on < facts.written_on else "is"
        booked = f"Your appointment {tense} on {long_date(facts.appointment_on)}."
    if facts.step.urgency is Urgency.EMERGENCY:
        return f"We have referred you to an eye clinic as an emergency. {booked}".strip()
    if facts.step.action is Action.REFER:
        when = "a week before then" if (facts.due_on - facts.written_on).days > 7 else "in a few days"
        waiting = f"You should be seen {_by_when(facts)}. If you have heard nothing {when}, contact us."
        urgently = " urgently" if facts.step.urgency is Urgency.URGENT else ""
        return f"We have referred you{urgently} to an eye clinic. {booked or waiting}"
    if facts.step.action is Action.RETAKE:
        to = "measure the pressure again" if letter is Letter.PRESSURE else "see you again"
        return f"We would like to {to}. {booked or f'Please book a visit {_by_when(facts)}.'}"
    if letter is Letter.RECALL:
        return booked or "Please contact us to make an appointment."
    again = booked or f"We will invite you to be photographed again around {facts.due_on:%B %Y}."
    if letter in (Letter.LOW, Letter.CLOSED):
        return again
    return f"Unless an eye clinic already sees you, please contact us about this result. {again}"
