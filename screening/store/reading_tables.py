"""The tables of readers' work in progress: the study that each has open, and their unsigned drafts."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from screening.store.columns import Stamp, Table


class Presence(Table):
    __tablename__ = "presence"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"))
    seen_at: Mapped[Stamp]


class SavedDraft(Table):
    __tablename__ = "drafts"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True, index=True)
    content: Mapped[str]  # JSON
    saved_at: Mapped[Stamp]
