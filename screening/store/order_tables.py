"""Orders for photographs, and where letters about a patient go."""

from datetime import date, time

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.dicom.contact import Contact
from screening.dicom.order_reference import OrderReference, Procedure
from screening.store.columns import Flag, Json, Key, Stamp, Table, Words
from screening.store.patient_tables import NUMBERS_NOT_REUSED, Patient


class Order(Table):
    """A request to photograph one patient at one site. Which study answers it is worked out, and never stored."""

    __tablename__ = "orders"
    __table_args__ = (Index(None, "site", "scheduled_on"), NUMBERS_NOT_REUSED)

    id: Mapped[Key]
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))
    # The record that it was placed for. A merge leaves this alone, so that undoing the merge takes the order back.
    person_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    issuer: Mapped[Words]  # of the patient's ID, as the hospital named it
    follow_up_id: Mapped[int | None] = mapped_column(ForeignKey("follow_ups.id"), index=True)  # if it is a booking
    placed_at: Mapped[Stamp]
    scheduled_on: Mapped[date]
    scheduled_time: Mapped[time | None]  # by the server's clock
    cancelled: Mapped[Flag]

    accession_number: Mapped[str] = mapped_column(index=True)
    study_uid: Mapped[str] = mapped_column(index=True)
    placer_number: Mapped[Words] = mapped_column(index=True)
    placer_issuer: Mapped[Words]
    filler_number: Mapped[Words] = mapped_column(index=True)
    filler_issuer: Mapped[Words]
    requested_procedure_id: Mapped[Words]
    step_id: Mapped[Words]
    procedure: Mapped[Procedure] = mapped_column(Json(Procedure), default=Procedure())
    modality: Mapped[Words]
    station: Mapped[Words]  # the AE title of the camera, if the order names one
    referrer: Mapped[Words]  # a name as DICOM writes it
    ethnic_group: Mapped[Words]

    patient: Mapped[Patient] = relationship(lazy="joined", innerjoin=True)

    @property
    def reference(self) -> OrderReference:
        return OrderReference(**{name: getattr(self, name) for name in OrderReference.__dataclass_fields__})


class PatientContact(Table):
    __tablename__ = "contacts"

    person_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), primary_key=True)
    contact: Mapped[Contact] = mapped_column(Json(Contact))
