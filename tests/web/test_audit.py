"""What the audit log records of a patient, and the questions that find it."""

import io
from dataclasses import replace
from datetime import timedelta

import openpyxl
from sqlalchemy import update

from screening.patients import correcting
from screening.patients.erasure import erase
from screening.store import audit
from screening.store.access_tables import AuditEntry
from screening.store.patient_tables import Patient
from screening.store.terms import now
from tests.support.reading import screen
from tests.support.web import audited, link_for, signed_in


def answer(site, query):
    entries = signed_in(site, "boss", "administrator").get(f"/api/audit?{query}").raise_for_status().json()
    return [(entry["user"], entry["action"]) for entry in reversed(entries)]


def test_opening_a_record_is_logged_even_just_after_a_list_showed_the_patient(clinic, site):
    screen(clinic, "low", "Ann")
    reader = signed_in(site, "jdoe")
    for path in ("/", "/patients/1", "/patients/1"):
        reader.get(path).raise_for_status()
    assert answer(site, "patient_id=Ann&user=JDoe") == [("jdoe", "listed"), ("jdoe", "opened a patient's record")]


def test_a_list_just_before_midnight_does_not_stand_for_the_next_day(clinic, site, monkeypatch):
    screen(clinic, "low", "Ann")
    reader = signed_in(site)
    reader.get("/")
    midnight = now().astimezone().replace(hour=0, minute=0, second=0)
    with site.store.write() as session:
        session.execute(update(AuditEntry).values(at=midnight - timedelta(minutes=10)))
    monkeypatch.setattr(audit, "now", lambda: midnight + timedelta(minutes=10))
    reader.get("/")
    assert answer(site, f"patient_id=Ann&since={midnight.date()}") == [("reader", "listed")]


def test_a_patient_is_found_by_an_earlier_id_and_once_erased_by_their_record_number(either_clinic, either_site):
    clinic, site = either_clinic, either_site
    study = clinic.study(screen(clinic, "low", "Ann"))
    screen(clinic, "low", "Bob")
    signed_in(site).get(f"/studies/{study.id}")
    clinic.act(correcting.correct, study.person_id, replace(study.demographics, patient_id="Ann-2"))
    clinic.drain()
    assert answer(site, "patient_id=Ann") == answer(site, "patient_id=Ann-2")
    assert answer(site, "patient_id=ANN") == answer(site, "patient_id=ann-2") == answer(site, "patient_id=Ann")
    assert ("reader", "viewed") in answer(site, "patient_id=Ann")

    def back_up(user):
        with site.store.write() as session:
            audit.record(session, user, audit.BACKED_UP)

    back_up("before")
    clinic.act(erase, study.person_id)
    back_up("after")
    erased = answer(site, f"person_id={study.person_id}")
    assert (erased[0], erased[-2], erased[-1][1]) == (("reader", "viewed"), ("before", "backed up"), audit.ERASED)
    assert answer(site, "person_id=11") == []


def test_export_asks_what_is_typed_even_before_it_is_applied(site, page):
    page.goto(link_for(site, "boss", "administrator"))
    page.goto("/audit")
    page.get_by_label("User name").fill("jdoe")
    with page.expect_download():
        page.get_by_role("button", name="Export").click()
    assert audited(site.store)[-1] == ("boss", "exported the audit log", "user=jdoe")


def test_the_workbook_says_what_question_it_answers(clinic, site):
    screen(clinic, "low", "Ann")
    content = signed_in(site, "boss", "administrator").get("/api/audit.xlsx?patient_id=Ann&since=2026-03-10").content
    about = dict(openpyxl.load_workbook(io.BytesIO(content))["about"].values)
    labels = "Patient", "User", "From", "Studies that this covers", "Exported by"
    assert [about[label] for label in labels] == ["ID Ann", "Any", "2026-03-10", "1", "boss"]


def test_a_patient_with_no_study_is_found_in_the_entries_that_name_their_record(either_clinic, either_site):
    screen(either_clinic, "low", "Ann")
    with either_site.store.write() as session:
        session.add(Patient(site="main", patient_id="Bob"))
        for user, records in {"alone": [2], "first": [2, 3], "last": [1, 2], "others": [12, 21]}.items():
            audit.record(session, user, "listed orders", detail=audit.name_records(*records))
    for query in ("patient_id=Bob", "person_id=2"):
        assert [user for user, _ in answer(either_site, query)] == ["alone", "first", "last"]
    assert answer(either_site, "patient_id=Bob&person_id=1") == []
