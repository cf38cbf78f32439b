"""How a refusal is put to a person, and to a program."""

import pytest

from tests.support.reading import screen
from tests.support.web import signed_in, stranger

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def test_a_link_to_a_pdf_leads_to_the_sign_in_page_and_then_to_the_pdf(site):
    path = "/api/studies/1/report.pdf"
    followed = stranger(site).get(path, headers=BROWSER)
    assert followed.headers["Location"] == "/sign-in?then=%2Fapi%2Fstudies%2F1%2Freport.pdf"
    assert "<h1>Not found</h1>" in signed_in(site).get(path, headers=BROWSER).text
    assert stranger(site).get(path).json()["detail"] == "Sign in, or send an API token."


@pytest.mark.parametrize(
    ("fields", "to_a_person", "to_a_program"),
    [
        ({"birth_date": "0195-04-17"}, "The birth date must be 1 Jan 1880 or later.", "birth_date: It must be 1 Jan"),
        ({"birth_date": "17/04/58"}, "The birth date is not a date.", "birth_date: It is not a date."),
        ({"patient_id": "a\\b"}, "The patient ID has a character that it cannot hold.", "patient_id: It has a"),
        ({"issuer": "x" * 65}, "The issuer can have at most 64 characters.", "issuer: It can have at most 64"),
    ],
)
def test_a_field_is_refused_in_plain_words(clinic, site, fields, to_a_person, to_a_program):
    screen(clinic, "low")
    boss = signed_in(site, "boss", "administrator")
    assert to_a_person in boss.post("/patients/1/correct", data=fields | {"csrf": boss.csrf}, headers=BROWSER).text
    assert to_a_program in boss.put("/api/patients/1", json=fields, headers={"X-CSRF-Token": boss.csrf}).text
