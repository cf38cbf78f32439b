"""Drawing a letter, on as many pages as it needs. Lengths are millimetres."""

from screening.eye.terms import NOT_A_DEVICE, Grade, Urgency
from screening.pathway.letters.rules import Letter, Recipient
from screening.pathway.letters.wording import LetterFacts, addressee, filled, long_date
from screening.reports import wording
from screening.reports.page import GRADE_COLOURS, INK, LEADING, MUTED, Page

LEFT, WIDTH = 25, 160
TOP, LETTERHEAD_HEIGHT, SUBJECT_TOP, BODY_TOP, FOOTER_TOP = 14, 19, 107, 121, 278
# A DL envelope's window shows from 20 to 110 across and from 45 to 90 down, once the page is folded at these marks.
# The page can slide in the envelope, so only the address comes near that.
ADDRESS_TOP, ADDRESS_WIDTH, ADDRESS_HEIGHT, BESIDE = 51, 75, 35, 125
FOLDS = 105, 210
SUBJECTS = {
    Letter.EMERGENCY: "You must see an eye doctor within a day",
    Letter.RECALL: "Your next eye check is due",
    Letter.CLOSED: "Your referral to the eye clinic is closed",
    Letter.CLOSED_DOCTOR: "Referral closed: the patient was not seen",
}


def draw_letter(page: Page, letter: Letter, template: str, facts: LetterFacts) -> None:
    demographics, urgency = facts.demographics, facts.step.urgency
    page.label(LEFT, TOP, WIDTH, facts.institution or wording.TITLE, 16, bold=True)
    page.paragraphs(LEFT, TOP + 9, WIDTH, LETTERHEAD_HEIGHT, "\n".join(facts.letterhead), 9, MUTED)
    _draw_window(page, addressee(letter, facts))
    identifiers = [
        f"Patient ID {demographics.patient_id}" if demographics.patient_id else "",
        f"born {long_date(demographics.birth_date)}" if demographics.birth_date else "",
    ]
    identity = ", ".join(filter(None, identifiers))
    _draw_beside_the_window(page, letter, facts, identity)

    subject = SUBJECTS.get(letter, "Your eye screening result")
    subject = f"{urgency.capitalize()} referral" if letter is Letter.REFERRAL else subject
    pressing = letter is Letter.EMERGENCY or (letter is Letter.REFERRAL and urgency is not Urgency.ROUTINE)
    page.label(LEFT, SUBJECT_TOP, WIDTH, subject, 14, GRADE_COLOURS[Grade.HIGH] if pressing else INK, bold=True)
    if facts.replaces and letter is not Letter.RECALL:
        page.label(LEFT, SUBJECT_TOP + 7, WIDTH, "This replaces any earlier letter about this result.", 10.5, bold=True)
    # Patients with poor sight need larger type.
    points = 10.5 if letter.recipient is Recipient.DOCTOR else 13
    rest = page.as_much_as_fits(
        LEFT, BODY_TOP, WIDTH, FOOTER_TOP - BODY_TOP - 4, filled(template, letter, facts), points
    )
    _draw_footer(page)
    while rest:
        page.add_page()
        page.label(LEFT, TOP, WIDTH, f"Continued: {wording.person(demographics.patient_name)}. {identity}", 10, MUTED)
        rest = page.as_much_as_fits(LEFT, TOP + 12, WIDTH, FOOTER_TOP - TOP - 16, rest, points)
        _draw_footer(page)


def _draw_window(page: Page, lines: tuple[str, ...]) -> None:
    """Draw the address, and the marks to fold at. A long line is made smaller, so that none is ever cut."""
    step = min(5.4, ADDRESS_HEIGHT / max(len(lines), 1))
    for number, line in enumerate(lines):
        page.label(LEFT, ADDRESS_TOP + number * step, ADDRESS_WIDTH, line, min(11, step / LEADING))
    page.set_draw_color(*MUTED)
    for fold in FOLDS:
        page.line(5, fold, 9, fold)


def _draw_beside_the_window(page: Page, letter: Letter, facts: LetterFacts, identity: str) -> None:
    """Draw the date and whom the letter is about. A doctor is also told how to reach the patient and their doctor."""
    width, contact = LEFT + WIDTH - BESIDE, facts.contact
    page.label(BESIDE, ADDRESS_TOP, width, long_date(facts.written_on), 10)
    bottom = page.paragraphs(BESIDE, ADDRESS_TOP + 7, width, 11, wording.person(facts.demographics.patient_name), 11)
    lines = [identity]
    if letter.recipient is Recipient.DOCTOR:
        lines.append(", ".join(contact.address))
    if letter is Letter.REFERRAL and contact.doctor:
        lines.append(", ".join([f"Their doctor: {contact.doctor}", *contact.doctor_address]))
    page.paragraphs(BESIDE, bottom, width, SUBJECT_TOP - bottom - 1, "\n".join(filter(None, lines)), 9, MUTED)


def _draw_footer(page: Page) -> None:
    page.label(LEFT, FOOTER_TOP, WIDTH, f"Software helped to assess the photographs. {NOT_A_DEVICE}", 8, MUTED)
