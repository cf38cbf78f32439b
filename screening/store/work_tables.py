"""What is owed, and how the service is faring."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from screening.store.columns import Counter, Flag, Key, Stamp, Table, Words


class Job(Table):
    """One step that is owed for one photograph (to analyse) or study. The row goes when the step commits."""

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
    """A lane that rests until `retry_at`, because what it needs is away."""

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
    lanes: Mapped[Words]  # that it works, with spaces between
    host: Mapped[str]
    pid: Mapped[int]
    expires_at: Mapped[datetime]


class StepTiming(Table):
    """How often a step has ended one way within `bound` seconds, over all processes and restarts."""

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
    """The one row names this database's folder of files, so that another database never sweeps it."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)
