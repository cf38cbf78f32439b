"""The sentences of the reports, so that every kind of report uses the same ones."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from screening.eye.clinical import EMERGENCY_PRESSURE
from screening.eye.reasons import CAVEATS, Reason
from screening.eye.study import EyeVerdict, StudyVerdict
from screening.eye.terms import NOT_A_DEVICE, Action, Grade, Urgency, WithdrawalCause
from screening.reports.measures import percent
from screening.reports.result import Signature, StudyResult, referred_otherwise

TITLE = "Glaucoma screening"
REFERRED_OTHERWISE = "Refer, for another finding"
EMERGENCY = f"Emergency: a pressure of {EMERGENCY_PRESSURE} mmHg or more"
HOW_SOON: dict[Urgency | None, str] = {Urgency.EMERGENCY: " as an emergency", Urgency.URGENT: " urgently"}
UNVERIFIED = "Unverified: no clinician has reviewed this result"
WITHDRAWN = {
    cause: f"This result is withdrawn because {why}"
    for cause, why in (
        (WithdrawalCause.WRONG_PATIENT, "a photograph was filed under the wrong patient. Do not act on it."),
        (WithdrawalCause.CORRECTED, "the patient's details were corrected. It is sent again under the new ones."),
        (WithdrawalCause.REJECTED, "a reader rejected a photograph. Do not use its figures."),
        (WithdrawalCause.NOTHING_LEFT, "the study has no fundus photograph and no examination. Do not act on it."),
        (
            WithdrawalCause.WRONG_EYE,
            "a photograph was labelled as the wrong eye. It is sent again with that corrected.",
        ),
    )
}


def printable(typed: str, line_break: str = " ") -> str:
    """Remove from typed text the control characters that a file format might act on."""
    return line_break.join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in typed.strip().splitlines())


def person(name: str) -> str:
    """Write a name for print, with the family name first, in each script that the file gives (PS3.5 6.2.1)."""
    forms = []
    for index, group in enumerate(name.split("=")):
        family, _, others = group.partition("^")
        parts = family.strip(), " ".join(others.replace("^", " ").split())
        forms.append((" " if index else ", ").join(filter(None, parts)))
    return " · ".join(filter(None, forms)) or "No name"


def headline(grade: Grade, signature: Signature | None = None, urgency: Urgency | None = None) -> str:
    """Give the grade and what to do. A reader's choice of action takes the place of the usual one."""
    if signature is None:
        return EMERGENCY if urgency is Urgency.EMERGENCY else f"{grade.label}: {grade.meaning.lower()}"
    if signature.action is None:
        return grade.label
    how_soon = HOW_SOON.get(signature.urgency, "")
    if referred_otherwise(grade, signature.action):
        return f"{REFERRED_OTHERWISE},{how_soon}" if how_soon else REFERRED_OTHERWISE
    return f"{grade.label}: {signature.action.label.lower()}{how_soon}"


def revision(result: StudyResult) -> str:
    superseded = f", supersedes revision {result.revision - 1}" if result.revision > 1 else ""
    return f"Revision {result.revision}{superseded}"


def review(result: StudyResult) -> str:
    signature = result.signature
    return f"Signed by {signature.reader}, {moment(signature.signed_at)}" if signature else UNVERIFIED


def note(result: StudyResult) -> str:
    typed = result.signature.note.strip() if result.signature else ""
    return typed and f"Reader's note: {typed}"


def moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"


def reasons(result: StudyResult) -> list[str]:
    """List the reasons that a report prints. A high risk and a referral leave out the caveat about low risk."""
    verdict, signature = result.verdict, result.signature
    refers = result.tone is Grade.HIGH or bool(signature and signature.action is Action.REFER)
    stated = zip(verdict.reasons, verdict.reason_codes, strict=True)
    return [sentence for sentence, reason in stated if not (refers and reason.code in CAVEATS)]


def assumptions(result: StudyResult) -> list[str]:
    """State the prevalence that each estimated risk in a report assumes."""
    shown = (photograph.assessment for eye in result.verdict.eyes if (photograph := result.photograph_of(eye)))
    prevalences = (each.prevalence for each in shown if each.glaucoma_probability is not None)
    return [assumption(each) for each in dict.fromkeys(prevalences)]


def assumption(prevalence: float | None) -> str:
    if prevalence is None:
        return "An estimated risk assumes a prevalence of glaucoma, which was not recorded with this result."
    return f"An estimated risk assumes that {percent(prevalence)} of screened eyes have glaucoma."


def by_eye(verdict: StudyVerdict) -> list[list[Reason]]:
    """Gather the reasons into a paragraph for each eye. Each that is about the whole study stands alone."""
    paragraphs: dict[object, list[Reason]] = defaultdict(list)
    for index, reason in enumerate(verdict.reason_codes):
        paragraphs[reason.eye or index].append(reason)
    return list(paragraphs.values())


def eye_heading(eye: EyeVerdict) -> str:
    return f"{eye.label} (in doubt)" if eye.in_doubt else eye.label


def eye_grade(eye: EyeVerdict) -> str:
    return "No photograph" if eye.index is None else eye.grade.label


def report_lines(result: StudyResult) -> Iterator[str]:
    """Yield the report as lines of plain text, for a health record."""
    yield f"{headline(result.verdict.grade, result.signature, result.urgency)}."
    yield f"{review(result)}."
    yield from reasons(result)
    yield from assumptions(result)
    yield from printable(note(result), "\n").splitlines()
    yield f"{revision(result)}. Model {result.model_version}. {NOT_A_DEVICE}"
