"""Doing a study's work again, when an administrator asks."""

from collections.abc import Collection

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.pathway.changing import changing_study
from screening.pipeline.routing import routing_for
from screening.store import jobs
from screening.store.database import Store
from screening.store.history import record
from screening.store.tables import Delivery, Finding, Photograph, Revision, Study
from screening.store.terms import UNDELIVERED, DeliveryState, PhotographState, Step, StudyState, now
from screening.store.work_tables import Job, Outage


def retry(store: Store, study_id: int, actor: str) -> int:
    """Try again what failed, was set aside or is undelivered. Returns how many things that is.

    The newest revision also goes to any destination that was set after it was made.
    """
    with store.write() as session, changing_study(session, study_id) as study:
        failed = [each for each in study.photographs if each.state is PhotographState.FAILED and each.has_pixels]
        _analyse_again(session, study, failed, background=False)
        count = len(failed) + _deliver_again(session, study)
        for newest in study.revisions[-1:]:
            if not newest.built or routing_for(newest, store.settings):
                newest.built = False
                count += 1
        if count:
            record(session, study.id, "Asked to try again.", actor)
    return count


def rerun(store: Store, study_id: int, actor: str) -> int:
    """Analyse a study again with the workers' weights, behind live work. Returns how many photographs.

    Its old assessments and revisions stay, a reader's outlines carry forward, and a signature stands.
    """
    with store.write() as session, changing_study(session, study_id) as study:
        photographs = [each for each in study.photographs if each.counts and each.has_pixels]
        photographs = [each for each in photographs if each.state is not PhotographState.WAITING]
        if photographs:
            _analyse_again(session, study, photographs, background=True)
            record(session, study.id, "Asked to analyse again.", actor)
    return len(photographs)


def require_studies(session: Session, study_ids: Collection[int]) -> None:
    """Refuse a list with an unknown number, before anything is done to the studies that come before it."""
    if unknown := set(study_ids).difference(session.scalars(select(Study.id).where(Study.id.in_(study_ids)))):
        raise ScreeningError(f"There is no study {min(unknown)}.")


def studies_to_retry(session: Session) -> list[int]:
    failed = select(Photograph.study_id).where(Photograph.state == PhotographState.FAILED)
    refused = select(Delivery.study_id).where(Delivery.state == DeliveryState.REFUSED)
    return sorted(session.scalars(failed.union(refused, select(Job.study_id).where(Job.due_at.is_(None)))))


def outdated_studies(session: Session, model_version: str) -> list[int]:
    """List the unread studies whose newest revision was made with other weights."""
    query = (
        select(Study.id)
        .join(Revision, (Revision.study_id == Study.id) & (Revision.number == Study.revision))
        .join(Revision.findings)
        .where(Study.state == StudyState.UNREAD, Finding.reader.is_(None))
        .where(Finding.model_version.not_in(["", model_version]))
    )
    return sorted(session.scalars(query.distinct()))


def _deliver_again(session: Session, study: Study) -> int:
    undelivered = [each for each in study.deliveries if each.state in UNDELIVERED]
    for delivery in undelivered:
        delivery.state, delivery.reason, delivery.finished_at = DeliveryState.WAITING, "", None
    for lane in sorted({jobs.delivery_lane(delivery.destination) for delivery in undelivered}):
        jobs.queue(session, lane, study.id, study)
        session.execute(update(Outage).where(Outage.lane == lane).values(retry_at=now()))
    return len(undelivered)


def _analyse_again(session: Session, study: Study, photographs: list[Photograph], background: bool) -> None:
    for photograph in photographs:
        photograph.state, photograph.reason = PhotographState.WAITING, ""
        study.due_at = study.due_at or now()
        jobs.queue(session, Step.ANALYSE, photograph.id, study, background=background)
