from datetime import datetime

import sqlalchemy as sa
from alembic import command

from screening.settings import Settings
from screening.store import schema
from screening.store.database import open_engine

BLANKS = {str: "", int: 0, bool: False, datetime: datetime.fromisoformat("2026-01-01")}


def test_older_records_are_matched_in_either_case_and_found_by_a_merged_id(tmp_path, blank_database_url):
    engine = open_engine(Settings(data_dir=tmp_path / "data", database_url=blank_database_url))
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0015")
        (old := sa.MetaData()).reflect(connection)

        def add(table, **values):
            required = (each for each in old.tables[table].columns if not each.nullable and not each.server_default)
            blanks = {each.name: BLANKS[each.type.python_type] for each in required}
            connection.execute(old.tables[table].insert().values(blanks | values))

        for number, (patient_id, merged_into) in enumerate([("АБ1", None), ("аб1", None), ("N2", None), ("O3", 3)], 1):
            add("patients", id=number, site="main", patient_id=patient_id, merged_into_id=merged_into)
            whose = {"person_id": merged_into or number, "filed_under_id": number}
            add("studies", id=number, site="main", state="unread", **whose)
        for number, grade in enumerate(("suspect", "high"), 1):
            add("photographs", id=number, study_id=1, fingerprint="f", misfiled_as=grade)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0016")

        def rows(query):
            return sorted(map(tuple, connection.execute(sa.text(query))))

        assert rows("SELECT id, folded_id FROM patients WHERE in_doubt") == [(1, "аб1"), (2, "аб1")]
        assert rows("SELECT study_id FROM study_terms WHERE term = 'n2'") == [(3,), (4,)]
        assert rows("SELECT * FROM flagged_pictures") == [("f", "high")]
    engine.dispose()
