"""Readers never lose work, and sign only what they were shown."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import select, update

from screening.store.access_tables import Credential
from screening.store.reading_tables import Presence, SavedDraft
from screening.store.terms import now
from tests.support.assessments import assess_as
from tests.support.care import decide
from tests.support.dicom import as_jpeg, sample_pixels
from tests.support.programs import wait_until
from tests.support.reading import drag_across, drag_top_of, open_study, ready, screen
from tests.support.web import PASSWORD, link_for, signed_in, stranger, token_for, with_password

expect.set_options(timeout=30_000)


@pytest.fixture
def note(page):
    return page.get_by_role("textbox", name="Note")


def right_cdr(page):
    return page.locator("[data-cdr]").first


def draft_something(page):
    """Shrink the right cup, choose high risk and retake, and type a note. Returns the CDR then shown."""
    before = right_cdr(page).inner_text()
    drag_top_of(page, page.locator("[data-outline=cup]").first, down=0.2)
    expect(right_cdr(page)).not_to_have_text(before)
    for key in "1tn":
        page.keyboard.press(key)
    page.keyboard.type("My own words")
    page.keyboard.press("Escape")
    expect(page.locator("#sign")).to_be_enabled()
    return right_cdr(page).inner_text()


def expect_draft(page, note, cdr):
    expect(right_cdr(page)).to_have_text(cdr)
    expect(note).to_have_value("My own words")
    for choice in ("High risk", "Retake"):
        expect(page.get_by_role("radio", name=choice).last).to_be_checked()


def drafts(site):
    with site.store.read() as session:
        return session.scalars(select(SavedDraft.study_id)).all()


def test_an_amendment_never_starts_with_a_colleagues_note(clinic, site, page, note):
    decide(clinic, screen(clinic, "suspect"), reader="Sample Other", note="The colleague's words")
    open_study(page, site)
    page.keyboard.press("a")
    expect(note).to_have_value("")


def test_a_draft_outlasts_skipping_and_the_tab_until_it_is_discarded(clinic, site, page, note):
    for name in "AB":
        screen(clinic, "suspect", name)
    open_study(page, site)
    untouched, cdr = right_cdr(page).inner_text(), draft_something(page)
    page.keyboard.press("j")
    ready(page, 2)
    expect(note).to_have_value("")
    page.keyboard.press("k")
    expect_draft(page, note, cdr)
    expect(page.get_by_text("Your draft is kept")).to_be_visible()
    wait_until(lambda: "My own words" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])"))
    assert "My own words" not in signed_in(site, "colleague").get("/studies/1").text

    page.keyboard.press("w")
    expect(page.locator("#study-1")).to_contain_text("Your draft")
    page.goto("/studies/1")
    expect_draft(page, note, cdr)
    page.get_by_role("button", name="Discard the draft").click()
    expect(right_cdr(page)).to_have_text(untouched)
    expect(note).to_have_value("")
    assert drafts(site) == []


def test_a_study_leaves_the_screen_when_the_sign_in_ends_and_the_draft_comes_back(clinic, site, page, note):
    screen(clinic, "suspect")
    with_password(site)
    open_study(page, site)
    with site.store.write() as session:
        session.execute(update(Credential).values(expires_at=now()))
    for key in "1tn":
        page.keyboard.press(key)
    page.keyboard.type("My own words")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.get_by_label("User name").fill("reader")
    assert "Patient" not in page.content()
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect_draft(page, note, f"{clinic.study(1).right_cdr:.2f}")


def test_a_new_result_brings_back_the_note_but_not_the_grade(clinic, site, page, note):
    screen(clinic, "suspect", StudyInstanceUID="1.2")
    open_study(page, site)
    for key in "4n":
        page.keyboard.press(key)
    page.keyboard.type("Large discs")
    clinic.assess = assess_as("high")
    clinic.screen(as_jpeg(sample_pixels(500), StudyInstanceUID="1.2", PatientID="Sample^Patient", ImageLaterality="R"))
    page.reload()
    expect(page.get_by_text("your draft, which was low risk")).to_be_visible()
    expect(page.get_by_role("radio", name="High risk")).to_be_checked()
    expect(note).to_have_value("Large discs")


def test_figures_that_the_network_kept_from_the_screen_cannot_be_signed(clinic, site, page):
    screen(clinic, "low")
    open_study(page, site)
    before, signings = right_cdr(page).inner_text(), []
    page.on("request", lambda request: request.url.endswith("/review") and signings.append(request))
    page.route("**/preview", lambda route: route.abort())
    drag_top_of(page, page.locator("[data-outline=cup]").first, down=-0.2)
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    page.keyboard.press("Enter")
    expect(page.locator("#sign")).to_be_disabled()
    page.unroute("**/preview")
    expect(right_cdr(page)).not_to_have_text(before)
    ready(page, 1)
    shown = right_cdr(page).inner_text()
    assert not signings
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/")
    assert f"{clinic.study(1).right_cdr:.2f}" == shown


def test_a_held_key_does_not_act_on_the_next_page(clinic, site, page):
    screen(clinic, "low")
    page.goto(link_for(site))
    page.keyboard.down("r")
    ready(page, 1)
    page.keyboard.down("r")
    page.keyboard.up("r")
    expect(page.get_by_role("radio", name="Rescreen")).to_be_checked()


@pytest.mark.parametrize(("machine", "signed", "offered"), [("low", "high", "High"), ("ungradable", None, "Low")])
def test_a_reopened_study_keeps_a_graver_grade_and_drops_ungradable(clinic, site, page, note, machine, signed, offered):
    screen(clinic, {"R": machine, "L": "low"}, StudyInstanceUID="1.2")
    decide(clinic, 1, grade=signed, note="Seen at the slit lamp.")
    clinic.assess = assess_as("low")
    clinic.screen(as_jpeg(sample_pixels(500), StudyInstanceUID="1.2", PatientID="Sample^Patient", ImageLaterality="R"))
    open_study(page, site)
    expect(page.get_by_role("radio", name=f"{offered} risk")).to_be_checked()
    if signed:
        expect(note).to_have_attribute("placeholder", "Optional")
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.url}/")
        assert (clinic.study(1).state, clinic.study(1).grade) == ("signed", "high")


def test_the_way_back_from_a_search_result_is_to_the_search(clinic, site, page):
    decide(clinic, screen(clinic, "low", "Found"))
    page.goto(link_for(site))
    page.goto("/?search=found")
    expect(page.get_by_text("The newest first.")).to_be_visible()
    page.get_by_role("link", name="Found", exact=True).click()
    ready(page, 1)
    page.keyboard.press("w")
    expect(page.get_by_role("searchbox")).to_have_value("found")


def test_the_next_studys_pictures_are_ready_before_it_is_asked_for(clinic, site, page):
    for name in "AB":
        screen(clinic, "low", name)
    with page.expect_response(lambda response: "/next" in response.url):
        open_study(page, site)
    clinic.store.files.remove(each.file for each in clinic.study(2).photographs)
    assert [page.request.get(f"/api/photographs/{number}/picture").status for number in (3, 4)] == [200, 200]


def test_only_a_page_in_use_keeps_a_study_from_colleagues(either_clinic, either_site):
    site = either_site
    for grade in ("low", "high"):
        screen(either_clinic, grade, grade)
    program = stranger(site, headers={"Authorization": f"Bearer {token_for(site.store, 'program')}"})
    for path in ("/api/studies/2", "/api/photographs/3/picture"):
        program.get(path).raise_for_status()
    first, second, third = (signed_in(site, name) for name in ("first", "second", "third"))
    assert [each.get("/next").headers["Location"] for each in (first, second)] == ["/studies/2", "/studies/1"]
    assert re.search(
        "a colleague has open.*Open with Sample First", third.get("/next", follow_redirects=True).text, re.S
    )

    with site.store.write() as session:
        session.execute(update(Presence).values(seen_at=now().replace(year=2020)))
    first.put("/studies/2/presence", headers={"X-CSRF-Token": first.csrf})
    assert third.get("/next").headers["Location"] == "/studies/1"


def test_a_reader_rejects_one_photograph_and_outlines_another_that_was_refused(clinic, site, page):
    screen(clinic, {"R": "high", "L": "ungradable"})
    open_study(page, site)
    page.get_by_role("button", name="Outline it").click()
    drag_across(page, "Left", 0.4)
    drag_across(page, "Left", 0.15)
    expect(page.locator("[data-cdr]")).to_have_count(2)
    page.get_by_role("button", name="Reject").first.click()
    page.get_by_role("button", name="Use it after all").click()
    expect(page.get_by_role("radio", name="High risk")).to_be_checked()
    page.get_by_role("button", name="Reject").first.click()
    expect(page.get_by_role("radio", name="Ungradable")).to_be_checked()
    page.locator("#sign").click()
    page.wait_for_url(lambda url: "/studies/1" not in url)
    study = clinic.study(1)
    assert (study.grade, study.right_cdr, study.left_cdr > 0) == ("ungradable", None, True)


def test_amending_a_grade_asks_for_a_new_note_and_refers(clinic, site, page, note):
    screen(clinic, "low")
    open_study(page, site)
    note.fill("No referral needed")
    page.locator("#sign").click()
    page.wait_for_url(lambda url: "/studies/1" not in url)
    page.goto("/studies/1")
    ready(page, 1)
    for key in "a1a":
        page.keyboard.press(key)
    expect(page.get_by_role("radio", name="Urgent referral")).to_be_checked()
    page.locator("#sign").click()
    expect(page.locator("#problem")).to_contain_text("note")
    note.fill("A notch that I missed")
    page.locator("#sign").click()
    page.wait_for_url(lambda url: "/studies/1" not in url)
    assert [(each.action, each.urgent) for each in clinic.study(1).follow_ups if not each.ending] == [("refer", True)]


def test_a_draft_that_reaches_the_server_while_the_next_page_is_on_its_way_is_on_that_page(clinic, site, page, note):
    screen(clinic, "suspect")
    open_study(page, site)
    held = []
    page.route("**/draft", lambda route: held.append(route))
    with page.expect_request("**/draft"):
        note.fill("My own words")

    def overtaken(route):
        without_the_draft = route.fetch()
        with page.expect_response("**/draft"):
            held[0].continue_()
        # Nothing shows when the page that is being left has read that answer.
        page.wait_for_timeout(300)
        route.fulfill(response=without_the_draft)

    page.route("**/studies/1", overtaken)
    page.reload()
    expect(note).to_have_value("My own words")


def test_a_removed_cup_comes_back_from_the_servers_draft(clinic, site, page):
    screen(clinic, "low")
    open_study(page, site)
    page.get_by_role("button", name="Remove the cup").first.click()
    wait_until(lambda: drafts(site))
    other_tab = page.context.new_page()
    other_tab.goto("/studies/1")
    expect(right_cdr(other_tab)).to_have_text("0.00")


def test_a_rejection_by_mistake_loses_no_outline_and_every_correction_can_be_undone(clinic, site, page):
    screen(clinic, "low")
    open_study(page, site)
    figures = page.locator("[data-cdr]")
    drag_top_of(page, page.locator("[data-outline=cup]").first, down=0.2)
    ready(page, 1)
    corrected = right_cdr(page).inner_text()
    page.get_by_role("button", name="Reject").first.dblclick(delay=100)
    expect(figures).to_have_text(["0.38"])
    page.get_by_role("button", name="Use it after all").click()
    expect(figures).to_have_text([corrected, "0.38"])
    page.get_by_role("button", name="Right", exact=True).last.click()
    expect(page.get_by_role("region", name="Left eye")).to_contain_text("No photograph")
    page.keyboard.press("Escape")
    for _ in range(4):
        page.keyboard.press("z")
    expect(figures).to_have_text(["0.38", "0.38"])
    ready(page, 1)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/")
    assert [finding.reader for finding in clinic.study(1).revisions[-1].findings] == [None, None]


def test_the_form_says_what_it_signs_and_k_goes_back_from_the_end_of_the_list(clinic, site, page, note):
    screen(clinic, "high")
    open_study(page, site)
    page.keyboard.press("s")
    expect(page.locator("#sign")).to_contain_text("Sign as high risk, rescreen")
    page.keyboard.press("Enter")
    page.keyboard.type("Known to the hospital")
    expect(note).to_have_value("Known to the hospital")
    page.get_by_text("Pressure and other findings").click()
    page.get_by_label("Pressure, mmHg").first.press_sequentially("28-")
    page.get_by_label("Measured by").first.select_option("applanation")
    ready(page, 1)
    note.press("Enter")
    expect(page.get_by_label("Pressure, mmHg").first).to_be_focused()
    page.keyboard.press("Backspace")
    ready(page, 1)
    page.keyboard.press("Enter")
    expect(page.locator("#signed")).to_contain_text("signed as high risk")
    assert clinic.study(1).examination.right.pressure == 28
    page.keyboard.press("k")
    ready(page, 1)
