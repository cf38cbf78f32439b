"""What a reader changed, in sentences for the study's history. Pure rules."""

from collections.abc import Iterator

from screening.eye.assessment import Assessment
from screening.eye.clinical import Examination, EyeExamination


def of_photograph(number: int, before: Assessment, after: Assessment) -> Iterator[str]:
    subject = f"Photograph {number}"
    if after.rejected != before.rejected:
        yield f"{subject} was rejected." if after.rejected else f"{subject} is no longer rejected."
    if after.rejected:
        return
    if after.eye and (after.eye, after.eye_in_doubt) != (before.eye, before.eye_in_doubt):
        yield f"{subject} was set as the {after.eye.label} eye."
    if after.corrected and after.nerve_head != before.nerve_head:
        yield f"{subject} was outlined by the reader, with {_cdr_change(before, after)}."
    elif before.corrected and not after.corrected:
        yield f"{subject} went back to the machine's result, with {_cdr_change(before, after)}."


def of_examination(before: Examination, after: Examination) -> Iterator[str]:
    for eye, now in after.eyes.items():
        yield from (f"{eye.label.capitalize()} eye: {change}." for change in _of_eye(before.eyes[eye], now))
    if after.family_history != before.family_history:
        was, is_now = (_answer(each.family_history, "yes", "no") for each in (before, after))
        yield f"Glaucoma in the family was changed from {was} to {is_now}."


def _of_eye(before: EyeExamination, after: EyeExamination) -> Iterator[str]:
    if _pressure(after) != _pressure(before):
        yield f"the pressure was changed from {_pressure(before)} to {_pressure(after)}"
    if after.field_defect != before.field_defect:
        was, is_now = (_answer(each.field_defect, "a defect", "no defect") for each in (before, after))
        yield f"the visual field was changed from {was} to {is_now}"
    yield from (f"{each.label} was added" for each in after.other_findings if each not in before.other_findings)
    yield from (f"{each.label} was removed" for each in before.other_findings if each not in after.other_findings)


def _cdr_change(before: Assessment, after: Assessment) -> str:
    if after.measures is None:
        return "no outlines"
    was = f"from {before.measures.vertical_cdr:.2f} to" if before.measures else "of"
    return f"a vertical CDR {was} {after.measures.vertical_cdr:.2f}"


def _pressure(found: EyeExamination) -> str:
    return f"{found.pressure:g} mmHg by {found.tonometry}" if found.pressure else "not known"


def _answer(value: bool | None, yes: str, no: str) -> str:
    return "not known" if value is None else yes if value else no
