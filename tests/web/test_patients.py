import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from screening.patients import withdrawal
from screening.store.terms import today
from tests.support.care import ANN, BEN, api, decide, follow_ups, refiled, under_new_uids, visit
from tests.support.dicom import two_eyes
from tests.support.web import accessibility_faults, audited, link_for, signed_in


def test_a_double_click_books_one_patient_who_is_named_and_it_can_be_undone(clinic, site, page):
    studies = [visit(clinic, "high", PatientID=name, PatientName=f"{name}^Sample") for name in ("First", "Second")]
    for study_id in studies:
        decide(clinic, study_id)
    page.goto(link_for(site, "desk", "front-desk"))
    page.get_by_role("button", name="Mark booked").first.dblclick(delay=150)
    notice = page.get_by_role("status").filter(has_text="First, Sample")
    expect(notice).to_contain_text("Urgent referral: booked")
    expect(page.get_by_role("button", name="Mark booked")).to_be_enabled()
    assert [follow_ups(clinic, each)[0][1] for each in studies] == ["booked", "open"]
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Undo").click()
    expect(notice).to_contain_text("to arrange")
    assert [follow_ups(clinic, each)[0][1] for each in studies] == ["open", "open"]


def test_the_desk_sees_urgent_referrals_first_and_no_rescreen_before_its_time(either_clinic, either_site):
    for number, (grade, day) in enumerate(
        [("suspect", {}), ("high", {}), ("low", {}), ("low", {"StudyDate": "20200101"})]
    ):
        decide(either_clinic, visit(either_clinic, grade, PatientID=f"P{number}", **day))
    desk = api(either_site, "desk", "front-desk")

    def listed(listing):
        return [each["study_id"] for each in desk.get(f"/api/follow-ups?listing={listing}").json()["follow_ups"]]

    assert [listed(each) for each in ("refer", "rescreen", "later", "refer&after=2")] == [[2, 1], [4], [3], [1]]
    assert "Overdue since" in signed_in(either_site, "desk", "front-desk").get("/actions?action=rescreen").text
    seen = desk.put("/api/follow-ups/2", json={"version": 0, "booked": True, "outcome": "glaucoma"}).json()
    assert (seen["state"], listed("refer"), listed("recent")) == ("closed", [1], [2])
    assert desk.put("/api/follow-ups/2", json={"version": 0, "booked": False}).status_code == 409


@pytest.mark.usefixtures("pacs")
def test_an_administrator_is_shown_the_doubt_and_what_a_merge_and_an_erasure_touch(clinic, site, page):
    visit(clinic, "low", **ANN)
    decide(clinic, visit(clinic, "high", **BEN))
    page.goto(link_for(site, "boss", "administrator"))
    page.goto("/studies/1")
    page.get_by_role("link", name="Identity in doubt").click()
    expect(page.locator(".doubt").first).to_contain_text("but another name, birth date and sex")
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="One person").click()
    expect(page.locator(".effects")).to_contain_text("study 2 of Brandt, Ben")
    assert (clinic.study(2).person_id, accessibility_faults(page)) == (2, [])
    page.get_by_role("button", name="Merge the records").click()
    page.get_by_role("link", name="Continue").click()
    assert clinic.study(2).person_id == 1

    page.get_by_role("button", name="Erase…").click()
    expect(page.locator(".effects")).to_contain_text(
        re.compile("Abara, Ann.*Brandt, Ben.*Urgent referral.*Still held by pacs", re.S)
    )
    page.get_by_role("button", name="Erase for good").dblclick()
    expect(page.get_by_role("heading")).to_have_text("Done")
    assert api(site).get("/api/studies?state=all").json()["studies"] == []
    assert [action for _, action, _ in audited(clinic.store)].count("erased a patient") == 2


@pytest.mark.usefixtures("pacs")
def test_a_picture_that_was_kept_under_two_patients_is_named_until_one_copy_is_withdrawn(clinic, site):
    def named():
        pages = (signed_in(site).get(f"/studies/{study}").text for study in (1, 2))
        return [re.findall(r'is also in <a href="/studies/(\d+)"', page) for page in pages]

    datasets = two_eyes(128, **ANN)
    clinic.screen(*datasets)
    clinic.screen(*under_new_uids(datasets))
    assert named() == [[], []]
    wrong = clinic.screen(*under_new_uids(datasets, **BEN))
    clinic.act(withdrawal.accept, clinic.study(wrong).photographs[0].id, keep_both=True)
    assert named() == [["3"], ["3"]]
    assert 'is also in <a href="/studies/2"' in signed_in(site).get(f"/studies/{wrong}").text
    for photograph in clinic.study(wrong).photographs:
        clinic.act(withdrawal.withdraw, photograph.id)
    assert named() == [[], []]


def test_nothing_is_done_that_the_page_did_not_show(clinic, site):
    datasets = two_eyes(128, **ANN)
    study_id = clinic.screen(*datasets)
    (held,) = clinic.send(refiled(datasets, PatientID="2")[0])
    boss, path = signed_in(site, "boss", "administrator"), f"/photographs/{held.photograph_id}/accept"
    shown = re.search(r'name="shown" value="(\w+)"', boss.post(path, data={"csrf": boss.csrf}).text)[1]
    decide(clinic, study_id, grade="suspect", note="Seen at the slit lamp.")
    assert boss.post(path, data={"csrf": boss.csrf, "shown": shown}).status_code == 409
    assert clinic.study(study_id).state == "signed"


def test_the_desk_finds_a_patient_mistypes_a_year_moves_the_appointment_and_stays_where_it_was(clinic, site, page):
    for name in ("First", "Second"):
        decide(clinic, visit(clinic, "low", PatientID=name, PatientName=f"{name}^Sample"), action="refer")
    page.goto(link_for(site, "desk", "front-desk"))
    page.get_by_role("searchbox").fill("seco")
    page.keyboard.press("Enter")
    expect(page.locator("#actions .patient")).to_have_text(["Second, Sample"])
    expect(page.locator("#actions .grade")).to_have_text("Refer, for another finding")

    def book(day, button):
        page.get_by_label("Appointment for Second").fill(day.isoformat())
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()

    book(date(26, 3, 10), "Mark booked")
    expect(page.get_by_text("before the study")).to_be_visible()
    page.get_by_role("link", name="Go back").click()
    book(today(), "Mark booked")
    expect(page.get_by_role("searchbox")).to_have_value("seco")
    page.get_by_role("link", name="Second, Sample").click()
    book(today() + timedelta(7), "Set date")
    assert clinic.study(2).follow_ups[0].appointment_on == today() + timedelta(7)
    with page.expect_navigation():
        page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Second, Sample")
    assert clinic.study(2).follow_ups[0].appointment_on == today()


def test_a_dry_run_that_names_a_patient_is_audited(clinic, site):
    clinic.screen(*two_eyes(128))
    assert "Erased: study 1" in api(site, "boss", "administrator").delete("/api/patients/1?dry_run=true").text
    assert ("boss", "listed", "Study 1") in audited(site.store)
