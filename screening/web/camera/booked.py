"""Today's orders, from which the photographer picks the patient of an upload."""

from datetime import time

from fastapi import APIRouter
from pydantic import Field

from screening.orders.auditing import audit_shown
from screening.orders.listing import orders_on
from screening.store.terms import today
from screening.web.auth.current_user import Photographer
from screening.web.patients.records import PatientDemographics

api = APIRouter(prefix="/api")


class BookedPatient(PatientDemographics):
    site: str
    accession_number: str = Field(description="An upload that gives this answers the order.")
    scheduled_time: time | None
    photographed: bool


@api.get("/booked-patients")
def list_booked_patients(current_user: Photographer) -> list[BookedPatient]:
    """For the photographer: those with an order for today, by time, as a camera's worklist would list them."""
    # An order's patient may have been first seen at another site.
    with current_user.store.read() as session:
        listed = [each for each in orders_on(session, current_user.own_sites, today()) if each.is_on_the_worklist]
    if listed:
        audit_shown(current_user.store, current_user.actor, "listed orders", listed)
    return [
        BookedPatient.model_construct(
            **vars(each.demographics),
            site=each.order.site,
            scheduled_time=each.order.scheduled_time,
            photographed=each.visit is not None,
        )
        for each in listed
    ]
