"""Drawing a letter, on as many pages as it needs. Lengths are millimetres."""

from fpdf import Align

from screening.eye.terms import NOT_A_DEVICE, Grade, Urgency
from screening.pathway.letters.rules import Letter, Recipient
from screening.pathway.letters.wording import LetterFacts, filled, long_date
from screening.reports import wording
from screening.reports.page import GRADE_COLOURS, INK, MUTED, Page

LEFT, WIDTH = 25, 160
TOP, BODY_TOP, FOOTER_TOP = 18, 87, 278
SUBJECTS = {
    Letter.EMERGENCY: "You must see an eye doctor within a day",
    Letter.RECALL: "Your next eye check is due",
    Letter.CLOSED: "Your referral to the eye clinic is closed",
    Letter.CLOSED_DOCTOR: "Referral closed: the patient was not seen",
}


def draw_letter(page: Page, letter: Letter, template: str, facts: LetterFacts) -> None:
    details, urgency = facts.details, facts.step.urgency
    page.label(LEFT, TOP, WIDTH, facts.institution or wording.TITLE, 16, bold=True)
    page.paragraphs(LEFT, 27, WIDTH, 20, "\n".join(facts.letterhead), 9, MUTED)
    page.label(LEFT + WIDTH - 50, 50, 50, long_date(facts.written_on), 10, align=Align.R)
    page.label(LEFT, 50, WIDTH - 52, wording.person(details.patient_name), 12, bold=True)
    identifiers = [
        f"Patient ID {details.patient_id}" if details.patient_id else "",
        f"born {long_date(details.birth_date)}" if details.birth_date else "",
    ]
    identity = ", ".join(filter(None, identifiers))
    page.label(LEFT, 56.5, WIDTH, identity, 10, MUTED)

    subject = SUBJECTS.get(letter, "Your eye screening result")
    subject = f"{urgency.capitalize()} referral" if letter is Letter.REFERRAL else subject
    pressing = letter is Letter.EMERGENCY or (letter is Letter.REFERRAL and urgency is not Urgency.ROUTINE)
    page.label(LEFT, 71, WIDTH, subject, 14, GRADE_COLOURS[Grade.HIGH] if pressing else INK, bold=True)
    if facts.replaces and letter is not Letter.RECALL:
        page.label(LEFT, 78, WIDTH, "This replaces any earlier letter about this result.", 10.5, bold=True)
    # Patients with poor sight need larger type.
    points = 10.5 if letter.recipient is Recipient.DOCTOR else 13
    rest = page.as_much_as_fits(
        LEFT, BODY_TOP, WIDTH, FOOTER_TOP - BODY_TOP - 4, filled(template, letter, facts), points
    )
    _draw_footer(page)
    while rest:
        page.add_page()
        page.label(LEFT, TOP, WIDTH, f"Continued: {wording.person(details.patient_name)}. {identity}", 10, MUTED)
        rest = page.as_much_as_fits(LEFT, TOP + 12, WIDTH, FOOTER_TOP - TOP - 16, rest, points)
        _draw_footer(page)


def _draw_footer(page: Page) -> None:
    page.label(LEFT, FOOTER_TOP, WIDTH, f"Software helped to assess the photographs. {NOT_A_DEVICE}", 8, MUTED)
