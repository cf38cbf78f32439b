"""Working out the measures and the grade that a reader's unsigned changes would give. Nothing is stored."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError
from screening.eye import corrections
from screening.eye.assessment import Assessment
from screening.eye.clinical import NO_OTHER_KEYS, Examination
from screening.eye.outline import NerveHead
from screening.eye.study import Circumstances, StudyVerdict, grade_study
from screening.eye.terms import Eye, Floors
from screening.reading.revisions import offered_findings
from screening.store.tables import Finding, Photograph, Study
from screening.store.terms import StudyState

SIGNABLE = (StudyState.UNREAD, StudyState.SIGNED, StudyState.CLOSED)


@dataclass(frozen=True)
class Correction:
    """Changes to one photograph. What is left out stays as it is. Outlines are in the photograph's own pixels.

    A `rejected` photograph counts as ungradable, and none of its figures is published. False undoes that.
    `machine_outlines` goes back from a reader's signed outlines to the machine's result, and keeps the reader's eye.
    """

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    photograph: int
    eye: Eye | None = None
    nerve_head: NerveHead | None = None
    rejected: bool | None = None
    machine_outlines: bool = False


@dataclass(frozen=True)
class Draft:
    """Changes to the revision that the reader saw. `eyes` records which eyes the patient has.

    `examination` replaces the study's pressures, fields, family history and other findings.
    `second_look` says whether the reader was shown one. If it is given and is no longer so, the draft is refused.
    """

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    revision: int
    corrections: tuple[Correction, ...] = ()
    eyes: Literal["both", "R", "L"] | None = None
    examination: Examination | None = None
    second_look: bool | None = None


@dataclass(frozen=True)
class Proposal:
    """The result of a draft. `assessments` are by photograph id, in the order that the verdict refers to."""

    assessments: dict[int, Assessment]
    circumstances: Circumstances
    verdict: StudyVerdict

    @classmethod
    def of(cls, assessments: dict[int, Assessment], circumstances: Circumstances, floors: Floors) -> "Proposal":
        return cls(assessments, circumstances, grade_study(list(assessments.values()), floors, circumstances))


def propose(session: Session, study: Study, draft: Draft, floors: Floors) -> Proposal:
    """Measure and grade a draft."""
    if study.state not in SIGNABLE:
        raise StaleError(f"The study is {study.state}, so it has no result to sign.")
    revision = study.revisions[-1]
    if study.examination != study.circumstances.examination:
        raise StaleError("A pressure or another examination was recorded since you opened the study. Look at it again.")
    if draft.revision != revision.number:
        cause = f"{revision.review.reader} signed the study" if revision.review else "The study has changed"
        raise StaleError(f"{cause} since you opened it. Look at it again before you sign.")
    if draft.second_look not in (None, study.second_look is not None):
        raise StaleError("The study has been graded again since you opened it. Look at it again before you sign.")

    findings = {finding.photograph_id: finding for finding in offered_findings(study)}
    assessments = {photograph: finding.assessment for photograph, finding in findings.items()}
    for correction in draft.corrections:
        if (finding := findings.pop(correction.photograph, None)) is None:
            raise ScreeningError(f"Photograph {correction.photograph} is not in this revision, or is corrected twice.")
        assessments[correction.photograph] = _corrected(finding, correction, floors)
    only_eye = {None: study.only_eye, "both": None, "R": Eye.RIGHT, "L": Eye.LEFT}[draft.eyes]
    known = replace(study.circumstances, only_eye=only_eye, examination=draft.examination or study.examination)
    return Proposal.of(assessments, known, floors)


def _corrected(finding: Finding, correction: Correction, floors: Floors) -> Assessment:
    photograph, assessment = finding.photograph, finding.assessment
    machine = [each.assessment for each in photograph.findings if not each.reader][-1]
    if assessment.rejected and correction.rejected is False:
        before = [each.assessment for each in photograph.findings if not each.assessment.rejected][-1]
        # Rejecting a photograph drops the doubt about its eye. So the reader chose the eye only if it has changed.
        is_other_eye = assessment.eye and assessment.eye is not before.eye
        assessment = _with_eye(before, assessment.eye if is_other_eye else None, photograph)
    if correction.machine_outlines and assessment.corrected:
        is_readers_eye = not assessment.eye_in_doubt and (machine.eye_in_doubt or assessment.eye is not machine.eye)
        assessment = _with_eye(machine, assessment.eye if is_readers_eye else None, photograph)
    assessment = _with_eye(assessment, correction.eye, photograph)
    if correction.rejected:
        return corrections.rejected(assessment) if assessment.meant_as_photograph else assessment
    if correction.nerve_head and correction.nerve_head != assessment.nerve_head:
        if not (photograph.width and photograph.height):
            raise ScreeningError(f"Photograph {photograph.id} could not be read, so it cannot be outlined.")
        if not photograph.has_pixels:
            raise ScreeningError(f"Photograph {photograph.id} is no longer kept, so its outlines cannot be corrected.")
        nerve_head = corrections.checked(correction.nerve_head, photograph.width, photograph.height)
        assessment = corrections.with_outlines(assessment, nerve_head, machine.grade, photograph.spacing, floors)
    return assessment


def _with_eye(assessment: Assessment, eye: Eye | None, photograph: Photograph) -> Assessment:
    return corrections.with_eye(assessment, eye, photograph.spacing) if eye else assessment
