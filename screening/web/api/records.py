"""The records that the API and the CSV export return."""

from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, Field

from screening.eye.assessment import Assessment
from screening.eye.clinical import Examination
from screening.eye.study import StudyVerdict
from screening.eye.terms import NOT_A_DEVICE, Action, Eye, Grade, Urgency
from screening.store import tables
from screening.store.terms import DeliveryState, PhotographState, StudyState
from screening.web.worklist.queries import Sent


class Record(BaseModel, from_attributes=True):
    """A row as the API gives it out, filled from its attributes of the same names."""


class StudySummary(Record):
    id: int
    uid: str
    patient_name: str = Field(description="As in DICOM: Family^Given.")
    patient_id: str
    issuer: str
    birth_date: date | None
    sex: str
    accession_number: str
    camera: str
    taken_at: datetime = Field(description="By the camera's clock or, if that is impossible, the time of arrival.")
    received_at: datetime
    state: StudyState
    revision: int
    grade: Grade | None = Field(description="The reader's once the study is signed.")
    machine_grade: Grade | None
    right_cdr: float | None = Field(description="The vertical cup-to-disc ratio.")
    left_cdr: float | None
    only_eye: Eye | None
    signed_at: datetime | None
    action: Action | None
    action_done_at: datetime | None = Field(description="When the action was booked or, with no booking, closed.")
    pacs: Sent = Field(Sent.NO, description="Whether the PACS has the newest revision.")
    notice: str = ""
    site: str
    person_id: int = Field(description="The number of the patient's record.")
    identity_in_doubt: bool = Field(False, description="Another record has the same patient ID.")
    follow_up_id: int | None
    urgency: Urgency | None = Field(description="Of the action.")
    brief_reason: str = Field(description="Why it has its grade, in a few words.")
    alert: str = Field(description="What a reader must know first, such as an emergency pressure.")

    @classmethod
    def of(cls, study: tables.Study, sent: Sent) -> Self:
        summary = cls.model_validate(study)
        summary.pacs, summary.identity_in_doubt = sent, study.patient.in_doubt
        low = Grade.LOW in (study.grade, study.machine_grade)
        summary.notice = f"{study.examination.caveat()} {NOT_A_DEVICE}" if low else NOT_A_DEVICE
        return summary


class StudyPage(BaseModel):
    studies: list[StudySummary]
    next: str | None = Field(description="The address of the next page, if there is one.")


class PhotographSummary(Record):
    id: int
    uid: str
    state: PhotographState
    reason: str
    width: int | None
    height: int | None


class FindingRecord(Record):
    photograph_id: int
    reader: str | None = Field(description="Who corrected it, or null if it is the machine's.")
    assessment: Assessment


class ReviewRecord(Record):
    reader: str
    user_id: int | None
    signed_at: datetime
    grade: Grade
    action: Action | None
    urgency: Urgency | None
    note: str


class RevisionRecord(Record):
    number: int
    created_at: datetime
    verdict: StudyVerdict | None = Field(description="Null for a withdrawal. Its indexes point into `findings`.")
    findings: list[FindingRecord]
    review: ReviewRecord | None


class DeliveryRecord(Record):
    destination: str
    state: DeliveryState
    reason: str
    created_at: datetime


class EventRecord(Record):
    at: datetime
    text: str
    actor: str | None


class StudyDetail(StudySummary):
    wrong_time: datetime | None = Field(description="The impossible time that the camera's clock gave, if it did.")
    second_look: Grade | None = Field(description="How grave a signed study now looks, until a reader signs it again.")
    examination: Examination
    photographs: list[PhotographSummary]
    revisions: list[RevisionRecord]
    deliveries: list[DeliveryRecord]
    events: list[EventRecord]


class Signed(BaseModel):
    revision: int
    grade: Grade | None
