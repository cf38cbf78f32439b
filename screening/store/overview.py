"""The service at a glance, for `screening status`, the metrics and the operations page.

It opens no Store, since that would create or upgrade the database.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import BigInteger, Connection, cast, exc, func, inspect, select

from screening.errors import ScreeningError, UnavailableError
from screening.settings import Settings
from screening.store.access_tables import AuditEntry
from screening.store.audit import HL7_FEED
from screening.store.clock import CLOCK
from screening.store.database import open_engine
from screening.store.location import sqlite_path
from screening.store.patient_tables import Camera
from screening.store.quality_tables import CameraWatch
from screening.store.schema import OUTDATED, VERSION, OutdatedError, version_of
from screening.store.terms import now
from screening.store.watch_values import Alert
from screening.store.work_tables import Count, Heartbeat, Job, Outage, StepTiming

# Long enough for a refusal before a public holiday to be seen after it.
REFUSALS_SHOWN_DAYS = 7

_RECEIVED = (
    select(StepTiming.outcome, cast(func.sum(StepTiming.count), BigInteger))
    .where(StepTiming.step == "receive")
    .group_by(StepTiming.outcome)
)
_COUNTED, _TOTAL = (Count.subject, Count.state, Count.detail), cast(func.sum(Count.change), BigInteger)
_COUNTS = select(*_COUNTED, _TOTAL).group_by(*_COUNTED).having(_TOTAL != 0).order_by(*_COUNTED)
_JOBS = select(
    Job.lane, func.count(Job.due_at), func.count(), func.min(Job.queued_at).filter(Job.due_at.is_not(None))
).group_by(Job.lane)
_CAMERAS = select(Camera.id, Camera.site, Camera.name, CameraWatch.alerts).join(CameraWatch).order_by(Camera.id)


class NoDatabaseError(ScreeningError):
    """The service has never run with these settings."""


@dataclass(frozen=True)
class Lane:
    """The jobs of one lane. `waiting` includes those being worked on, and `oldest` is when the first was queued."""

    name: str
    waiting: int = 0
    set_aside: int = 0
    oldest: datetime | None = None
    outage: str | None = None
    outage_since: datetime | None = None


@dataclass(frozen=True)
class Process:
    role: str
    host: str
    pid: int
    lanes: list[str]


@dataclass(frozen=True)
class WatchedCamera:
    id: int
    site: str
    name: str
    alerts: tuple[Alert, ...]


@dataclass(frozen=True)
class RefusedMessages:
    """How many HL7 messages were answered AE lately, and when, from where and why the latest was."""

    count: int
    at: datetime
    address: str
    reason: str

    def __str__(self) -> str:
        return (
            f"HL7 messages refused in the last {REFUSALS_SHOWN_DAYS} days: {self.count:,}. The latest came from "
            f"{self.address} at {self.at.astimezone():%Y-%m-%d %H:%M}. {self.reason} "
            f"The audit log lists them under the user {HL7_FEED}."
        )


@dataclass(frozen=True)
class Overview:
    """The counts are by state, except that `unread` is by grade and `received` is by outcome.

    `deliveries` holds the counts of each destination.
    """

    studies: dict[str, int]
    unread: dict[str, int]
    photographs: dict[str, int]
    deliveries: dict[str, dict[str, int]]
    received: dict[str, int]
    lanes: list[Lane]
    processes: list[Process]
    cameras: list[WatchedCamera] = field(default_factory=list)
    refused_messages: RefusedMessages | None = None

    @property
    def running(self) -> Counter[str]:
        return Counter(process.role for process in self.processes)

    @property
    def stuck(self) -> int:
        """The number of photographs, deliveries and jobs that wait for an administrator."""
        photographs = self.photographs.get("held", 0) + self.photographs.get("failed", 0)
        refused = sum(counts.get("refused", 0) for counts in self.deliveries.values())
        return photographs + refused + sum(lane.set_aside for lane in self.lanes)

    def is_worked(self, lane: str) -> bool:
        return any(lane in process.lanes for process in self.processes)


def read_overview(settings: Settings) -> Overview:
    with _connect(settings) as connection:
        if (version_of(connection) or "") < VERSION:
            raise OutdatedError(OUTDATED)
        lanes = ["analyse", "report", *(f"deliver.{each.name}" for each in settings.all_destinations)]
        deliveries: dict[str, dict[str, int]] = {destination.name: {} for destination in settings.all_destinations}
        received = dict(connection.execute(_RECEIVED).all())
        studies: Counter[str] = Counter()
        unread, photographs = {}, {}
        for subject, state, detail, count in connection.execute(_COUNTS):
            if subject == "deliveries":
                deliveries.setdefault(detail, {})[state] = count
            elif subject == "photographs":
                photographs[state] = count
            else:
                studies[state] += count
                if state == "unread":
                    unread[detail] = count
        return Overview(
            studies=dict(studies),
            unread=unread,
            photographs=photographs,
            deliveries=deliveries,
            received=received,
            lanes=_lanes(connection, lanes),
            processes=_processes(connection, settings),
            cameras=[WatchedCamera(*each) for each in connection.execute(_CAMERAS)],
            refused_messages=_refused_messages(connection),
        )


def _refused_messages(connection: Connection) -> RefusedMessages | None:
    lately = (AuditEntry.user == HL7_FEED) & (AuditEntry.at > now() - timedelta(days=REFUSALS_SHOWN_DAYS))
    entries = select(func.count().over(), AuditEntry.at, AuditEntry.address, AuditEntry.detail).where(lately)
    latest = connection.execute(entries.order_by(AuditEntry.at.desc()).limit(1)).first()
    return RefusedMessages(*latest) if latest else None


def read_processes(settings: Settings) -> list[Process]:
    with _connect(settings) as connection:
        return _processes(connection, settings)


def sign_of_life(settings: Settings, heartbeat_id: str) -> Path:
    """Return the path of an empty file whose time replaces a heartbeat while the database cannot be written."""
    return settings.data_dir / f"alive-{heartbeat_id}"


def _processes(connection: Connection, settings: Settings) -> list[Process]:
    def is_alive(heartbeat_id: str, until: datetime) -> bool:
        with suppress(OSError):
            return until > now() or sign_of_life(settings, heartbeat_id).stat().st_mtime > time.time()
        return False

    beats = connection.execute(select(Heartbeat).order_by(Heartbeat.role, Heartbeat.host, Heartbeat.pid))
    return [
        Process(each.role, each.host, each.pid, each.lanes.split())
        for each in beats
        if is_alive(each.id, each.expires_at)
    ]


def _lanes(connection: Connection, expected: list[str]) -> list[Lane]:
    lanes = {name: Lane(name) for name in expected}
    for name, waiting, total, oldest in connection.execute(_JOBS):
        lanes[name] = Lane(name, waiting, total - waiting, oldest)
    for name, reason, since in connection.execute(select(Outage.lane, Outage.reason, Outage.since)):
        if name in lanes:
            lanes[name] = replace(lanes[name], outage=reason, outage_since=since)
    return list(lanes.values())


@contextmanager
def _connect(settings: Settings) -> Iterator[Connection]:
    path = sqlite_path(settings)
    never_run = f"The service has not run with the data folder {settings.data_dir}."
    if path and not path.exists():
        raise NoDatabaseError(never_run)
    engine = open_engine(settings)
    try:
        with engine.connect() as connection:
            if not inspect(connection).has_table(Job.__tablename__):
                raise NoDatabaseError(never_run if path else "The database has no tables yet. Run `screening migrate`.")
            if not path:
                CLOCK.follow(lambda: connection.execute(select(func.clock_timestamp())).scalar_one())
            yield connection
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        problem = f"{path} cannot be read: {cause}." if path else f"is not available: {cause}"
        raise UnavailableError(f"The database {problem}") from error
    finally:
        engine.dispose()
