"""A store on SQLite, or on each database in turn."""

import tempfile
from functools import cache
from pathlib import Path

import pytest

from screening.settings import Settings

_dialects, _compiled_statements = {}, {}


def migrate(url):
    from screening.store import schema
    from screening.store.database import open_engine

    engine = open_engine(Settings(database_url=url))
    with engine.begin() as connection:
        schema.upgrade(connection)
    engine.dispose()


@cache
def migrated_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        migrate(f"sqlite:///{folder}/empty.db")
        return Path(folder, "empty.db").read_bytes()


def open_store(settings):
    """A store whose new SQLite database is a copy of a migrated one, since migrating takes longer than most tests."""
    from screening.store.database import Store
    from screening.store.files import make_private_folder
    from screening.store.location import sqlite_path

    if (path := sqlite_path(settings)) and not path.exists():
        make_private_folder(path.parent)
        path.touch(0o600)
        path.write_bytes(migrated_sqlite())
    store = Store(settings)
    share_compiled_statements(store)
    return store


def share_compiled_statements(store):
    """Spare each test from compiling every statement again. SQLAlchemy keeps them by dialect, one for each engine."""
    with store.read() as session:
        for engine in (store.engine, session.get_bind()):
            engine.dialect = _dialects.setdefault(engine.dialect.name, engine.dialect)
            engine.update_execution_options(compiled_cache=_compiled_statements)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite, then the URL of a PostgreSQL database with empty tables."""
    return request.getfixturevalue("postgresql").create_database(True) if request.param == "postgresql" else None


@pytest.fixture(params=["sqlite", "postgresql"])
def blank_database_url(request):
    """As `database_url`, with no tables yet."""
    return request.getfixturevalue("postgresql").create_database() if request.param == "postgresql" else None


@pytest.fixture
def store(tmp_path):
    with open_store(Settings(data_dir=tmp_path / "data")) as store:
        yield store


@pytest.fixture
def either_store(tmp_path, database_url):
    with open_store(Settings(data_dir=tmp_path / "data", database_url=database_url)) as store:
        yield store
