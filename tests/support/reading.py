"""What a reader does in a browser, for tests that take the `page` fixture."""

import re

from tests.support.web import link_for

PATIENCE = 30_000


def screen(clinic, grade, name="Sample^Patient", **attributes):
    from tests.support.assessments import assess_as
    from tests.support.dicom import two_eyes

    clinic.assess = assess_as(grade)
    return clinic.screen(*two_eyes(700, PatientName=name, **{"PatientID": name} | attributes))


def ready(page, study):
    page.wait_for_url(re.compile(f"/studies/{study}\\b"))
    page.locator("#sign:enabled").wait_for(state="attached", timeout=PATIENCE)


def open_study(page, site, study=1):
    page.goto(link_for(site))
    page.goto(f"/studies/{study}")
    ready(page, study)


def drag_top_of(page, outline, down):
    box = outline.locator(".line").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + 1
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y + down * box["height"], steps=4)
    page.mouse.up()


def drag_across(page, side, share):
    """Drag down through the middle of an eye's view, over this share of its height."""
    box = page.get_by_role("group", name=f"{side} eye: photograph").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y - share * box["height"] / 2)
    page.mouse.down()
    page.mouse.move(x, y + share * box["height"] / 2, steps=2)
    page.mouse.up()
