"""Recording what was measured or asked at the camera, so that it reaches the study's grade and reports."""

from sqlalchemy.orm import Session

from screening.errors import StaleError
from screening.eye.clinical import Examination
from screening.pathway.changing import changing_study
from screening.store.history import record
from screening.store.terms import StudyState


def record_examination(session: Session, study_id: int, examination: Examination, actor: str) -> bool:
    """Replace a study's pressures, fields and family history, which reopens it if signed. Says whether they changed."""
    with changing_study(session, study_id) as study:
        if study.state is StudyState.WITHDRAWN:
            raise StaleError("The study was withdrawn, so nothing can be recorded on it.")
        examination = examination.with_findings_of(study.examination)
        if examination == study.examination:
            return False
        study.examination = examination
        said = " ".join(str(reason) for _, reason in examination.with_findings_of(Examination()).criteria())
        record(session, study.id, f"Examination recorded. {said}" if said else "The examination was removed.", actor)
    return True
