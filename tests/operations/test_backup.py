import resource
import stat
import subprocess
import sys

import pytest
from sqlalchemy import select

from screening.errors import ScreeningError
from screening.operations.backup import back_up, restore
from screening.operations.resuming import resume
from screening.operations.retention import tidy
from screening.patients.erasure import erase
from screening.settings import Settings
from screening.store import schema
from screening.store.files import Folder
from tests.support.care import decide
from tests.support.dicom import two_eyes
from tests.support.orders import order
from tests.support.service import IDENTIFIERS, Clinic, environment_of

SIDE = 320


def rows_of(store):
    with store.read() as session:
        tables = [table for table in schema.metadata.sorted_tables if table.name != "counts"]
        return {table.name: session.execute(select(table).order_by(*table.primary_key)).all() for table in tables}


def test_a_restore_on_the_other_database_has_every_row_and_finishes_what_was_owed(
    either_clinic, pacs, tmp_path, postgresql
):
    clinic = either_clinic
    decide(clinic, clinic.screen(*two_eyes(SIDE)))
    clinic.send(*two_eyes(SIDE))
    erased = clinic.send(*two_eyes(SIDE, PatientID="ERASED"))[0].study_id
    clinic.act(erase, clinic.study(erased).person_id)
    assert back_up(clinic.store, tmp_path / "backup") == []

    other = postgresql.create_database() if clinic.store.is_sqlite else None
    settings = Settings(data_dir=tmp_path / "restored", database_url=other, pacs=pacs.url)
    assert restore(tmp_path / "backup", settings) == []

    restored = Clinic(settings)
    with restored.store:
        assert rows_of(restored.store) | {"restore_holds": []} == rows_of(clinic.store)
        restored.act(resume, [])
        assert restored.screen(*two_eyes(SIDE)) > erased
    assert pacs.stores == 4 + 2 + 4 + 4
    assert not [path for path in (tmp_path / "backup").rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_later_backup_copies_what_is_new_and_forgets_what_retention_removed(clinic, tmp_path):
    decide(clinic, clinic.screen(*two_eyes(SIDE)))
    clinic.drain()
    back_up(clinic.store, tmp_path / "backup")
    clinic.configure(retention_days=0)
    tidy(clinic.store)
    clinic.screen(*two_eyes(SIDE))
    back_up(clinic.store, tmp_path / "backup")
    copies = {path.name for path in (tmp_path / "backup/backup-files").glob("*/*/*")}
    assert copies == {path.name for path in clinic.store.files.folder.glob("*/*")}


def test_a_missing_file_is_named_and_the_rest_is_copied(clinic, tmp_path):
    lost = clinic.study(clinic.screen(*two_eyes(SIDE))).photographs[0].file
    clinic.store.files.remove([lost])
    assert back_up(clinic.store, tmp_path / "backup") == [lost]


def test_a_restore_does_not_wipe_orders_that_came_since_the_backup(clinic, tmp_path):
    back_up(clinic.store, tmp_path / "backup")
    order(clinic)
    with pytest.raises(ScreeningError, match="has studies or orders"):
        restore(tmp_path / "backup", clinic.settings)


def test_nothing_is_overwritten(clinic, tmp_path):
    clinic.screen(*two_eyes(SIDE))
    with pytest.raises(ScreeningError, match="neither empty nor an earlier backup"):
        back_up(clinic.store, clinic.settings.data_dir)
    back_up(clinic.store, tmp_path / "backup")
    with pytest.raises(ScreeningError, match="has studies"):
        restore(tmp_path / "backup", clinic.settings)
    with (
        Clinic(Settings(data_dir=tmp_path / "new")).store as empty,
        pytest.raises(ScreeningError, match="another install"),
    ):
        back_up(empty, tmp_path / "backup")


@pytest.mark.parametrize("left", [b"", b"rotten"])
def test_a_later_backup_keeps_its_good_copy_and_mends_its_bad_one(clinic, tmp_path, left):
    right, other = (each.file for each in clinic.study(clinic.screen(*two_eyes(SIDE))).photographs)
    back_up(clinic.store, tmp_path / "backup")
    copies = Folder(tmp_path / "backup/backup-files" / clinic.store.files.installation)
    clinic.store.files.put(right, left)
    copies.put(other, left)
    assert back_up(clinic.store, tmp_path / "backup") == []
    assert copies.is_sound(right) and copies.is_sound(other)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_backup_whose_database_is_cut_short_is_not_restored(clinic, tmp_path, share):
    clinic.screen(*two_eyes(SIDE))
    back_up(clinic.store, tmp_path / "backup")
    database = tmp_path / "backup/backup.db"
    database.write_bytes(database.read_bytes()[: int(share * database.stat().st_size)])
    with pytest.raises(ScreeningError, match="is damaged"):
        restore(tmp_path / "backup", Settings(data_dir=tmp_path / "restored"))


def test_a_restore_moves_the_files_into_a_bucket(clinic, tmp_path, minio):
    file = clinic.study(clinic.screen(*two_eyes(SIDE))).photographs[0].file
    back_up(clinic.store, tmp_path / "backup")
    settings = Settings(data_dir=tmp_path / "restored", bucket_url=minio.url)
    assert restore(tmp_path / "backup", settings) == []
    with Clinic(settings).store as restored:
        assert restored.files.read(file) == clinic.store.files.read(file)
        assert back_up(restored, tmp_path / "second") == []
    assert not (tmp_path / "restored/files").exists()


def test_a_file_that_is_replaced_while_the_backup_runs_is_not_lost(clinic, tmp_path):
    decide(clinic, clinic.screen(*two_eyes(SIDE)))
    clinic.drain()
    clinic.configure(retention_days=0)
    assert back_up(clinic.store, tmp_path / "backup", lambda names: tidy(clinic.store) or names) == []
    assert restore(tmp_path / "backup", Settings(data_dir=tmp_path / "restored")) == []


KILLED_WHILE_COPYING = """
import os, signal, sys
from pathlib import Path
from screening.operations import backup
from screening.settings import load_settings
from screening.store.database import Store

def die(names):
    os.kill(os.getpid(), signal.SIGKILL)

folder, settings = Path(sys.argv[2]), load_settings()
backup.back_up(Store(settings), folder, die) if sys.argv[1] == "backup" else backup.restore(folder, settings, die)
"""


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_a_backup_or_restore_that_is_killed_leaves_no_copy_of_the_database(clinic, tmp_path, command):
    clinic.screen(*two_eyes(SIDE, **IDENTIFIERS))
    back_up(clinic.store, tmp_path / "backup")
    (target := tmp_path / "target").mkdir()
    data_dir, folder = (clinic.settings.data_dir, target) if command == "backup" else (target, "backup")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_COPYING, command, folder],
        env=environment_of(data_dir=data_dir) | {"TMPDIR": str(target)},
        cwd=tmp_path,
        check=False,
    )
    assert killed.returncode == -9
    assert [path for path in target.rglob("*") if path.is_file() and b"Zzyzx" in path.read_bytes()] == []


def test_the_copies_that_an_earlier_release_left_are_removed(clinic, tmp_path):
    back_up(clinic.store, tmp_path / "backup")
    left = [folder / "tmpab12cd_3/backup.db" for folder in (tmp_path / "backup", clinic.settings.data_dir)]
    for path in left:
        path.parent.mkdir()
        path.touch()
    back_up(clinic.store, tmp_path / "backup")
    tidy(clinic.store)
    assert not any(path.parent.exists() for path in left)


@pytest.mark.parametrize("full_at", ["a photograph", "the database"])
def test_a_full_disk_is_blamed_on_the_backups_folder_and_spoils_no_earlier_backup(clinic, tmp_path, full_at):
    clinic.screen(*two_eyes(SIDE))
    back_up(clinic.store, folder := tmp_path / "backup")
    earlier = (folder / "backup.db").read_bytes()
    if full_at == "a photograph":
        clinic.screen(*two_eyes(SIDE))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, limits[1]))
    try:
        with pytest.raises(ScreeningError, match="cannot be written") as raised:
            back_up(clinic.store, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (str(folder) in str(raised.value), "data folder" in str(raised.value)) == (True, False)
    assert sorted(path.name for path in folder.iterdir()) == ["backup-files", "backup.db"]
    assert (folder / "backup.db").read_bytes() == earlier
