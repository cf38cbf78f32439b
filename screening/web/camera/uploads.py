"""Uploading plain pictures with a patient's details, and finding a known patient first."""

from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import func, select
from starlette.datastructures import UploadFile

from screening.dicom.header import Demographics
from screening.dicom.limits import MEBIBYTE
from screening.dicom.ophthalmic import StudyIdentity
from screening.errors import ScreeningError, UnavailableError
from screening.eye.terms import Eye
from screening.patients import matching
from screening.photographs.wrapping import as_frame
from screening.pipeline.receive import Receipt, release
from screening.pipeline.upload import Assurance, upload, visit_of
from screening.store.patient_tables import Patient
from screening.store.tables import Study
from screening.web.auth.current_user import CurrentUser, Photographer
from screening.web.decoding import decoder_of
from screening.web.fields import Line
from screening.web.patients.records import Identifier, PatientDemographics

api = APIRouter(prefix="/api")

PATH = "/api/uploads"
MOST_BYTES = 200 * MEBIBYTE
MOST_PICTURES = 12
MOST_FOUND = 20


class UploadForm(PatientDemographics):
    accession_number: Identifier = Field("", max_length=16)
    site: Line = Field("", description="Needed only by someone who belongs to several.")
    another_person: bool = Field(False, description="The ID is known under other details, and this is someone else.")
    renamed: bool = Field(False, description="The ID is this patient's, whose surname or its spelling has changed.")
    inverted: bool = Field(False, description="The view is upside down, as it is through a hand-held lens.")

    @property
    def assurance(self) -> Assurance | None:
        if self.another_person and self.renamed:
            raise ScreeningError("Say that this is another person or that the name has changed, and not both.")
        return Assurance.ANOTHER_PERSON if self.another_person else Assurance.RENAMED if self.renamed else None


class Uploaded(BaseModel):
    eye: Eye
    outcome: Literal["stored", "duplicate", "held", "refused"]
    detail: str = Field("", description="Why it was refused.")
    study_id: int | None = None
    photograph_id: int | None = None


_form = UploadForm.model_json_schema()
_form["properties"] |= {eye.label: {"type": "array", "items": {"type": "string", "format": "binary"}} for eye in Eye}


@api.post("/uploads", openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _form}}}})
async def upload_pictures(current_user: Photographer, request: Request) -> list[Uploaded]:
    """JPEG, PNG, TIFF, HEIC, WebP or BMP files, as the parts `right` and `left`: up to 12 and 200 MiB in all.

    A known patient needs only `patient_id`. Each picture gets its own answer, and if all are refused the status is 422.
    """
    # The body is read only now, once the sender is known.
    async with request.form(max_files=MOST_PICTURES, max_fields=20) as form:
        parts = [(eye, part) for eye in Eye for part in form.getlist(eye.label) if isinstance(part, UploadFile)]
        pictures = [(eye, await part.read()) for eye, part in parts if part.filename or part.size]
        try:
            demographics = UploadForm.model_validate(
                {k: v for k, v in form.items() if k not in ("right", "left", "csrf")}
            )
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error
    if not pictures:
        raise HTTPException(422, "Choose a picture of the right or the left eye.")
    return await run_in_threadpool(_take_all, current_user, demographics, pictures)


@api.get("/patients")
def find_patients(current_user: Photographer, patient_id: Identifier, site: Line = "") -> list[PatientDemographics]:
    """Those with this patient ID in either case, under the site's issuer or else under one that its cameras name.

    There are several, up to 20, only if the ID was given to more than one person. The ID of a record that was merged
    gives the record that it was merged into. Upload with the `patient_id` and `issuer` that this gives.
    """
    site, typed = current_user.site_named(site), Demographics(patient_id.strip())
    with current_user.read() as session:
        own = select(Patient).where(matching.has_id(typed.patient_id), Patient.site == site)
        records = (
            matching.records_under(session, current_user.store.settings, site, typed) or session.scalars(own).all()
        )
        people = list(dict.fromkeys(each.survivor for each in matching.in_use(session, records)))[:MOST_FOUND]
        latest = select(func.max(Study.id)).where(Study.person_id.in_([each.id for each in people]))
        study_ids = session.scalars(latest.group_by(Study.person_id)).all()
    current_user.audit_list(study_ids)
    return [PatientDemographics.model_construct(**vars(each.demographics)) for each in people]


def _take_all(current_user: CurrentUser, typed: UploadForm, pictures: list[tuple[Eye, bytes]]) -> list[Uploaded]:
    site = current_user.site_named(typed.site)
    demographics = replace(typed.demographics, accession_number=typed.accession_number)
    visit = visit_of(current_user.store, site, demographics, current_user.sites, typed.assurance)
    receipts: list[Receipt] = []
    answers = [
        _take(current_user, site, visit, eye, content, receipts, inverted=typed.inverted) for eye, content in pictures
    ]
    if not receipts:
        raise HTTPException(422, " ".join(f"{each.eye.label.capitalize()} eye: {each.detail}" for each in answers))
    release(current_user.store, receipts)
    named = ", ".join(f"Photograph {each.photograph_id}" for each in receipts)
    current_user.audit("uploaded photographs", receipts[0].study_id, named)
    return answers


def _take(
    current_user: CurrentUser,
    site: str,
    visit: StudyIdentity,
    eye: Eye,
    content: bytes,
    receipts: list[Receipt],
    *,
    inverted: bool,
) -> Uploaded:
    try:
        frame = replace(decoder_of(current_user.request).run(as_frame, content), inverted=inverted)
        receipt = upload(current_user.store, site, visit, frame, eye, current_user.user.name)
    except UnavailableError:
        raise
    except ScreeningError as error:
        return Uploaded(eye=eye, outcome="refused", detail=str(error))
    receipts.append(receipt)
    return Uploaded.model_validate({"eye": eye} | vars(receipt))
