"""A temporary copy of the database. It has no name on disk, so nothing is left behind however the process ends."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine, event
from sqlalchemy.engine import ExceptionContext

from screening.errors import ScreeningError


@contextmanager
def scratch_database(folder: Path, copy_of: Path | None = None) -> Iterator[Connection]:
    """Open one of SQLite's temporary databases, empty or filled from a file. It takes its space on `folder`'s disk."""
    with closing(sqlite3.connect("", isolation_level=None)) as database, _temporary_files_in(database, folder):
        if copy_of:
            with closing(sqlite3.connect(f"{copy_of.absolute().as_uri()}?immutable=1", uri=True)) as source:
                try:
                    source.backup(database)
                except sqlite3.OperationalError as error:
                    _blame_the_disk(error, folder)
                    raise
        database.execute("PRAGMA foreign_keys = ON")
        engine = create_engine("sqlite://", creator=lambda: database, poolclass=StaticPool, hide_parameters=True)

        @event.listens_for(engine, "handle_error")
        def explain(context: ExceptionContext) -> None:
            _blame_the_disk(context.original_exception, folder)

        with engine.connect() as connection:
            yield connection


def remove_old_copies(folder: Path) -> None:
    """Remove the named working copies that a stopped backup or restore of release 0.2.0 left behind."""
    for copy in list(folder.glob("tmp????????/backup.db")):
        if all(path.name.startswith(copy.name) for path in copy.parent.iterdir()):
            shutil.rmtree(copy.parent, ignore_errors=True)


@contextmanager
def _temporary_files_in(database: sqlite3.Connection, folder: Path) -> Iterator[None]:
    """Keep SQLite's temporary files in `folder`, since the system's own may be small or unencrypted.

    The setting applies to the whole process.
    """
    quoted = str(folder).replace("'", "''")
    try:
        database.execute(f"PRAGMA temp_store_directory = '{quoted}'")
    except sqlite3.OperationalError as error:
        raise ScreeningError(f"The folder {folder} cannot be written.") from error
    try:
        yield
    finally:
        with closing(sqlite3.connect(":memory:")) as other:
            other.execute("PRAGMA temp_store_directory = ''")


def _blame_the_disk(error: BaseException, folder: Path) -> None:
    if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
        raise ScreeningError(
            f"The copy of the database cannot be written in {folder} ({error}). Make room on that disk."
        ) from error
