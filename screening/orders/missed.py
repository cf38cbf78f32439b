"""Recording a missed attendance for each retake or rescreen whose day has passed with no photographs."""

from contextlib import suppress

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.orders.listing import ListedOrder, OrderState, orders_where
from screening.pathway.changing import changing
from screening.pathway.follow_ups import Progress, record_progress
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.tables import FollowUp, Study
from screening.store.terms import FollowUpOutcome, FollowUpState, StudyState, today

RECORDED_BY = "The service, as no photographs came"


def record_missed_attendances(store: Store) -> None:
    """Put each such patient on the front desk's list to chase."""
    with store.read() as session:
        missed = _missed(session)
    for seen in missed:
        # One booking that cannot be recorded, such as that of a patient who was just erased, must not stop the rest.
        with suppress(ScreeningError), store.write() as session, changing(session, seen.person_id):
            if [each for each in _missed(session, Order.id == seen.order.id) if each.person_id == seen.person_id]:
                row = session.get_one(FollowUp, seen.order.follow_up_id)
                progress = Progress(True, row.appointment_on, FollowUpOutcome.DID_NOT_ATTEND, row.appointment_on)
                record_progress(session, row.id, row.version, progress, RECORDED_BY)


def _missed(session: Session, *conditions: ColumnElement[bool]) -> list[ListedOrder]:
    passed = select(FollowUp.id).where(FollowUp.state == FollowUpState.BOOKED, FollowUp.appointment_on < today())
    # Photographs that are held under the order may well be its patient's.
    held = exists().where(Study.uid == Order.study_uid, Study.state == StudyState.HELD)
    orders = orders_where(session, Order.follow_up_id.in_(passed), ~Order.cancelled, ~held, *conditions)
    return [each for each in orders if each.state is OrderState.MISSED]
