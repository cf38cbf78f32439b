from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import event, text

from screening.errors import ScreeningError, UnavailableError
from screening.settings import Settings
from screening.store import schema
from screening.store.database import Store, open_engine
from screening.workers.service import open_store
from tests.support.programs import free_port


def test_the_migrations_equal_the_tables(either_store):
    with either_store.read() as session:
        connection = session.connection()
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert ScriptDirectory.from_config(schema.alembic_config(connection)).get_heads() == [schema.VERSION]


def test_no_migration_drops_a_table_that_another_refers_to_without_an_index(tmp_path):
    """SQLite would scan that table once for each row, so an upgrade's time would grow with the square of its size."""
    scanned = set()

    def look(_connection, cursor, statement, *_):
        if statement.split()[:2] == ["DROP", "TABLE"]:
            ask = cursor.connection.execute
            keys = 'SELECT name, "from" FROM sqlite_master, pragma_foreign_key_list(name) WHERE "table" = ?'
            for table, column in ask(keys, [statement.split()[2]]).fetchall():
                if "SCAN" in ask(f"EXPLAIN QUERY PLAN SELECT * FROM {table} WHERE {column} = 1").fetchone()[3]:
                    scanned.add(table)

    engine = open_engine(Settings(data_dir=tmp_path))
    event.listen(engine, "before_cursor_execute", look)
    with engine.begin() as connection:
        schema.upgrade(connection)
    engine.dispose()
    assert scanned == {"presence"}, "That one has a row for each user at most."


def test_roles_that_start_together_migrate_once(tmp_path, blank_database_url):
    settings = Settings(data_dir=tmp_path, database_url=blank_database_url)
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(open_store, [settings] * 4, [Event()] * 4))
    assert len({store.files.folder for store in stores}) == 1
    for store in stores:
        store.close()


def test_a_database_from_a_newer_release_is_left_alone(store):
    with store.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ScreeningError, match="newer release"):
        Store(store.settings)


def test_sqlite_syncs_every_commit(store):
    with store.read() as session:
        pragmas = [session.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous", "foreign_keys")]
    assert pragmas == ["wal", 2, 1]


def test_a_sqlite_too_old_to_take_a_photograph_stops_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(ScreeningError, match=r"needs 3\.35 or later"):
        Store(Settings(data_dir=tmp_path))


def test_a_role_with_another_data_folder_is_told_so(tmp_path, postgresql):
    url = postgresql.create_database()
    Store(Settings(data_dir=tmp_path / "one", database_url=url)).close()
    with pytest.raises(ScreeningError, match="same data folder"):
        Store(Settings(data_dir=tmp_path / "two", database_url=url))


def test_a_database_that_is_away_is_an_outage_that_shows_no_password(tmp_path):
    with pytest.raises(UnavailableError, match="Connection refused") as raised:
        Store(Settings(data_dir=tmp_path, database_url=f"postgresql://me:s3cr3t@127.0.0.1:{free_port()}/screening"))
    assert "s3cr3t" not in str(raised.value)


def test_a_damaged_database_file_names_the_cure(tmp_path):
    (tmp_path / "screening.db").write_bytes(b"not a database" * 100)
    with pytest.raises(ScreeningError, match="screening restore"):
        Store(Settings(data_dir=tmp_path))
