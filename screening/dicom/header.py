"""What an instance's header says about it. This module imports nothing heavy."""

from dataclasses import dataclass, fields
from datetime import date, datetime
from enum import StrEnum

from screening.eye.terms import Eye


class Kind(StrEnum):
    """What an instance is to the service.

    `OTHER_PICTURE` is of a class that photographs come in, but is an angiogram, a montage or the like.
    `OTHER_MODALITY` is anything else, this service's results included.
    """

    PHOTOGRAPH = "photograph"
    OTHER_PICTURE = "other picture"
    OTHER_MODALITY = "other modality"


@dataclass(frozen=True)
class Demographics:
    """Who a study is of, and the order that it answers. What is unknown is empty."""

    patient_id: str = ""
    issuer: str = ""
    patient_name: str = ""
    birth_date: date | None = None
    sex: str = ""
    accession_number: str = ""

    @classmethod
    def of(cls, source: object) -> "Demographics":
        """Take them from a header or a study, which name them alike."""
        return cls(*(getattr(source, field.name) for field in fields(cls)))


@dataclass(frozen=True)
class Header:
    """The facts that an instance is filed by. Absent text is empty. `taken_at` is by the camera's clock.

    `reason` says why it is not a photograph. What was `sent_from_here` is a result, or an uploaded photograph.
    """

    kind: Kind
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    study_uid: str
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: date | None
    sex: str
    accession_number: str
    taken_at: datetime | None
    camera: str
    eye: Eye | None
    reason: str | None
    sent_from_here: bool = False
    serial_number: str = ""
    has_station_name: bool = False
    ethnic_group: str = ""
