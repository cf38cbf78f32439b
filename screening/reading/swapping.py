"""Letting a photographer put right which eye an uploaded photograph shows.

The photograph is analysed again under its new label, so the networks still doubt a swap that is itself a mistake. The
next revision then takes back whatever named the other eye.
"""

from collections.abc import Mapping

from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError
from screening.eye.terms import Eye
from screening.pathway.changing import changing_study
from screening.store import jobs
from screening.store.history import record
from screening.store.tables import Photograph, Study
from screening.store.terms import PhotographState, Step, now


def suggested_swap(study: Study) -> dict[int, Eye]:
    """Give the new eye of each upload that a swap should change, by the photograph's number.

    If the networks doubt some, the others that they are sure of are left alone.
    """
    uploads = _uploads(study)
    if _was_read(study) or any(each.state is PhotographState.WAITING for each in uploads):
        return {}
    found = {each: each.finding.assessment for each in uploads if each.finding}
    if any(each.eye_in_doubt for each in found.values()):
        uploads = [each for each, seen in found.items() if seen.eye_in_doubt or not seen.grade.graded]
    return {each.id: each.eye.other for each in uploads if each.eye}


def set_eyes(session: Session, study_id: int, eyes: Mapping[int, Eye], actor: str) -> bool:
    """Label these uploaded photographs as these eyes. Returns whether any was labelled otherwise."""
    with changing_study(session, study_id) as study:
        uploads = {each.id: each for each in _uploads(study)}
        if unknown := eyes.keys() - uploads.keys():
            raise ScreeningError(f"Study {study_id} has no uploaded photograph {min(unknown)}.")
        changed = {uploads[number]: eye for number, eye in eyes.items() if uploads[number].eye is not eye}
        if changed and _was_read(study):
            raise StaleError("A reader has signed this study. Ask a reader to change the eyes.")
        if any(each.state is PhotographState.WAITING for each in changed):
            raise StaleError("A picture is still being checked. Try again in a moment.")
        for photograph, eye in changed.items():
            photograph.eye, photograph.state, study.due_at = eye, PhotographState.WAITING, now()
            jobs.queue(session, Step.ANALYSE, photograph.id, study)
            record(session, study.id, f"Photograph {photograph.id} was relabelled as the {eye.label} eye.", actor)
    return bool(changed)


def _uploads(study: Study) -> list[Photograph]:
    return [each for each in study.photographs if each.uploaded and each.counts and each.has_pixels]


def _was_read(study: Study) -> bool:
    """Return whether a reader has had their say, which a new analysis would not replace."""
    corrected = any(finding.reader for each in _uploads(study) for finding in each.findings)
    return corrected or study.signed_at is not None
