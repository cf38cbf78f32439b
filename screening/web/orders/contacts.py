"""The page and API for a patient's postal address and their own doctor."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select

from screening.errors import ScreeningError, StaleError
from screening.store.audit import name_records
from screening.store.contacts import contact_of, set_contact
from screening.store.database import lock_patients
from screening.store.patient_tables import Patient
from screening.store.tables import Study
from screening.web.auth.current_user import CurrentUser, FrontDesk
from screening.web.fields import Id
from screening.web.orders.records import ContactFields
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.versions import require_version, version_of

router = APIRouter(prefix="/patients")
api = APIRouter(prefix="/api/patients")


class ContactForm(ContactFields):
    version: str = ""


@router.get("/{person_id}/contact")
def contact_page(current_user: FrontDesk, person_id: Id) -> Response:
    return _page(current_user, person_id)


@router.post("/{person_id}/contact")
def save_from_the_page(current_user: FrontDesk, person_id: Id, form: Annotated[ContactForm, Form()]) -> Response:
    try:
        _save(current_user, person_id, form, form.version)
    except StaleError:
        raise
    except ScreeningError as error:
        return _page(current_user, person_id, form, error)
    return RedirectResponse(f"/patients/{person_id}", 303)


@api.get("/{person_id}/contact")
def get_an_address_and_doctor(current_user: FrontDesk, person_id: Id) -> ContactFields:
    """Gives the patient's postal address and their own doctor."""
    with current_user.store.read() as session:
        patient = find(session, Patient, person_id).survivor
        contact = contact_of(session, patient)
    with current_user.read() as session:
        current_user.audit_patient(patient.id, session.scalars(select(Study.id).filter_by(person_id=patient.id)).all())
    return ContactFields.of(contact)


@api.put("/{person_id}/contact")
def record_an_address_and_doctor(current_user: FrontDesk, person_id: Id, contact: ContactFields) -> ContactFields:
    """Replaces the patient's address and doctor. Anything that is left out is removed."""
    _save(current_user, person_id, contact)
    return ContactFields.of(contact.contact)


def _page(
    current_user: CurrentUser, person_id: int, form: ContactForm | None = None, problem: Exception | None = None
) -> Response:
    kept = get_an_address_and_doctor(current_user, person_id)
    with current_user.store.read() as session:
        patient = find(session, Patient, person_id).survivor
    shown = {"typed": (form or kept).model_dump(), "version": form.version if form else version_of(kept.contact)}
    return render(
        current_user.request, "contact.html", 422 if problem else 200, patient=patient, problem=problem, **shown
    )


def _save(current_user: CurrentUser, person_id: int, fields: ContactFields, version: str | None = None) -> None:
    with current_user.store.write() as session:
        (patient,) = lock_patients(session, find(session, Patient, person_id).survivor.id)
        if (kept := contact_of(session, patient)) == fields.contact:
            return
        if version is not None:
            require_version(version, version_of(ContactFields.of(kept).contact), "This address")
        set_contact(session, patient, fields.contact)
        current_user.did(session, "recorded an address", detail=name_records(patient.id))
