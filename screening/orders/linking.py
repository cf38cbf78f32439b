"""Which order a photograph or a study belongs to.

A camera copies an order's study UID and accession number from the worklist. The link is worked out from those each
time, so it holds whichever came first, and follows every correction, merge and withdrawal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from pydicom import Dataset
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from screening.dicom.files import text
from screening.dicom.header import Demographics, Header
from screening.dicom.order_reference import OrderReference, reference_in
from screening.errors import as_list
from screening.patients.identity import doubts
from screening.patients.matching import orders_of
from screening.settings import Settings
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.search import folded_id
from screening.store.tables import Study
from screening.store.visibility import Likely

# A sender waits on this, so it is built once.
_NAMED = (
    select(Order)
    .where(
        (Order.study_uid == bindparam("study_uid"))
        | ((Order.accession_number == bindparam("accession_number")) & Likely(Order.site == bindparam("site")))
    )
    .order_by(Order.cancelled, Order.id.desc())
)


class Attendance(NamedTuple):
    """The facts about a study that decide whether it answers one of its patient's orders."""

    id: int
    site: str
    uid: str
    accession_number: str
    taken_at: datetime
    received_at: datetime


@dataclass(frozen=True)
class OrderCheck:
    """The record that a photograph's order was placed for, or else why the photograph contradicts that order."""

    patient: Patient | None = None
    contradiction: str | None = None


def ordered_for(session: Session, settings: Settings, site: str, header: Header) -> OrderCheck:
    """Check an arriving photograph against the order that it names, if that is one of ours."""
    sent = Demographics.of(header)
    orders = _named(session, site, header.study_uid, header.accession_number)
    for order in orders:
        if record := next((each for each in _records(order) if not _differences(settings, order, each, sent)), None):
            return OrderCheck(record)
    if not orders:
        return OrderCheck()
    differing = as_list(_differences(settings, orders[0], orders[0].patient.survivor, sent))
    return OrderCheck(contradiction=f"It names order {orders[0].id}, whose patient has another {differing}.")


def attendance(order: Order, visits: Sequence[Attendance]) -> Attendance | None:
    """Choose, from its patient's visits, the one that names an order or else the first at its site since its day."""
    naming = [each for each in visits if each.uid == order.study_uid or each.accession_number == order.accession_number]
    since = [each for each in visits if each.site == order.site and each.taken_at.date() >= order.scheduled_on]
    if order.follow_up_id:
        # A retake may be booked for the very day of the visit that asked for it.
        since = [each for each in since if each.received_at > order.placed_at]
    return min(naming or since, key=lambda each: each.taken_at, default=None)


def order_named_in_results(session: Session, study: Study, header: Dataset) -> OrderReference | None:
    """Give the order that results built on this header name. They never name another patient's.

    It is the stored order that the study names, or else the one in the photograph's own header. A study that names
    none, because the ID was typed at the camera, answers its patient's only order of that day.
    """
    own = reference_in(header)
    accession_number = text(header, "AccessionNumber") or (own.accession_number if own else "")
    if named := _named(session, study.site, study.uid, accession_number):
        # A withdrawal's header has the ID that the results went out under, which may since have been corrected.
        sent_id = folded_id(text(header, "PatientID"))
        for order in named:
            ids = {folded_id(each.patient_id) for each in _records(order)}
            if order.patient.survivor.id == study.person_id or (
                sent_id != folded_id(study.patient_id) and sent_id in ids
            ):
                return order.reference
        return None
    if own or accession_number:
        return own
    visit = Attendance(*(getattr(study, name) for name in Attendance._fields))
    that_day = [each for each in orders_of(session, study.patient) if each.scheduled_on == visit.taken_at.date()]
    orders = [each for each in that_day if not each.cancelled and attendance(each, [visit])]
    # The hospital may have ordered the same visit that a booking stands for, and it waits for the result.
    orders = [each for each in orders if not each.follow_up_id] or orders
    return replace(orders[0].reference, study_uid=study.uid) if len(orders) == 1 else None


def _named(session: Session, site: str, study_uid: str, accession_number: str) -> list[Order]:
    """List the orders with these numbers, the newest first, with cancelled ones last."""
    return list(session.scalars(_NAMED, {"site": site, "study_uid": study_uid, "accession_number": accession_number}))


def _records(order: Order) -> list[Patient]:
    return order.patient.survivor.records


def _differences(settings: Settings, order: Order, record: Patient, sent: Demographics) -> list[str]:
    """Name what a photograph says against a record. Cameras often drop the issuer, so a blank one says nothing."""
    issuers = {record.issuer, order.issuer, settings.site(order.site).issuer} - {""}
    other_issuer = bool(sent.issuer and issuers) and sent.issuer not in issuers
    other_id = folded_id(sent.patient_id) != folded_id(record.patient_id) or other_issuer
    return ["ID"] * other_id + doubts(record.demographics, sent)
