"""A reader's work is never replaced unseen, by a colleague or by another tab."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from sqlalchemy import select

from screening.store.access_tables import User
from screening.store.reading_tables import SavedDraft
from screening.web.study.drafts import PageDraft, with_draft
from tests.support.programs import wait_until
from tests.support.reading import drag_top_of, open_study, ready, screen
from tests.support.web import accessibility_faults, link_for, signed_in

expect.set_options(timeout=30_000)


def saved_notes(site):
    with site.store.read() as session:
        rows = session.scalars(select(SavedDraft.content)).all()
    return [draft["values"]["note"][0] for row in rows for draft in json.loads(row)]


def note(page):
    return page.get_by_role("textbox", name="Note")


def cdrs(page):
    return page.locator("[data-cdr]")


def haemorrhage(page):
    return page.get_by_role("checkbox", name="Disc haemorrhage", include_hidden=True).first


def tick_haemorrhage(page):
    page.get_by_text("Pressure and other findings").click()
    haemorrhage(page).check()


def move_the_cup(page, down):
    """Move the top of the right cup, and give the ratio that follows."""
    before = cdrs(page).first.inner_text()
    drag_top_of(page, page.locator("[data-outline=cup]").first, down)
    expect(cdrs(page).first).not_to_have_text(before)
    ready(page, 1)
    return cdrs(page).first.inner_text()


def sign(page):
    page.locator("#sign").click()
    page.wait_for_url(lambda url: "/studies/1" not in url)


def differences(page):
    return page.get_by_role("region", name="Your other draft").locator("tbody tr")


def expect_differences(page, *rows):
    expect(differences(page)).to_have_text([re.compile(row.replace(" ", r"\s*")) for row in rows])


def test_the_second_reader_starts_from_what_the_first_signed_and_sees_each_difference(clinic, site, page, chromium):
    screen(clinic, "low")
    open_study(page, site)
    own_cdr = move_the_cup(page, down=0.2)
    note(page).fill("My own words")

    with chromium.new_context(base_url=site.url) as context:
        first = context.new_page()
        first.goto(link_for(site, "first"))
        first.goto("/studies/1")
        ready(first, 1)
        signed_cdr = move_the_cup(first, down=-0.3)
        tick_haemorrhage(first)
        first.get_by_role("radio", name="High risk").check()
        note(first).fill("A bleed at the rim")
        sign(first)

    page.locator("#sign").click()
    expect(page.get_by_role("alert")).to_contain_text("Sample First signed the study")
    page.get_by_role("link", name="Reload").click()
    expect_differences(
        page,
        "Grade high risk low risk $",
        "Next step urgent referral rescreen $",
        "Note blank “My own words” Use it",
        "Right eye: Disc haemorrhage yes no $",
        f"outlines a reader’s, CDR {signed_cdr} a reader’s, CDR {own_cdr} Use it",
    )
    ready(page, 1)
    page.keyboard.press("Enter")
    assert not accessibility_faults(page)
    expect(cdrs(page).first).to_have_text(signed_cdr)
    assert clinic.study(1).revision == 2

    page.get_by_role("button", name=re.compile("Use it.*outlines")).click()
    expect(cdrs(page).first).to_have_text(own_cdr)
    ready(page, 1)
    page.locator("#sign").click()
    expect(page.get_by_role("alert")).to_contain_text("Add a new note")
    page.get_by_role("button", name="Use it: Note").click()
    expect(differences(page)).to_have_count(3)
    sign(page)

    study = clinic.study(1)
    assert (study.grade, study.action, f"{study.right_cdr:.2f}") == ("high", "refer", own_cdr)
    assert study.examination.right.other_findings == ("disc-haemorrhage",)
    assert saved_notes(site) == []
    page.goto("/studies/1")
    signatures = page.get_by_role("list", name="Signatures").get_by_role("listitem")
    expected = ["High risk.*My own words.*Sample Reader", "High risk.*Replaced.*A bleed at the rim.*Sample First"]
    expect(signatures).to_have_text([re.compile(each, re.S) for each in expected])
    expect(page.locator("#history")).to_contain_text("Right eye: disc haemorrhage was added.")
    expect(page.locator("#signing")).not_to_have_attribute("open", "")


def test_two_tabs_keep_both_drafts_even_when_one_of_them_signs(clinic, site, page):
    screen(clinic, "low")
    open_study(page, site)
    second = page.context.new_page()
    second.goto("/studies/1")
    ready(second, 1)
    tick_haemorrhage(page)
    note(page).fill("First tab")
    wait_until(lambda: saved_notes(site) == ["First tab"])
    note(second).fill("Second tab")
    wait_until(lambda: saved_notes(site) == ["First tab", "Second tab"])

    third = page.context.new_page()
    third.goto("/studies/1")
    expect(note(third)).to_have_value("Second tab")
    expect(differences(third).filter(has_text="haemorrhage")).to_contain_text("no yes Use it")
    third.close()

    sign(second)
    assert saved_notes(site) == ["First tab"]
    page.reload()
    page.get_by_role("button", name="Use it: Right eye: Disc haemorrhage").click()
    expect(haemorrhage(page)).to_be_checked()
    expect(page.get_by_role("radio", name="Suspect")).to_be_checked()
    page.get_by_role("button", name="Discard that draft").click()
    expect(differences(page)).to_have_count(0)
    wait_until(lambda: saved_notes(site) == [""])


def test_a_draft_that_release_0_2_0_saved_is_shown_and_can_be_used(clinic, site, page):
    screen(clinic, "low")
    signed_in(site)
    outlines = {"photograph": 1, "nerve_head": {"disc": {"points": [[500, 250], [600, 250], [600, 350], [500, 350]]}}}
    old = {"revision": 1, "changed_at": 1, "values": {"note": ["Old"]}, "touched": ["note"], "corrections": [outlines]}
    with site.store.write() as session:
        session.add(SavedDraft(user_id=session.scalar(select(User.id)), study_id=1, content=json.dumps(old)))
    open_study(page, site)
    page.get_by_role("button", name=re.compile("Use it.*outlines")).click()
    expect(cdrs(page).first).to_have_text("0.00")
    page.get_by_role("button", name="Use it: Note").click()
    expect(note(page)).to_have_value("Old")


def test_any_text_can_be_saved_and_an_empty_draft_deletes_it(either_clinic, either_site):
    screen(either_clinic, "low")
    reader = signed_in(either_site)
    reader.headers["X-CSRF-Token"] = reader.csrf
    draft = {"revision": 1, "changed_at": 1, "values": {"note": ["\u0000"]}, "touched": ["note"], "corrections": []}
    reader.put("/studies/1/draft", json=draft).raise_for_status()
    assert saved_notes(either_site) == ["\u0000"]
    reader.put("/studies/1/draft", json=draft | {"changed_at": 2, "touched": []}).raise_for_status()
    assert saved_notes(either_site) == []


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=12))
def test_a_draft_goes_only_when_its_own_page_or_one_that_showed_it_saves(saves):
    stored, shown = [], {}
    for moment, (page, looks_first) in enumerate(saves):
        if looks_first:
            shown[page] = {each.page: each.changed_at for each in stored}
        seen = shown.get(page, {})
        new = PageDraft(
            page=page, changed_at=moment, replaces=seen, revision=1, values={}, touched=["note"], corrections=[]
        )
        unseen = [each for each in stored if each.page != page and seen.get(each.page) != each.changed_at]
        before, stored = stored, with_draft(stored, new)
        assert stored == [*unseen, new]
        for late in before:
            assert [each for each in with_draft(stored, late) if each not in stored] == []
