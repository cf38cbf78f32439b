"""The clinical record: studies, their photographs, what was found in them and what was sent."""

from dataclasses import asdict, replace
from datetime import date, datetime

from sqlalchemy import Column, DateTime, ForeignKey, Index, UniqueConstraint, false
from sqlalchemy import Table as LinkTable
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.dicom.header import Demographics
from screening.eye.assessment import Assessment
from screening.eye.clinical import Examination
from screening.eye.progression import ComparableCdr
from screening.eye.study import Circumstances, StudyVerdict
from screening.eye.terms import Action, Eye, Grade, Spacing, Urgency, WithdrawalCause
from screening.settings import ResultKind
from screening.store.columns import Counter, Flag, Json, Key, OrderedText, Stamp, Table, Words
from screening.store.patient_tables import NUMBERS_NOT_REUSED, Patient
from screening.store.terms import (
    LEFT_OUT,
    DeliveryState,
    Ending,
    FollowUpOutcome,
    FollowUpState,
    PhotographState,
    StudyState,
)


class Study(Table):
    """One visit of one patient. Whoever changes it does so within `pathway.changing`."""

    __tablename__ = "studies"
    __table_args__ = (
        Index(None, "patient_id", "issuer"),
        # Each of these lets one view of the worklist read a page in order, without sorting the table.
        Index(None, "backfill", "state", "rank", "id"),
        Index(None, "backfill", "state", "id"),
        Index(None, "backfill", "id"),
        Index(None, "camera", "backfill", "state", "rank", "id", "site"),
        Index(None, "camera", "backfill", "id", "site"),
        Index(None, "site", "backfill", "state", "rank", "id"),
        Index(None, "site", "backfill", "id"),
        Index(None, "site", "id"),
        Index(None, "backfill", "place", "id"),
        Index(None, "camera", "backfill", "place", "id", "site"),
        Index(None, "site", "backfill", "place", "id"),
        Index(None, "taken_at", "id"),
        NUMBERS_NOT_REUSED,
    )

    id: Mapped[Key]
    uid: Mapped[str] = mapped_column(index=True)  # two patients' studies may share one
    site: Mapped[str] = mapped_column(ForeignKey("sites.name"))
    person_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    # The record that its details matched. It differs from the patient's only after a merge.
    filed_under_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    # The details that its results go out under.
    patient_id: Mapped[Words]
    issuer: Mapped[Words]
    patient_name: Mapped[Words]
    birth_date: Mapped[date | None]
    sex: Mapped[Words]
    accession_number: Mapped[Words] = mapped_column(index=True)
    ethnic_group: Mapped[Words] = mapped_column(server_default="")  # as its first photograph gives it
    camera: Mapped[Words]
    # By the camera's clock, so in no time zone. The local time of receipt if the file gives none, or a wrong one.
    taken_at: Mapped[datetime] = mapped_column(DateTime, default=datetime.now)
    wrong_time: Mapped[datetime | None] = mapped_column(DateTime)  # what the camera's clock gave, if that is impossible
    received_at: Mapped[Stamp]
    backfill: Mapped[Flag]
    send_results: Mapped[bool] = mapped_column(default=True)
    examination: Mapped[Examination] = mapped_column(Json(Examination), default=Examination(), server_default="{}")

    state: Mapped[StudyState] = mapped_column(default=StudyState.PENDING)
    # When the study is next to be graded. It is null if the newest revision covers every photograph.
    due_at: Mapped[datetime | None]
    released_at: Mapped[datetime | None]  # when the sender ended its association, if nothing has come since

    # The circumstances under which it was last graded. Each revision also keeps its own.
    circumstances: Mapped[Circumstances] = mapped_column(
        Json(Circumstances), default=Circumstances(), server_default="{}"
    )
    machine_grade: Mapped[Grade | None]
    second_look: Mapped[Grade | None]  # the grade of a signed study that has come to look graver than its reader saw it

    # Copied from its revisions by `reading.revisions.copy_result`, so that a list reads one table.
    revision: Mapped[Counter]
    grade: Mapped[Grade | None]
    rank: Mapped[int] = mapped_column(default=len(Grade))
    brief_reason: Mapped[Words] = mapped_column(server_default="")
    signed_grade: Mapped[Grade | None]
    signed_at: Mapped[datetime | None]
    right_cdr: Mapped[float | None]
    left_cdr: Mapped[float | None]
    right_photograph_id: Mapped[int | None]
    left_photograph_id: Mapped[int | None]
    comparable_cdrs: Mapped[tuple[ComparableCdr, ...] | None] = mapped_column(Json(tuple[ComparableCdr, ...]))

    # Copied from its patient's plan by `pathway.applying`.
    place: Mapped[int | None]  # on the worklist, or none if no reader need look at it
    alert: Mapped[Words] = mapped_column(server_default="")
    follow_up_id: Mapped[int | None]
    action: Mapped[Action | None]
    urgency: Mapped[Urgency | None]
    action_done_at: Mapped[datetime | None]

    patient: Mapped[Patient] = relationship(foreign_keys=person_id)
    filed_under: Mapped[Patient] = relationship(foreign_keys=filed_under_id)
    follow_ups: Mapped[list["FollowUp"]] = relationship(back_populates="study", order_by="FollowUp.id")
    follow_up: Mapped["FollowUp | None"] = relationship(
        primaryjoin="foreign(Study.follow_up_id) == FollowUp.id", viewonly=True
    )
    photographs: Mapped[list["Photograph"]] = relationship(back_populates="study", order_by="Photograph.id")
    revisions: Mapped[list["Revision"]] = relationship(back_populates="study", order_by="Revision.number")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="study", order_by="Delivery.id")
    events: Mapped[list["Event"]] = relationship(order_by="Event.id", viewonly=True)

    @property
    def demographics(self) -> Demographics:
        return Demographics.of(self)

    @property
    def current_demographics(self) -> Demographics:
        """Who the patient is now, for pages and rules. After a merge the PACS has the study under other details."""
        own, now = self.demographics, self.patient.demographics
        return replace(own, **{name: value for name, value in asdict(now).items() if value})

    @property
    def study_uids(self) -> list[str]:
        """Its own UID, and those of the retakes that came as studies of their own."""
        return list(dict.fromkeys([self.uid, *(each.study_uid for each in self.photographs if each.study_uid)]))

    @property
    def only_eye(self) -> Eye | None:
        return self.circumstances.only_eye

    @property
    def screened(self) -> bool:
        """Whether it has a result that rests on a colour fundus photograph."""
        return self.grade not in (None, Grade.DECLINED)

    @property
    def signed_revision(self) -> "Revision | None":
        """The newest signed revision that was not withdrawn. A reopened study has a newer, unsigned one."""
        return next((each for each in reversed(self.revisions) if each.review_id and not each.withdrawn), None)

    @property
    def reopened(self) -> bool:
        return self.state is StudyState.UNREAD and self.signed_at is not None


class StudyTerm(Table):
    """A folded word of a study's patient name, patient ID or accession number."""

    __tablename__ = "study_terms"
    __table_args__ = (Index(None, "study_id", "term"),)

    term: Mapped[str] = mapped_column(OrderedText, primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)


class Photograph(Table):
    """One DICOM instance as it was received. Of a study's photographs with one UID, at most one counts."""

    __tablename__ = "photographs"
    __table_args__ = (NUMBERS_NOT_REUSED,)

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    uid: Mapped[str] = mapped_column(index=True)
    study_uid: Mapped[str | None] = mapped_column(index=True)  # only of a retake that came as a study of its own
    fingerprint: Mapped[Words] = mapped_column(index=True)
    uploaded: Mapped[Flag] = mapped_column(server_default=false())  # if so, the PACS gets it only from here
    sent_as: Mapped[Demographics | None] = mapped_column(Json(Demographics))  # none from release 0.1.0: its study's
    copy_of_id: Mapped[int | None]  # the photograph that this repeats, in another encoding or with other demographics
    sender: Mapped[Words]
    camera: Mapped[Words]
    eye: Mapped[Eye | None]  # as the file names it, unless the photographer has swapped it
    received_at: Mapped[Stamp]
    state: Mapped[PhotographState] = mapped_column(default=PhotographState.WAITING, index=True)
    reason: Mapped[Words]  # why it is declined, failed, held or withdrawn
    # Known once it has been decoded.
    width: Mapped[int | None]
    height: Mapped[int | None]
    spacing: Mapped[Spacing | None] = mapped_column(Json(Spacing))
    # Retention leaves a file with the header alone, and no close-up.
    file: Mapped[str | None] = mapped_column(index=True)
    close_up_file: Mapped[str | None] = mapped_column(index=True)
    has_pixels: Mapped[bool] = mapped_column(default=True)

    study: Mapped[Study] = relationship(back_populates="photographs")
    findings: Mapped[list["Finding"]] = relationship(back_populates="photograph", order_by="Finding.id")

    @property
    def counts(self) -> bool:
        """Whether it is part of its study, and not held, withdrawn or a duplicate."""
        return self.state not in LEFT_OUT

    @property
    def finding(self) -> "Finding | None":
        """The newest finding that a reader made or, if there is none, the machine's newest."""
        current = [finding for finding in self.findings if finding.reader] or self.findings
        return current[-1] if current else None


class FlaggedPicture(Table):
    """A reader's grade of high or suspect, kept after its study was erased in case the picture is someone else's."""

    __tablename__ = "flagged_pictures"

    fingerprint: Mapped[str] = mapped_column(primary_key=True)
    grade: Mapped[Grade]


class Finding(Table):
    """One assessment of a photograph, by the networks or as a reader corrected it. It is never changed."""

    __tablename__ = "assessments"

    id: Mapped[Key]
    photograph_id: Mapped[int] = mapped_column(ForeignKey("photographs.id"), index=True)
    created_at: Mapped[Stamp]
    reader: Mapped[str | None]
    assessment: Mapped[Assessment] = mapped_column(Json(Assessment))

    # Copied from the assessment, for queries.
    model_version: Mapped[str]
    grade: Mapped[Grade]
    eye: Mapped[Eye | None]
    vertical_cdr: Mapped[float | None]
    glaucoma_probability: Mapped[float | None]

    photograph: Mapped[Photograph] = relationship(back_populates="findings")

    @classmethod
    def of(cls, assessment: Assessment, reader: str | None = None) -> "Finding":
        return cls(
            assessment=assessment,
            reader=reader,
            model_version=assessment.model_version,
            grade=assessment.grade,
            eye=assessment.eye,
            vertical_cdr=assessment.measures.vertical_cdr if assessment.measures else None,
            glaucoma_probability=assessment.glaucoma_probability,
        )


revision_findings = LinkTable(
    "revision_assessments",
    Table.metadata,
    Column("revision_id", ForeignKey("revisions.id"), primary_key=True),
    Column("assessment_id", ForeignKey("assessments.id"), primary_key=True, index=True),
)


class Revision(Table):
    """A study's result at one time. It is the machine's, or a reader's if it has a review, or else a withdrawal."""

    __tablename__ = "revisions"
    __table_args__ = (UniqueConstraint("study_id", "number"),)

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    number: Mapped[int]
    created_at: Mapped[Stamp]
    grade: Mapped[Grade | None]  # none for a withdrawal
    verdict: Mapped[StudyVerdict | None] = mapped_column(Json(StudyVerdict))  # its indexes point into `findings`
    circumstances: Mapped[Circumstances] = mapped_column(Json(Circumstances), default=Circumstances())
    filed_as: Mapped[Demographics | None] = mapped_column(
        Json(Demographics)
    )  # none from release 0.1.0: its photographs'
    # A signed revision that is issued again shares its review with the first.
    review_id: Mapped[int | None] = mapped_column(ForeignKey("reviews.id"), index=True)
    cause: Mapped[WithdrawalCause | None]  # of a withdrawal
    built: Mapped[Flag]  # its objects and deliveries exist, or will never be needed
    withdrawn: Mapped[Flag]  # it rests on a photograph that was withdrawn since

    study: Mapped[Study] = relationship(back_populates="revisions")
    findings: Mapped[list[Finding]] = relationship(secondary=revision_findings, order_by=Finding.photograph_id)
    review: Mapped["Review | None"] = relationship()
    results: Mapped[list["Result"]] = relationship(back_populates="revision", order_by="Result.id")

    @property
    def is_withdrawal(self) -> bool:
        return self.grade is None

    @property
    def title(self) -> str:
        return f"{'Withdrawal' if self.is_withdrawal else 'Revision'} {self.number}"

    @property
    def follows_a_signature(self) -> bool:
        return any(earlier.review for earlier in self.study.revisions if earlier.number < self.number)


class Review(Table):
    """A reader's signature on a revision."""

    __tablename__ = "reviews"

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # none if release 0.1.0 left it ambiguous
    reader: Mapped[str]  # the name as it is printed
    signed_at: Mapped[Stamp] = mapped_column(index=True)
    machine_grade: Mapped[Grade]
    grade: Mapped[Grade]
    note: Mapped[Words]
    action: Mapped[Action | None]  # release 0.1.0 allowed none
    urgency: Mapped[Urgency | None]  # none before release 0.3.0
    eyes: Mapped[str | None]  # "R", "L" or "both", if it changed the record of which eyes the patient has

    study: Mapped[Study] = relationship()


class FollowUp(Table):
    """A referral, retake or rescreen. A patient has at most one that is open or booked: their next step."""

    __tablename__ = "follow_ups"
    __table_args__ = (
        Index(None, "state", "action", "urgency_rank", "due_on", "id"),
        Index(None, "state", "outcome"),
        Index(None, "handled_at"),
        Index(None, "site", "state", "action", "urgency_rank", "due_on", "id"),
        Index(None, "site", "handled_at"),
        NUMBERS_NOT_REUSED,
    )

    id: Mapped[Key]
    opened_at: Mapped[Stamp]

    # Written from the patient's plan. `pathway.history.Arrangement` explains `serves` and `after_id`.
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    site: Mapped[str]  # its study's
    serves: Mapped[tuple[int, ...]] = mapped_column(Json(tuple[int, ...]), default=(), server_default="[]")
    after_id: Mapped[int | None]
    action: Mapped[Action]
    urgency_rank: Mapped[int] = mapped_column(server_default="2")
    due_on: Mapped[date]
    state: Mapped[FollowUpState] = mapped_column(default=FollowUpState.OPEN)
    ending: Mapped[Ending | None]
    alert: Mapped[Words] = mapped_column(server_default="")  # what the front desk must know
    issued_at: Mapped[datetime | None]  # letters that were printed before this are out of date

    # What the front desk recorded. `version` counts the changes, so that a form which is out of date is refused.
    version: Mapped[int] = mapped_column(default=0)
    booked_at: Mapped[datetime | None]
    booked_as: Mapped[Urgency | None]
    appointment_on: Mapped[date | None]
    missed: Mapped[Counter] = mapped_column(server_default="0")  # how often the patient did not attend
    outcome: Mapped[FollowUpOutcome | None]
    outcome_on: Mapped[date | None]
    reason: Mapped[Words] = mapped_column(server_default="")  # why it was closed though the patient was not seen
    handled_at: Mapped[datetime | None]
    handled_by: Mapped[Words]
    doctor_letter_at: Mapped[datetime | None]
    result_letter_at: Mapped[datetime | None]
    recall_letter_at: Mapped[datetime | None]

    study: Mapped[Study] = relationship(back_populates="follow_ups")

    @property
    def urgency(self) -> Urgency:
        return list(Urgency)[self.urgency_rank]

    @property
    def urgent(self) -> bool:
        return self.urgency is not Urgency.ROUTINE

    @property
    def to_chase(self) -> bool:
        """Whether it is still wanted, though the patient did not attend or declined."""
        return self.state is FollowUpState.OPEN and self.outcome is not None


class Result(Table):
    """A DICOM object or HL7 message, under the revision that first made it."""

    __tablename__ = "results"

    id: Mapped[Key]
    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id"), index=True)
    kind: Mapped[ResultKind]
    photograph_id: Mapped[int | None] = mapped_column(ForeignKey("photographs.id"), index=True)  # of a SEG
    uid: Mapped[str] = mapped_column(index=True)
    file: Mapped[str | None] = mapped_column(index=True)  # none once retention has removed it
    rejected_by: Mapped[int | None] = mapped_column(index=True)  # the number of the revision that takes it back

    revision: Mapped[Revision] = relationship(back_populates="results")

    @property
    def is_only_copy(self) -> bool:
        """Whether it is an uploaded photograph that only the PACS still has, so that it could not be sent again."""
        return self.kind is ResultKind.PHOTOGRAPH and self.file is None


class Delivery(Table):
    """The sending of one revision to one destination."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "state", "destination"),)

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id"), index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.WAITING)
    reason: Mapped[Words]  # why it is still waiting, or was refused or dropped
    created_at: Mapped[Stamp]
    finished_at: Mapped[datetime | None]

    study: Mapped[Study] = relationship(back_populates="deliveries")
    revision: Mapped[Revision] = relationship()
    items: Mapped[list["DeliveryItem"]] = relationship(back_populates="delivery", order_by="DeliveryItem.result_id")


class DeliveryItem(Table):
    """One object of a delivery."""

    __tablename__ = "parcels"

    delivery_id: Mapped[int] = mapped_column(ForeignKey("deliveries.id"), primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), primary_key=True, index=True)
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.WAITING)
    unanswered: Mapped[Flag]  # it was sent and no answer came, so the destination may have it
    optional: Mapped[Flag]  # a rejection note for such an object, which the destination is free to refuse
    removed_at: Mapped[datetime | None]  # when someone confirmed that the withdrawn object was removed there

    delivery: Mapped[Delivery] = relationship(back_populates="items")
    result: Mapped[Result] = relationship(lazy="joined", innerjoin=True)


class Event(Table):
    """A line of a study's history, for an operator to read."""

    __tablename__ = "events"

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    at: Mapped[Stamp]
    text: Mapped[str]
    actor: Mapped[str | None]  # none for the service itself


class Backfill(Table):
    """A study that was requested from the archive. When it arrives, it waits behind live work."""

    __tablename__ = "backfills"

    study_uid: Mapped[str] = mapped_column(primary_key=True)
    send_results: Mapped[Flag]
    requested_at: Mapped[Stamp]
    fetched_at: Mapped[datetime | None]


FILE_COLUMNS = (Photograph.file, Photograph.close_up_file, Result.file)
"""Every column that names a file. A file that none of them names is swept away, and left out of a backup."""
