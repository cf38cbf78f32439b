from playwright.sync_api import expect

from tests.support.assessments import assessment
from tests.support.dicom import two_eyes
from tests.support.reading import open_study


def test_the_earlier_disc_is_shown_with_its_own_date_and_figures_and_none_of_this_visits(clinic, site, page):
    for day, cdr in (("20240305", 0.3), ("20260310", 0.5)):
        clinic.assess = lambda photograph, cdr=cdr: assessment("low", photograph.eye, cdr, size=(700, 700))
        clinic.screen(*two_eyes(700, StudyDate=day, ContentDate=day, AcquisitionDateTime=day))
    open_study(page, site, 2)
    right = page.get_by_role("region", name="Right eye", exact=True)
    assert "0.30" not in right.locator(".figures:visible").inner_text()

    page.keyboard.press("x")
    expect(right.locator("image.earlier")).to_be_visible()
    shown = right.inner_text()
    assert ("5 Mar 2024" in shown, "0.30" in shown) == (True, True)
    assert ("0.50" in shown, "Suspect" in shown) == (False, False)
    page.keyboard.press("x")
    expect(right.locator(".figures:visible")).to_contain_text("0.50")
