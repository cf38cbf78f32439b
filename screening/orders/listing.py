"""Lists of orders, each with its patient's present demographics and whether they have been photographed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.orders.linking import Attendance, attendance
from screening.store.order_tables import Order
from screening.store.tables import Study
from screening.store.terms import StudyState, today

# For this long an order that nobody came for is listed as such, and a camera finds it without asking for its day.
KEPT_OPEN = timedelta(days=31)
_STANDS = Study.state.not_in((StudyState.HELD, StudyState.WITHDRAWN))


class OrderState(StrEnum):
    BOOKED = "booked"
    PHOTOGRAPHED = "photographed"
    MISSED = "missed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class ListedOrder:
    """An order, its patient's record and demographics, and the visit that answered it."""

    order: Order
    person_id: int
    demographics: Demographics
    visit: Attendance | None

    @property
    def state(self) -> OrderState:
        if self.order.cancelled:
            return OrderState.CANCELLED
        if self.visit:
            return OrderState.PHOTOGRAPHED
        return OrderState.MISSED if self.order.scheduled_on < today() else OrderState.BOOKED

    @property
    def is_on_the_worklist(self) -> bool:
        """Whether a camera may pick it. It stays for the rest of the day of its visit, for a retake."""
        return not self.order.cancelled and not (self.visit and self.visit.taken_at.date() < today())


def orders_on(session: Session, sites: Collection[str], day: date) -> list[ListedOrder]:
    """List a day's orders, cancelled ones too. The session must not be limited to some sites."""
    return orders_where(session, Order.site.in_(sites), Order.scheduled_on == day)


def missed_orders(session: Session, sites: Collection[str]) -> list[ListedOrder]:
    """List who was booked for a recent day and has not been photographed since. The latest come first."""
    recent = Order.scheduled_on.between(today() - KEPT_OPEN, today() - timedelta(days=1))
    # This condition only avoids loading the many orders that have a study under their own UID.
    plainly_came = exists().where(Study.uid == Order.study_uid, Study.person_id == Order.person_id, _STANDS)
    listed = orders_where(session, Order.site.in_(sites), recent, ~Order.cancelled, ~plainly_came)
    return [each for each in reversed(listed) if each.state is OrderState.MISSED]


def orders_where(session: Session, *conditions: ColumnElement[bool]) -> list[ListedOrder]:
    """List orders by day and time. Those with no time come last in their day."""
    orders = session.scalars(select(Order).where(*conditions))
    return listed(
        session, sorted(orders, key=lambda each: (each.scheduled_on, each.scheduled_time or time.max, each.id))
    )


def listed(session: Session, orders: Iterable[Order]) -> list[ListedOrder]:
    patients = {order: order.patient.survivor for order in orders}
    columns = (getattr(Study, name) for name in Attendance._fields)
    visits = defaultdict(list)
    theirs = Study.person_id.in_({each.id for each in patients.values()})
    for person_id, *facts in session.execute(select(Study.person_id, *columns).where(theirs, _STANDS)):
        visits[person_id].append(Attendance(*facts))
    return [
        ListedOrder(
            order,
            patient.id,
            replace(patient.demographics, accession_number=order.accession_number),
            attendance(order, visits[patient.id]),
        )
        for order, patient in patients.items()
    ]
