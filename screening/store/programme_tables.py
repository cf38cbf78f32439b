"""What a screening programme keeps besides the record: second readings, and letters' templates."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.eye.terms import Grade
from screening.store.columns import Key, Stamp, Table, Words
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
