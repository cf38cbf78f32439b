"""What the study page shows: each eye's photographs, as they are now or as a draft would change them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from screening.eye.assessment import Assessment
from screening.eye.study import EyeVerdict, StudyVerdict
from screening.pathway.loading import visits_of
from screening.store.tables import Photograph, Review, Revision, Study

MOST_VISITS = 30


@dataclass(frozen=True)
class Pane:
    """One eye's part of the page. The photograph that grades the eye comes first."""

    verdict: EyeVerdict
    photographs: list[tuple[Photograph, Assessment]]


def panes(study: Study, verdict: StudyVerdict, assessments: Mapping[int, Assessment]) -> list[Pane]:
    """Group photographs by eye, the right one first. `assessments` are by photograph id, in the verdict's order."""
    rows = {photograph.id: photograph for photograph in study.photographs}
    shown = [(rows[photograph], found) for photograph, found in assessments.items()]
    result = []
    for eye in verdict.eyes:
        own = [i for i, (_, found) in enumerate(shown) if found.eye is eye.eye and found.meant_as_photograph]
        result.append(Pane(eye, [shown[i] for i in sorted(own, key=lambda i: i != eye.index)]))
    return result


def signatures(study: Study) -> list[tuple[Review, Revision]]:
    """List every signature, the newest first, with the last revision that carried it."""
    return list({each.review: each for each in study.revisions if each.review}.items())[::-1]


def first_pictures(study: Study) -> list[tuple[str, int]]:
    """List the file and frame of each picture that the study's page opens with."""
    if not study.revisions or not (verdict := study.revisions[-1].verdict):
        return []
    shown = [study.revisions[-1].findings[eye.index] for eye in verdict.eyes if eye.index is not None]
    return [
        (file, each.assessment.frame - 1)
        for each in shown
        if each.photograph.has_pixels and (file := each.photograph.file)
    ]


def visits(session: Session, study: Study) -> Sequence[Study]:
    """List the patient's graded studies, this one among them, oldest first."""
    return [visit for visit in visits_of(session, study.person_id) if visit.screened][-MOST_VISITS:]


def last_measured(visits: Sequence[Study], before: Study) -> Study | None:
    earlier = visits[: visits.index(before)] if before in visits else []
    return next((visit for visit in reversed(earlier) if (visit.right_cdr, visit.left_cdr) != (None, None)), None)
