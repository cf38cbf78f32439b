"""The Orders page and its API: a day's list, who did not come, and entering, moving or cancelling an order."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from screening.errors import ScreeningError
from screening.orders import listing, placing
from screening.orders.auditing import audit_shown
from screening.orders.listing import ListedOrder
from screening.pathway.changing import changing_records
from screening.store.audit import name_records
from screening.store.order_tables import Order
from screening.store.terms import today
from screening.web.auth.current_user import CurrentUser, FrontDesk
from screening.web.fields import Id
from screening.web.orders import records
from screening.web.orders.records import NewOrder, OrderSchedule, version_of_order
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.versions import require_version

router = APIRouter(prefix="/orders")
api = APIRouter(prefix="/api/orders")
Day = Annotated[date | None, Query(ge=date(1900, 1, 1), le=date(2999, 12, 31), description="Today if left out.")]


class NewOrderForm(NewOrder):
    csrf: str


class ScheduleForm(OrderSchedule):
    csrf: str
    back: str = Field("/orders", pattern=r"^/orders(\?[\w=&-]{0,100})?$")


@router.get("")
def orders_page(current_user: FrontDesk, day: Day = None, missed: bool = False, changed: Id | None = None) -> Response:
    day = day or today()
    with current_user.store.read() as session:
        not_photographed = listing.missed_orders(session, current_user.own_sites)
        rows = not_photographed if missed else listing.orders_on(session, current_user.own_sites, day)
        # The order that was just saved may have moved to another day.
        saved = (
            listing.orders_where(session, Order.id == changed, Order.site.in_(current_user.own_sites))
            if changed
            else []
        )
    _audit(current_user, [*rows, *saved])
    return render(
        current_user.request,
        "orders.html",
        rows=rows,
        day=day,
        missed=missed,
        missed_count=len(not_photographed),
        counts=Counter(each.state for each in rows),
        saved=next(iter(saved), None),
        one_day=timedelta(days=1),
        version_of_order=version_of_order,
    )


@router.get("/new")
def new_order_page(current_user: FrontDesk, day: Day = None) -> Response:
    typed = dict.fromkeys(NewOrder.model_fields, "") | {"scheduled_on": max(day or today(), today())}
    return render(current_user.request, "new_order.html", typed=typed, problem=None)


@router.post("/new")
def enter_from_the_page(current_user: FrontDesk, form: Annotated[NewOrderForm, Form()]) -> Response:
    try:
        order = enter_an_order(current_user, form)
    except ScreeningError as error:
        return render(current_user.request, "new_order.html", 422, typed=form.model_dump(), problem=error)
    return RedirectResponse(f"/orders?day={order.scheduled_on}&changed={order.id}", 303)


@router.post("/{order_id}/schedule")
def change_from_the_page(current_user: FrontDesk, order_id: Id, form: Annotated[ScheduleForm, Form()]) -> Response:
    move_or_cancel_an_order(current_user, order_id, form)
    return RedirectResponse(f"{form.back}{'&' if '?' in form.back else '?'}changed={order_id}", 303)


@api.get("")
def list_orders(current_user: FrontDesk, day: Day = None, missed: bool = False) -> list[records.OrderRecord]:
    """Gives one day's orders, by time. With `missed`, it gives those of the last 31 days whose patient has not come."""
    with current_user.store.read() as session:
        sites = current_user.own_sites
        rows = listing.missed_orders(session, sites) if missed else listing.orders_on(session, sites, day or today())
    _audit(current_user, rows)
    return [records.OrderRecord.of(each) for each in rows]


@api.post("")
def enter_an_order(current_user: FrontDesk, order: NewOrder) -> records.OrderRecord:
    """Places an order.

    A patient has one order a day, so sending it again adds none. The answer is 422 if the ID is known under another
    name.
    """
    site = current_user.site_named(order.site)
    with current_user.store.write() as session, changing_records(session):
        placed, _ = placing.enter(session, current_user.store.settings, site, order.entry)
        current_user.did(session, "entered an order", detail=name_records(placed.person_id))
        return records.OrderRecord.of(*listing.listed(session, [placed]))


@api.put("/{order_id}")
def move_or_cancel_an_order(current_user: FrontDesk, order_id: Id, schedule: OrderSchedule) -> records.OrderRecord:
    """Moves, cancels or reinstates an order. The hospital is not told, even if it placed the order."""
    with current_user.store.write() as session:
        order = placing.lock_order(session, find(session, Order, order_id))
        asked = schedule.scheduled_on, schedule.scheduled_time, schedule.cancelled
        if asked != (order.scheduled_on, order.scheduled_time, order.cancelled):
            require_version(schedule.version, version_of_order(order), "This order")
            placing.reschedule(session, order, *asked)
            action = "cancelled an order" if order.cancelled else "changed an order"
            current_user.did(session, action, detail=name_records(order.person_id))
        return records.OrderRecord.of(*listing.listed(session, [order]))


def _audit(current_user: CurrentUser, shown: list[ListedOrder]) -> None:
    if shown:
        audit_shown(current_user.store, current_user.actor, "listed orders", shown)
