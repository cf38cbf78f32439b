"""Backing up a running service, and restoring it.

A backup is a folder with one SQLite file and a copy of the files, whichever database it came from. So a restore can
also move a site from one database to the other.
"""

import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, Integer, MetaData, Table, Text, cast, delete, exc, func, insert, select
from sqlalchemy.dialects.postgresql import REGCLASS

from screening.errors import ScreeningError
from screening.operations.integrity import Track, file_names
from screening.operations.resuming import hold_pending_results
from screening.settings import Settings
from screening.store import counts, schema
from screening.store.database import Store, open_files
from screening.store.files import DamagedFileError, Files, Folder, checksum_in, sync
from screening.store.overview import read_processes
from screening.store.patient_tables import Patient
from screening.store.scratch import remove_old_copies, scratch_database
from screening.store.work_tables import Installation

DATABASE = "backup.db"
UNFINISHED = "backup.db.part"
FILES = "backup-files"
# These tables describe the running service. The target's own triggers fill `counts` again.
NOT_COPIED = ("counts", "heartbeats", "outages", "pending_removals")
BATCH = 1000
# Retention, a re-run or an erasure may replace a file before it is copied. The rows are then copied again.
MOST_SNAPSHOTS = 5
SQLITE_SEQUENCE = Table("sqlite_sequence", MetaData(), Column("name", Text), Column("seq", Integer))


def back_up(store: Store, folder: Path, track: Track = iter) -> list[str]:
    """Make `folder` a backup, copying only the files of which it has no sound copy.

    Returns the names of any that are missing or damaged in both.
    """
    if folder.exists() and any(folder.iterdir()) and not (folder / FILES).is_dir():
        raise ScreeningError(f"{folder} is neither empty nor an earlier backup. Name another folder.")
    copies = Folder(folder / FILES / store.files.installation, f"backup folder {folder}")
    if any(other != copies.folder for other in (folder / FILES).glob("*")):
        raise ScreeningError(f"{folder} is a backup of another installation. Name another folder.")
    copies.create()
    (folder / UNFINISHED).unlink(missing_ok=True)
    remove_old_copies(folder)
    copied = set[str]()
    for attempt in range(1, MOST_SNAPSHOTS + 1):
        with scratch_database(folder) as target:
            with _migrated(target), _snapshot(store) as source:
                _copy_rows(source, target)
                names = file_names(target)
            lost = _copy_files(track([name for name in names if name not in copied]), store.files, copies)
            copied.update(set(names).difference(lost))
            with store.read() as session:
                replaced = lost and not set(lost).issubset(file_names(session.connection()))
            if not replaced or attempt == MOST_SNAPSHOTS:
                _save(target, folder)
                break
    # What retention has removed goes from the backup too.
    copies.remove({name for day in copies.days() for name, _ in copies.written_on(day)}.difference(names))
    return lost


def restore(folder: Path, settings: Settings, track: Track = iter) -> list[str]:
    """Fill a database that has no patients, and hold back its pending results. Returns the names of any lost files."""
    with Store(settings, upgrades=False) as store:
        with store.read() as session:
            if session.scalar(select(Patient.id).limit(1)):
                raise ScreeningError(
                    "This database has studies or orders. Restore into a new data folder and an empty database."
                )
        if read_processes(settings):
            raise ScreeningError("The service is running on this database. Stop it first.")
        with opened(folder, settings) as (source, copies):
            files = open_files(settings, copies.installation)
            files.create()
            lost = _copy_files(track(file_names(source)), copies, files)
            with store.write() as session:
                _copy_rows(source, session.connection())
                hold_pending_results(session)
    return lost


@contextmanager
def opened(folder: Path, settings: Settings) -> Iterator[tuple[Connection, Files]]:
    """Open a backup's database and files. The database is a copy, since an older one has to be migrated."""
    if not (folder / DATABASE).is_file():
        raise ScreeningError(f"{folder} is not a finished backup: it has no {DATABASE}.")
    # A backup can be verified on a host that has no data folder.
    room = settings.data_dir if settings.data_dir.is_dir() else Path(tempfile.gettempdir())
    try:
        with scratch_database(room, copy_of=folder / DATABASE) as rows, _migrated(rows):
            installation = rows.scalar(select(Installation.id))
            if not installation or rows.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok":
                raise ScreeningError(f"{folder / DATABASE} is damaged.")
            yield rows, Folder(folder / FILES / installation, f"backup folder {folder}")
    except (exc.DatabaseError, sqlite3.DatabaseError) as error:
        raise ScreeningError(f"{folder / DATABASE} is damaged: {getattr(error, 'orig', error)}.") from error


@contextmanager
def _migrated(connection: Connection) -> Iterator[None]:
    """Begin a transaction on a scratch database, and bring its schema up to date."""
    with connection.begin():
        connection.exec_driver_sql("BEGIN")
        schema.upgrade(connection)
        yield


def _save(snapshot: Connection, folder: Path) -> None:
    """Replace the backup's database in one step."""
    unfinished = folder / UNFINISHED
    try:
        unfinished.touch(mode=0o600)
        snapshot.exec_driver_sql("VACUUM INTO ?", (str(unfinished),))
        sync(unfinished)
        unfinished.replace(folder / DATABASE)
    finally:
        unfinished.unlink(missing_ok=True)
    sync(folder)


@contextmanager
def _snapshot(store: Store) -> Iterator[Connection]:
    """Open a connection that sees every table as it was at one moment, and blocks no writer."""
    with store.read() as session:
        connection = session.connection()
        connection.exec_driver_sql("BEGIN" if store.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        yield connection


def _copy_rows(source: Connection, target: Connection) -> None:
    for table in reversed(schema.metadata.sorted_tables):
        target.execute(delete(table))
    for table in schema.metadata.sorted_tables:
        if table.name not in NOT_COPIED:
            for rows in source.execute(select(table).execution_options(yield_per=BATCH)).mappings().partitions():
                target.execute(insert(table), [dict(row) for row in rows])
            _continue_numbering(source, target, table)
    counts.fold(target)


def _continue_numbering(source: Connection, target: Connection, table: Table) -> None:
    """Continue numbering from the highest number ever used, because the audit log still names erased rows by theirs."""
    if (column := table.autoincrement_column) is None:
        return
    sequence, own = func.pg_get_serial_sequence(table.name, column.name), SQLITE_SEQUENCE.c.name == table.name
    if source.dialect.name == "postgresql":
        given = source.scalar(select(func.pg_sequence_last_value(cast(sequence, REGCLASS))))
    else:
        given = source.scalar(select(SQLITE_SEQUENCE.c.seq).where(own))
    last = max(given or 0, source.scalar(select(func.max(column))) or 0)
    if target.dialect.name == "postgresql":
        target.execute(select(func.setval(sequence, last + 1, False)))
    else:
        target.execute(delete(SQLITE_SEQUENCE).where(own))
        target.execute(insert(SQLITE_SEQUENCE).values(name=table.name, seq=last))


def _copy_files(names: Iterable[str], source: Files, target: Files) -> list[str]:
    """Copy each file of which the target has no sound copy. Returns those of which neither has one."""
    lost = []
    for name in names:
        copy = _content(target, name)
        if copy and checksum_in(name):
            continue
        # Without a checksum, the longer of two is the one that was not cut short.
        if len(original := _content(source, name)) > len(copy):
            target.put(name, original)
        elif not copy:
            lost.append(name)
    return lost


def _content(files: Files, name: str) -> bytes:
    try:
        return files.read(name)
    except DamagedFileError:
        return b""
