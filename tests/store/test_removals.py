"""An erasure that is stopped after its commit is finished by the next erasure or by housekeeping."""

import sqlite3
from contextlib import closing

import pytest

from screening.dicom.header import Demographics
from screening.errors import ScreeningError
from screening.operations.retention import tidy
from screening.patients.erasure import erase
from screening.store import database
from screening.store.files import Folder
from screening.store.peer_tables import Erased
from screening.store.terms import today
from tests.support.dicom import two_eyes
from tests.support.service import IDENTIFIERS, Clinic


def name_is_on_disk(clinic):
    return any(b"Zzyzx" in path.read_bytes() for path in clinic.settings.data_dir.rglob("*") if path.is_file())


@pytest.mark.parametrize("finish", [lambda clinic: clinic.act(erase, 1), lambda clinic: tidy(clinic.store)])
def test_an_erasure_that_was_stopped_is_finished(either_clinic, monkeypatch, finish):
    clinic = either_clinic
    clinic.screen(*two_eyes(128, **IDENTIFIERS))

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "remove", stop)
        clinic.act(erase, 1)
    assert name_is_on_disk(clinic)
    finish(clinic)
    assert not name_is_on_disk(clinic)
    with pytest.raises(ScreeningError, match="no patient record 2"):
        clinic.act(erase, 2)


def test_a_journal_that_a_long_read_holds_is_emptied_later(clinic, monkeypatch):
    clinic.screen(*two_eyes(128, **IDENTIFIERS))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    impatient = Clinic(clinic.settings)
    with impatient.store, closing(sqlite3.connect(clinic.settings.data_dir / "screening.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM patients").fetchall()
        assert "Still to do" in impatient.act(erase, 1)
    tidy(clinic.store)
    assert not name_is_on_disk(clinic)


def test_an_erased_patient_is_known_in_the_archive_by_their_id_in_either_case(store):
    with store.write() as session:
        session.add_all(Erased(digest=each, day=today()) for each in Erased.digests_of([], [Demographics("ab12")]))
        assert [Erased.covers(session, "1.2", Demographics(each), today()) for each in ("AB12", "AB13")] == [
            True,
            False,
        ]
