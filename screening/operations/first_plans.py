"""Planning, once, each patient whom a release before 0.3.0 stored. That takes too long for a migration."""

import threading
from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import exists, select

from screening.eye.terms import Action
from screening.pathway.changing import changing, changing_study
from screening.pathway.loading import visits_of
from screening.pathway.reporting import machine_revision_due
from screening.reading.revisions import add_machine_revision, copy_result, is_understated
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.tables import FollowUp, Study
from screening.store.terms import now


def plan_older_patients(
    store: Store, stopping: threading.Event | None = None, track: Callable[[Sequence[int]], Iterable[int]] = iter
) -> int:
    """Plan the patients who have no status yet, those who were referred first. Returns how many there were."""
    referred = exists().where(
        Study.person_id == Patient.id, FollowUp.study_id == Study.id, FollowUp.action == Action.REFER
    )
    with store.read() as session:
        waiting = session.scalars(select(Patient.id).filter_by(status=None).order_by(~referred, Patient.id)).all()
    for person_id in track(waiting) if waiting else ():
        if stopping and stopping.is_set():
            break
        _plan(store, person_id)
    return len(waiting)


def _plan(store: Store, person_id: int) -> None:
    with store.write() as session:
        if session.get(Patient, person_id) is None:
            return
        with changing(session, person_id):
            studies = visits_of(session, person_id)
            for study in studies:
                if study.revisions:
                    copy_result(study)
            at_rest = [study for study in studies if not study.due_at]
            for study in at_rest:
                if is_understated(study, store.settings.floors):
                    study.due_at = now()
        # They are graded here, because a whole archive of report jobs would delay today's studies.
        for study in at_rest:
            if machine_revision_due(study):
                with changing_study(session, study.id):
                    add_machine_revision(session, study, store.settings.floors)
