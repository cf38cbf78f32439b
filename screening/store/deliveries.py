"""Changes to what a destination is owed."""

from sqlalchemy.orm import Session

from screening.store.history import record
from screening.store.tables import Delivery
from screening.store.terms import UNDELIVERED, DeliveryState, now

OWED = Delivery.state.in_(UNDELIVERED)


def drop(session: Session, delivery: Delivery, reason: str) -> None:
    delivery.state, delivery.reason, delivery.finished_at = DeliveryState.DROPPED, reason, now()
    record(
        session, delivery.study_id, f"{delivery.revision.title} is no longer owed to {delivery.destination}. {reason}"
    )
