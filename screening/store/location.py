"""Where the database is. It imports no driver, so `screening status` can use it."""

from pathlib import Path
from typing import Any

from screening.settings import Settings

# Without these, a server that vanishes leaves a connection hanging for as long as TCP cares to try.
POSTGRESQL_OPTIONS: dict[str, Any] = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10}


def sqlite_path(settings: Settings) -> Path | None:
    """None if the database is PostgreSQL."""
    if settings.database_url is None:
        return settings.data_dir / "screening.db"
    scheme, _, rest = settings.database_url.partition("://")
    return Path(rest.removeprefix("/")).absolute() if scheme.lower() == "sqlite" else None


def postgresql_url(settings: Settings, scheme: str = "postgresql") -> str:
    return f"{scheme}://{str(settings.database_url).partition('://')[2]}"
