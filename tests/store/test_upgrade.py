"""What release 0.1.0 stored opens whole. That release's own code writes it, taken from the repository's history."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from screening.operations.backup import restore
from screening.operations.doctor import examine
from screening.reading.withdrawal import accept, withdraw
from screening.settings import Settings
from screening.store.tables import Study
from screening.web.api.records import StudyDetail
from screening.web.worklist.queries import Sent
from tests.support.care import decide, follow_ups, rejected_uids
from tests.support.dicom import two_eyes
from tests.support.service import Clinic

RELEASE = "932b3a4"
SCRIPT = Path(__file__).with_name("released_clinic.py")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    parts = ["screening", "migrations", "tests/support", ":!screening/models/shipped"]
    archive = subprocess.run(["git", "archive", RELEASE, *parts], cwd=SCRIPT.parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("This checkout lacks the history that holds release 0.1.0.")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    # The release imports httpx, which is no longer installed. Its successor has the same names.
    (folder / "httpx.py").write_text("from httpx2 import *")
    return folder


def flattened(value, path=""):
    """Each plain value in some JSON, by its path."""
    if not isinstance(value, dict | list) or not value:
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: each for name, part in parts for key, each in flattened(part, f"{path}/{name}").items()}


def check(settings, before, pacs):
    clinic, ids = Clinic(settings), {name: study["id"] for name, study in before.items()}
    with clinic.store, clinic.store.read() as session:
        for name, old in before.items():
            new = StudyDetail.of(session.get_one(Study, old["id"]), Sent.NO).model_dump(mode="json")
            named_no_action = {"action": new["action"]} if old["signed_at"] and not old["action"] else {}
            old, new = flattened(old | named_no_action), flattened(new)
            assert {path: (value, new.get(path)) for path, value in old.items() if new.get(path, ...) != value} == {}, (
                name
            )
    assert {name: follow_ups(clinic, each) for name, each in ids.items() if follow_ups(clinic, each)} == {
        "booked": [("refer", "booked", None)],
        "ticked off": [("rescreen", "open", None)],
        "amended": [("refer", "open", None)],
        "to retake": [("retake", "closed", "visit")],
        "one eye": [("rescreen", "closed", "visit")],
    }
    in_doubt = {name for name, each in ids.items() if clinic.study(each).patient.in_doubt}
    assert in_doubt == {"one eye", "one eye again", "another under that ID"}

    clinic.drain()
    changed = {
        name: clinic.study(each).grade
        for name, each in ids.items()
        if clinic.study(each).revision != before[name]["revision"]
    }
    assert changed == dict.fromkeys(
        ["contradicted", "another under that ID", "on a withdrawn record", "child"], "ungradable"
    )

    decide(clinic, ids["booked"], note="Signed again.")
    assert follow_ups(clinic, ids["booked"]) == [("refer", "booked", None)]
    clinic.act(accept, clinic.study(ids["held"]).photographs[0].id)
    clinic.act(withdraw, clinic.study(ids["booked"]).photographs[0].id)
    returning = clinic.study(clinic.screen(two_eyes(128, PatientID="7", PatientName="Family7^Given")[1]))
    assert (returning.grade, returning.person_id) == ("low", clinic.study(ids["one eye"]).person_id)
    assert follow_ups(clinic, ids["booked"]) == [("refer", "to-cancel", "withdrawn")]
    assert clinic.study(ids["held"]).grade == "ungradable"
    assert rejected_uids(pacs)
    clinic.store.close()


def test_a_data_folder_and_a_backup_of_the_release_open_whole(release, tmp_path, blank_database_url, postgresql, pacs):
    arguments = [tmp_path / "data", tmp_path / "backup", *filter(None, [blank_database_url])]
    environment = os.environ | {"PYTHONPATH": str(release)}
    written = subprocess.run([sys.executable, SCRIPT, *arguments], cwd=release, env=environment, capture_output=True)
    assert written.returncode == 0, written.stderr.decode()
    before = json.loads(written.stdout)

    settings = Settings(
        data_dir=tmp_path / "data", database_url=blank_database_url, pacs=pacs.url, dicom_port=0, web_port=0
    )
    assert "screening migrate" in next(each.text for each in examine(settings) if each.subject == "Database")
    check(settings, before, pacs)

    other_database = None if blank_database_url else postgresql.create_database()
    restored = Settings(data_dir=tmp_path / "restored", database_url=other_database, pacs=pacs.url)
    assert restore(tmp_path / "backup", restored) == []
    check(restored, before, pacs)
