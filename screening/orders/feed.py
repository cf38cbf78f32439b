"""Acting on what the hospital's HL7 feed sends: its orders here, and its ADT messages in `patients.adt`."""

from dataclasses import replace

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from screening.dicom.order_reference import OrderReference
from screening.errors import ScreeningError
from screening.network.hl7.message import Message
from screening.network.hl7.orders import Control, OrderGroup, ethnic_group_in, groups_in, is_order, places_in
from screening.network.hl7.person import Person, contact_in, person_in
from screening.orders.placing import add_order, enrol_site, has_our_number, lock_order, take_numbers
from screening.pathway.changing import changing_records
from screening.patients import adt, matching
from screening.patients.hospital_ids import may_be, records_named
from screening.patients.identity import doubts, filled_in
from screening.settings import Settings
from screening.settings.sites import MAIN_SITE
from screening.store.audit import HL7_FEED, REFUSED, Actor, name_records
from screening.store.contacts import update_contact
from screening.store.database import Store, lock_patients
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.terms import today


def apply(store: Store, message: Message, address: str) -> None:
    """Act on a message, wholly or not at all. An order that is not ours leaves no trace."""
    if not is_order(message):
        adt.apply(store, message, address)
        return
    groups = [each for each in groups_in(message) if each.control]
    feed_site = store.settings.site_of(address)
    with store.write() as session, changing_records(session):
        for group in groups:
            for order in _follow(session, store.settings, feed_site, message, group):
                action = "cancelled an order" if order.cancelled else "sent an order"
                Actor("(orders)", address).did(session, action, detail=name_records(order.person_id))


def record_refusal(store: Store, address: str, reason: str) -> None:
    """Write to the audit log that a message was refused, so that an administrator hears of it."""
    with store.write() as session:
        Actor(HL7_FEED, address).did(session, REFUSED, detail=reason)


def is_ours(settings: Settings, codes: set[str], modality: str) -> bool:
    """Return whether an order asks for this site's photographs. Its codes decide, if it has set any."""
    if settings.order_codes:
        return bool(codes.intersection(settings.order_codes))
    return modality in ("", *settings.order_modalities)


def _site_named(settings: Settings, feed_site: str, message: Message) -> str | None:
    """Give the feed's own site or, for a feed that no site lists, the site that the message names, if any."""
    if feed_site != MAIN_SITE:
        return feed_site
    by_name = {name.casefold(): name for name in settings.site_names}
    return next(filter(None, (by_name.get(each.casefold()) for each in places_in(message))), None)


def _follow(session: Session, settings: Settings, feed_site: str, message: Message, group: OrderGroup) -> list[Order]:
    """Do what one ORC asks, and list the orders that it touched."""
    named_site = _site_named(settings, feed_site, message)
    site = named_site or MAIN_SITE
    described = bool(group.first("OBR").name)
    ours = described and is_ours(settings.at(site), group.codes, group.modality)
    if group.control is Control.NEW and not ours:
        return []
    reference, pid = group.reference, message.first("PID")
    numbers = {reference.placer_number, reference.filler_number, reference.accession_number} - {""}
    if not numbers:
        raise ScreeningError("An order needs a number in ORC-2 or ORC-3, or an accession number.")
    stored = _stored(session, feed_site, reference, whole=group.control is not Control.NEW)
    if stored:
        stored = _of_this_patient(session, settings, site, stored, person_in(pid) if pid.name else None)

    if group.control in (Control.CANCEL, Control.RELEASE):
        for order in stored:
            lock_order(session, order).cancelled = group.control is Control.CANCEL
        return stored
    if not stored:
        return [_place(session, settings, site, message, group)] if ours else []
    # A new order that is known has been sent again, perhaps after a change that it must not undo.
    # But a scheduling system may pass on the same order with the accession number that it lacked.
    if group.control is Control.NEW and reference.accession_number in ("", stored[0].accession_number):
        return []
    order = lock_order(session, stored[0])
    if described and not is_ours(
        settings.at(named_site or order.site), group.codes or {order.procedure.code}, group.modality
    ):
        order.cancelled = True
    else:
        if named_site:
            enrol_site(session, site)
            order.site = site
        take_numbers(session, order, reference)
        _describe(session, order, message, group)
    return [order]


def _stored(session: Session, feed_site: str, given: OrderReference, whole: bool) -> list[Order]:
    """Find the orders that have a message's numbers.

    One order may have several procedures, each with its accession number. A message that names none of those is
    about the `whole` order, or else adds a procedure.
    """
    same = [
        (number == value) & issuer.in_(("", authority)) if authority else number == value
        for number, issuer, value, authority in (
            (Order.placer_number, Order.placer_issuer, given.placer_number, given.placer_issuer),
            (Order.filler_number, Order.filler_issuer, given.filler_number, given.filler_issuer),
        )
        if value
    ] or [Order.accession_number == given.accession_number]
    query = select(Order).where(or_(*same), Order.follow_up_id.is_(None)).order_by(Order.id)
    found = list(session.scalars(query if feed_site == MAIN_SITE else query.filter_by(site=feed_site)))
    exact = [each for each in found if given.accession_number in ("", each.accession_number)]
    return exact or [each for each in found if whole or has_our_number(each)]


def _of_this_patient(
    session: Session, settings: Settings, site: str, orders: list[Order], person: Person | None
) -> list[Order]:
    """Keep the orders of the message's patient. An order never passes from one patient to another."""
    if person is None:
        own = orders if len({each.patient.survivor for each in orders}) == 1 else []
    else:
        told = person.demographics
        named = {
            record.survivor
            for identifier in person.identifiers
            for place in {site, *(each.site for each in orders)}
            for record in records_named(session, settings, place, identifier, told)
            if may_be(record.demographics, told)
        }
        own = [each for each in orders if each.patient.survivor in named]
    if not own and any(each.site == site and not each.cancelled for each in orders):
        raise ScreeningError("That order number is another patient's. Cancel their order, and place a new one.")
    return own


def _place(session: Session, settings: Settings, site: str, message: Message, group: OrderGroup) -> Order:
    enrol_site(session, site)
    person = person_in(message.first("PID"))
    record, issuer = _record_for(session, settings, site, person)
    lock_patients(session, record.survivor.id)
    order = add_order(session, site, record, today(), group.reference)
    order.issuer = issuer
    _describe(session, order, message, group)
    return order


def _describe(session: Session, order: Order, message: Message, group: OrderGroup) -> None:
    """Take what a message says of an order, and keep what it leaves blank."""
    day, at = group.when
    if day:
        order.scheduled_on, order.scheduled_time = day, at
    order.modality = group.modality[:16] or order.modality
    order.station = group.station or order.station
    order.referrer = group.referrer or order.referrer
    order.ethnic_group = ethnic_group_in(message) or order.ethnic_group
    update_contact(session, order.patient, contact_in(message))


def _record_for(session: Session, settings: Settings, site: str, person: Person) -> tuple[Patient, str]:
    """Find or add the record of an order's patient, and give the issuer of the ID that it is under.

    Demographics that contradict a record's make a second record, as a photograph's do. Only ADT corrects one.
    """
    for identifier in person.identifiers:
        told = person.known_as(identifier)
        records = records_named(session, settings, site, identifier, told)
        if record := matching.match(session, told, [each for each in records if not doubts(each.demographics, told)]):
            (record,) = lock_patients(session, record.id)
            matching.set_demographics(record, replace(filled_in(record.demographics, told), issuer=record.issuer))
            return record, identifier.issuer
    told = person.known_as(person.identifiers[0])
    # Where the site has no issuer, its cameras' IDs have none, and a typed ID must find this record too.
    demographics = told if settings.site(site).issuer else replace(told, issuer="")
    return matching.add_patient(session, site, demographics), told.issuer
