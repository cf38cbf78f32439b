import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, func, select, update

from screening.errors import ScreeningError
from screening.operations.backup import back_up, restore
from screening.settings import Settings
from screening.store import counts
from screening.store.database import Store
from screening.store.overview import read_overview
from screening.store.tables import Delivery, Photograph, Study
from screening.store.terms import PhotographState, StudyState
from screening.store.work_tables import Count
from tests.support.dicom import two_eyes


def assert_counted(store):
    seen = read_overview(store.settings)
    with store.read() as session:
        assert seen.studies == Counter(session.scalars(select(Study.state)))
        assert seen.unread == Counter(session.scalars(select(Study.grade).where(Study.state == "unread")))
        assert seen.photographs == Counter(session.scalars(select(Photograph.state)))
        assert seen.deliveries["pacs"] == Counter(session.scalars(select(Delivery.state)))


def test_the_counts_follow_any_changes_from_many_threads_while_they_are_folded(either_clinic, monkeypatch):
    monkeypatch.setattr(counts, "MOST_UNFOLDED", 10)
    store = either_clinic.store
    study_ids = [either_clinic.screen(*two_eyes(320)) for _ in range(4)]
    assert_counted(store)

    def change(study_id):
        chance = random.Random(study_id)
        for _ in range(25):
            with store.write() as session:
                state, grade = chance.choice([*StudyState]), chance.choice(["low", "high"])
                session.execute(update(Study).where(Study.id == study_id).values(state=state, grade=grade))
                of_it = Photograph.study_id == study_id
                session.execute(update(Photograph).where(of_it).values(state=chance.choice([*PhotographState])))
                counts.fold(session.connection())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(change, study_ids))
    with store.write() as session:
        session.add(spare := Photograph(study_id=study_ids[0], uid="1.2.3"))
        session.flush()
        session.execute(delete(Photograph).where(Photograph.id == spare.id))
        counts.fold(session.connection())
        assert session.scalar(select(func.count()).select_from(Count)) <= 13
    assert_counted(store)


def test_an_upgrade_counts_what_was_there(either_clinic):
    either_clinic.screen(*two_eyes(320))
    with either_clinic.store.write() as session:
        session.execute(delete(Count))
        counts.start_counting(session.connection())
    either_clinic.screen(*two_eyes(320))
    assert read_overview(either_clinic.settings).photographs == {"assessed": 4}
    assert_counted(either_clinic.store)


def test_a_restored_backup_has_the_same_counts(clinic, tmp_path):
    clinic.screen(*two_eyes(320))
    back_up(clinic.store, tmp_path / "backup")
    restore(tmp_path / "backup", settings := Settings(data_dir=tmp_path / "restored", pacs=clinic.settings.pacs))
    assert read_overview(settings).studies == {"unread": 1}
    with Store(settings) as restored:
        assert_counted(restored)


def test_status_on_a_database_that_is_not_yet_upgraded_says_so(either_store):
    with either_store.write() as session:
        Count.__table__.drop(session.connection())
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")
    with pytest.raises(ScreeningError, match="earlier release"):
        read_overview(either_store.settings)
