import csv
import io
import random
from datetime import datetime, timedelta

import pytest
from sqlalchemy import select

from screening.eye.terms import LOW_CAVEAT, Grade
from screening.pathway.recommending import for_grade
from screening.pathway.triage import place_of
from screening.settings import Destination
from screening.store.patient_tables import KnownSite, Patient
from screening.store.search import terms_of
from screening.store.tables import Study, StudyTerm
from screening.store.terms import StudyState
from screening.web.worklist import queries as worklist
from screening.web.worklist.queries import Selection
from tests.support.assessments import assess_as
from tests.support.care import decide
from tests.support.dicom import two_eyes
from tests.support.web import signed_in


def add(store, *studies):
    with store.write() as session:
        session.merge(KnownSite(name="main"))
        session.flush()
        patient = Patient(site="main")
        for number, values in enumerate(studies):
            grade = Grade(values.pop("grade", "low"))
            filed = {"site": "main", "patient": patient, "filed_under": patient, "state": StudyState.UNREAD}
            if (filed | values)["state"] == StudyState.UNREAD:
                filed["place"] = place_of(for_grade(grade).urgency, grade)
            study = Study(uid=str(number), grade=grade, rank=grade.rank, **filed | values)
            session.add(study)
            session.flush()
            terms = terms_of(study.patient_name, study.patient_id, study.accession_number)
            session.add_all(StudyTerm(term=term, study_id=study.id) for term in terms)


def listed(store, size=50, **selection):
    found, after = [], ""
    while after is not None:
        with store.read() as session:
            studies, after = worklist.page(session, Selection(after=after, **selection), size)
        found += [study.id for study in studies]
    return found


@pytest.mark.parametrize("common", [3000, 5])
def test_any_filter_pages_through_exactly_the_right_studies_in_order(either_store, monkeypatch, common):
    monkeypatch.setattr(worklist, "COMMON", common)
    chance, day = random.Random(1), datetime(2026, 3, 1)  # noqa: DTZ001
    choices = {
        "grade": ["high", "suspect", "ungradable", "low"],
        "state": [StudyState.UNREAD, StudyState.SIGNED],
        "camera": ["A", "B", ""],
        "backfill": [False, False, True],
        "patient_name": ["Ann^Lee", "Anna^Ray", "Bo^Lee"],
        "taken_at": [day + timedelta(hours=hours) for hours in (0, 23.99, 24, 60, 100)],
    }
    add(either_store, *({name: chance.choice(values) for name, values in choices.items()} for _ in range(150)))
    with either_store.read() as session:
        everything = session.scalars(select(Study)).all()
        unread = [each.grade for each in everything if each.state == "unread" and not each.backfill]
        assert worklist.unread_counts(session, False) == {grade: unread.count(grade) for grade in choices["grade"]}

    days = [(day + timedelta(days=days)).date() for days in range(4)]
    options = {"grade": choices["grade"], "state": ["unread", "signed", "all"], "camera": "AB", "old": [True]}
    options |= {"since": days, "until": days, "search": ["ann", "lee ann", "anna"]}
    for _ in range(60):
        chosen = {name: chance.choice(values) for name, values in options.items() if chance.random() < 0.3}
        words = chosen.get("search", "").split()
        state = chosen.get("state", "all" if words else "unread")
        expected = [
            each
            for each in everything
            if state in ("all", each.state)
            and (words or each.backfill == chosen.get("old", False))
            and all(word in each.patient_name.lower() for word in words)
            and (chosen.get("grade", each.grade), chosen.get("camera", each.camera)) == (each.grade, each.camera)
            and chosen.get("since", days[0]) <= each.taken_at.date() <= chosen.get("until", each.taken_at.date())
        ]
        expected.sort(key=lambda each: (each.rank, each.id) if state == "unread" and not words else -each.id)
        assert listed(either_store, 7, **chosen) == [each.id for each in expected], chosen


def test_search_ignores_case_accents_and_punctuation(either_store):
    add(
        either_store,
        {"patient_name": "Müller-Groß^Zoë", "patient_id": "AB-00123", "accession_number": "2026/77"},
        {"patient_name": "O'Brien^Søren", "patient_id": "9"},
        {"patient_name": "Yamada^Tarou=山田^太郎", "patient_id": "P0004"},
        {"patient_name": "Παπαδόπουλος^Νίκος"},
        {"patient_name": "van der Berg^Łucja"},
    )
    for study, searches in {
        1: [
            "muller",
            "MÜLLER",
            "Mu\u0308ller",
            "gross",
            "zoe mull",
            "Müller-Groß, Zoë",
            "ab00123",
            "AB-001",
            "123",
            "2026/77",
        ],
        2: ["obrien", "O’Brien", "brien", "soren", " 9 "],
        3: ["山田", "山田太郎", "太郎", "Yamada^Tarou", "0004", "4", "p0004"],
        4: ["ΠΑΠΑΔΟΠΟΥΛΟΣ", "νικος"],
        5: ["van der berg", "vanderberg", "lucja"],
        None: ["%", "_", "' OR 1=1 --", "muller soren"],
    }.items():
        for search in searches:
            assert listed(either_store, search=search) == [study] * bool(study), search


def test_the_pacs_column_follows_the_newest_revision(clinic, site, pacs):
    client = signed_in(site)

    def shown():
        return client.get("/api/studies/1").json()["pacs"]

    clinic.screen(*two_eyes(400))
    assert shown() == "sent"
    decide(clinic, 1)
    assert shown() == "waiting"
    pacs.status = 0xC000
    clinic.drain()
    assert shown() == "refused"
    clinic.configure(pacs=None, destinations=(Destination(name="other", url=pacs.url),))
    assert shown() == "not sent"


def test_next_passes_over_what_was_skipped_or_is_open_elsewhere(clinic, site):
    for grade in ("low", "suspect", "high"):
        clinic.assess = assess_as(grade)
        clinic.screen(*two_eyes(400))
    first, second = signed_in(site, "first"), signed_in(site, "second")
    assert first.get("/next", follow_redirects=True).url.path == "/studies/3"
    assert first.get("/next").headers["Location"] == "/studies/3"
    assert second.get("/next").headers["Location"] == "/studies/2"
    assert second.get("/next?skip=2").headers["Location"] == "/studies/1"
    assert second.get("/next?skip=2&grade=suspect").headers["Location"] == "/?grade=suspect&passed=True"
    assert "Sample First has this study open" in second.get("/studies/3").text


def test_the_filter_offers_each_camera_once(clinic):
    for camera in "BAB":
        clinic.send(*two_eyes(100, Manufacturer="", ManufacturerModelName=camera))
    with clinic.store.read() as session:
        assert worklist.cameras(session) == ["A", "B"]


def test_the_csv_has_every_page_and_no_formula(site):
    add(
        site.store,
        {"patient_name": '=HYPERLINK("x")', "patient_id": " +1"},
        {"patient_name": 'Zoë,"\n'},
        *({} for _ in range(1100)),
    )
    content = signed_in(site).get("/api/studies.csv?grade=low&camera=").content
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [int(row["id"]) for row in rows] == list(range(1, 1103))
    assert [row["patient_name"] for row in rows[:2]] == ['\'=HYPERLINK("x")', 'Zoë,"\n']
    assert rows[0]["patient_id"] == "' +1"
    assert LOW_CAVEAT in rows[0]["notice"]


def test_the_api_leads_from_page_to_page(site):
    add(site.store, *({"backfill": True} for _ in range(60)))
    client = signed_in(site)
    first = client.get("/api/studies?old=true").json()
    second = client.get(first["next"]).json()
    assert [study["id"] for study in first["studies"] + second["studies"]] == list(range(1, 61))
    assert second["next"] is None
    assert client.get("/api/studies").json()["studies"] == []


def test_what_a_file_says_stays_text(clinic, site, pacs):
    markup = '"><script>1</script>'
    clinic.configure(viewer_url="https://viewer.example/?id={patient_id}&study={study_uid}")
    clinic.screen(
        *two_eyes(400, PatientName=markup, PatientID=markup, ManufacturerModelName=markup, StudyInstanceUID="1.2")
    )
    pacs.status = 0xC000
    decide(clinic, 1, note=markup, action="refer")
    clinic.drain()
    client = signed_in(site, "boss", "administrator")
    for path in ("/?state=all", f"/?search={markup}", "/studies/1", "/actions", "/operations"):
        page = client.get(path).raise_for_status().text
        assert "&lt;script&gt;" in page, path
        assert "<script>" not in page, path
    assert "?id=%22%3E%3Cscript%3E1%3C%2Fscript%3E&amp;study=1.2" in client.get("/studies/1").text


def test_a_bad_address_gets_a_sentence_and_never_a_crash(either_site):
    client = signed_in(either_site)
    for query in (
        "grade=bad",
        "since=3/4/2026",
        "search=%00",
        "camera=%00",
        "after=x",
        f"after=1-{'9' * 30}",
        "search=" + "a" * 400,
    ):
        response = client.get(f"/api/studies?{query}")
        assert response.status_code == 422
        assert response.json()["detail"].startswith(query.partition("=")[0])
    for path, status in {
        "/studies/9": 404,
        f"/studies/{2**70}": 422,
        "/photographs/9/close-up": 404,
        "/nowhere": 404,
    }.items():
        assert client.get(path).status_code == status
    assert (
        client.get("/?since=0001-01-01&until=9999-12-31&search=%ED%A0%80&after=9-999999999999999999").status_code == 200
    )


def test_other_visits_need_the_same_id_and_issuer(either_clinic, either_site):
    people = [("1", "A"), ("1", "B"), ("1", "A"), ("", "A"), ("", "A")]
    for side, (patient_id, issuer) in enumerate(people, 400):
        either_clinic.screen(*two_eyes(side, PatientID=patient_id, IssuerOfPatientID=issuer))
    client = signed_in(either_site)
    links = {
        n: [m for m in range(1, 6) if f'href="/studies/{m}"' in client.get(f"/studies/{n}").text] for n in (2, 3, 5)
    }
    assert links == {2: [], 3: [1], 5: []}
