"""Keeping the database's schema equal to the tables, through the Alembic scripts in migrations/."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from screening.bundled import bundled
from screening.errors import ScreeningError
from screening.store import (  # noqa: F401 (each adds its tables)
    access_tables,
    order_tables,
    peer_tables,
    programme_tables,
    quality_tables,
    reading_tables,
    tables,
    work_tables,
)
from screening.store.columns import Table
from screening.store.counts import start_counting

if TYPE_CHECKING:
    from alembic.config import Config

# The newest script's revision. Comparing with it spares most starts the import of Alembic.
VERSION = "0016"

OUTDATED = "The database is from an earlier release. Start the service, or run `screening migrate`."

metadata = Table.metadata


class OutdatedError(ScreeningError):
    """The database awaits its migration."""


def version_of(connection: Connection) -> str | None:
    """Give the number of the last migration that the database has had, or None if it is blank."""
    migrated = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None


def upgrade(connection: Connection, only_if_blank: bool = False) -> None:
    """Apply, in the caller's transaction, the migrations that the database lacks."""
    found = version_of(connection)
    if found == VERSION:
        return
    if found and found > VERSION:
        raise ScreeningError("A newer release has upgraded this database. Install that release here too.")
    if found and only_if_blank:
        raise OutdatedError(OUTDATED)

    from alembic import command

    command.upgrade(alembic_config(connection), "head")
    start_counting(connection)


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    return config
