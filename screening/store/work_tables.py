"""The tables of the job queue, and of the service's health and metrics."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from screening.store.columns import Counter, Flag, Key, Stamp, Table, Words


class Job(Table):
    """A pending step for one photograph or one study. The row is deleted when the step commits."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("lane", "subject_id"),
        Index(None, "lane", "background", "due_at"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[Key]
    lane: Mapped[str]  # "analyse", "report" or "deliver.<destination>"
    subject_id: Mapped[int]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    background: Mapped[Flag]
    queued_at: Mapped[Stamp]
    # A claim moves this to the end of its lease, so a job whose worker has died falls due again by itself.
    # A job that has been set aside has none.
    due_at: Mapped[datetime | None]
    token: Mapped[str | None]
    attempts: Mapped[Counter]
    error: Mapped[Words]


class PendingRemoval(Table):
    """A file that no row names any longer. A row with no file asks for the database's journal to be emptied."""

    __tablename__ = "pending_removals"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Key]
    file: Mapped[str | None]


class Outage(Table):
    """A lane that is paused until `retry_at`, because a system that it needs is unavailable."""

    __tablename__ = "outages"

    lane: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[Stamp]
    retry_at: Mapped[datetime]
    reason: Mapped[str]


class Heartbeat(Table):
    """A running process."""

    __tablename__ = "heartbeats"

    id: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]  # "listen", "web" or a step
    lanes: Mapped[Words]  # the lanes that it works on, separated by spaces
    host: Mapped[str]
    pid: Mapped[int]
    expires_at: Mapped[datetime]


class StepTiming(Table):
    """One bucket of a histogram: how often a step ended with an outcome within `bound` seconds, in any process."""

    __tablename__ = "tallies"

    step: Mapped[str] = mapped_column(primary_key=True)
    outcome: Mapped[str] = mapped_column(primary_key=True)
    bound: Mapped[float] = mapped_column(primary_key=True)
    count: Mapped[int]
    seconds: Mapped[float]


class Count(Table):
    """A change in how many rows of a table are in a state. Only the triggers of `screening.store.counts` add them."""

    __tablename__ = "counts"

    id: Mapped[Key]
    subject: Mapped[str]  # the table
    state: Mapped[str]
    detail: Mapped[str]  # a study's grade, or a delivery's destination
    change: Mapped[int]


class Installation(Table):
    """This table's one row names the database's folder of files, so that no other database removes files from it."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)
