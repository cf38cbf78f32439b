"""Patients at two sites, in a browser: from an upload and its retake to an outcome in the programme's figures."""

from playwright.sync_api import expect

from screening.settings import Site
from tests.support.assessments import assess_as, assessment
from tests.support.care import pages_of, visit
from tests.support.dicom import picture_bytes, sample_pixels
from tests.support.web import LAPTOP, PHONE, accessibility_faults, belongs_to, link_for

SITES = (Site(name="north", institution="North Practice", second_read_share=1), Site(name="south"))


def become(page, site, name, role, *sites, viewport=LAPTOP):
    belongs_to(site, name, role, *sites)
    page.set_viewport_size(viewport)
    page.goto(link_for(site, name, role))


def is_sound(page):
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def upload(page, patient_id, side, eyes, new=True):
    page.get_by_text("Upload pictures").click()
    expect(page.locator("#answer")).to_be_hidden()
    page.get_by_label("Patient ID").fill(patient_id)
    expect(page.locator("#known")).to_contain_text("A new patient" if new else "This ID belongs to")
    if new:
        page.get_by_label("Family name").fill(f"Sample {patient_id}")
        page.get_by_label("Birth date").fill("1950-05-05")
    for eye in eyes:
        content = picture_bytes(sample_pixels(side, eye[0]))
        page.get_by_label(f"{eye} eye").set_input_files({"name": "1.jpg", "mimeType": "image/jpeg", "buffer": content})
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#answer")).to_contain_text("received.", timeout=60_000)


def sign(page):
    with page.expect_navigation():
        page.locator("#sign").click()


def test_from_the_retake_at_the_camera_to_the_referrals_outcome(clinic, site, page):
    clinic.configure(sites=SITES)
    become(page, site, "north-camera", "photographer", "north", viewport=PHONE)
    upload(page, "N1", 300, ["Right", "Left"])
    clinic.assess = assess_as({"R": "ungradable", "L": "low"})
    clinic.drain()
    expect(page.locator(".advice b")).to_have_text(["Right: retake, blurred", "Left: good"])
    upload(page, "N1", 310, ["Right"], new=False)
    clinic.assess = assess_as("low")
    clinic.drain()
    expect(page.locator(".advice b")).to_have_text(["Right: good", "Left: good"])
    is_sound(page)

    become(page, site, "south-camera", "photographer", "south", viewport=PHONE)
    upload(page, "S1", 320, ["Right", "Left"])
    page.get_by_role("link", name="Pressure and history").click()
    page.get_by_label("Pressure, mmHg").first.fill("29")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("how the pressure was measured")
    is_sound(page)
    page.get_by_label("Measured by").first.select_option("applanation")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".visit")).to_contain_text(["Pressure 29 / –"])
    clinic.drain()

    become(page, site, "first", "reader")
    page.get_by_role("link", name="Start reading").click()
    expect(page.locator("#findings")).to_contain_text("29 mmHg")
    page.get_by_text("Pressure and other findings").click()
    page.get_by_label("Disc haemorrhage").last.check()
    expect(page.locator("#findings")).to_contain_text("The reader saw a disc haemorrhage")
    is_sound(page)
    sign(page)
    expect(page.locator("#findings")).to_contain_text("Low risk")
    sign(page)

    become(page, site, "second", "reader", "north")
    page.get_by_role("link", name="Second reading").click()
    is_sound(page)
    expect(page.get_by_role("button", name="Record and go on")).to_be_enabled()
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing to read again")).to_be_visible()

    become(page, site, "third", "reader", "north")
    page.get_by_role("link", name="Second reading").click()
    page.get_by_role("link", name="Sample N1").click()
    expect(page.locator(".notices")).to_contain_text(
        "Sample Second read it again without seeing the first grade, and graded it high risk"
    )
    page.wait_for_load_state()
    page.keyboard.press("a")
    page.keyboard.press("1")
    page.get_by_label("Note").fill("An inferior notch.")
    sign(page)

    become(page, site, "desk", "front-desk", "north")
    expect(page.locator("#actions .patient")).to_have_text(["Sample N1"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Print letters that are owed").click()
    hospital, _, patient = pages_of(download.value.path().read_bytes())
    assert all(words in hospital for words in ("North Practice", "Urgent referral", "An inferior notch."))
    assert "referred you urgently" in patient
    page.get_by_role("button", name="Mark booked").click()
    page.get_by_role("link", name="Booked").click()
    is_sound(page)
    page.get_by_label("Outcome for").select_option("glaucoma")
    page.get_by_role("button", name="Record the outcome").click()
    expect(page.locator(".handled")).to_contain_text("closed (glaucoma)")

    become(page, site, "lead", "administrator")
    page.get_by_role("link", name="Programme").click()
    expect(page.locator("#predictive_value")).to_contain_text("1 of 1")
    expect(page.locator("#referred")).to_contain_text("2 of 2")
    expect(page.locator("#by-site tbody th")).to_have_text(["North Practice", "south"])
    is_sound(page)
    for path in ("/programme/cameras/1", "/letters", "/patients/1"):
        page.goto(path)
        is_sound(page)


def test_the_earlier_disc_lies_beside_the_new_one_and_a_key_flickers_between_them(clinic, site, page):
    for year, cdr in ((2020, 0.3), (2022, 0.48)):
        visit(clinic, lambda picture, cdr=cdr: assessment("low", picture.eye, cdr, (128, 128)), StudyDate=f"{year}0101")
    page.goto(link_for(site))
    page.goto("/studies/2")
    expect(page.locator("#change figcaption")).to_have_text(["1 Jan 2020: 0.30", "This visit: 0.48"] * 2)
    earlier = page.locator(".viewer .earlier").first
    expect(earlier).to_be_hidden()
    page.keyboard.press("x")
    expect(earlier).to_be_visible()
    assert earlier.bounding_box() == page.locator(".viewer > image").first.bounding_box()
    page.keyboard.press("x")
    expect(earlier).to_be_hidden()
    is_sound(page)
