import re

import pytest

from tests.support.dicom import two_eyes
from tests.support.web import routes, signed_in, stranger, token_for


@pytest.mark.parametrize("role", ["photographer", "front-desk"])
def test_only_a_reader_signs(clinic, site, role):
    clinic.screen(*two_eyes(400))
    client = signed_in(site, role, role)
    by_token = {"Authorization": f"Bearer {token_for(site.store, role, role)}"}
    for headers in ({"X-CSRF-Token": client.csrf}, by_token):
        assert client.post("/api/studies/1/review", json={"revision": 1}, headers=headers).status_code == 403
    assert client.get("/studies/1").status_code == 403
    assert client.get("/", follow_redirects=True).status_code == 200


@pytest.mark.usefixtures("pacs")
def test_no_route_shows_a_photographer_a_risk_grade(clinic, site):
    clinic.screen(*two_eyes(800))
    grade = re.compile(r'(?i)high risk|"high"|,high,')
    assert grade.search(signed_in(site).get("/").text)
    client = signed_in(site, "camera", "photographer")
    for method, path in routes():
        if method == "GET" and path not in ("/api/docs", "/api/openapi.json", "/metrics"):
            assert not grade.search(client.get(re.sub(r"{\w+}", "1", path)).text), path


def test_a_token_opens_no_page(site):
    assert stranger(site, headers={"Authorization": f"Bearer {token_for(site.store)}"}).get("/next").status_code == 303
