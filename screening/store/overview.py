"""The service at a glance, for `screening status`, the metrics and the operations page.

It is plain SQL on the bare driver, because importing SQLAlchemy would take twice as long as all the rest of `status`.
"""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from screening.errors import ScreeningError, UnavailableError
from screening.settings import Settings
from screening.store.clock import CLOCK
from screening.store.location import POSTGRESQL_OPTIONS, postgresql_url, sqlite_path
from screening.store.terms import now

OUTDATED = "The database is from an earlier release. Start the service, or run `screening migrate`."
RECEIVED = "SELECT outcome, CAST(sum(count) AS bigint) FROM tallies WHERE step = 'receive' GROUP BY 1"
COUNTS = """
    SELECT subject, state, detail, CAST(sum(change) AS bigint) FROM counts
    GROUP BY 1, 2, 3 HAVING sum(change) <> 0 ORDER BY 1, 2, 3
"""

Query = Callable[[str], list[Any]]


class NoDatabaseError(ScreeningError):
    """The service has never run with these settings."""


class OutdatedError(ScreeningError):
    """The database awaits its migration."""


@dataclass(frozen=True)
class Lane:
    """One lane's jobs. `waiting` includes what is in hand, and `oldest` is when the oldest of it was queued."""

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
class Overview:
    """Counts by state, but `unread` is by grade, `deliveries` by destination first and `received` by outcome."""

    studies: dict[str, int]
    unread: dict[str, int]
    photographs: dict[str, int]
    deliveries: dict[str, dict[str, int]]
    received: dict[str, int]
    lanes: list[Lane]
    processes: list[Process]

    @property
    def running(self) -> Counter[str]:
        return Counter(process.role for process in self.processes)

    @property
    def stuck(self) -> int:
        """How many things are held, failed, refused or set aside, and so wait for an administrator."""
        photographs = self.photographs.get("held", 0) + self.photographs.get("failed", 0)
        refused = sum(counts.get("refused", 0) for counts in self.deliveries.values())
        return photographs + refused + sum(lane.set_aside for lane in self.lanes)

    def is_worked(self, lane: str) -> bool:
        return any(lane in process.lanes for process in self.processes)


def read_overview(settings: Settings) -> Overview:
    with _connect(settings) as query:
        deliveries: dict[str, dict[str, int]] = {destination.name: {} for destination in settings.all_destinations}
        received = dict(query(RECEIVED))
        studies: Counter[str] = Counter()
        unread, photographs = {}, {}
        for subject, state, detail, count in query(COUNTS):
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
            lanes=_lanes(query, ["analyse", "report", *(f"deliver.{each.name}" for each in settings.all_destinations)]),
            processes=_processes(query, settings),
        )


def read_processes(settings: Settings) -> list[Process]:
    with _connect(settings) as query:
        return _processes(query, settings)


def sign_of_life(settings: Settings, heartbeat_id: str) -> Path:
    """The empty file whose time stands in for a heartbeat's expiry while the database cannot be written."""
    return settings.data_dir / f"alive-{heartbeat_id}"


def _processes(query: Query, settings: Settings) -> list[Process]:
    def is_alive(heartbeat_id: str, until: datetime | str) -> bool:
        with suppress(OSError):
            return _moment(until) > now() or sign_of_life(settings, heartbeat_id).stat().st_mtime > time.time()
        return False

    beats = query("SELECT role, host, pid, lanes, id, expires_at FROM heartbeats ORDER BY 1, 2, 3")
    return [Process(role, host, pid, lanes.split()) for role, host, pid, lanes, *beat in beats if is_alive(*beat)]


def _lanes(query: Query, expected: list[str]) -> list[Lane]:
    lanes: dict[str, dict[str, Any]] = {name: {} for name in expected}
    jobs = "SELECT lane, count(due_at), count(*), min(CASE WHEN due_at IS NOT NULL THEN queued_at END) FROM jobs"
    for name, waiting, total, oldest in query(f"{jobs} GROUP BY 1"):
        lanes[name] = {"waiting": waiting, "set_aside": total - waiting, "oldest": oldest and _moment(oldest)}
    for name, reason, since in query("SELECT lane, reason, since FROM outages"):
        if name in lanes:
            lanes[name] |= {"outage": reason, "outage_since": _moment(since)}
    return [Lane(name, **facts) for name, facts in lanes.items()]


def _moment(stored: datetime | str) -> datetime:
    return (datetime.fromisoformat(stored) if isinstance(stored, str) else stored).replace(tzinfo=UTC)


@contextmanager
def _connect(settings: Settings) -> Iterator[Query]:
    if path := sqlite_path(settings):
        if not path.exists():
            raise NoDatabaseError(f"The service has not run with the data folder {settings.data_dir}.")
        try:
            with closing(sqlite3.connect(path, timeout=20)) as file:
                if not file.execute("SELECT 1 FROM sqlite_master WHERE name = 'jobs'").fetchone():
                    raise NoDatabaseError(f"The service has not run with the data folder {settings.data_dir}.")
                yield lambda sql: file.execute(sql).fetchall()
        except sqlite3.Error as error:
            if "no such table" in str(error):
                raise OutdatedError(OUTDATED) from error
            raise UnavailableError(f"The database {path} cannot be read: {error}.") from error
        return

    import psycopg

    try:
        with psycopg.connect(postgresql_url(settings), **POSTGRESQL_OPTIONS) as server:
            CLOCK.follow(lambda: server.execute("SELECT clock_timestamp()").fetchall()[0][0])
            yield lambda sql: server.execute(sql).fetchall()
    except psycopg.errors.UndefinedTable as error:
        if "counts" in str(error):
            raise OutdatedError(OUTDATED) from error
        raise NoDatabaseError("The database has no tables yet. Run `screening migrate`.") from error
    except psycopg.Error as error:
        raise UnavailableError(f"The database is not available: {str(error).partition(chr(10))[0]}") from error
