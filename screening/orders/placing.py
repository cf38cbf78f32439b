"""Storing an order, and the orders that the front desk types or uploads."""

import re
import secrets
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from enum import StrEnum

from pydicom.uid import generate_uid
from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.dicom.contact import Contact
from screening.dicom.header import Demographics
from screening.dicom.order_reference import OrderReference, Procedure
from screening.errors import ScreeningError, as_list
from screening.eye.dates import check_birth_date
from screening.patients import matching
from screening.patients.identity import contradictions, doubts, filled_in, surnames_differ
from screening.settings import Settings
from screening.store.contacts import update_contact
from screening.store.database import lock_patients, lock_register, upsert
from screening.store.order_tables import Order
from screening.store.patient_tables import KnownSite, Patient
from screening.store.terms import today

FURTHEST_AHEAD = timedelta(days=3660)


@dataclass(frozen=True)
class Entry:
    """An order as the front desk gives it. It gets an accession number here unless `demographics` has one."""

    demographics: Demographics
    day: date
    at: time | None = None
    contact: Contact = field(default_factory=Contact)


class Placed(StrEnum):
    NEW_PATIENT = "new patient"
    KNOWN_PATIENT = "known patient"
    ALREADY_BOOKED = "already booked"


def enter(session: Session, settings: Settings, site: str, entry: Entry) -> tuple[Order, Placed]:
    """Place a typed order. A patient has one for each day, so entering it again only changes its time.

    It may fill in a birth date that a grade rests on, so call it within `changing_records`.
    """
    _check(entry)
    lock_register(session)
    enrol_site(session, site)
    demographics = replace(entry.demographics, accession_number="")
    known = _known_patient(session, settings, site, demographics)
    # Nobody else sees a new record before the commit, and it has no visit to plan for, so it needs no lock.
    record = patient = known or matching.add_patient(session, site, demographics)
    if known:
        (patient,) = lock_patients(session, known.survivor.id)
    if known is patient:
        matching.set_demographics(patient, filled_in(patient.demographics, demographics))
    update_contact(session, patient, entry.contact.as_update())

    accession_number = entry.demographics.accession_number
    for order in matching.orders_of(session, patient) if known else ():
        same_day = (order.site, order.scheduled_on, order.cancelled) == (site, entry.day, False)
        if same_day and accession_number in ("", order.accession_number):
            order.scheduled_time = entry.at or order.scheduled_time
            return order, Placed.ALREADY_BOOKED
    order = add_order(session, site, record, entry.day, OrderReference(accession_number))
    order.scheduled_time = entry.at
    return order, Placed.KNOWN_PATIENT if known else Placed.NEW_PATIENT


def lock_order(session: Session, order: Order) -> Order:
    """Take its patient's lock, and read the order again."""
    lock_register(session)
    lock_patients(session, order.patient.survivor.id)
    session.refresh(order)
    return order


def reschedule(session: Session, order: Order, day: date, at: time | None, cancelled: bool) -> None:
    """Move, cancel or reinstate a locked order."""
    if order.follow_up_id:
        raise ScreeningError("This order is the booking of a retake or rescreen. Change that booking under Actions.")
    if day != order.scheduled_on:
        _check_day(day)
    if order.cancelled and not cancelled:
        _require_own_numbers(session, order, order.patient)
    order.scheduled_on, order.scheduled_time, order.cancelled = day, at, cancelled


def add_order(session: Session, site: str, patient: Patient, day: date, reference: OrderReference) -> Order:
    """Store an order, with an accession number and a study UID of our own where the reference has none."""
    # A number that is drawn at random is not given out again after a backup has been restored.
    ours = f"GS{secrets.randbelow(10**12):012d}"
    order = Order(site=site, patient=patient, scheduled_on=day, accession_number=ours, study_uid=generate_uid(None))
    take_numbers(session, order, reference)
    session.add(order)
    session.flush()
    return order


def take_numbers(session: Session, order: Order, reference: OrderReference) -> None:
    """Give an order what a reference has, and keep what it leaves blank."""
    given = {name: value for name, value in vars(reference).items() if value not in ("", Procedure())}
    if not re.fullmatch(r"[ -\[\]-~]{0,16}", reference.accession_number):
        raise ScreeningError("An accession number has at most 16 plain characters, and no backslash.")
    if not re.fullmatch(r"[0-9.]{0,64}", reference.study_uid):
        raise ScreeningError("A study UID has at most 64 digits and full stops.")
    texts = [*vars(reference.procedure).values(), *(each for each in given.values() if isinstance(each, str))]
    if any(len(text) > 64 or "\\" in text for text in texts):
        raise ScreeningError("An order's number or code has at most 64 characters, and no backslash.")
    for name, value in given.items():
        setattr(order, name, value)
    if reference.accession_number or reference.study_uid:
        _require_own_numbers(session, order, order.patient)


def has_our_number(order: Order) -> bool:
    """Return whether the service made an order's accession number, because the order came with none."""
    return bool(re.fullmatch(r"GS[0-9]{12}", order.accession_number))


def enrol_site(session: Session, site: str) -> None:
    session.execute(upsert(session, KnownSite).values(name=site).on_conflict_do_nothing())


def _require_own_numbers(session: Session, order: Order, patient: Patient) -> None:
    """Refuse numbers that another patient's order has, since photographs name their order by them."""
    same_number = (Order.site == order.site) & (Order.accession_number == order.accession_number)
    others = session.scalars(select(Order).where(same_number | (Order.study_uid == order.study_uid), ~Order.cancelled))
    if any(each.patient.survivor is not patient.survivor for each in others):
        raise ScreeningError("Another patient's order has that accession number or study UID.")


def _known_patient(session: Session, settings: Settings, site: str, typed: Demographics) -> Patient | None:
    """Find the record under a typed ID. One that the rest of the entry contradicts means that the ID is mistyped."""
    if records := matching.records_under(session, settings, site, typed):
        records = [each for each in matching.in_use(session, records) if not _was_a_slip(session, each, typed)]
    if not records:
        return None

    def differences(record: Patient) -> list[str]:
        born_alike = typed.birth_date is not None and typed.birth_date == record.birth_date
        other_surname = surnames_differ(record.demographics, typed) and not born_alike
        return doubts(record.demographics, typed) or ["family name"] * other_surname

    if not (fitting := [each for each in records if not differences(each)]):
        raise ScreeningError(
            f"The patient who has the ID {typed.patient_id} has another {as_list(differences(records[0]))}. "
            "Check the ID. If their record is wrong, cancel the order that made it, or ask an administrator."
        )
    if not (found := matching.match(session, typed, fitting)):
        raise ScreeningError(f"Several patients of that name have the ID {typed.patient_id}. Give the birth date too.")
    return found


def _was_a_slip(session: Session, record: Patient, typed: Demographics) -> bool:
    """Return whether a record with other demographics has only cancelled orders, as one that was mistyped has."""
    if not set(contradictions(record.demographics, typed)) - {"patient_id"} or matching.has_studies(
        session, record.survivor
    ):
        return False
    return all(each.cancelled for each in matching.orders_of(session, record))


def _check(entry: Entry) -> None:
    demographics = entry.demographics
    if not demographics.patient_id or not demographics.patient_name.partition("^")[0]:
        raise ScreeningError("An order needs the patient's ID and family name.")
    texts = demographics.patient_id, demographics.issuer, demographics.patient_name
    if any(len(text) > 64 or "\\" in text or re.search(r"[\x00-\x1f\x7f]", text) for text in texts):
        raise ScreeningError("A name or an ID has at most 64 characters, and no backslash or control character.")
    check_birth_date(demographics.birth_date, today())
    _check_day(entry.day)


def _check_day(day: date) -> None:
    if not today() <= day <= today() + FURTHEST_AHEAD:
        raise ScreeningError(f"The appointment on {day} is in the past, or more than ten years ahead.")
