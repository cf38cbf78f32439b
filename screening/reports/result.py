"""Everything that one revision of a study reports. The builders read nothing else."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import msgspec
from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.instance import parse_date
from screening.dicom.order_reference import OrderReference
from screening.eye.assessment import Assessment
from screening.eye.clinical import EMERGENCY_PRESSURE
from screening.eye.study import EyeVerdict, StudyVerdict
from screening.eye.terms import Action, Eye, Grade, Urgency, WithdrawalCause
from screening.reports.observations import Observation, observations
from screening.settings import ResultKind


@dataclass(frozen=True)
class Reference:
    """A DICOM object made earlier. Its class and series follow from its kind and, for a SEG, its photograph.

    `series_uid` is the series that its stored file names, if that was read.
    """

    kind: ResultKind
    uid: str
    photograph_uid: str | None = None
    series_uid: str = ""


@dataclass(frozen=True)
class Report:
    """A DICOM file, an HL7 message or a FHIR bundle, ready to store and send. A message's `uid` is its control ID.

    `optional` marks a rejection note for an object that its destination may never have got.
    """

    kind: ResultKind
    uid: str
    content: bytes
    photograph_uid: str | None = None
    optional: bool = False


@dataclass(frozen=True, eq=False)
class PhotographResult:
    """One photograph of a revision: its header without pixels, its assessment and its `pictures.close_up`.

    `rejections` counts its results that may have been taken back, so that the next have new UIDs. `uploaded` is the
    file of one that the PACS gets from here, and `filed_uid` its UID in the record, if it goes out under another.
    `whole` is a small JPEG of the whole photograph, which only the printed report needs.
    """

    header: Dataset
    assessment: Assessment
    close_up: bytes | None = None
    rejections: int = 0
    uploaded: bytes | None = None
    filed_uid: str = ""
    whole: bytes | None = None
    series_key: str = ""  # what its SEGs' series is derived from, if that is not its `key`

    @property
    def uid(self) -> str:
        return self._named("SOPInstanceUID")

    @property
    def key(self) -> str:
        """The UID under which the database has it."""
        return self.filed_uid or self.uid

    @property
    def class_uid(self) -> str:
        return self._named("SOPClassUID")

    def _named(self, keyword: str) -> str:
        meta = getattr(self.header, "file_meta", Dataset())
        return text(self.header, keyword) or text(meta, f"MediaStorage{keyword}")


@dataclass(frozen=True)
class EarlierDisc:
    """An eye's vertical CDR at a visit that this one was compared with, and its close-up if that is still kept."""

    eye: Eye
    day: date
    cdr: float
    close_up: bytes | None = None


@dataclass(frozen=True)
class Signature:
    reader: str
    signed_at: datetime
    action: Action | None = None
    note: str = ""
    urgency: Urgency | None = None


@dataclass(frozen=True, eq=False)
class StudyResult:
    """One revision of a study. The first photograph's header supplies the patient, the study and the character set.

    The verdict's indexes point into `photographs`. `supersedes` lists objects of earlier revisions, and
    `signed_before` says that one of those revisions was signed.
    """

    photographs: tuple[PhotographResult, ...]
    verdict: StudyVerdict
    created_at: datetime
    revision: int = 1
    supersedes: tuple[Reference, ...] = ()
    signature: Signature | None = None
    signed_before: bool = False
    institution: str = ""
    earlier: tuple[Observation, ...] = ()  # what a health record has of earlier revisions
    patient_system: str | None = None  # of the patient's ID, in FHIR
    site_issuer: str = ""  # what a health record is told if the header names no issuer
    order: OrderReference | None = None
    earlier_oru: bytes | None = None  # the HL7 message that this one replaces
    true_time: datetime | None = None  # the local time of arrival, if the camera's clock was wrong
    first_created_at: datetime | None = None  # of the study's first revision, which began each series
    earlier_discs: tuple[EarlierDisc, ...] = ()

    @property
    def header(self) -> Dataset:
        return self.photographs[0].header

    @property
    def sources(self) -> list[PhotographResult]:
        """The photographs that objects can refer to.

        One that was declined on arrival has no SOP class, and is left out.
        """
        return [photograph for photograph in self.photographs if photograph.class_uid]

    @property
    def referred_otherwise(self) -> bool:
        return referred_otherwise(self.verdict.grade, self.signature.action if self.signature else None)

    @property
    def urgency(self) -> Urgency | None:
        return urgency_of(self.verdict, self.signature)

    @property
    def tone(self) -> Grade:
        """The grade whose colour, flag and priority the whole result takes."""
        if self.urgency in (Urgency.EMERGENCY, Urgency.URGENT):
            return Grade.HIGH
        return Grade.SUSPECT if self.referred_otherwise else self.verdict.grade

    @property
    def model_version(self) -> str:
        versions = (photograph.assessment.model_version for photograph in self.photographs)
        return ", ".join(dict.fromkeys(filter(None, versions))) or "none"

    def flag(self, eye: Grade | None = None) -> str:
        """Give the abnormal flag of the study, or of an eye with this grade. Only a clinician calls a result normal."""
        grade = eye or self.tone
        if grade.flagged:
            return "A"
        cleared = self.signature and not self.referred_otherwise and self.signature.action is not Action.HOSPITAL_CARE
        return "N" if grade is Grade.LOW and cleared else ""

    def photograph_of(self, eye: EyeVerdict) -> PhotographResult | None:
        return None if eye.index is None else self.photographs[eye.index]

    def earlier_discs_of(self, eye: EyeVerdict) -> list[EarlierDisc]:
        """List an eye's earlier discs, the latest first. There are none if its photograph may show the other eye."""
        photograph = self.photograph_of(eye)
        sure = photograph is not None and not photograph.assessment.eye_in_doubt
        own = (each for each in self.earlier_discs if sure and each.eye is eye.eye)
        return sorted(own, key=lambda each: each.day, reverse=True)

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        assessments = [photograph.assessment for photograph in self.photographs]
        return observations_of(self.verdict, assessments, self.signature)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the findings, from which UIDs are derived.

        So a revision gets the same UIDs whenever it is built.
        """
        photographs = [(each.uid, each.assessment, each.rejections) for each in self.photographs]
        findings = (photographs, self.verdict, self.revision, self.signature)
        return hashlib.sha256(msgspec.json.encode(findings, enc_hook=float)).hexdigest()


@dataclass(frozen=True, eq=False)
class Withdrawal:
    """Results to take back. `header` is that of a photograph as it was reported, so under the wrong patient."""

    header: Dataset
    objects: tuple[Reference, ...]
    revision: int
    created_at: datetime
    cause: WithdrawalCause = WithdrawalCause.WRONG_PATIENT
    earlier: tuple[Observation, ...] = ()
    patient_system: str | None = None
    site_issuer: str = ""
    order: OrderReference | None = None
    earlier_oru: bytes | None = None
    true_time: datetime | None = None

    @property
    def fingerprint(self) -> str:
        return repr((self.revision, self.created_at.timestamp(), sorted(reference.uid for reference in self.objects)))


def referred_otherwise(grade: Grade | None, action: Action | None) -> bool:
    """Whether a reader referred the patient though the risk of glaucoma is low. It must not look like good news."""
    return grade is Grade.LOW and action is Action.REFER


def urgency_of(verdict: StudyVerdict, signature: Signature | None) -> Urgency | None:
    """Give the urgency that a result states. Until it is signed, only a pressure that is an emergency gives it one."""
    if signature:
        routine_step = signature.urgency is Urgency.ROUTINE and signature.action is not Action.REFER
        return None if routine_step else signature.urgency
    pressures = (float(reason.values.get("pressure", 0)) for reason in verdict.reason_codes)
    return Urgency.EMERGENCY if max(pressures, default=0) >= EMERGENCY_PRESSURE else None


def observations_of(
    verdict: StudyVerdict, assessments: Sequence[Assessment], signature: Signature | None
) -> tuple[Observation, ...]:
    action = signature.action if signature else None
    return tuple(observations(verdict, assessments, action, urgency_of(verdict, signature)))


def day_of(reported: StudyResult | Withdrawal) -> date | None:
    """Return the day of the visit. A DICOM object keeps its source's date even if it is wrong, to be filed with it."""
    return reported.true_time.date() if reported.true_time else parse_date(text(reported.header, "StudyDate"))


def issuer_of(reported: StudyResult | Withdrawal) -> str:
    """Return the issuer of the patient's ID, for a health record. A DICOM object keeps its source's own."""
    return text(reported.header, "IssuerOfPatientID") or reported.site_issuer
