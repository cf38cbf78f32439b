"""What a screening programme keeps besides the record: second readings, letters' templates, and its running counts."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.eye.terms import Grade
from screening.store.columns import Counter, Flag, Json, Key, Stamp, Table, Words
from screening.store.tables import Study
from screening.store.terms import ReadingState


class SecondReading(Table):
    """A masked reading of a study that was signed, or closed unread."""

    __tablename__ = "second_readings"
    __table_args__ = (Index(None, "state", "id"), {"sqlite_autoincrement": True})

    id: Mapped[Key]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True, unique=True)
    state: Mapped[ReadingState] = mapped_column(default=ReadingState.WAITING)
    asked_at: Mapped[Stamp]

    read_at: Mapped[datetime | None]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    reader: Mapped[Words]
    grade: Mapped[Grade | None]
    note: Mapped[Words]
    # What it was checked against. A study that closed unread has no first reader.
    first_grade: Mapped[Grade | None]
    first_user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))

    study: Mapped[Study] = relationship()


class LetterTemplate(Table):
    """A site's own wording of one letter."""

    __tablename__ = "letter_templates"

    site: Mapped[str] = mapped_column(primary_key=True)
    letter: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class ProgrammeCount(Table):
    """Sums over the studies of one month, site, camera and reader, kept as they change so that no page adds them up."""

    __tablename__ = "programme_counts"

    month: Mapped[date] = mapped_column(primary_key=True)
    site: Mapped[str] = mapped_column(primary_key=True)
    camera: Mapped[str] = mapped_column(primary_key=True)
    reader: Mapped[str] = mapped_column(primary_key=True)

    studies: Mapped[int]
    patients: Mapped[int]
    ungradable: Mapped[int]
    photographs: Mapped[int]
    unusable_photographs: Mapped[int]
    signed: Mapped[int]
    agreed: Mapped[int]
    referred: Mapped[int]
    minutes_to_read: Mapped[int]
    minutes_to_read_squared: Mapped[int]
    seen: Mapped[int]
    days_to_be_seen: Mapped[int]
    days_to_be_seen_squared: Mapped[int]
    glaucoma: Mapped[int]
    read_twice: Mapped[int]
    agreed_twice: Mapped[int]


CELL = ("month", "site", "camera", "reader")
AMOUNTS = tuple(column.name for column in ProgrammeCount.__table__.columns if column.name not in CELL)


@dataclass(frozen=True)
class Contribution:
    """What one study adds to the counts, and to which row."""

    month: date
    site: str
    camera: str
    reader: str
    amounts: dict[str, int]


class StudyCount(Table):
    """What a study was last counted as, so that it can be taken out of the counts when it changes."""

    __tablename__ = "study_counts"
    __table_args__ = (
        Index("ix_study_counts_for_thresholds", "site", "camera", "model_version", "diseased", "flagged_up_to"),
    )

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    pending: Mapped[Flag] = mapped_column(index=True)  # it dates from before the counts, and awaits housekeeping
    contribution: Mapped[Contribution | None] = mapped_column(Json(Contribution))

    # What the machine made of that revision, which is also what other thresholds are tried on.
    revision: Mapped[Counter]
    photographs: Mapped[Counter]
    unusable_photographs: Mapped[Counter]
    site: Mapped[Words]
    camera: Mapped[Words]
    model_version: Mapped[Words]
    flagged_up_to: Mapped[int | None]  # how many of the thresholds on offer would flag it
    diseased: Mapped[bool | None]
