"""Every page, empty and full, passes axe and fits its screen in a wide font and a narrow one."""

import re

from screening.patients import withdrawal
from screening.settings.sites import Site
from tests.support.care import decide
from tests.support.reading import screen
from tests.support.web import (
    PHONE,
    TABLET,
    accessibility_faults,
    layout_faults,
    link_for,
    routes,
    token_for,
)

FONTS = "DejaVu Sans", "Liberation Sans"
DESKTOP = {"width": 1280, "height": 720}
SIZES = PHONE, TABLET, {"width": 1024, "height": 768}, DESKTOP, {"width": 1920, "height": 1080}
NOT_PAGES = re.compile(r"/(api|health|ready|metrics|signed-in|single-sign-on|next|photographs|sign-in/)|.*\.pdf")


def faults_of(page, *paths):
    """Each fault, with where it was found. Addresses that do not answer with a page are passed over."""
    faults = []
    for path in paths:
        if not page.request.get(path).headers.get("content-type", "").startswith("text/html"):
            continue
        page.goto(path)
        for size in SIZES:
            page.set_viewport_size(size)
            faults += [(path, size["width"], font, fault) for font in FONTS for fault in layout_faults(page, font)]
            if size in (PHONE, DESKTOP):
                faults += [(path, size["width"], *fault) for fault in accessibility_faults(page)]
    return faults


def every_page():
    paths = (path for method, path in routes() if method == "GET" and not NOT_PAGES.match(path))
    return [re.sub(r"{\w+}", "1", path.replace("{name}", "boss")) for path in paths]


def test_empty_pages(site, page):
    assert faults_of(page, "/sign-in", link_for(site, kind="link")) == []
    page.goto(link_for(site, "boss", "administrator"))
    assert faults_of(page, "/", "/actions", "/operations", "/tokens", "/nowhere") == []


def test_full_pages(clinic, site, page, pacs):
    clinic.configure(sites=(Site(name="north"),))
    pacs.status = 0xC000
    decide(clinic, screen(clinic, "suspect", "W" * 60, PatientID="1"), action="refer", note="N" * 200)
    screen(clinic, {"R": "high", "L": "ungradable"}, "W" * 60, PatientID="1", StudyInstanceUID="1.2")
    screen(clinic, "low", "Featherstonehaugh^Bartholomew", PatientID="2", StudyInstanceUID="1.2")
    pacs.status = 0
    clinic.act(withdrawal.withdraw, clinic.study(screen(clinic, "low")).photographs[0].id)
    token_for(site.store)
    page.goto(link_for(site, "boss", "administrator"))
    faults = faults_of(page, *every_page(), "/?state=all", "/studies/2", "/studies/3", "/api/docs")
    assert not faults, "\n".join(map(str, faults))
