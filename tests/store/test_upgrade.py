"""What each release stored opens whole. That release's own code writes it, taken from the repository's history."""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from screening.operations.backup import restore
from screening.operations.doctor import examine
from screening.operations.first_plans import plan_older_patients
from screening.pathway.describing import describe
from screening.patients.withdrawal import accept, withdraw
from screening.settings import Settings
from screening.store.tables import Study
from screening.store.terms import today
from screening.web.api.records import StudyDetail
from screening.web.front_desk.queries import Listing, page
from screening.web.front_desk.records import FollowUpRecord
from screening.web.worklist import queries as worklist
from screening.web.worklist.queries import Selection, Sent
from tests.support.care import decide, follow_ups, rejected_uids
from tests.support.dicom import two_eyes
from tests.support.service import Clinic

COMMITS = {"0.1": "932b3a4", "0.2": "4053886"}


@pytest.fixture(scope="module", params=COMMITS)
def release(request, tmp_path_factory):
    """A folder with a release's code. Its name ends in the release's number."""
    folder = tmp_path_factory.mktemp("release") / request.param
    folder.mkdir()
    parts = [COMMITS[request.param], "screening", "migrations", "tests/support", ":!screening/models/shipped"]
    archive = subprocess.run(["git", "archive", *parts], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout lacks the history that holds release {request.param}.")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    # Release 0.1 imports httpx, which is no longer installed. Its successor has the same names.
    (folder / "httpx.py").write_text("from httpx2 import *")
    return folder


def flattened(value, path=""):
    """Each plain value in some JSON, by its path."""
    if not isinstance(value, dict | list) or not value:
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: each for name, part in parts for key, each in flattened(part, f"{path}/{name}").items()}


def differences(old, new):
    old, new = flattened(old), flattened(new)
    return {path: (value, new.get(path)) for path, value in old.items() if new.get(path, ...) != value}


def check_0_2(settings, before, pacs):
    clinic, ids = Clinic(settings), {name: study["id"] for name, study in before.items()}
    with clinic.store.read() as session:
        studies = {name: session.get_one(Study, each) for name, each in ids.items()}
        now = {
            name: StudyDetail.of(study, Sent.NO).model_dump(mode="json")
            | {"follow_ups": [FollowUpRecord.model_validate(each).model_dump(mode="json") for each in study.follow_ups]}
            for name, study in studies.items()
        }
        assert [each.study_id for each in page(session, Listing.CHASE, None)] == [ids["missed"]]
        assert [each.id for each in worklist.page(session, Selection())[0]] == [ids["unread"]]
    assert differences(before, now) == {
        "/missed/follow_ups/0/state": ("closed", "open"),
        "/missed/follow_ups/0/ending": ("outcome", None),
    }

    assert (plan_older_patients(clinic.store), plan_older_patients(clinic.store)) == (9, 0)
    clinic.drain()
    studies = {name: clinic.study(each) for name, each in ids.items()}
    to_do = {name: [describe(f) for f in each.follow_ups if f.state != "closed"] for name, each in studies.items()}
    assert {name: steps for name, steps in to_do.items() if steps} == {
        "missed": ["Urgent referral: to chase (did not attend)"],
        "discharged": ["Rescreen: to arrange"],
        "referred again": ["Urgent referral: booked"],
        "48 mmHg": ["Emergency referral: to arrange"],
        "wrong clock": ["Rescreen: to arrange"],
    }
    assert studies["diagnosed"].patient.status == "hospital-care"
    assert studies["wrong clock"].follow_ups[0].due_on == today() + timedelta(730)
    declined = [name for name in ids if before[name]["state"] == "declined"]
    assert [studies.pop(name).alert for name in declined] == ["Emergency: pressure 45 mmHg"] * 2
    assert [name for name, each in studies.items() if each.revision != before[name]["revision"]] == []
    assert all(each.brief_reason and each.comparable_cdrs for each in studies.values())
    clinic.store.close()


def check_0_1(settings, before, pacs):
    clinic, ids = Clinic(settings), {name: study["id"] for name, study in before.items()}
    with clinic.store, clinic.store.read() as session:
        for name, old in before.items():
            new = StudyDetail.of(session.get_one(Study, old["id"]), Sent.NO).model_dump(mode="json")
            named_no_action = {"action": new["action"]} if old["signed_at"] and not old["action"] else {}
            assert differences(old | named_no_action, new) == {}, name
    assert {name: follow_ups(clinic, each) for name, each in ids.items() if follow_ups(clinic, each)} == {
        "booked": [("refer", "booked", None)],
        "ticked off": [("rescreen", "open", None)],
        "amended": [("refer", "open", None)],
        "to retake": [("retake", "closed", "visit")],
        "one eye": [("rescreen", "closed", "visit")],
    }
    in_doubt = {name for name, each in ids.items() if clinic.study(each).patient.in_doubt}
    assert in_doubt == {"one eye", "one eye again", "another under that ID"}

    plan_older_patients(clinic.store)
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
    script = Path(__file__).with_name(f"release_{release.name.replace('.', '_')}.py")
    check = {"0.1": check_0_1, "0.2": check_0_2}[release.name]
    written = subprocess.run([sys.executable, script, *arguments], cwd=release, env=environment, capture_output=True)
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
