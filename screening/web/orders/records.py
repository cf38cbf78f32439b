"""Orders and addresses as pages and programs give and get them."""

from datetime import date, time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field

from screening.dicom.contact import Contact
from screening.dicom.header import Demographics
from screening.orders.listing import ListedOrder, OrderState
from screening.orders.placing import Entry, Placed
from screening.orders.sheet import person_name
from screening.store import order_tables
from screening.store.contacts import typed_contact
from screening.web.fields import FormModel, Line
from screening.web.versions import version_of

Lines = Annotated[str, Field(max_length=1000)]


def _on_the_servers_clock(at: time) -> time:
    if at.tzinfo:
        raise ValueError("give the time by the server's clock, with no offset")
    return at.replace(microsecond=0)


Time = Annotated[time, AfterValidator(_on_the_servers_clock)]


class ContactFields(FormModel):
    address: Lines = Field("", description="The patient's postal address, one part to a line.")
    doctor: Line = Field("", description="The name of the patient's own doctor.")
    doctor_address: Lines = ""

    @classmethod
    def of(cls, contact: Contact) -> Self:
        addresses = {"address": "\n".join(contact.address), "doctor_address": "\n".join(contact.doctor_address)}
        return cls(doctor=contact.doctor, **addresses)

    @property
    def contact(self) -> Contact:
        return typed_contact(self.address, self.doctor, self.doctor_address)


class NewOrder(ContactFields, extra="forbid"):
    patient_id: Line
    family_name: Line
    given_name: Line = ""
    birth_date: date | None = None
    sex: Literal["F", "M", "O", ""] = ""
    scheduled_on: date
    scheduled_time: Time | None = None
    accession_number: Line = Field("", description="The service makes one if this is left out.")
    issuer: Line = Field("", description="Of the patient's ID, if it is not the site's.")
    site: Line = Field("", description="Needed only by someone who has several.")

    @property
    def entry(self) -> Entry:
        name, number = person_name(self.family_name, self.given_name), self.accession_number.strip()
        demographics = Demographics(
            self.patient_id.strip(), self.issuer.strip(), name, self.birth_date, self.sex, number
        )
        return Entry(demographics, self.scheduled_on, self.scheduled_time, self.contact)


class OrderSchedule(FormModel, extra="forbid"):
    """When an order is for, and whether it stands. It replaces what was recorded."""

    version: str = Field(description="As last read. The answer is 409 if the order has changed since.")
    scheduled_on: date
    scheduled_time: Time | None = None
    cancelled: bool = False


def version_of_order(order: order_tables.Order) -> str:
    return version_of(order.scheduled_on, order.scheduled_time, order.cancelled)


class OrderRecord(BaseModel):
    id: int
    site: str
    state: OrderState
    scheduled_on: date
    scheduled_time: time | None
    person_id: int = Field(description="The number of the patient's record.")
    patient_id: str
    patient_name: str = Field(description="As in DICOM: Family^Given.")
    birth_date: date | None
    sex: str
    accession_number: str
    study_uid: str = Field(description="The Study Instance UID that the camera is given.")
    placer_number: str
    filler_number: str
    follow_up_id: int | None = Field(description="The retake or rescreen whose booking this is.")
    study_id: int | None = Field(description="The study that answered it.")
    version: str

    @classmethod
    def of(cls, listed: ListedOrder) -> Self:
        order, visit = listed.order, listed.visit
        stored = {name: getattr(order, name) for name in cls.model_fields if hasattr(order, name)}
        worked_out = {"person_id": listed.person_id, "state": listed.state, "study_id": visit and visit.id}
        return cls.model_validate(
            stored | vars(listed.demographics) | worked_out | {"version": version_of_order(order)}
        )


class SheetLine(BaseModel):
    line: int
    entry: Entry | None = Field(description="What was read from the line.")
    placed: Placed | None = Field(description="What adding it does.")
    problem: str = Field(description="Why it cannot be added. While any line has a problem, none is added.")


class SheetOutcome(BaseModel):
    done: bool = Field(description="False in a dry run, or if a line has a problem.")
    lines: list[SheetLine]
    unused_headings: list[str]
