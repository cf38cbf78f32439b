"""Everything that one revision of a study reports. The builders read nothing else."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

import msgspec
from pydicom import Dataset

from screening.eye.assessment import Assessment
from screening.eye.terms import Grade


class Kind(StrEnum):
    SEG = "seg"
    SR = "sr"
    SUMMARY = "summary"
    PDF = "pdf"
    HL7 = "hl7"
    REJECTION = "rejection"


@dataclass(frozen=True)
class Reference:
    """A DICOM object made earlier. Its series and class follow from its study and kind."""

    kind: Kind
    uid: str


@dataclass(frozen=True)
class Report:
    """A DICOM file or an HL7 message, ready to store and send. A message's `uid` is its control ID."""

    kind: Kind
    uid: str
    content: bytes
    photograph_uid: str | None = None


@dataclass(frozen=True, eq=False)
class PhotographResult:
    """`header` is the source without its pixels, and `close_up` is what `pictures.close_up` returned for it.

    `corrected` says that a reader drew the assessment's outlines.
    """

    header: Dataset
    assessment: Assessment
    close_up: bytes | None = None
    corrected: bool = False

    @property
    def uid(self) -> str:
        return str(self.header.SOPInstanceUID)


@dataclass(frozen=True)
class Signature:
    reader: str
    signed_at: datetime
    action: str | None = None
    note: str = ""


@dataclass(frozen=True, eq=False)
class StudyResult:
    """The first photograph's header supplies the patient, the study and the character set.

    `grade` and `reasons` are the study's, so the reader's once it is signed. `supersedes` lists objects of earlier
    revisions, and `signed_before` says that one of those revisions was signed.
    """

    photographs: tuple[PhotographResult, ...]
    grade: Grade
    reasons: tuple[str, ...]
    created_at: datetime
    revision: int = 1
    supersedes: tuple[Reference, ...] = ()
    signature: Signature | None = None
    signed_before: bool = False

    @property
    def header(self) -> Dataset:
        return self.photographs[0].header

    @cached_property
    def fingerprint(self) -> str:
        """The same findings give the same UIDs whenever they are built, and other findings never do."""
        photographs = [(photograph.uid, photograph.assessment) for photograph in self.photographs]
        findings = (photographs, self.grade, self.reasons, self.revision, self.signature)
        return hashlib.sha256(msgspec.json.encode(findings, enc_hook=float)).hexdigest()


@dataclass(frozen=True, eq=False)
class Withdrawal:
    """Results to take back. `header` is that of a photograph as it was reported, so under the wrong patient."""

    header: Dataset
    objects: tuple[Reference, ...]
    revision: int
    created_at: datetime
