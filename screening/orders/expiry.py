"""Removing, at the end of the retention period, the people who were booked and never photographed."""

from datetime import timedelta

from sqlalchemy import ColumnElement, and_, exists, select
from sqlalchemy.orm import aliased

from screening.orders.listing import KEPT_OPEN
from screening.patients.erasure import delete_rows
from screening.store import audit
from screening.store.database import Store, lock_register
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.schema import metadata
from screening.store.tables import Study
from screening.store.terms import now

# The register is locked meanwhile, and every arrival waits for it.
BATCH = 200


def remove_never_photographed(store: Store, retention: timedelta) -> int:
    """Remove up to `BATCH` such records, with their orders and addresses. Returns how many were removed."""
    expired = select(Patient.id).where(_expired(max(retention, KEPT_OPEN))).order_by(Patient.id)
    with store.read() as session:
        if not (found := session.scalars(expired.limit(BATCH)).all()):
            return 0
    with store.write() as session:
        lock_register(session)
        if person_ids := session.scalars(expired.where(Patient.id.in_(found))).all():
            delete_rows(session, metadata.tables["patients"], Patient.id.in_(person_ids))
            audit.THE_SERVICE.did(session, "removed expired orders", detail=audit.name_records(*person_ids))
    return len(person_ids)


def _expired(period: timedelta) -> ColumnElement[bool]:
    before, merged = now() - period, aliased(Patient)
    orders = exists().where(Order.person_id == Patient.id)
    recent = (Order.placed_at >= before) | (Order.scheduled_on >= before.astimezone().date())
    kept_for = (
        exists().where(Study.person_id == Patient.id),
        exists().where(Study.filed_under_id == Patient.id),
        orders.where(recent),
        # Another patient's study may carry an order's numbers. The stored order keeps them out of its results.
        orders.where(Study.uid == Order.study_uid),
        orders.where(Study.accession_number == Order.accession_number),
        # A merge says which IDs are one person's, and an absence may be a refusal to be invited.
        exists().where(merged.merged_into_id == Patient.id),
        Patient.merged_into_id.is_not(None),
        Patient.absence.is_not(None),
    )
    return and_(orders, *(~each for each in kept_for))
