"""Keeping a patient's postal address and their own doctor."""

import re

from sqlalchemy.orm import Session

from screening.dicom.contact import ADDRESS_LINE_LENGTH, ADDRESS_LINES, Contact, ContactUpdate
from screening.errors import ScreeningError
from screening.store.order_tables import PatientContact
from screening.store.patient_tables import Patient


def contact_of(session: Session, patient: Patient) -> Contact:
    """Give what is kept for a patient or, if that is nothing, for a record that was merged into theirs."""
    rows = (session.get(PatientContact, record.id) for record in patient.survivor.records)
    return next((row.contact for row in rows if row), Contact())


def set_contact(session: Session, patient: Patient, contact: Contact) -> None:
    """Replace what is kept for a locked patient."""
    session.merge(PatientContact(person_id=patient.survivor.id, contact=contact))


def update_contact(session: Session, patient: Patient, newer: ContactUpdate) -> None:
    """Take what an order or a message gives for a locked patient, and keep what it leaves blank."""
    if newer == ContactUpdate():
        return
    own = session.get(PatientContact, patient.survivor.id)
    shown = contact_of(session, patient)
    # A merged record's details are never copied, so that undoing the merge takes them away again.
    if newer.applied_to(shown) != shown or newer.applied_to(Contact()) != Contact():
        set_contact(session, patient, newer.applied_to(own.contact if own else Contact()))


def typed_contact(address: str = "", doctor: str = "", doctor_address: str = "") -> Contact:
    """Read what a person typed, and refuse what an envelope's window could not show."""
    contact = Contact(_lines(address), " ".join(doctor.split()), _lines(doctor_address))
    lines = (*contact.address, contact.doctor, *contact.doctor_address)
    if re.search(r"[\x00-\x1f\x7f]", "".join(lines)):
        raise ScreeningError("An address or a doctor's name has a control character in it.")
    too_many = max(len(contact.address), len(contact.doctor_address)) > ADDRESS_LINES
    if too_many or any(len(line) > ADDRESS_LINE_LENGTH for line in lines):
        raise ScreeningError(
            f"An address has at most {ADDRESS_LINES} lines. Each line, and the doctor's name, has at most "
            f"{ADDRESS_LINE_LENGTH} characters."
        )
    return contact


def _lines(address: str) -> tuple[str, ...]:
    """Split an address into lines. One that is too long for its single line is split at its commas."""
    lines = address.strip().splitlines()
    if len(lines) == 1 and len(lines[0]) > ADDRESS_LINE_LENGTH // 2:
        lines = lines[0].split(",", ADDRESS_LINES - 1)
    return tuple(" ".join(line.split()) for line in lines if line.strip())
