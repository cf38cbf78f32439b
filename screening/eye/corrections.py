"""What a reader can change in an assessment: which eye it is, its outlines, and whether it can be used at all."""

from dataclasses import replace

import numpy as np

from screening.errors import ScreeningError
from screening.eye.assessment import Assessment
from screening.eye.grades import judge
from screening.eye.measures import measure
from screening.eye.outline import NerveHead, Outline
from screening.eye.reasons import Code, because
from screening.eye.terms import Eye, Floors, Grade, Spacing

MOST_POINTS = 720
LEAST_AREA = 4


def with_eye(assessment: Assessment, eye: Eye, spacing: Spacing | None) -> Assessment:
    """Set the eye as a reader chose it, which ends any doubt about it."""
    return replace(
        assessment,
        eye=eye,
        eye_in_doubt=False,
        reason_codes=assessment.reasons_except(Code.EYE_IN_DOUBT),
        measures=measure(assessment.nerve_head, eye, spacing, assessment.inverted) if assessment.nerve_head else None,
    )


def with_outlines(
    assessment: Assessment, nerve_head: NerveHead, machine_grade: Grade, spacing: Spacing | None, floors: Floors
) -> Assessment:
    """Measure a reader's outlines. They cannot lower the machine's grade, which also rests on how the disc looks."""
    measures = measure(nerve_head, None if assessment.eye_in_doubt else assessment.eye, spacing, assessment.inverted)
    before = because(Code.GRADE_BEFORE_CORRECTION, grade=machine_grade.label.lower())
    criteria = [(machine_grade, before)] if machine_grade.flagged else []
    criteria += [(Grade.SUSPECT, reason) for reason in assessment.reason_codes if reason.code is Code.MYOPIC]
    verdict = judge(criteria, measures, floors)
    notes = [Code.EYE_IN_DOUBT] * assessment.eye_in_doubt + [Code.INVERTED] * assessment.inverted
    return replace(
        assessment,
        grade=verdict.grade,
        reason_codes=(*verdict.reason_codes, *map(because, notes)),
        nerve_head=nerve_head,
        measures=measures,
        intervals=None,
        corrected=True,
        unreadable=False,
    )


def rejected(assessment: Assessment) -> Assessment:
    """Drop every outline and figure of a photograph that a reader cannot trust."""
    reasons = (because(Code.REJECTED),)
    bare = Assessment(Grade.UNGRADABLE, reasons, assessment.model_version, assessment.eye)
    return replace(bare, frame=assessment.frame, inverted=assessment.inverted)


def checked(drawn: NerveHead, width: int, height: int) -> NerveHead:
    """Refuse outlines that cannot be measured, and keep the cup inside the disc."""
    _check(drawn.disc, "disc", width, height)
    if not drawn.disc.contains(drawn.disc.centroid):
        raise ScreeningError("The disc's outline is too hollow to measure.")
    if drawn.cup:
        _check(drawn.cup, "cup", width, height)
        if not drawn.disc.contains(drawn.cup.centroid):
            raise ScreeningError("The cup lies outside the disc.")
    return NerveHead.nested(drawn.disc, drawn.cup)


def _check(outline: Outline, name: str, width: int, height: int) -> None:
    if not 3 <= len(outline.points) <= MOST_POINTS:
        raise ScreeningError(f"The {name}'s outline needs 3 to {MOST_POINTS} points.")
    # A disc at the picture's edge may reach a little past it.
    if not (np.abs(outline.array / (width, height) - 0.5) <= 0.6).all():
        raise ScreeningError(f"The {name}'s outline lies outside the photograph.")
    if outline.crosses_itself:
        raise ScreeningError(f"The {name}'s outline crosses itself.")
    if outline.area < LEAST_AREA:
        raise ScreeningError(f"The {name}'s outline is too small to measure.")
