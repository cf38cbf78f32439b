"""Opening the database and its files, and the two kinds of transaction."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Engine, bindparam, create_engine, event, exc, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from screening.errors import ScreeningError, UnavailableError
from screening.settings import Settings
from screening.store import schema
from screening.store.clock import CLOCK
from screening.store.columns import Table
from screening.store.files import Files, Folder, make_private_folder, open_private
from screening.store.location import POSTGRESQL_OPTIONS, postgresql_url, sqlite_path
from screening.store.patient_tables import Patient
from screening.store.tables import Study
from screening.store.work_tables import Installation

BUSY_SECONDS = 20
# Connections are opened as they are needed and then kept, since each new one costs PostgreSQL a process.
POSTGRESQL_POOL = {"pool_size": 15, "max_overflow": 0, "pool_use_lifo": True}
OLDEST_SQLITE = (3, 35)  # for RETURNING

_person_of_study = select(Study.person_id).where(Study.id == bindparam("study_id")).scalar_subquery()
_LOCK_PATIENT_OF = select(Patient.id).where(Patient.id == _person_of_study).with_for_update(key_share=True)


class Store:
    """The database and the files. Each process has one, which its threads share.

    Opening it migrates the database. That cannot be undone, so if `upgrades` is false an earlier release's database is
    refused instead.
    """

    def __init__(self, settings: Settings, *, upgrades: bool = True) -> None:
        self.settings = settings
        # Called after a commit, for each job that it queued, with the job's lane and due time.
        self.on_queued: Callable[[str, datetime], None] = lambda lane, due_at: None
        try:
            self.engine = open_engine(settings)
            # SQLite's own wait for its one writer is a sleep and retry, which starves some of many threads.
            self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
            # A read then costs no round trips for BEGIN and ROLLBACK.
            self._reader = (
                self.engine if self.is_sqlite else self.engine.execution_options(isolation_level="AUTOCOMMIT")
            )
            self.files = self._prepare(upgrades)
        except OSError as error:
            raise ScreeningError(f"The data folder {settings.data_dir} cannot be used: {error.strerror}.") from error
        except exc.DatabaseError as error:
            cause = str(error.orig).partition("\n")[0]
            cure = " If it is damaged, `screening restore` a backup into a new data folder." if self.is_sqlite else ""
            raise ScreeningError(f"The database cannot be used: {cause}.{cure}") from error

    @property
    def is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a session for queries, outside any transaction. The rows that it loaded stay readable afterwards."""
        with _as_outage(), Session(self._reader, autoflush=False) as session:
            self._follow_its_clock(session)
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction, which is committed unless the block raises. Keep it short, and do not nest it."""
        with _as_outage(), self._writer, Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:
                # A transaction that starts by reading fails at once when it comes to write after another writer.
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            self._follow_its_clock(session)
            session.info["settings"] = self.settings
            yield session
        for lane, due_at in session.info.get("queued", ()):
            self.on_queued(lane, due_at)

    def disk_problem(self) -> str | None:
        """Say why nothing more can be received, or return None.

        Receiving stops before the disk is full, to leave room for the results of what was already acknowledged.
        """
        try:
            free = self.files.free_megabytes()
        except UnavailableError as error:
            return str(error)
        if free < self.settings.min_free_megabytes:
            return f"The disk is nearly full: {free:,.0f} MB are free, and min_free_megabytes asks for more."
        return None

    def empty_journal(self) -> bool:
        """Empty SQLite's journal of deleted rows, unless a reader holds it. PostgreSQL leaves that to its vacuum."""
        if not self.is_sqlite:
            return True
        with self._writer, self.read() as session:
            return not session.connection().exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow_its_clock(self, session: Session) -> None:
        if not self.is_sqlite:
            CLOCK.follow(lambda: session.execute(select(func.clock_timestamp())).scalar_one())

    def _prepare(self, upgrades: bool) -> Files:
        with self.write() as session:
            lock_names(session, "schema")
            schema.upgrade(session.connection(), only_if_blank=not upgrades)
            installation = session.scalar(select(Installation.id))
            if installation is None:
                installation = os.urandom(8).hex()
                session.add(Installation(id=installation))
                open_files(self.settings, installation).create()
        files = open_files(self.settings, installation)
        if not files.exists():
            raise ScreeningError(
                f"This database's files should be in the {files}, which is not there. "
                "Give every role the same data folder, or the same bucket_url."
            )
        return files


def open_files(settings: Settings, installation: str) -> Files:
    if not settings.bucket_url:
        return Folder(settings.data_dir / "files" / installation)

    from screening.store.bucket import Bucket

    return Bucket(settings, installation)


@dataclass
class Locks:
    """What a transaction has locked.

    The register is one lock that stands for the whole list of patients. Only the transaction that holds it may lock
    more than one patient, and it must lock the register first. Every other transaction waits for at most one patient,
    and holds no lock while it waits. So there can be no deadlock.
    """

    register: bool = False
    patients: set[int] = field(default_factory=set)
    studies: set[int] = field(default_factory=set)

    def add_patient(self, person_id: int) -> None:
        if self.patients - {person_id} and not self.register:
            raise RuntimeError("A transaction must lock the register before it locks two patients.")
        self.patients.add(person_id)


def locks_of(session: Session) -> Locks:
    locks: Locks = session.info.setdefault("locks", Locks())
    return locks


def settings_of(session: Session) -> Settings:
    """Give the settings of the store that a transaction belongs to."""
    settings: Settings = session.info["settings"]
    return settings


def lock_register(session: Session) -> None:
    """Take the lock that allows a transaction to add or match patients, or to change more than one."""
    locks = locks_of(session)
    if locks.patients and not locks.register:
        raise RuntimeError("A transaction must lock the register before it locks a patient.")
    if not locks.register:
        lock_names(session, "register")
        locks.register = True


def lock_study(session: Session, study_id: int) -> Study:
    """Load a study as it is now. No one else changes it, or anything of its patient's, until this transaction ends."""
    study, locks = _locked_study(session, study_id), locks_of(session)
    locks.add_patient(study.person_id)
    locks.studies.add(study.id)
    return study


def lock_deliveries(session: Session, study_id: int) -> Study:
    """Lock a study in order to change only its deliveries. Its patient is not planned again."""
    lock_register(session)
    return _locked_study(session, study_id)


def _locked_study(session: Session, study_id: int) -> Study:
    connection, locks = session.connection(), locks_of(session)
    waits = connection.dialect.name == "postgresql" and study_id not in locks.studies
    # A merge may give the study to another patient during the wait. The savepoint then releases the wrong patient's
    # lock.
    may_move = waits and not locks.register and not locks.patients
    if may_move:
        session.flush()
        connection.exec_driver_sql("SAVEPOINT patient")
    while True:
        locked = connection.scalar(_LOCK_PATIENT_OF, {"study_id": study_id}) if waits else None
        study = session.get(Study, study_id, populate_existing=True)
        if study is None:
            raise ScreeningError(f"There is no study {study_id}.")
        if not may_move or locked == study.person_id:
            return study
        connection.exec_driver_sql("ROLLBACK TO SAVEPOINT patient")


def lock_patients(session: Session, *person_ids: int) -> list[Patient]:
    """Load patients as they are now, and keep others from changing anything of theirs until this transaction ends."""
    found = []
    for person_id in person_ids:
        locks_of(session).add_patient(person_id)
        patient = session.get(Patient, person_id, with_for_update={"key_share": True}, populate_existing=True)
        if patient is None:
            raise ScreeningError(f"There is no patient record {person_id}.")
        found.append(patient)
    return found


def lock_names(session: Session, *names: str) -> None:
    """Take advisory locks, for things that may have no row yet. SQLite needs none, as it has only one writer."""
    if session.get_bind().dialect.name == "postgresql":
        keys = sorted(zlib.crc32(name.encode()) for name in names)
        session.connection().execute(select(*(func.pg_advisory_xact_lock(key) for key in keys)))


def upsert(session: Session, table: type[Table]) -> postgresql.Insert | sqlite.Insert:
    """Start an INSERT in the database's own dialect, so that it can take ON CONFLICT."""
    return postgresql.insert(table) if session.get_bind().dialect.name == "postgresql" else sqlite.insert(table)


def open_engine(settings: Settings) -> Engine:
    # Parameters are hidden because an error would otherwise carry names into the log.
    options: dict[str, Any] = {"hide_parameters": True}
    if path := sqlite_path(settings):
        return _open_sqlite(path, options | {"max_overflow": -1})
    return _open_postgresql(postgresql_url(settings), options | POSTGRESQL_POOL)


def _open_postgresql(url: str, options: dict[str, Any]) -> Engine:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        # libpq reads the URL, since SQLAlchemy's own parser refuses one with several hosts.
        parameters = POSTGRESQL_OPTIONS | conninfo_to_dict(url)
    except ProgrammingError:
        raise ScreeningError("database_url should look like postgresql://user:password@host:5432/name.") from None
    # Behind a pooler such as PgBouncer, the next transaction may meet a session that never prepared the statement.
    parameters["prepare_threshold"] = None
    engine = create_engine("postgresql+psycopg://", connect_args=parameters, pool_pre_ping=True, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # Otherwise a host that vanishes in mid-transaction keeps its study locked for two hours.
        connection.execute("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5")
        connection.commit()

    return engine


def _open_sqlite(path: Path, options: dict[str, Any]) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ScreeningError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the service needs 3.35 or later. "
            "Use a newer Python, or set database_url to PostgreSQL."
        )
    if not path.exists():
        make_private_folder(path.parent)
        # SQLite gives its journal the mode of the database file.
        os.close(open_private(path, os.O_CREAT))
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": BUSY_SECONDS, "isolation_level": None}, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", None) or "every connection is in use").partition("\n")[0]
        raise UnavailableError(f"The database is not available: {cause}") from error
