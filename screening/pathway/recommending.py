"""Which next step each finding calls for, unless the reader chooses another. Pure rules."""

from collections.abc import Iterator
from dataclasses import dataclass

from screening.eye.clinical import (
    EMERGENCY_PRESSURE,
    RAISED_PRESSURE,
    URGENT_PRESSURE,
    Examination,
    OtherFinding,
    Tonometry,
)
from screening.eye.progression import CHANGES
from screening.eye.reasons import Code
from screening.eye.study import StudyVerdict
from screening.eye.terms import Action, Grade, Urgency
from screening.eye.thresholds import FLAG_ANYWAY
from screening.pathway.circumstances import is_under_care, last_hospital_finding
from screening.pathway.history import History, Opinion, Visit

REFERABLE_DISEASE = (OtherFinding.DIABETIC_RETINOPATHY, OtherFinding.MACULAR_DISEASE)
RETAKE_CANNOT_HELP = {Code.CHILD, Code.MYOPIC}
_FLAGS = {Code.GLAUCOMATOUS_SIGN, Code.GRADE_BEFORE_CORRECTION, Code.RISK_RAISED, Code.UNCODED, *FLAG_ANYWAY}


@dataclass(frozen=True)
class Recommendation:
    """What should be arranged for a patient, and how soon. An urgent retake is for measuring a pressure again."""

    action: Action
    urgency: Urgency = Urgency.ROUTINE

    @property
    def weight(self) -> int:
        """A number that is greater for a step that has the patient examined sooner or more fully."""
        return _LEAST_TO_MOST.index(self) + 1 if self in _LEAST_TO_MOST else 0

    @property
    def label(self) -> str:
        return self.action.noun if self.urgency is Urgency.ROUTINE else f"{self.urgency} {self.action.noun}"


HOSPITAL_CARE = Recommendation(Action.HOSPITAL_CARE)
RESCREEN = Recommendation(Action.RESCREEN)
RETAKE = Recommendation(Action.RETAKE)
ROUTINE_REFERRAL = Recommendation(Action.REFER)
URGENT_RETAKE = Recommendation(Action.RETAKE, Urgency.URGENT)
URGENT_REFERRAL = Recommendation(Action.REFER, Urgency.URGENT)
EMERGENCY_REFERRAL = Recommendation(Action.REFER, Urgency.EMERGENCY)
_LEAST_TO_MOST = (RETAKE, ROUTINE_REFERRAL, URGENT_RETAKE, URGENT_REFERRAL, EMERGENCY_REFERRAL)
POSSIBLE = (HOSPITAL_CARE, RESCREEN, *_LEAST_TO_MOST)

_FOR_GRADE = {Grade.HIGH: URGENT_REFERRAL, Grade.SUSPECT: ROUTINE_REFERRAL, Grade.UNGRADABLE: RETAKE}


def for_grade(grade: Grade) -> Recommendation:
    return _FOR_GRADE.get(grade, RESCREEN)


def for_pressure(examination: Examination) -> Recommendation:
    """Give the step that the pressures alone call for. NICE NG81 (1.1.2) refers no one on air-puff pressure alone."""
    return most_urgent(
        RESCREEN, *(_for_one_pressure(each.pressure or 0, each.tonometry) for each in examination.eyes.values())
    )


def is_emergency(examination: Examination) -> bool:
    return for_pressure(examination) == EMERGENCY_REFERRAL


def most_urgent(*steps: Recommendation) -> Recommendation:
    """Combine steps into one. A patient who is referred has their pressure measured again at the hospital."""
    if URGENT_RETAKE in steps and ROUTINE_REFERRAL in steps:
        steps = (*steps, URGENT_REFERRAL)
    return max(steps, key=lambda step: step.weight)


def usual_step(history: History, visit: Visit, grade: Grade, verdict: StudyVerdict) -> Recommendation:
    """Give the step that a visit takes if it is signed with this grade. `verdict` is what the reader was offered."""
    finding = last_hospital_finding(history.arrangements)
    step = most_urgent(_for_photographs(history, visit, grade, verdict), *_for_examination(visit.examination))
    if step == EMERGENCY_REFERRAL:
        return step
    if is_under_care(finding):
        return HOSPITAL_CARE
    # NICE NG81 (1.1.3) does not refer again after a discharge, unless something has changed.
    if finding and step.action is Action.REFER and not _is_worse(visit, grade, verdict, history.served_by(finding)):
        return RESCREEN
    return step


def default_step(
    history: History, visit: Visit, grade: Grade, verdict: StudyVerdict, signed: Examination
) -> Recommendation:
    """Give the step for a signature that names none.

    If the grade is unchanged, so is the step, unless the examination has found more. `signed` is the examination that
    the visit's current signature saw.
    """
    usual = usual_step(history, visit, grade, verdict)
    if visit.opinion is None or visit.opinion.grade is not grade:
        return usual
    current = step_of(visit.opinion, signed)
    return most_urgent(current, usual) if _has_more(visit.examination, signed) else current


def step_of(opinion: Opinion, examination: Examination) -> Recommendation:
    """Give the step that a signature asks for. A referral with no urgency has that of its grade and pressures."""
    if opinion.urgency:
        return Recommendation(opinion.action, opinion.urgency)
    needed = most_urgent(Recommendation(opinion.action), for_grade(opinion.grade), for_pressure(examination))
    return needed if needed.action is opinion.action else Recommendation(opinion.action)


def _for_one_pressure(pressure: float, tonometry: Tonometry | None) -> Recommendation:
    by_air_puff = tonometry is Tonometry.AIR_PUFF
    if pressure >= EMERGENCY_PRESSURE:
        return EMERGENCY_REFERRAL
    if pressure >= URGENT_PRESSURE:
        return URGENT_RETAKE if by_air_puff else URGENT_REFERRAL
    if pressure >= RAISED_PRESSURE:
        return RETAKE if by_air_puff else ROUTINE_REFERRAL
    return RESCREEN


def _for_photographs(history: History, visit: Visit, grade: Grade, verdict: StudyVerdict) -> Recommendation:
    codes = {reason.code for reason in verdict.reason_codes}
    if grade is Grade.SUSPECT and codes & _FLAGS == {Code.AIR_PUFF_RAISED}:
        return RETAKE
    before = [other.grade for other in history.visits if other.screened and other.order < visit.order]
    if grade is Grade.UNGRADABLE and (codes & RETAKE_CANNOT_HELP or before[-1:] == [Grade.UNGRADABLE]):
        return ROUTINE_REFERRAL
    return for_grade(grade)


def _for_examination(examination: Examination) -> Iterator[Recommendation]:
    yield for_pressure(examination)
    if any(finding in REFERABLE_DISEASE for each in examination.eyes.values() for finding in each.other_findings):
        yield ROUTINE_REFERRAL


def _is_worse(visit: Visit, grade: Grade, verdict: StudyVerdict, referred: list[Visit]) -> bool:
    """Return whether a visit shows more than those on which the patient was referred and then discharged."""
    return (
        any(reason.code in CHANGES for reason in verdict.reason_codes)
        or all(grade.rank < (each.grade or Grade.LOW).rank for each in referred)
        or all(_has_more(visit.examination, each.examination) for each in referred)
    )


def _has_more(examination: Examination, before: Examination) -> bool:
    """Return whether an examination has a higher tier of pressure than another, or a further reason to refer."""
    return for_pressure(examination).weight > for_pressure(before).weight or bool(_signs(examination) - _signs(before))


def _signs(examination: Examination) -> set[tuple[str, str]]:
    signs: set[tuple[str, str]] = set()
    for eye, found in examination.eyes.items():
        signs |= {(eye, each) for each in found.other_findings if each.suggests_glaucoma or each in REFERABLE_DISEASE}
        if found.field_defect:
            signs.add((eye, "field defect"))
        if _for_one_pressure(found.pressure or 0, found.tonometry).action is Action.REFER:
            signs.add((eye, "pressure"))
    return signs
