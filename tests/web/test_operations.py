import re
from datetime import timedelta

import pytest
from pydicom.encaps import encapsulate
from sqlalchemy import update

from screening.store.tables import Photograph, Study
from screening.store.terms import now
from tests.support.assessments import assess_as
from tests.support.dicom import as_jpeg, encode, picture_bytes, sample_pixels, two_eyes
from tests.support.web import signed_in, stranger, token_for


def sections(client):
    return set(re.findall(r'<section class="card flush" id="(\w+)"', client.get("/operations").text))


def confirm(client, path, **fields):
    asked = client.post(path, data={"csrf": client.csrf, **fields}).text
    shown = re.search(r'name="shown" value="(\w+)"', asked)[1]
    client.post(path, data={"csrf": client.csrf, "shown": shown, **fields}).raise_for_status()


def backdate(clinic, study_id, **ago):
    with clinic.store.write() as session:
        session.execute(update(Study).filter_by(id=study_id).values(received_at=now() - timedelta(**ago)))
        session.execute(update(Photograph).filter_by(study_id=study_id).values(received_at=now() - timedelta(**ago)))


def test_each_trouble_is_listed_with_its_reason_until_its_button_is_pressed(either_clinic, either_site, pacs):
    clinic, boss = either_clinic, signed_in(either_site, "boss", "administrator")
    assert sections(boss) == set()
    clinic.assess, pacs.status = assess_as("high"), 0xC000
    clinic.screen(*two_eyes(400, StudyInstanceUID="1.2"))
    clinic.screen(*two_eyes(400, StudyInstanceUID="1.2", PatientID="OTHER"))
    clinic.screen(as_jpeg(sample_pixels(400), ImageType=["ORIGINAL", "PRIMARY", "", "FA"]))
    backdate(clinic, 1, hours=25)
    assert sections(boss) == {"refused", "held", "declined", "overdue"}
    assert all(why in boss.get("/operations").text for why in ("C000", "another patient", "angiogram", "25 h"))

    pacs.status = 0
    boss.post("/studies/1/retry", data={"csrf": boss.csrf})
    assert "undelivered" in sections(boss)
    clinic.drain()
    confirm(boss, "/photographs/4/withdraw", reason="Out of focus.")
    confirm(boss, "/photographs/3/accept")
    assert "waiting" in sections(boss)
    clinic.drain()
    assert sections(boss) == {"declined", "overdue"}
    for study, words in {2: "Out of focus.", 3: "no colour fundus photograph"}.items():
        assert words in boss.get(f"/studies/{study}").text


def test_what_to_remove_from_the_pacs_names_its_patient_and_can_be_ticked_off(either_clinic, either_site, pacs):
    clinic, boss = either_clinic, signed_in(either_site, "boss", "administrator")
    clinic.screen(*two_eyes(400))
    confirm(boss, "/photographs/1/withdraw")
    page = boss.get("/operations?only=removals").text
    assert all(words in page for words in ("Sample, Patient", "SAMPLE-1", "ACC-1"))
    uids = re.findall(r'name="uid" value="(.*?)"', page)
    assert set(uids) < {each.SOPInstanceUID for each in pacs.datasets}

    form = {"csrf": boss.csrf, "destination": "pacs"}
    left = boss.post("/studies/1/removed", data=form | {"uid": uids[1:]}, follow_redirects=True).text
    assert re.findall(r'name="uid" value="(.*?)"', left) == uids[:1]
    for _ in range(2):
        boss.post("/studies/1/removed", data=form | {"uid": uids})
    assert "removals" not in sections(boss)
    assert clinic.history(1).count("Removed from pacs") == 2


def test_a_long_list_has_further_pages_and_all_can_be_retried_at_once(clinic, site, pacs, monkeypatch):
    monkeypatch.setattr("screening.web.operations.attention.SHOWN", 2)
    pacs.status = 0xC000
    for _ in range(5):
        clinic.screen(*two_eyes(100))
    boss, address, pages = signed_in(site, "boss", "administrator"), ["/operations"], []
    while address:
        page = boss.get(address[0].replace("&amp;", "&")).text
        pages.append(re.findall(r'class="patient" href="/studies/(\d)', page))
        address = re.findall(r'rel="next" href="(.*?)"', page)
    assert pages == [["1", "2"], ["3", "4"], ["5"]]

    pacs.status = 0
    for said in ("Queued again: 5.", "nothing to try again"):
        assert said in boss.post("/operations/retry", data={"csrf": boss.csrf}, follow_redirects=True).text
    clinic.drain()
    assert sections(boss) == set()


def test_stow_takes_a_study_with_a_token_as_bearer_or_password(clinic, site):
    token = token_for(site.store, "camera", kind="sender")
    headers = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=part'}
    eyes = two_eyes(StudyInstanceUID="1.2") + [as_jpeg(StudyInstanceUID="1.2", ImageComments="x" * 9000)] * 3
    body = (
        b"".join(b"--part\r\nContent-Type: application/dicom\r\n\r\n" + encode(eye) + b"\r\n" for eye in eyes)
        + b"--part--"
    )
    assert len(body) > 1 << 20
    client = stranger(site, headers=headers)
    assert (
        client.post("/dicom-web/studies", content=body, headers={"Authorization": f"Bearer {token}"}).status_code == 200
    )
    assert client.post("/dicom-web/studies/1.2", content=body, auth=("any", token)).status_code == 200
    assert client.post("/dicom-web/studies/1.3", content=body, auth=("any", token)).status_code == 409
    clinic.drain()
    assert [photograph.sender for photograph in clinic.study(1).photographs] == ["camera"] * 3


@pytest.mark.usefixtures("pacs")
def test_health_readiness_and_metrics(clinic, site):
    client = stranger(site)
    clinic.screen(*two_eyes(400))
    assert client.get("/ready").json() == {"status": "ready", "problems": []}
    assert "# TYPE screening_" in client.get("/metrics").text
    clinic.configure(min_free_megabytes=1e12)
    assert [client.get(path).status_code for path in ("/health", "/ready")] == [200, 503]


def test_the_openapi_page_has_every_operation_and_loads_nothing_from_outside(site):
    client = stranger(site)
    page, paths = client.get("/api/docs").text, client.get("/api/openapi.json").json()["paths"]
    assert "/api/studies" in paths
    assert all(f" {path}<" in page for path in paths)
    assert "//" not in page
    assert ("<code>next</code>" in page, "&lt;code" in page) == (True, False)


def test_failed_and_unreadable_photographs_show_on_their_study_and_can_be_retried(clinic, site):
    def crash(photograph):
        raise RuntimeError

    clinic.assess = crash
    right, left = two_eyes(400)
    left.PixelData = encapsulate([picture_bytes(sample_pixels(400))[:4000]])
    clinic.screen(right, left)
    for _ in range(clinic.settings.max_attempts):
        clinic.drain()
    boss = signed_in(site, "boss", "administrator")
    assert sections(boss) == {"failed", "declined"}
    assert "Incomplete: 2 of 2" in boss.get("/studies/1").text
    clinic.assess = assess_as("low")
    boss.post("/studies/1/retry", data={"csrf": boss.csrf})
    clinic.drain()
    assert "Incomplete: 1 of 2" in boss.get("/studies/1").text


def test_a_held_photograph_can_be_accepted_from_its_studys_page(clinic, site):
    for patient in "12":
        clinic.screen(*two_eyes(128, PatientID=patient, StudyInstanceUID="1.2"))
    boss, reader = signed_in(site, "boss", "administrator"), signed_in(site)
    assert ["/photographs/3/accept" in each.get("/studies/2").text for each in (boss, reader)] == [True, False]
