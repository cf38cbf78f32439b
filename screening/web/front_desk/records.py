"""A follow-up as the API gives it out, and the progress that a page or a program records on it."""

from dataclasses import asdict, fields
from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, Field

from screening.eye.terms import Action, Urgency
from screening.pathway.follow_ups import Progress
from screening.store import tables
from screening.store.terms import Absence, Ending, FollowUpOutcome, FollowUpState
from screening.web.api.records import Record
from screening.web.fields import FormModel, Line


class ProgressReport(FormModel, extra="forbid"):
    """The progress of a follow-up. It replaces what was recorded, so leaving something out undoes it."""

    version: int = Field(description="As last read. The answer is 409 if the follow-up has changed since.")
    booked: bool
    appointment_on: date | None = None
    outcome: FollowUpOutcome | None = Field(
        None, description="A hospital's finding closes a referral. If the patient was not seen, it stays to be chased."
    )
    outcome_on: date | None = Field(None, description="Today if left out.")
    reason: Line = Field("", description="Closes it though the patient was not seen. Only a rescreen needs no reader.")
    missed: int | None = Field(None, ge=0, le=999, description="Only to correct the count of missed appointments.")

    @classmethod
    def of(cls, follow_up: tables.FollowUp) -> Self:
        return cls(version=follow_up.version, **asdict(Progress.of(follow_up)))

    @property
    def progress(self) -> Progress:
        return Progress(**self.model_dump(include={each.name for each in fields(Progress)}))


class AbsenceReport(FormModel, extra="forbid"):
    absence: Absence | None = Field(None, description="Null puts the patient back in the programme.")


class FollowUpRecord(Record):
    id: int
    study_id: int = Field(description="The visit that it is filed under.")
    action: Action
    urgent: bool = Field(description="True for an emergency too.")
    opened_at: datetime
    due_on: date
    state: FollowUpState
    ending: Ending | None = Field(description="Why it is closed, or is to be cancelled.")
    booked_at: datetime | None
    appointment_on: date | None
    outcome: FollowUpOutcome | None
    outcome_on: date | None
    result_letter_at: datetime | None
    recall_letter_at: datetime | None
    version: int
    urgency: Urgency
    serves: list[int] = Field(description="The studies whose signatures it answers.")
    missed: int = Field(description="How often the patient did not attend.")
    reason: str = Field(description="Why it was closed though the patient was not seen.")
    alert: str = Field(description="What the front desk must know before they act on it.")
    doctor_letter_at: datetime | None


class FollowUpPage(BaseModel):
    follow_ups: list[FollowUpRecord]
    next: str | None = Field(description="The address of the next page, if there is one.")
