"""What a letter shows through the window of its envelope."""

import subprocess

from tests.support.care import ANN, api, arrange, decide, visit
from tests.support.programs import require_program

HOME = ["Flat 2", "12 High Street", "Old Village", "Newtown", "Countyshire", "NT1 2AB"]
CONTACT = {"address": "\n".join(HOME), "doctor": "Dr Lee", "doctor_address": "1 Mill Lane\nNewtown"}


def windows(pdf, slide):
    """Each page's lines in a DL envelope's window, grown or shrunk by the millimetres that a page can slide."""
    box = {"-x": 20 - slide, "-y": 45 - slide, "-W": 90 + 2 * slide, "-H": 45 + 2 * slide}
    crop = [str(part) for option, millimetres in box.items() for part in (option, millimetres * 10)]
    command = [require_program("pdftotext", "poppler-utils"), "-r", "254", *crop, "-", "-"]
    pages = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode().split("\f")[:-1]
    return [[line for line in page.splitlines() if line] for page in pages]


def test_the_window_shows_the_whole_address_and_nothing_else(clinic, site):
    clinic.configure(referral_address=("Eye Clinic", "General Hospital"), letterhead=("A line",) * 6)
    decide(clinic, visit(clinic, "high", **ANN))
    desk = api(site, "desk", "front-desk")
    desk.put("/api/patients/1/contact", json=CONTACT).raise_for_status()

    def printed():
        pdf = desk.post("/api/letters", json={"follow_ups": [1]}).raise_for_status().content
        return [least == most and most for least, most in zip(windows(pdf, -4), windows(pdf, 5), strict=True)]

    referral, _, result = printed()
    assert (referral, result) == (["Eye Clinic", "General Hospital"], ["Ann Abara", *HOME])
    arrange(clinic, 1, booked=False, outcome="declined", reason="She does not want it.", by_clinician=True)
    assert printed() == [["Dr Lee", "1 Mill Lane", "Newtown"], ["Ann Abara", *HOME]]
