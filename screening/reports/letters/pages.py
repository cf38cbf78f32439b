"""Drawing a letter on a page of its own. Lengths are millimetres."""

from fpdf import Align

from screening.eye.terms import NOT_A_DEVICE
from screening.reports import wording
from screening.reports.letters import Case, Letter, filled, long_date
from screening.reports.page import INK, MUTED, Page
from screening.reports.pdf import GRADE_COLOURS

LEFT, WIDTH = 25, 160
BODY_TOP, FOOTER_TOP = 87, 278


def draw_letter(page: Page, letter: Letter, template: str, case: Case) -> None:
    details, to_hospital = case.details, letter is Letter.REFERRAL
    page.label(LEFT, 18, WIDTH, case.institution or wording.TITLE, 16, bold=True)
    page.paragraphs(LEFT, 27, WIDTH, 20, "\n".join(case.letterhead), 9, MUTED)
    page.label(LEFT + WIDTH - 50, 50, 50, long_date(case.written_on), 10, align=Align.R)
    page.label(LEFT, 50, WIDTH - 52, wording.person(details.patient_name), 12, bold=True)
    facts = [
        f"Patient ID {details.patient_id}" if details.patient_id else "",
        f"born {long_date(details.birth_date)}" if details.birth_date else "",
    ]
    page.label(LEFT, 56.5, WIDTH, ", ".join(filter(None, facts)), 10, MUTED)

    subject = "Your next eye check is due" if letter is Letter.RECALL else "Your eye screening result"
    subject = f"{'Urgent' if case.urgent else 'Routine'} referral" if to_hospital else subject
    colour = GRADE_COLOURS[case.verdict.grade] if to_hospital and case.urgent else INK
    page.label(LEFT, 71, WIDTH, subject, 14, colour, bold=True)
    if case.replaces and letter is not Letter.RECALL:
        page.label(LEFT, 78, WIDTH, "This replaces any earlier letter about this visit.", 10.5, bold=True)
    # Patients with poor sight need larger type.
    page.paragraphs(
        LEFT, BODY_TOP, WIDTH, FOOTER_TOP - BODY_TOP - 4, filled(template, case), 10.5 if to_hospital else 13
    )
    page.label(LEFT, FOOTER_TOP, WIDTH, f"Software helped to assess the photographs. {NOT_A_DEVICE}", 8, MUTED)
