"""Drawing outlines and naming the eye, in a browser. No figure exists that the reader did not make."""

import pytest
from playwright.sync_api import expect

from tests.support.assessments import assessment
from tests.support.dicom import two_eyes
from tests.support.reading import drag_across, open_study, ready, screen
from tests.support.web import accessibility_faults

expect.set_options(timeout=30_000)


@pytest.fixture
def left(page):
    return page.get_by_role("region", name="Left eye")


def middle_of(outline):
    box = outline.locator(".line").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_nothing_is_measured_or_signed_until_both_outlines_are_placed(clinic, site, page, left):
    screen(clinic, {"R": "low", "L": "ungradable"})
    open_study(page, site)
    requests = []
    page.on("request", lambda request: request.url.endswith(("/preview", "/review")) and requests.append(request))
    left.get_by_role("button", name="Outline it").click()
    for key in ("Space", "Space", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("alert")).to_contain_text("Place the outlines")
    drag_across(page, "Left", 0.005)
    expect(left).to_contain_text("Drag across the disc")
    drag_across(page, "Left", 0.3)
    expect(left).to_contain_text("Drag across the cup")
    assert not accessibility_faults(page)
    page.keyboard.press("Enter")
    left.get_by_role("button", name="Cancel").click()
    expect(left.locator("[data-outline=disc]")).to_be_hidden()
    expect(page.get_by_role("radio", name="Ungradable")).to_be_checked()
    assert not requests

    left.get_by_role("button", name="Outline it").click()
    drag_across(page, "Left", 0.3)
    disc = left.locator("[data-outline=disc] .line").bounding_box()["height"]
    drag_across(page, "Left", 0.7 * disc / left.locator("svg.viewer").bounding_box()["height"])
    expect(page.get_by_role("radio", name="Suspect")).to_be_checked()
    assert float(left.locator("[data-cdr]").inner_text()) == pytest.approx(0.7, abs=0.02)


def test_a_cup_is_placed_with_the_keyboard_and_moves_with_its_disc(clinic, site, page, left):
    screen(clinic, "low")
    open_study(page, site)
    left.get_by_role("button", name="Remove the cup").click()
    expect(left.locator("[data-cdr]")).to_have_text("0.00")
    left.get_by_role("button", name="Add a cup").click()
    expect(page.locator("#sign")).to_be_disabled()
    for key in ("ArrowLeft", *["Shift+ArrowUp"] * 7, "Space"):
        page.keyboard.press(key)
    expect(left.locator("[data-cdr]")).to_have_text("0.49")

    disc, cup = (left.locator(f"[data-outline={name}]") for name in ("disc", "cup"))
    (x, y), box = middle_of(cup), disc.locator(".line").bounding_box()
    top = box["x"] + box["width"] / 2, box["y"] + 1
    page.keyboard.down("Shift")
    page.mouse.move(*top)
    page.mouse.down()
    page.mouse.move(top[0] + 90, top[1] + 40, steps=2)
    page.mouse.up()
    page.keyboard.up("Shift")
    ready(page, 1)
    assert middle_of(cup) == pytest.approx((x + 90, y + 40), abs=1)
    expect(left.locator("[data-cdr]")).to_have_text("0.49")


def test_an_eye_in_doubt_is_settled_only_by_pressing_its_button(clinic, site, page, left):
    clinic.assess = lambda photograph: assessment(
        "low", photograph.eye, size=(700, 700), in_doubt=photograph.eye == "L"
    )
    clinic.screen(*two_eyes(700))
    open_study(page, site)
    left.get_by_role("button", name="Right").focus()
    for key in ("ArrowDown", "ArrowRight", "Tab"):
        page.keyboard.press(key)
    expect(left).to_contain_text("Which eye?")
    expect(page.locator("#draft")).to_be_hidden()
    page.keyboard.press("Space")
    expect(left.get_by_role("button", name="Left")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("radio", name="Low risk")).to_be_checked()
