"""People see only their sites. These tests walk every route, so a new one is covered as soon as it exists."""

import io
import re
import subprocess
import zipfile

import pytest

from screening.patients import correcting, withdrawal
from screening.settings.sites import Site
from screening.store.audit import THE_SERVICE
from screening.store.tables import Study
from screening.web.auth import accounts, tokens
from screening.web.auth.current_user import NAMED_ROWS
from tests.support.assessments import assess_as
from tests.support.care import decide
from tests.support.dicom import encode, two_eyes
from tests.support.web import belongs_to, routes, signed_in, stranger

SITES = tuple(Site(name=name, senders=(name.upper(),), issuer="ONE") for name in ("north", "south"))
# Path parameters that name no row of the record.
NOT_OF_A_PATIENT = {"secret", "name", "number", "study_uid", "letter"}
NOT_OF_A_SITE = {"/metrics", "/signed-in"}
QUERIES = ("", "state=all", "state=signed", "search=pat", "search=south", "camera=south", "patient_id=south-1")


def visit(clinic, site, grade, patient, **attributes):
    clinic.assess = assess_as(grade)
    demographics = {"PatientID": patient, "PatientName": f"{patient}^Pat", "ManufacturerModelName": site} | attributes
    study_id = clinic.send(*two_eyes(200, AccessionNumber=site, **demographics), sender=site.upper())[0].study_id
    clinic.drain()
    return study_id


def busy_day(clinic, site):
    """Something for every list. Returns the unread study."""
    unread = visit(clinic, site, "high", f"{site}-1", StudyInstanceUID=f"1.{ord(site[0])}")
    visit(clinic, site, "low", f"{site}-held", StudyInstanceUID=clinic.study(unread).uid)
    visit(clinic, site, "low", f"{site}-1", PatientName="Another^Person", PatientSex="O")
    for grade in ("high", "ungradable", "low"):
        decide(clinic, visit(clinic, site, grade, f"{site}-{grade}"))
    withdrawn = clinic.study(visit(clinic, site, "suspect", f"{site}-withdrawn"))
    clinic.act(withdrawal.withdraw, withdrawn.photographs[0].id, "A sample reason")
    clinic.drain()
    return unread


def addresses(method, **numbers):
    for each, path in routes():
        if each == method and path not in NOT_OF_A_SITE:
            assert set(re.findall(r"{(\w+)}", path)) <= NAMED_ROWS.keys() | NOT_OF_A_PATIENT, path
            yield re.sub(r"{(\w+)}", lambda found: str(numbers.get(found[1], 1)), path)


def everything_shown(client):
    shown = {}
    for path in addresses("GET"):
        for query in QUERIES if path in ("/", "/next") or path.startswith("/api/studies.") else [""]:
            response = client.get(f"{path}?{query}")
            assert response.status_code < 500, path
            content = response.content
            if content.startswith(b"PK"):
                content = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
            timeless = re.sub(r"\d\d:\d\d|\d+ min\b", "", content.decode("latin-1"))
            shown[path, query] = response.status_code, response.headers.get("Location"), *timeless.splitlines()
    return shown


def test_nothing_at_another_site_changes_anything_that_is_shown(either_clinic, either_site, pacs):
    either_clinic.configure(sites=SITES, pacs=pacs.url)
    busy_day(either_clinic, "north")
    belongs_to(either_site, "local", "administrator", "north")
    local, boss = signed_in(either_site, "local", "administrator"), signed_in(either_site, "boss", "administrator")
    before = everything_shown(local)
    assert "north-1" in str(before["/", ""])

    south = busy_day(either_clinic, "south")
    visit(either_clinic, "south", "high", "north-high")
    assert "south-1" in boss.get(f"/studies/{south}").text
    after = everything_shown(local)
    for address, shown in after.items():
        if "audit" not in address[0]:
            assert shown == before[address], address
    assert "boss" not in {entry["user"] for entry in local.get("/api/audit").json()}
    assert local.get(f"/api/audit?study={south}").json() == []


def test_another_sites_rows_are_not_there_for_any_request(clinic, site):
    clinic.configure(sites=SITES)
    decide(clinic, visit(clinic, "south", "high", "south-1"))
    belongs_to(site, "local", "administrator", "north")
    local = signed_in(site, "local", "administrator")
    named = [(method, path) for method, path in routes() if set(re.findall(r"{(\w+)}", path)) & NAMED_ROWS.keys()]
    assert len(named) > 20
    for method, path in named:
        for number in ("1", "+1", "01", "1.0"):
            response = local.request(method, re.sub(r"{\w+}", number, path), headers={"X-CSRF-Token": local.csrf})
            assert (response.status_code, "south" in response.text) == (404, False), path
    assert [local.get(path).status_code for path in ("/users", "/tokens")] == [403, 403]


def test_a_patient_of_two_sites_shows_each_its_own_visits_and_neither_can_change_the_others(clinic, site):
    clinic.configure(sites=SITES)
    for place in ("south", "north"):
        visit(clinic, place, "high", "both")
    visit(clinic, "south", "high", "south-1")
    belongs_to(site, "local", "administrator", "north")
    local = signed_in(site, "local", "administrator")
    local.headers["X-CSRF-Token"] = local.csrf
    assert local.get("/api/patients/1").json()["studies"] == [2]
    assert "/studies/1" not in local.get("/studies/2").text
    other = {"patient_id": "other", "issuer": "", "patient_name": "A^B", "birth_date": None, "sex": ""}
    assert local.put("/api/patients/1", json=other).status_code == 403
    assert local.delete("/api/patients/1?dry_run=true").status_code == 403
    assert local.delete("/api/patients/1").status_code == 403
    assert local.post("/api/patients/1/merge", json={"other": 2}).status_code == 404
    assert clinic.study(1).patient_id == "both"


def test_a_token_reads_and_sends_at_its_own_site(clinic, site):
    clinic.configure(sites=SITES)
    visit(clinic, "south", "high", "south-1")
    belongs_to(site, "camera", "reader", "north", "south")
    with site.store.write() as session:
        user = accounts.find_user(session, "camera")
        narrow, wide = (tokens.add_token(session, user, THE_SERVICE, "", None, False, at) for at in (("north",), None))
    body = b"--b\r\nContent-Type: application/dicom\r\n\r\n" + encode(two_eyes(100)[0]) + b"\r\n--b--\r\n"
    kind = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=b'}
    narrow, wide = (stranger(site, headers=kind | {"Authorization": f"Bearer {token}"}) for token in (narrow, wide))
    assert [each.post("/dicom-web/studies", content=body).status_code for each in (wide, narrow)] == [403, 200]

    def sites_seen(client):
        return [study["site"] for study in client.get("/api/studies?state=all").json()["studies"]]

    assert (sites_seen(narrow), sites_seen(wide)) == (["north"], ["north", "south"])
    belongs_to(site, "camera", "reader", "south")
    assert sites_seen(narrow) == []


@pytest.mark.parametrize("sites", [(), SITES])
def test_pages_mention_sites_only_where_there_are_several(clinic, site, sites):
    clinic.configure(sites=sites)
    decide(clinic, clinic.screen(*two_eyes(200)))
    boss = signed_in(site, "boss", "administrator")
    pages = [path for path in addresses("GET", name="boss") if not path.startswith("/api")]
    texts = {path: re.sub("<[^>]*>", " ", boss.get(path).text) for path in [*pages, "/?state=all"]}
    mentions = {
        path: found for path, text in texts.items() if (found := re.findall(r"(?i).*\b(?:sites?|main)\b.*", text))
    }
    assert bool(mentions) == bool(sites), mentions


def test_the_camera_knows_of_a_one_eye_record_from_another_site(clinic, site):
    clinic.configure(sites=SITES)
    decide(clinic, visit(clinic, "south", "low", "both"), eyes="L")
    visit(clinic, "north", "low", "both")
    belongs_to(site, "local", "photographer", "north")
    visits = signed_in(site, "local", "photographer").get("/api/visits").json()
    assert [(each["site"], each["summary"]) for each in visits] == [("north", "Left: good")]


def test_a_merge_leaves_one_referral_at_the_site_of_the_latest_visit(clinic, site):
    clinic.configure(sites=SITES)
    for place in ("south", "north"):
        decide(clinic, visit(clinic, place, "high", f"{place}-1"))
    clinic.act(correcting.merge, 2, 1)
    belongs_to(site, "local", "front-desk", "north")
    desk = signed_in(site, "local", "front-desk")
    listed, found = (
        desk.get(f"/api/follow-ups?{query}").json()["follow_ups"] for query in ("listing=refer", "search=pat")
    )
    assert [(each["study_id"], each["state"]) for each in listed] == [(2, "open")]
    assert {each["study_id"] for each in found} == {2}


def test_a_hold_tells_neither_site_the_numbers_of_the_others_study(clinic):
    clinic.configure(sites=SITES)
    south = visit(clinic, "south", "low", "south-1")
    north = visit(clinic, "north", "low", "north-1", StudyInstanceUID=clinic.study(south).uid)
    with clinic.store.read() as session:
        studies = [session.get(Study, each) for each in (south, north)]
        said = " ".join(event.text for study in studies for event in study.events)
        assert {each.reason for each in studies[1].photographs} == {
            "Its study UID was received before, at another site."
        }
    assert "held at another site contradicts" in said
    assert not re.search(r"study \d", said)


@pytest.mark.parametrize(("before", "after", "moved"), [("low", "high", "risen"), ("high", "low", "fallen")])
def test_a_change_since_a_visit_elsewhere_is_told_without_its_day_or_ratio(clinic, site, before, after, moved):
    clinic.configure(sites=SITES)
    south = visit(clinic, "south", before, "both", StudyDate="20190523")
    north = visit(clinic, "north", after, "both")
    belongs_to(site, "local", "reader", "north")
    local = signed_in(site, "local")
    pdf = local.get(f"/api/studies/{north}/report.pdf").content
    texts = [subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()]
    texts += [local.get(path).text for path in (f"/studies/{north}", f"/api/studies/{north}")]
    assert all(f"has {moved} to" in " ".join(text.split()) for text in texts)
    texts += [local.get(path).text for path in ("/", "/patients/1", "/api/patients/1", "/api/studies.csv")]
    ratio = f"{clinic.study(south).right_cdr:.2f}"
    assert not re.findall(rf"May 2019|2019-05-23|(?:from|>) ?{ratio}\b", " ".join(texts))
