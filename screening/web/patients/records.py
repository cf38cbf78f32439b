"""A patient as the API gives them out, and the changes that an administrator can ask for."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from screening.dicom.header import Demographics
from screening.eye.dates import EARLIEST_BIRTH
from screening.store.terms import PatientStatus
from screening.web.api.records import Record
from screening.web.fields import FormModel, Id
from screening.web.front_desk.records import FollowUpRecord

# What a DICOM value can hold: no control character, and no backslash, which parts values.
Identifier = Annotated[str, Field(max_length=64, pattern=r"^[^\x00-\x1f\x7f\\]*$")]


class PatientDemographics(FormModel, extra="forbid", from_attributes=True, str_strip_whitespace=True):
    patient_id: Identifier = ""
    issuer: Identifier = ""
    patient_name: Identifier = Field("", description="As in DICOM: Family^Given.")
    birth_date: Annotated[date, Field(ge=EARLIEST_BIRTH)] | None = None
    sex: Literal["F", "M", "O", ""] = ""

    @property
    def demographics(self) -> Demographics:
        return Demographics(self.patient_id, self.issuer, self.patient_name, self.birth_date, self.sex)


class PatientRecord(Record):
    id: int = Field(description="The record's number, which a study gives as `person_id`.")
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: date | None
    sex: str
    merged_into_id: int | None
    merged_records: list[int] = Field([], description="The records that were merged into this one.")
    in_doubt_with: list[int] = Field([], description="Records with the same ID, which may be another person's.")
    studies: list[int] = Field([])
    follow_ups: list[FollowUpRecord] = Field([])
    status: PatientStatus | None = Field(description="Null only just after an upgrade, until it is worked out.")


class OtherRecord(BaseModel, extra="forbid"):
    other: Id = Field(description="The other record's number.")
