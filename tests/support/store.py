"""A store on SQLite, or on each database in turn."""

import pytest

from screening.settings import Settings


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite, then the URL of an empty PostgreSQL database."""
    return request.getfixturevalue("postgresql").create_database() if request.param == "postgresql" else None


@pytest.fixture
def store(tmp_path):
    from screening.store.database import Store

    with Store(Settings(data_dir=tmp_path / "data")) as store:
        yield store


@pytest.fixture
def either_store(tmp_path, database_url):
    from screening.store.database import Store

    with Store(Settings(data_dir=tmp_path / "data", database_url=database_url)) as store:
        yield store
