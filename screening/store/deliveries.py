"""Dropping a pending delivery, and queueing one again."""

from sqlalchemy.orm import Session

from screening.settings import ResultKind, Settings
from screening.store import jobs
from screening.store.history import record
from screening.store.tables import Delivery, Study
from screening.store.terms import UNDELIVERED, DeliveryState, now

IS_PENDING = Delivery.state.in_(UNDELIVERED)


def drop(session: Session, delivery: Delivery, reason: str) -> None:
    delivery.state, delivery.reason, delivery.finished_at = DeliveryState.DROPPED, reason, now()
    record(
        session, delivery.study_id, f"{delivery.revision.title} will not be sent to {delivery.destination}. {reason}"
    )


def send_again_by_fhir(session: Session, study: Study, settings: Settings) -> None:
    """Queue again the last bundle that each FHIR server took, so that it moves to the study's present patient."""
    for destination in settings.all_destinations:
        own = [each for each in study.deliveries if each.destination == destination.name]
        sent = [each for each in own if each.state is DeliveryState.SENT]
        # One that is still waiting will replace the same resources.
        if not sent or any(each.state is DeliveryState.WAITING for each in own):
            continue
        for item in sent[-1].items:
            if item.result.kind is ResultKind.FHIR and item.result.file:
                # The server has it still, so a withdrawal in the meantime must be sent there.
                item.state, item.unanswered = DeliveryState.WAITING, True
                sent[-1].state, sent[-1].finished_at = DeliveryState.WAITING, None
                jobs.queue(session, jobs.delivery_lane(destination.name), study.id, study)
