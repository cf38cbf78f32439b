import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from screening.store.access_tables import Credential
from screening.store.terms import now
from tests.support.care import decide
from tests.support.dicom import as_jpeg, sample_pixels
from tests.support.reading import drag_top_of, open_study, ready, screen
from tests.support.reports import vertical_cdrs
from tests.support.web import link_for, with_password

expect.set_options(timeout=30_000)


def test_a_reader_signs_in_corrects_the_top_studys_cup_and_the_pacs_gets_it_verified(clinic, site, page, pacs):
    screen(clinic, "low", "Sample^Low")
    study = screen(clinic, {"R": "high", "L": "low"}, "Sample^High")
    with_password(site)

    page.goto("/")
    page.get_by_label("User name").fill("reader")
    page.get_by_label("Password").fill("a sample passphrase")
    page.keyboard.press("Enter")
    top = page.locator("tbody tr").first
    expect(top).to_contain_text(re.compile("High risk.*Sample, High.*0.82.*0.38.*Sent", re.S))
    top.click()
    ready(page, study)

    right, left = (page.get_by_role("region", name=f"{side} eye") for side in ("Right", "Left"))
    assert right.bounding_box()["x"] < left.bounding_box()["x"]
    drag_top_of(page, right.locator("[data-outline=cup]"), down=0.08)
    with page.expect_request("**/review"):
        page.get_by_role("button", name="Agree and sign").click()
    ready(page, 1)
    expect(page.get_by_role("status")).to_contain_text("signed as high risk")

    clinic.drain()
    (signed,) = [each for each in pacs.datasets if each.get("VerificationFlag") == "VERIFIED"]
    assert (signed.PatientID, clinic.study(study).action) == ("Sample^High", "refer")
    assert vertical_cdrs(signed) == pytest.approx([0.82 * 0.92, 0.38], abs=0.015)
    page.goto(f"/studies/{study}")
    expect(right.locator("[data-cdr]")).to_have_text(f"{clinic.study(study).right_cdr:.2f}")


def test_a_list_is_read_with_the_keyboard_alone(clinic, site, page):
    for grade in ("low", "suspect", "high"):
        screen(clinic, grade, grade)
    page.goto(link_for(site))
    page.keyboard.press("r")
    ready(page, 3)
    page.keyboard.press("j")

    ready(page, 2)
    page.keyboard.press("4")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Add a note")
    page.keyboard.type("Large discs: 1 or 2")
    page.keyboard.press("Enter")

    ready(page, 1)
    for key in ("c", "c", *["Shift+ArrowUp"] * 13, "z"):
        page.keyboard.press(key)
    expect(page.locator("[data-cdr]")).to_have_text(["0.38", "0.62"])
    expect(page.get_by_role("radio", name="Suspect")).to_be_checked()
    page.keyboard.press("u")
    ready(page, 1)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_text("those left are ones that you skipped")).to_be_visible()

    reviews = [clinic.study(study).revisions[-1].review for study in (2, 1)]
    assert [(each.grade, each.action, each.note) for each in reviews] == [
        ("low", "rescreen", "Large discs: 1 or 2"),
        ("suspect", "refer", ""),
    ]
    assert reviews[1].urgency == "urgent"


def test_looking_changes_the_view_and_never_the_outlines(clinic, site, page):
    screen(clinic, "low")
    open_study(page, site)
    viewer, disc = page.locator("svg.viewer").first, page.locator("[data-outline=disc] .line").first
    start = disc.bounding_box()
    page.mouse.click(start["x"] + start["width"] / 2, start["y"] + 1)
    page.mouse.move(start["x"] - 40, start["y"])
    page.mouse.down()
    page.mouse.move(start["x"] - 10, start["y"] + 20)
    page.mouse.up()
    assert (disc.bounding_box()["x"], disc.bounding_box()["y"]) == pytest.approx(
        (start["x"] + 30, start["y"] + 20), abs=1
    )
    before = viewer.get_attribute("viewBox")
    page.mouse.wheel(0, -300)
    expect(viewer).not_to_have_attribute("viewBox", before)
    assert disc.bounding_box()["width"] > start["width"] * 1.1
    page.keyboard.press("f")
    expect(viewer).to_have_attribute("viewBox", "0 0 700 700")
    page.keyboard.press("g")
    expect(viewer.locator("image")).to_have_css("filter", 'url("#red-free")')
    page.keyboard.press("o")
    expect(disc).to_be_hidden()
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/")
    assert [finding.reader for finding in clinic.study(1).revisions[-1].findings] == [None, None]


def test_a_photograph_moves_to_the_eye_that_the_reader_names(clinic, site, page):
    clinic.screen(*(as_jpeg(sample_pixels(700), StudyInstanceUID="1.2") for _ in range(2)))
    open_study(page, site)
    expect(page.get_by_role("region", name="Right eye")).to_contain_text("No photograph")
    page.keyboard.press("p")
    page.locator("[data-photograph='2']").get_by_role("button", name="Remove the cup").click()
    page.locator("[data-photograph='2']").get_by_role("button", name="Right").click()
    expect(page.get_by_role("region", name="Right eye").locator("[data-cdr]")).to_have_text("0.00")
    page.get_by_role("button", name="Reset outlines").click()
    expect(page.get_by_role("radio", name="Low risk")).to_be_checked()
    page.locator("#sign").click()
    page.wait_for_url(f"{site.url}/")
    assert (clinic.study(1).grade, clinic.study(1).right_photograph_id, clinic.study(1).right_cdr) == ("low", 2, 0.38)


def test_the_list_keeps_itself_up_to_date_and_clears_when_the_sign_in_ends(clinic, site, page):
    screen(clinic, "low", "First")
    screen(clinic, "low", "Second")
    page.goto(link_for(site))
    page.keyboard.press("j")
    screen(clinic, "high", "Urgent")
    decide(clinic, 2)
    expect(page.locator("a.patient")).to_have_text(["Urgent", "First"])
    expect(page.get_by_role("link", name="First")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("sec\n")
    expect(page.locator("a.patient")).to_have_text(["Second"])
    with site.store.write() as session:
        session.execute(update(Credential).values(expires_at=now()))
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
