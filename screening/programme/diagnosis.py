"""Whether a patient has the disease, as far as people have said. What the machine said never counts.

The export, the estimates, the threshold page and the comparison of weights all take their answer from `references`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum
from typing import Literal

from screening.eye.terms import Grade
from screening.store.terms import FollowUpOutcome

# Glaucoma changes slowly, so what a hospital found after one visit also describes the visits this near to it.
SPEAKS_FOR = timedelta(days=365)


class DiseaseStatus(StrEnum):
    GLAUCOMA = "glaucoma"
    SUSPECT = "suspect"
    NO_GLAUCOMA = "no-glaucoma"


BY_OUTCOME = {
    FollowUpOutcome.GLAUCOMA: DiseaseStatus.GLAUCOMA,
    FollowUpOutcome.SUSPECT: DiseaseStatus.SUSPECT,
    FollowUpOutcome.NO_GLAUCOMA: DiseaseStatus.NO_GLAUCOMA,
    FollowUpOutcome.OTHER_DISEASE: DiseaseStatus.NO_GLAUCOMA,
}
BY_GRADE = {
    Grade.HIGH: DiseaseStatus.GLAUCOMA,
    Grade.SUSPECT: DiseaseStatus.SUSPECT,
    Grade.LOW: DiseaseStatus.NO_GLAUCOMA,
}


@dataclass(frozen=True)
class Opinions:
    """What people said of one visit: the readers' current grades, and the outcome of the referral that it led to."""

    day: date
    grades: tuple[Grade, ...] = ()
    outcome: FollowUpOutcome | None = None


@dataclass(frozen=True)
class ReferenceStandard:
    """The diagnosis that the machine's grade is checked against, and who gave it."""

    diagnosis: DiseaseStatus
    by: Literal["hospital", "reader"]

    @property
    def diseased(self) -> bool:
        """Whether screening should have flagged the patient."""
        return self.diagnosis is not DiseaseStatus.NO_GLAUCOMA


def references(visits: Sequence[Opinions]) -> list[ReferenceStandard | None]:
    """Return the reference for each of a patient's visits, which come oldest first, or None where it is unknown."""
    visits = list(_with_lasting_findings(visits))
    found = [(visit.day, BY_OUTCOME[visit.outcome]) for visit in visits if visit.outcome and visit.outcome.seen]
    return [_reference(visit, found) for visit in visits]


def _with_lasting_findings(visits: Sequence[Opinions]) -> Iterator[Opinions]:
    """Give a visit the hospital's earlier finding, if its own does not replace that one."""
    finding: FollowUpOutcome | None = None
    for visit in visits:
        if visit.outcome and visit.outcome.seen:
            finding = visit.outcome if visit.outcome.replaces(finding) else finding
            yield replace(visit, outcome=finding)
        else:
            yield visit


def _reference(visit: Opinions, found: Sequence[tuple[date, DiseaseStatus]]) -> ReferenceStandard | None:
    if visit.outcome and visit.outcome.seen:
        return ReferenceStandard(BY_OUTCOME[visit.outcome], "hospital")
    if by_then := [(day, diagnosis) for day, diagnosis in found if day <= visit.day + SPEAKS_FOR]:
        day, diagnosis = by_then[-1]
        # A finding of disease holds for every later visit, but a finding of none holds only for a year.
        if diagnosis is not DiseaseStatus.NO_GLAUCOMA or day >= visit.day - SPEAKS_FOR:
            return ReferenceStandard(diagnosis, "hospital")
    gravest = min((grade for grade in visit.grades if grade.graded), key=lambda grade: grade.rank, default=None)
    found_later = any(day > visit.day and diagnosis is not DiseaseStatus.NO_GLAUCOMA for day, diagnosis in found)
    if gravest is None or (gravest is Grade.LOW and found_later):
        return None
    return ReferenceStandard(BY_GRADE[gravest], "reader")
