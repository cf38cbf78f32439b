"""Where the database is."""

from pathlib import Path
from typing import Any

from screening.settings import Settings

POSTGRESQL_OPTIONS: dict[str, Any] = {
    # Without these, a server that vanishes leaves a connection hanging for as long as TCP cares to try.
    "connect_timeout": 5,
    "tcp_user_timeout": 20_000,
    "keepalives_idle": 10,
    # Of several hosts, pass over a standby.
    "target_session_attrs": "read-write",
}


def sqlite_path(settings: Settings) -> Path | None:
    """Return the path of the SQLite file, or None if the database is PostgreSQL."""
    if settings.database_url is None:
        return settings.data_dir / "screening.db"
    scheme, _, rest = settings.database_url.partition("://")
    return Path(rest.removeprefix("/")).absolute() if scheme.lower() == "sqlite" else None


def postgresql_url(settings: Settings) -> str:
    return f"postgresql://{str(settings.database_url).partition('://')[2]}"
