"""A form that was opened before someone else's change does not undo it. The users' forms are in test_users.py."""

import re

import pytest

from tests.support.reading import screen
from tests.support.web import signed_in


@pytest.fixture
def boss(site):
    client = signed_in(site, "boss", "administrator")
    client.headers.update({"X-CSRF-Token": client.csrf})
    return client


def version_in(page, action):
    return re.search(rf'action="{action}.*?name="version" value="(\w+)"', page.text, re.DOTALL)[1]


def test_a_correction_does_not_undo_one_that_was_made_meanwhile(clinic, boss):
    screen(clinic, "low", "Ann")
    demographics = {"patient_id": "Ann", "patient_name": "Lee^Ann"}
    form = demographics | {"csrf": boss.csrf, "version": version_in(boss.get("/patients/1"), "/patients/1/correct")}
    assert boss.post("/patients/1/correct", data=form).status_code == 200
    boss.put("/api/patients/1", json=demographics | {"issuer": "COUNTY"}).raise_for_status()
    assert boss.post("/patients/1/correct", data=form).status_code == 409


def test_a_letters_wording_is_replaced_only_after_a_warning_and_what_was_typed_is_kept(boss):
    path = "/letters/templates/low"
    form = {"site": "main", "text": "Mine", "version": version_in(boss.get("/letters"), path)}
    boss.put(f"/api{path}", json={"text": "Theirs"}).raise_for_status()
    refused = boss.post(path, data=form)
    assert (refused.status_code, ">Mine</textarea>" in refused.text) == (409, True)
    assert boss.get("/api/letters/templates").json()["low"] == "Theirs"
    assert boss.post(path, data=form | {"version": version_in(refused, path)}).status_code == 303
