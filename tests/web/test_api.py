"""The API's filters and its reference."""

import html
import re
import shlex

import pytest

from tests.support.care import decide
from tests.support.reading import screen
from tests.support.web import signed_in, stranger


def test_exact_filters_find_a_patients_studies_in_any_state(either_clinic, either_site):
    clinic, client = either_clinic, signed_in(either_site)
    decide(clinic, screen(clinic, "low", PatientID="12", AccessionNumber="A1"))
    screen(clinic, "low", PatientID="123", AccessionNumber="A12", StudyInstanceUID="1.2")
    screen(clinic, "low", PatientID="12", IssuerOfPatientID="OTHER")
    screen(clinic, "low", PatientID="Ab7")
    for query, expected in {
        "patient_id=aB7": [4],
        "patient_id=12": [3, 1],
        "patient_id=12&issuer=OTHER": [3],
        "patient_id=12&state=signed": [1],
        "patient_id=1": [],
        "accession_number=A12": [2],
        "study_uid=1.2": [2],
        "person_id=1": [1],
    }.items():
        assert [study["id"] for study in client.get(f"/api/studies?{query}").json()["studies"]] == expected, query


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("GET /api/studies?patient=1", "patient: no such parameter"),
        ("GET /api/studies.csv?Grade=high", "Grade: no such parameter"),
        ("GET /api/studies?patient_id=", "patient_id is blank"),
        ("GET /api/studies?grade=high&grade=low", "more than once"),
        ("GET /api/audit?patient=1", "no such parameter"),
        ("GET /api/audit?patient_id=", "patient_id is blank"),
        ("GET /api/audit.xlsx?person_id=%20", "person_id is blank"),
        ("DELETE /api/patients/1?dryrun=true", "This takes dry_run"),
    ],
)
def test_a_filter_that_would_be_ignored_is_refused(site, asked, words):
    boss = signed_in(site, "boss", "administrator")
    response = boss.request(*asked.split(), headers={"X-CSRF-Token": boss.csrf})
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


def test_every_error_is_documented_with_the_type_that_it_has(site):
    paths = stranger(site).get("/api/openapi.json").json()["paths"]
    for path, methods in paths.items():
        for method, operation in methods.items():
            refused = stranger(site).request(method, re.sub(r"{\w+}", "1", path))
            assert list(operation["responses"]["4XX"]["content"]) == [refused.headers["Content-Type"]], path


def test_the_references_examples_work(clinic, site):
    screen(clinic, "high")
    boss = signed_in(site, "boss", "administrator")
    boss.headers.update({"X-CSRF-Token": boss.csrf, "Content-Type": "application/json"})
    statuses = {}
    for command in re.findall(r"<pre>(curl.*?)</pre>", boss.get("/api/docs").text, re.DOTALL):
        words = shlex.split(html.unescape(command).replace("\\\n", ""))
        path = next(word for word in words if word.startswith("$SERVER")).removeprefix("$SERVER")
        method, body = words[2] if "-X" in words else "GET", words[-1] if "--json" in words else None
        response = boss.request(method, path, content=body)
        statuses[method, path] = response.status_code
        if path == "/api/letters":
            assert "follow_ups or a listing" not in response.text
    assert max(statuses.values()) < 500
    for example in (
        ("GET", "/api/studies?patient_id=0012345"),
        ("POST", "/api/studies/1/review"),
        ("PUT", "/api/patients/1?dry_run=true"),
        ("POST", "/api/photographs/1/withdraw?dry_run=true"),
    ):
        assert statuses[example] == 200, example
