"""What a programme checks itself with: one row for each study, the watch on its cameras, and the weights in use."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from sqlalchemy import ForeignKey, Index, Integer
from sqlalchemy.orm import Mapped, mapped_column

from screening.eye.terms import Grade
from screening.store.columns import Counter, Json, Key, Stamp, Table, Words
from screening.store.watch_values import Alert, CameraObservation, ControlChart


class Stratum(StrEnum):
    """How a patient's first grade by the machine came to be checked, which says how many patients they stand for."""

    FLAGGED = "flagged"
    SAMPLED = "sampled"  # cleared, and drawn for a masked second reading
    FOUND = "found"  # cleared and not drawn, but the first reader or a hospital looked into it
    UNCHECKED = "unchecked"  # cleared and not drawn


Small = Annotated[int, mapped_column(Integer, default=0)]
SmallIfAny = Annotated[int | None, mapped_column(Integer)]

# The figures are summed in the order of an index that holds every column which they need.
BY_CAMERA, BY_READER = ("month", "site", "camera"), ("month", "reader")
BY_PATIENT = ("month", "age", "sex", "ethnic_group")
FOR_ACCURACY = ("site", "camera", "stratum", "diseased", "age", "sex", "ethnic_group")
_NEEDED = (
    *("site", "camera", "reader", "patients", "ungradable", "photographs", "unusable_photographs", "agreed"),
    *("referred", "first_referred", "glaucoma", "minutes_to_read", "days_to_be_seen", "agreed_twice"),
)


class ProgrammeStudy(Table):
    """All that the programme's figures need of one live study. `programme.counting` alone writes it.

    A column that counts the study holds 1 or 0. One that may be null is so until there is something to count.
    """

    __tablename__ = "programme_studies"
    __table_args__ = (
        Index("ix_programme_studies_by_camera", *dict.fromkeys((*BY_CAMERA, *_NEEDED))),
        Index("ix_programme_studies_by_reader", *dict.fromkeys((*BY_READER, *_NEEDED))),
        Index("ix_programme_studies_by_patient", *dict.fromkeys((*BY_PATIENT, *_NEEDED))),
        Index("ix_programme_studies_for_accuracy", *FOR_ACCURACY, "month", "reader"),
        Index("ix_programme_studies_for_thresholds", "site", "camera", "model_version"),
    )

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    month: Mapped[date | None]  # none for a study from before an upgrade, until housekeeping has counted it
    site: Mapped[Words]
    camera: Mapped[Words]
    age: Mapped[Words]  # its band
    sex: Mapped[Words]
    ethnic_group: Mapped[Words]

    patients: Mapped[Small]  # 0 for a patient who has come back within one episode
    ungradable: Mapped[Small]
    glaucoma: Mapped[Small]
    days_to_be_seen: Mapped[SmallIfAny]
    agreed_twice: Mapped[SmallIfAny]
    diseased: Mapped[bool | None]
    stratum: Mapped[Stratum | None]  # only the first graded study of an episode has one

    # These come from the study's revisions, so they are worked out again only when it has a new one.
    revision: Mapped[Counter]
    reader: Mapped[Words]  # who signed first
    minutes_to_read: Mapped[SmallIfAny]
    agreed: Mapped[Small]
    first_referred: Mapped[Small]
    referred: Mapped[Small]
    photographs: Mapped[Small]
    unusable_photographs: Mapped[Small]
    machine_grade: Mapped[Grade | None]
    model_version: Mapped[Words]
    flagged_up_to: Mapped[SmallIfAny]  # how many of the thresholds on offer would flag it


class ObservedPhotograph(Table):
    """What one live photograph says about its camera."""

    __tablename__ = "observed_photographs"
    __table_args__ = (Index(None, "site", "camera", "day"),)

    photograph_id: Mapped[int] = mapped_column(ForeignKey("photographs.id"), primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    site: Mapped[str]
    camera: Mapped[str]
    day: Mapped[date]  # of its arrival
    model_version: Mapped[str]
    observation: Mapped[CameraObservation] = mapped_column(Json(CameraObservation))


class CameraWatch(Table):
    """A camera's control charts and alerts, as housekeeping last worked them out."""

    __tablename__ = "camera_watches"

    camera_id: Mapped[int] = mapped_column(ForeignKey("cameras.id"), primary_key=True)
    site: Mapped[str]
    studies: Mapped[Counter]
    alerts: Mapped[tuple[Alert, ...]] = mapped_column(Json(tuple[Alert, ...]), default=())
    # What an administrator accepted: that its past begins after this study, and differences from the other cameras.
    accepted_up_to: Mapped[Counter]
    accepted: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    charts: Mapped[dict[str, ControlChart]] = mapped_column(Json(dict[str, ControlChart]), default={})


class WeightsInUse(Table):
    """Weights and thresholds that a worker loaded. The newest row has those in use."""

    __tablename__ = "weights_in_use"

    id: Mapped[Key]
    since: Mapped[Stamp]
    model_version: Mapped[str]
    suspect_probability: Mapped[float]
    high_probability: Mapped[float]

    @property
    def description(self) -> str:
        thresholds = f"suspect from {self.suspect_probability:g}, high from {self.high_probability:g}"
        return f"model {self.model_version} ({thresholds})"
