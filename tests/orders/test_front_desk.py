"""Entering, uploading, moving and cancelling orders, and keeping an address."""

from datetime import date

import pytest

from screening.patients import erasure
from screening.settings.sites import Site
from tests.support.care import ANN, api, visit
from tests.support.orders import all_orders, in_days, order, photograph, worklist
from tests.support.web import audited, belongs_to, link_for, signed_in

LIST = b"Patient ID,Family name,Given name,Birth date,Time\n1,Abara,Ann,01/03/1960,9:30\n2,Brandt,Ben,,10:00\n"


def typed(**changes):
    return {"patient_id": "1", "family_name": "Abara", "given_name": "Ann", "scheduled_on": str(in_days(0))} | changes


@pytest.fixture
def desk(site):
    return api(site, "desk", "front-desk")


def test_an_order_is_entered_once_and_moved_by_whoever_saw_it_last(either_site):
    desk = api(either_site, "desk", "front-desk")
    first, again = (desk.post("/api/orders", json=typed(scheduled_time="09:30")).json() for _ in range(2))
    assert first == again == desk.get("/api/orders").json()[0]
    assert (first["state"], first["patient_name"], first["scheduled_time"]) == ("booked", "Abara^Ann", "09:30:00")

    def put(**schedule):
        return desk.put("/api/orders/1", json={"version": first["version"]} | schedule).status_code

    assert [put(scheduled_on=str(in_days(each))) for each in (-1, 2, 2, 3)] == [422, 200, 200, 409]
    assert [len(desk.get(f"/api/orders?day={in_days(each)}").json()) for each in (0, 2)] == [0, 1]
    assert ("desk", "changed an order", "Record 1") in audited(either_site.store)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"family_name": "Brandt", "given_name": "Ben"}, "another name"),
        ({"family_name": "Okafor"}, "another family name"),
        ({"birth_date": "1960-01-03"}, "another birth date"),
    ],
)
def test_an_id_that_is_someone_elses_is_refused(clinic, desk, mistake, said):
    visit(clinic, "low", **ANN)
    refusal = desk.post("/api/orders", json=typed(**mistake, address="1 Wrong Road"))
    assert (refusal.status_code, said in refusal.text, all_orders(clinic)) == (422, True, [])
    assert desk.get("/api/patients/1/contact").json()["address"] == ""


@pytest.mark.parametrize("slip", ["Abarra", "Brandt"])
def test_a_mistyped_name_is_put_right_by_cancelling_the_order_and_entering_it_again(clinic, desk, slip):
    wrong = desk.post("/api/orders", json=typed(family_name=slip, address="1 Wrong Road")).json()
    cancelled = {"version": wrong["version"], "scheduled_on": wrong["scheduled_on"], "cancelled": True}
    desk.put("/api/orders/1", json=cancelled).raise_for_status()
    right = desk.post("/api/orders", json=typed()).json()
    assert [each.PatientName for each in worklist(clinic)] == ["Abara^Ann"]
    assert desk.get(f"/api/patients/{right['person_id']}/contact").json()["address"] == ""


def test_the_desk_sees_who_was_booked_and_has_not_been_photographed(clinic, desk):
    for patient_id in ("picked", "typed", "came later", "away", "cancelled"):
        order(clinic, patient_id, days=-2)
    order(clinic, "today")
    photograph(clinic, worklist(clinic, PatientID="picked")[0], StudyDate=f"{in_days(-3):%Y%m%d}")
    for patient_id, days in (("typed", -2), ("came later", 0), ("away", -9)):
        visit(clinic, "low", PatientID=patient_id, PatientName="Abara^Ann", StudyDate=f"{in_days(days):%Y%m%d}")
    last = desk.get(f"/api/orders?day={in_days(-2)}").json()[-1]
    desk.put(
        "/api/orders/5", json={"version": last["version"], "scheduled_on": last["scheduled_on"], "cancelled": True}
    )
    assert [each["patient_id"] for each in desk.get("/api/orders?missed=true").json()] == ["away"]


def test_a_list_is_added_whole_or_not_at_all(clinic, desk):
    def upload(content, **query):
        return desk.post("/api/orders/sheet", files={"file": content}, params={"date_order": "day-first"} | query)

    assert [each["placed"] for each in upload(LIST, dry_run=True).json()["lines"]] == ["new patient"] * 2
    assert "Line 4: The patient who has the ID 2" in upload(LIST + b"2,Other,Olga,,\n").text
    assert all_orders(clinic) == []
    assert upload(LIST).json()["done"]
    assert [each["placed"] for each in upload(LIST).json()["lines"]] == ["already booked"] * 2
    assert [each.demographics.birth_date for each in all_orders(clinic)] == [date(1960, 3, 1), None]


def test_a_days_work_in_the_browser(clinic, site, page):
    page.goto(link_for(site, "desk", "front-desk"))
    page.get_by_role("link", name="Orders").click()
    page.get_by_role("link", name="Upload a list").click()
    page.get_by_label("The list", exact=True).set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": LIST})
    page.get_by_role("button", name="Preview").click()
    page.get_by_text("can be read two ways").wait_for()
    page.get_by_label("In a date like").select_option("day-first")
    page.get_by_role("button", name="Read the list again").click()
    page.get_by_text("born 1 Mar 1960").wait_for()
    assert all_orders(clinic) == []
    page.get_by_role("button", name="Add 2 orders").click()

    page.get_by_role("link", name="New order").click()
    page.get_by_label("Patient ID").fill("2")
    page.get_by_label("Family name").fill("<b>Chen")
    page.get_by_role("button", name="Add the order").click()
    page.get_by_text("has another name").wait_for()
    page.get_by_label("Patient ID").fill("3")
    page.get_by_role("button", name="Add the order").click()
    page.get_by_role("status").get_by_text("<b>Chen").wait_for()

    page.locator("#order-2").get_by_text("Change…").click()
    page.locator("#order-2").get_by_role("button", name="Cancel the order").click()
    page.get_by_text("is no longer booked").wait_for()
    assert [each.PatientID for each in worklist(clinic)] == ["1", "3"]


def test_a_site_sees_and_changes_only_its_own_orders(clinic, site):
    clinic.configure(sites=tuple(Site(name=name, issuer="ONE") for name in ("north", "south")))
    order(clinic, "both", site="south"), order(clinic, "south", site="south"), order(clinic, "both", site="north")
    belongs_to(site, "desk", "front-desk", "north")
    desk, browser = api(site, "desk", "front-desk"), signed_in(site, "desk", "front-desk")
    assert [each["id"] for each in desk.get("/api/orders").json()] == [3]
    assert "south" not in browser.get("/orders?changed=2").text
    assert desk.put("/api/orders/1", json={"version": "", "scheduled_on": str(in_days(1))}).status_code == 404
    assert desk.post("/api/orders", json=typed(site="south")).status_code == 422
    assert [browser.get(f"/patients/{each}").status_code for each in (1, 2)] == [200, 404]


def test_an_address_form_that_is_out_of_date_saves_nothing(clinic, site, desk):
    order(clinic)
    browser = signed_in(site, "desk", "front-desk")
    version = browser.get("/patients/1/contact").text.partition('name="version" value="')[2].partition('"')[0]

    def save(address):
        return browser.post("/patients/1/contact", data={"csrf": browser.csrf, "version": version, "address": address})

    sent = ["line\n" * 7, "12 High Street\r\nNewtown", "12 High Street\r\nNewtown", "3 Low Road"]
    assert [save(each).status_code for each in sent] == [422, 303, 303, 409]
    assert desk.get("/api/patients/1/contact").json()["address"] == "12 High Street\nNewtown"


@pytest.mark.parametrize("photographed", [False, True])
@pytest.mark.usefixtures("pacs")
def test_erasure_leaves_no_order_and_no_address(clinic, desk, photographed):
    desk.post("/api/orders", json=typed(family_name="Zzyzx", address="9 Quillon Way", doctor="Dr Xylo"))
    (item,) = worklist(clinic)
    if photographed:
        photograph(clinic, item)
    clinic.act(erasure.erase, 1)
    stored = b"".join(each.read_bytes() for each in clinic.settings.data_dir.rglob("*") if each.is_file())
    assert [each for each in ("Zzyzx", "Quillon", "Xylo", item.AccessionNumber) if each.encode() in stored] == []
