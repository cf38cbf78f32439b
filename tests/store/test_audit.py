from alembic import command
from sqlalchemy import text

from screening.settings import Settings
from screening.store import schema
from screening.store.database import open_engine


def test_the_first_releases_lists_are_found_by_their_studies_after_an_upgrade(tmp_path, blank_database_url):
    engine = open_engine(Settings(data_dir=tmp_path, database_url=blank_database_url))
    entry = "INSERT INTO audit VALUES (:id, '2026-03-10 09:30:00', 'jdoe', '', :action, NULL, :detail)"
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0001")
        connection.execute(text(entry), {"id": 1, "action": "listed", "detail": "Studies 3, 12"})
        connection.execute(text(entry), {"id": 2, "action": "revoked a token", "detail": "Token 3"})
        command.upgrade(schema.alembic_config(connection), "0002")
        covered = connection.execute(text("SELECT entry_id, study_id FROM audited_studies ORDER BY 2")).all()
    engine.dispose()
    assert covered == [(1, 3), (1, 12)]
