"""The people in the record: patients, and where they are photographed."""

from datetime import date, datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from screening.dicom.header import Demographics
from screening.store.columns import Flag, Key, Table, Words
from screening.store.search import folded_id
from screening.store.terms import Absence, PatientStatus

# The audit log and the pages name rows by number, so an erased patient's numbers are never given out again.
NUMBERS_NOT_REUSED = {"sqlite_autoincrement": True}


class KnownSite(Table):
    """A place that has sent photographs. The `sites` setting describes it."""

    __tablename__ = "sites"

    name: Mapped[str] = mapped_column(primary_key=True)


class Camera(Table):
    """A camera of one site, by the name that its files give."""

    __tablename__ = "cameras"

    id: Mapped[Key]
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))
    name: Mapped[str]
    device: Mapped[Words] = mapped_column(
        server_default=""
    )  # tells it apart from other cameras whose files give that name
    # Its own threshold for suspect, which holds only for the weights whose risks it was chosen on.
    suspect_probability: Mapped[float | None]
    model_version: Mapped[str | None]

    __table_args__ = (Index(None, "site", "name", unique=True),)


class Patient(Table):
    """One person, with their ID, its issuer and their demographics.

    A transaction locks this row before it changes anything of theirs.
    """

    __tablename__ = "patients"
    __table_args__ = (NUMBERS_NOT_REUSED,)

    id: Mapped[Key]
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))  # where they were first seen
    patient_id: Mapped[Words] = mapped_column(index=True)
    folded_id: Mapped[str] = mapped_column(index=True, server_default="")  # the ID in the form in which it is matched
    issuer: Mapped[Words]  # as the files give it
    patient_name: Mapped[Words]
    birth_date: Mapped[date | None]
    sex: Mapped[Words]
    # Another record has the same ID, and no administrator has merged the two or kept them apart.
    in_doubt: Mapped[Flag] = mapped_column(index=True)
    # A merged record keeps its details, so that they still find the patient and the merge can be undone.
    # The check waits for the commit, since a restore copies rows in order of number.
    merged_into_id: Mapped[int | None] = mapped_column(
        ForeignKey("patients.id", deferrable=True, initially="DEFERRED"), index=True
    )
    absence: Mapped[Absence | None]
    absence_recorded_at: Mapped[datetime | None]

    # Written by the pathway alone. A record from before release 0.3.0 has no status until it has been planned.
    status: Mapped[PatientStatus | None] = mapped_column(default=PatientStatus.NOT_SCREENED, index=True)
    only_eye_review_id: Mapped[int | None]  # the signature that says the patient has only one eye

    merged_into: Mapped["Patient | None"] = relationship(remote_side="Patient.id", back_populates="merged")
    merged: Mapped[list["Patient"]] = relationship(back_populates="merged_into", order_by="Patient.id")

    @validates("patient_id")
    def _fold(self, _: str, patient_id: str) -> str:
        self.folded_id = folded_id(patient_id)
        return patient_id

    @property
    def demographics(self) -> Demographics:
        return Demographics(self.patient_id, self.issuer, self.patient_name, self.birth_date, self.sex)

    @property
    def survivor(self) -> "Patient":
        """The record that this one was merged into, or itself."""
        return self.merged_into.survivor if self.merged_into else self

    @property
    def records(self) -> list["Patient"]:
        """This record and all that were merged into it."""
        return [self, *(record for merged in self.merged for record in merged.records)]


class KeptApart(Table):
    """Two records under one ID that an administrator found to be two people. The lower number comes first."""

    __tablename__ = "kept_apart"

    first_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), primary_key=True)
    second_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), primary_key=True, index=True)
