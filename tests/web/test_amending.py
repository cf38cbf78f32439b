"""The form's next steps, and what it does on a study that is already signed. In a browser."""

import pytest
from playwright.sync_api import expect

from screening.eye.assessment import Assessment
from screening.eye.terms import Grade
from screening.operations.retry import rerun
from tests.support.assessments import assess_as, nerve_head
from tests.support.care import api, arrange, decide, newest_report, standing, visit
from tests.support.reading import open_study, ready, screen
from tests.support.reports import vertical_cdrs
from tests.support.web import accessibility_faults

expect.set_options(timeout=30_000)


@pytest.fixture
def note(page):
    return page.get_by_role("textbox", name="Note")


def expect_chosen(page, *names):
    expect(page.locator("#review label:has([type=radio]:checked)")).to_contain_text(list(names))


def sign(page):
    page.locator("#sign").click()
    page.wait_for_url(lambda url: "/studies/1" not in url)


def signed_through_the_api(site, **decision):
    api(site).post("/api/studies/1/review", json={"revision": 1} | decision).raise_for_status()


def outlined(photograph, cdr):
    head = nerve_head(cdr, "RL"[photograph - 1], (700, 700))
    points = {name: {"points": getattr(head, name).array.tolist()} for name in ("disc", "cup")}
    return {"photograph": photograph, "nerve_head": points}


def test_the_step_follows_the_pressure_and_a_less_urgent_one_needs_a_note(clinic, site, page, note):
    screen(clinic, "low")
    open_study(page, site)
    page.get_by_text("Pressure and other findings").click()
    page.get_by_label("Measured by").first.select_option("applanation")
    page.get_by_label("Pressure, mmHg").first.fill("48")
    expect_chosen(page, "Suspect", "Emergency referral")
    page.keyboard.press("Escape")
    page.keyboard.press("u")
    expect(note).to_have_attribute("placeholder", "Say why you chose urgent referral in place of emergency referral")
    page.locator("#sign").click()
    expect(page.get_by_role("alert")).to_contain_text("Add a note that says why you chose urgent referral")
    note.fill("Treated today")
    sign(page)
    assert (clinic.study(1).action, clinic.study(1).urgency) == ("refer", "urgent")

    page.goto("/studies/1")
    ready(page, 1)
    page.keyboard.press("a")
    expect_chosen(page, "Suspect", "Urgent referral")
    expect(note).to_have_value("Treated today")


def test_a_patient_whom_the_hospital_follows_is_offered_its_care_and_no_rescreen(clinic, site, page):
    decide(clinic, screen(clinic, "low", StudyDate="20240305"))
    decide(clinic, screen(clinic, "high", StudyDate="20250305"))
    arrange(clinic, clinic.study(2).follow_up_id, outcome="glaucoma")
    screen(clinic, "high", StudyDate="20260305")
    for study in (3, 1):
        open_study(page, site, study)
        expect(page.get_by_role("heading", level=1)).to_contain_text("Under hospital care")
        expect(page.locator("[name=action]:checked")).to_have_value("routine-hospital-care")
        expect(page.locator("[value=routine-rescreen]")).to_have_count(0)


def test_outlines_that_make_an_amended_study_high_raise_its_grade_and_clear_the_old_note(
    clinic, site, page, note, pacs
):
    screen(clinic, "low")
    signed_through_the_api(site, grade="suspect", note="A pale rim")
    kept = {"revision": 2, "grade": "suspect", "note": "A pale rim", "corrections": [outlined(1, 0.85)]}
    assert "why the grade is not high risk" in api(site).post("/api/studies/1/review", json=kept).json()["detail"]

    open_study(page, site)
    expect(page.locator("[name=note]")).to_have_value("A pale rim")
    for key in ("c", *["Shift+ArrowUp"] * 24):
        page.keyboard.press(key)
    expect_chosen(page, "High risk", "Urgent referral")
    expect(note).to_have_value("")
    note.fill("The cup is larger than I thought")
    sign(page)
    clinic.drain()
    assert clinic.study(1).grade == "high"
    assert "changed the grade" not in str(newest_report(pacs))


def test_after_signing_a_reader_goes_back_to_the_machines_outlines(clinic, site, page, pacs):
    screen(clinic, {"R": "low", "L": "ungradable"})
    signed_through_the_api(site, corrections=[outlined(1, 0.5), outlined(2, 0.45)])
    clinic.drain()
    open_study(page, site)
    resets = page.get_by_role("button", name="Reset outlines")
    resets.first.click()
    expect(page.locator("[data-cdr]")).to_have_text(["0.38", "0.45"])
    page.keyboard.press("z")
    expect(page.locator("[data-cdr]")).to_have_text(["0.50", "0.45"])
    for left in (1, 0):
        resets.first.click()
        expect(resets).to_have_count(left)
    expect(page.locator("[data-cdr]")).to_have_text(["0.38"])
    expect_chosen(page, "Ungradable", "Retake")
    page.get_by_role("textbox", name="Note").fill("I could not really see the left disc")
    sign(page)

    clinic.drain()
    assert vertical_cdrs(newest_report(pacs)) == pytest.approx([0.38])
    assert "Photograph 1 went back to the machine's result, with a vertical CDR from 0.50 to 0.38" in clinic.history(1)
    (left_eye,) = [each.uid for each in clinic.study(1).photographs if each.eye == "L"]
    assert not [each for each in standing(pacs) if each.Modality == "SEG" and left_eye in str(each)]


def test_a_second_look_shows_the_new_result_as_unsigned_and_starts_from_its_grade(clinic, site, page, note):
    screen(clinic, "low")
    signed_through_the_api(site, note="Healthy")
    clinic.assess = assess_as("high")
    rerun(clinic.store, 1, "administrator")
    clinic.drain()
    assert clinic.study(1).second_look is Grade.HIGH
    open_study(page, site)
    expect(page.get_by_text("The signed result stands, and nothing new is sent")).to_be_visible()
    expect(page.get_by_role("heading", name="The new result")).to_contain_text("not signed")
    expect_chosen(page, "High risk", "Urgent referral")
    assert not accessibility_faults(page)
    page.keyboard.press("4")
    expect(note).to_have_value("")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Add a new note that says why the grade is not high risk")
    note.fill("The new outlines are wrong")
    sign(page)
    assert (clinic.study(1).grade, clinic.study(1).place) == ("low", None)


def test_a_study_with_a_pressure_and_no_fundus_photograph_can_be_signed(clinic, site, page):
    visit(clinic, lambda picture: Assessment.declined("It is not a fundus.", picture.eye))
    raised = {"right": {"pressure": 60, "tonometry": "rebound"}}
    api(site).put("/api/visits/1/examination", json=raised).raise_for_status()
    clinic.drain()
    open_study(page, site)
    expect_chosen(page, "Suspect", "Emergency referral")
    sign(page)
    assert (clinic.study(1).action, clinic.study(1).urgency) == ("refer", "emergency")
