"""The people in the record: patients, where they are photographed, and what is to be arranged for them."""

from datetime import date, datetime
from typing import TYPE_CHECKING

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.dicom.header import Details
from screening.eye.terms import Action
from screening.store.columns import Flag, Key, Stamp, Table, Words
from screening.store.terms import Ending, FollowUpOutcome, FollowUpState

if TYPE_CHECKING:
    from screening.store.tables import Study

# The audit log and the pages name rows by number, so an erased patient's numbers are never given out again.
NUMBERS_NOT_REUSED = {"sqlite_autoincrement": True}


class Site(Table):
    """A place that has sent photographs. The `sites` setting describes it."""

    __tablename__ = "sites"

    name: Mapped[str] = mapped_column(primary_key=True)


class Camera(Table):
    """A camera of one site, by the name that its files give."""

    __tablename__ = "cameras"

    id: Mapped[Key]
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))
    name: Mapped[str]
    # Its own threshold for suspect, which holds only for the weights whose risks it was chosen on.
    suspect_probability: Mapped[float | None]
    model_version: Mapped[str | None]

    __table_args__ = (Index(None, "site", "name", unique=True),)


class Patient(Table):
    """One person: an ID within an issuer, and who that is. Whoever changes anything of theirs locks this row first."""

    __tablename__ = "patients"
    __table_args__ = (NUMBERS_NOT_REUSED,)

    id: Mapped[Key]
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))  # where they were first seen
    patient_id: Mapped[Words] = mapped_column(index=True)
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
    only_eye_review_id: Mapped[int | None]  # the standing signature that says the patient has one eye

    merged_into: Mapped["Patient | None"] = relationship(remote_side="Patient.id", back_populates="merged")
    merged: Mapped[list["Patient"]] = relationship(back_populates="merged_into", order_by="Patient.id")

    @property
    def details(self) -> Details:
        return Details(self.patient_id, self.issuer, self.patient_name, self.birth_date, self.sex)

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


class FollowUp(Table):
    """A referral, retake or rescreen that a signature asked for. It is closed with a reason, and never overwritten."""

    __tablename__ = "follow_ups"
    __table_args__ = (
        Index(None, "state", "action", "routine", "due_on", "id"),
        Index(None, "handled_at"),
        Index(None, "site", "state", "action", "routine", "due_on", "id"),
        Index(None, "site", "handled_at"),
        NUMBERS_NOT_REUSED,
    )

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    site: Mapped[str]  # its study's, which no merge or correction changes
    action: Mapped[Action]
    routine: Mapped[bool]  # false sorts first, so the index gives urgent ones first
    opened_at: Mapped[Stamp]
    due_on: Mapped[date]

    # What the front desk recorded. `version` counts its changes, so that two people never act on the same sight of it.
    version: Mapped[int] = mapped_column(default=0)
    booked_at: Mapped[datetime | None]
    appointment_on: Mapped[date | None]
    outcome: Mapped[FollowUpOutcome | None]
    outcome_on: Mapped[date | None]
    handled_at: Mapped[datetime | None]
    handled_by: Mapped[Words]
    result_letter_at: Mapped[datetime | None]
    recall_letter_at: Mapped[datetime | None]

    # What follows from that, from the study's signature and from the patient's other visits.
    state: Mapped[FollowUpState] = mapped_column(default=FollowUpState.OPEN)
    ending: Mapped[Ending | None]

    study: Mapped["Study"] = relationship(back_populates="follow_ups")

    @property
    def urgent(self) -> bool:
        return not self.routine
