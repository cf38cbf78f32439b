"""Making an order of each retake or rescreen that is booked for a day, so that the camera lists its patient."""

from collections.abc import Iterable
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.dicom.order_reference import OrderReference, Procedure
from screening.eye.terms import Action
from screening.orders.listing import ListedOrder, listed
from screening.orders.placing import add_order
from screening.store.order_tables import Order
from screening.store.tables import FollowUp
from screening.store.terms import FollowUpOutcome, now


def keep_in_step(session: Session, follow_ups: Iterable[FollowUp]) -> None:
    """Place, move or cancel the orders of a locked patient's follow-ups, once those have been planned."""
    for follow_up in follow_ups:
        if follow_up.action is not Action.REFER and (follow_up.booked_at or follow_up.handled_at):
            orders = session.scalars(select(Order).filter_by(follow_up_id=follow_up.id).order_by(Order.id)).all()
            for order in orders:
                # A correction may have given the visit to another patient.
                order.patient = follow_up.study.filed_under
            _follow(session, follow_up, listed(session, orders) if orders else [])


def _booked_day(follow_up: FollowUp) -> date | None:
    """Give the day that its order is for. A missed appointment keeps its order, in case the patient comes late."""
    stands = follow_up.ending is None and follow_up.outcome in (None, FollowUpOutcome.DID_NOT_ATTEND)
    return follow_up.appointment_on if stands and follow_up.booked_at else None


def _follow(session: Session, follow_up: FollowUp, orders: list[ListedOrder]) -> None:
    day = _booked_day(follow_up)
    # An order that was photographed has used its study UID, so it is never moved.
    unused = next((each.order for each in orders if not each.visit), None)
    if day is None or any(each.visit and each.order.scheduled_on == day for each in orders):
        if unused:
            unused.cancelled = True
    elif unused is None:
        reference = OrderReference(procedure=Procedure(meaning=f"Glaucoma screening: {follow_up.action.noun}"))
        add_order(session, follow_up.site, follow_up.study.filed_under, day, reference).follow_up_id = follow_up.id
    elif unused.cancelled or unused.scheduled_on != day:
        unused.scheduled_on, unused.cancelled, unused.placed_at = day, False, now()
