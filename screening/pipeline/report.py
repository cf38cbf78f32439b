"""The third step: grade a study that is due, build its revision's objects, and queue them for the destinations."""

from sqlalchemy.orm import Session

from screening.pathway.changing import changing
from screening.pathway.reporting import machine_revision_due, schedule_report
from screening.pipeline.building import build_for, current_results
from screening.pipeline.routing import routing_for
from screening.reading.revisions import add_machine_revision
from screening.reports.result import Report
from screening.settings import Settings
from screening.store import jobs
from screening.store.database import Store, lock_study
from screening.store.history import record
from screening.store.jobs import Claim
from screening.store.tables import Delivery, DeliveryItem, Result, Revision, Study
from screening.store.terms import now


def report(store: Store, claim: Claim) -> str:
    """Build the claimed study's next revision. Returns the outcome, for the metrics."""
    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.check_lease(session, claim)
        revision = _revision_to_build(session, study, store.settings)
        routing = routing_for(revision, store.settings) if revision else {}
        if revision is None or not routing:
            _commit(session, claim, study, revision, {}, {})
            return _outcome(revision)
        known = {result.uid for result in current_results(study)}

    pending = build_for(store, revision.id, routing)
    new = {made.uid: made.content for reports in pending.values() for made in reports if made.uid not in known}
    files = {uid: store.files.write(content) for uid, content in new.items()}

    with store.write() as session:
        study = lock_study(session, claim.study_id)
        current = next(each for each in study.revisions if each.id == revision.id)
        _commit(session, claim, study, current, pending, files)
    return _outcome(revision)


def set_aside(store: Store, claim: Claim) -> None:
    """Stop trying until an administrator asks. The grade is on the worklist meanwhile."""
    error = claim.error or "a crash or a hang"
    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.check_lease(session, claim)
        if machine_revision_due(study):
            _grade(session, study, store.settings)
        jobs.reschedule(session, claim, None, error)
        text = f"The report was set aside after {claim.attempts - 1} tries: building it ended in {error}."
        record(session, claim.study_id, text)


def _revision_to_build(session: Session, study: Study, settings: Settings) -> Revision | None:
    due_at = machine_revision_due(study)
    if due_at and due_at <= now():
        _grade(session, study, settings)
    return next((revision for revision in study.revisions if not revision.built), None)


def _grade(session: Session, study: Study, settings: Settings) -> None:
    """Grade a study that is already locked. Locking it again would read its photographs and findings again."""
    with changing(session, study.person_id):
        add_machine_revision(session, study, settings.floors)


def _commit(
    session: Session,
    claim: Claim,
    study: Study,
    revision: Revision | None,
    pending: dict[str, list[Report]],
    files: dict[str, str],
) -> None:
    """Record the deliveries for each destination. `files` gives the file of each new object, by its UID."""
    jobs.finish(session, claim)
    # A revision that was withdrawn while it was being built is already marked as built, so nothing is sent for it.
    if revision and not revision.built:
        revision.built = True
        for destination, reports in pending.items():
            if items := [
                DeliveryItem(result=_result(revision, each, files), optional=each.optional) for each in reports
            ]:
                session.add(Delivery(study_id=study.id, revision=revision, destination=destination, items=items))
                jobs.queue(session, jobs.delivery_lane(destination), study.id, study)
    schedule_report(session, study)


def _result(revision: Revision, made: Report, files: dict[str, str]) -> Result:
    """Find or add an object's row. One that was made before keeps its row and its bytes."""
    if known := next((result for result in current_results(revision.study) if result.uid == made.uid), None):
        return known
    copies = {each.id for each in revision.study.photographs if each.uid == made.photograph_uid}
    source = next((each.photograph_id for each in revision.findings if each.photograph_id in copies), None)
    revision.results.append(Result(kind=made.kind, uid=made.uid, file=files[made.uid], photograph_id=source))
    return revision.results[-1]


def _outcome(revision: Revision | None) -> str:
    return "unchanged" if revision is None else revision.grade or "withdrawal"
