"""When a study's report is due. Each function needs the study to be locked."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from screening.eye.terms import Eye
from screening.store import jobs
from screening.store.tables import Study
from screening.store.terms import PhotographState, Step

# Time for a sender that opens one association for each photograph to open the next.
AFTER_RELEASE = timedelta(seconds=0.25)


def schedule_report(session: Session, study: Study) -> None:
    """Queue, move or cancel the study's report job, to match its state."""
    if any(not revision.built for revision in study.revisions):
        jobs.queue(session, Step.REPORT, study.id, study)
    elif due_at := machine_revision_due(study):
        jobs.queue(session, Step.REPORT, study.id, study, due_at)
    else:
        jobs.cancel(session, Step.REPORT, study.id)


def machine_revision_due(study: Study) -> datetime | None:
    """Return when to grade the study, or None if it has nothing new or a photograph still awaits analysis."""
    if study.due_at is None or any(photograph.state is PhotographState.WAITING for photograph in study.photographs):
        return None
    if study.released_at and _has_every_eye(study):
        return min(study.due_at, study.released_at + AFTER_RELEASE)
    return study.due_at


def _has_every_eye(study: Study) -> bool:
    found = [each.finding.assessment for each in study.photographs if each.counts and each.finding]
    eyes = {each.eye for each in found if each.meant_as_photograph and not each.eye_in_doubt}
    return eyes >= ({study.only_eye} if study.only_eye else set(Eye))
