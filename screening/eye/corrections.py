"""What a reader can change in an assessment: which eye it is, and the outlines."""

from dataclasses import replace

import numpy as np

from screening.errors import ScreeningError
from screening.eye.assessment import Assessment
from screening.eye.grades import judge
from screening.eye.measures import measure
from screening.eye.outline import NerveHead, Outline
from screening.eye.terms import EYE_IN_DOUBT, Eye, Floors, Grade, Spacing

MOST_POINTS = 720
LEAST_AREA = 4


def with_eye(assessment: Assessment, eye: Eye, spacing: Spacing | None) -> Assessment:
    """The reader's word settles any doubt."""
    return replace(
        assessment,
        eye=eye,
        eye_in_doubt=False,
        reasons=tuple(reason for reason in assessment.reasons if reason != EYE_IN_DOUBT),
        measures=measure(assessment.nerve_head, eye, spacing) if assessment.nerve_head else None,
    )


def with_outlines(
    assessment: Assessment, nerve_head: NerveHead, machine_grade: Grade, spacing: Spacing | None, floors: Floors
) -> Assessment:
    """New outlines can raise the grade but not lower it, since the networks also judged how the disc looks."""
    measures = measure(nerve_head, None if assessment.eye_in_doubt else assessment.eye, spacing)
    before = f"Before its outlines were corrected, the photograph was graded {machine_grade.label.lower()}."
    verdict = judge([(machine_grade, before)] if machine_grade in (Grade.HIGH, Grade.SUSPECT) else [], measures, floors)
    return replace(
        assessment,
        grade=verdict.grade,
        reasons=verdict.reasons + (EYE_IN_DOUBT,) * assessment.eye_in_doubt,
        nerve_head=nerve_head,
        measures=measures,
        intervals=None,
        corrected=True,
    )


def checked(drawn: NerveHead, width: int, height: int) -> NerveHead:
    """The outlines with the cup kept inside the disc, if they can be measured."""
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
