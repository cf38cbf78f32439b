import pytest
from click.testing import CliRunner

from screening.cli import main
from screening.operations.backup import back_up
from screening.operations.integrity import safe_among
from screening.store.database import lock_study
from screening.store.files import Folder, checksum_in
from screening.store.overview import read_processes
from screening.workers.heartbeat import HeartbeatThread
from tests.support.care import ANN, BEN, refiled
from tests.support.dicom import encode, two_eyes
from tests.support.programs import wait_until

SIDE = 200


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    return result.exit_code, result.output


def test_doctor_names_each_damaged_file_of_the_store_and_of_a_backup(clinic, tmp_path):
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    back_up(clinic.store, tmp_path / "backup")
    assert run("doctor", "--files")[0] == run("doctor", "--backup", tmp_path / "backup")[0] == 0
    clinic.store.files.remove([study.photographs[0].file])
    Folder(tmp_path / "backup/backup-files" / clinic.store.files.installation).put(
        study.revisions[0].results[2].file, b"cut"
    )
    for arguments, says in (
        (["--files"], "Study 1: photograph 1"),
        (["--backup", tmp_path / "backup"], "Study 1: its SR"),
    ):
        code, output = run("doctor", *arguments)
        assert (code, says in output, output.count("Study")) == (1, True, 1)


def test_only_a_photograph_that_is_kept_whole_is_committed_to(clinic):
    right, left = two_eyes(SIDE)
    angiogram = two_eyes(SIDE, ImageType=["ORIGINAL", "PRIMARY", "", "FA"])[0]
    study = clinic.study(clinic.screen(right, left, angiogram))
    clinic.store.files.put(study.photographs[1].file, b"cut")
    asked = [each.SOPInstanceUID for each in (right, left, angiogram)]
    assert safe_among(clinic.store, [*asked, "1.2.3"]) == {right.SOPInstanceUID}


def test_migrate_gives_a_checksum_to_a_file_of_the_first_release(clinic):
    study_id, files = clinic.screen(*two_eyes(SIDE)), clinic.store.files
    with clinic.store.write() as session:
        photograph = lock_study(session, study_id).photographs[0]
        content, photograph.file = files.read(photograph.file), f"2025-01-01/{'a' * 32}"
    files.put(photograph.file, content)
    assert files.read(photograph.file) == content
    with HeartbeatThread(clinic.store, "listen"):
        wait_until(lambda: read_processes(clinic.settings))
        assert "Stop every role" in run("migrate")[1]
    assert run("migrate")[0] == 0
    renamed = clinic.study(study_id).photographs[0].file
    assert (bool(checksum_in(renamed)), files.read(renamed), files.is_sound(photograph.file)) == (True, content, False)


def test_migrate_names_a_photograph_of_another_person_that_the_first_release_let_into_a_study(clinic):
    right, left = two_eyes(SIDE, **ANN)
    study_id = clinic.screen(right, left)
    with clinic.store.write() as session:
        sent = [right, *refiled([left], **BEN)]
        for photograph, dataset in zip(lock_study(session, study_id).photographs, sent, strict=True):
            photograph.file, photograph.sent_as = f"2025-01-01/{photograph.id}", None
            clinic.store.files.put(photograph.file, encode(dataset))
    output = run("migrate")[1]
    assert ("Study 1: Photograph 2 names another person" in output, "Photograph 1" in output) == (True, False)
    assert "screening withdraw 2" in clinic.history(study_id)


@pytest.mark.parametrize("command", ["rerun", "retry"])
def test_an_unknown_study_stops_a_command_before_it_does_anything(clinic, command):
    before = clinic.history(clinic.screen(*two_eyes(SIDE)))
    assert run(command, "1", "9") == (1, "Error: There is no study 9.\n")
    assert clinic.history(1) == before
