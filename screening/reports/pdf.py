"""The printed report: one page, and more only for findings or a note too long for it. Lengths are millimetres."""

from collections.abc import Sequence
from itertools import accumulate, chain

from fpdf import Align

from screening.dicom.files import text
from screening.dicom.instance import parse_date, sex
from screening.eye.terms import NOT_A_DEVICE
from screening.reports import wording
from screening.reports.measures import ABSENT
from screening.reports.page import GRADE_COLOURS, INK, LEADING, MUTED, WASH, Page
from screening.reports.pdf_eyes import draw_eyes
from screening.reports.result import StudyResult, day_of
from screening.reports.rim_plot import about_the_limits

LEFT, WIDTH = 15, 180
BANNER_TOP, FINDINGS_TOP, FOOTER_TOP = 47, 65, 269
POINTS = 9
MOST_BULLETS, LINES_ON_FIRST_PAGE, LINES_ON_LATER_PAGES = 7, 9, 50

SEXES = {"F": "Female", "M": "Male", "O": "Other"}
KEY = (
    "The disc is outlined in green and the cup in blue. Brackets give 90% intervals. "
    "Rim widths are fractions of the disc's diameter. T, S, N, I: temporal, superior, nasal, inferior."
)


def draw_report(result: StudyResult) -> bytes:
    page = Page()
    page.set_title(f"{wording.TITLE} report")
    page.set_lang("en")
    page.set_creation_date(result.created_at)
    draw_result(page, result)
    return bytes(page.output())


def draw_result(page: Page, result: StudyResult) -> None:
    """Draw a report on the present page, and add pages for any findings that it has no room for."""
    first, rest = _findings(page, result)
    _frame(page, result)
    _banner(page, result)
    top = _print(page, FINDINGS_TOP, first) + 3
    draw_eyes(page, result, LEFT, top, WIDTH, FOOTER_TOP - top - 2)
    _key(page, result)
    for start in range(0, len(rest), LINES_ON_LATER_PAGES):
        page.add_page()
        _frame(page, result, ", continued")
        _print(page, BANNER_TOP + 2, rest[start : start + LINES_ON_LATER_PAGES])


def _frame(page: Page, result: StudyResult, suffix: str = "") -> None:
    """Draw what every page has, so that one which comes loose can be put back."""
    page.label(LEFT, 12, 100, f"{wording.TITLE} report{suffix}", 17, bold=True)
    page.label(LEFT + 100, 12, 80, result.institution or text(result.header, "InstitutionName"), align=Align.R)
    page.label(LEFT + 100, 16.5, 80, wording.revision(result), 9, MUTED, align=Align.R)
    page.rule(LEFT, 23, WIDTH)
    _patient(page, result)
    page.label(LEFT, FOOTER_TOP + 15, 80, NOT_A_DEVICE, 7.5, bold=True)
    made = f"Model {result.model_version}  ·  {wording.moment(result.created_at)}"
    page.label(LEFT + 80, FOOTER_TOP + 15, 100, made, 7.5, MUTED, align=Align.R)


def _patient(page: Page, result: StudyResult) -> None:
    header = result.header
    page.paragraphs(LEFT, 25.5, WIDTH, 9, wording.person(text(header, "PatientName")), 13)
    issuer = text(header, "IssuerOfPatientID")
    born, taken = parse_date(text(header, "PatientBirthDate")), day_of(result)
    left: float = LEFT
    for name, value, width in (
        ("Patient ID", text(header, "PatientID") + (f" ({issuer})" if issuer else ""), 58),
        ("Born", born and f"{born:%d %b %Y}", 31),
        ("Sex", SEXES.get(sex(header)), 22),
        ("Photographed", taken and f"{taken:%d %b %Y}", 33),
        ("Accession number", text(header, "AccessionNumber"), 36),
    ):
        page.label(left, 35, width, name, 7.5, MUTED)
        page.label(left, 38.8, width - 2, value or ABSENT, 10)
        left += width


def _banner(page: Page, result: StudyResult) -> None:
    colour = GRADE_COLOURS.get(result.tone, INK)
    page.box(LEFT, BANNER_TOP, WIDTH, 16, WASH)
    page.box(LEFT, BANNER_TOP, 1.8, 16, colour)
    headline = wording.headline(result.verdict.grade, result.signature, result.urgency)
    page.label(LEFT + 5, BANNER_TOP + 1.8, WIDTH - 10, headline, 15, colour, bold=True)
    page.label(LEFT + 5, BANNER_TOP + 9.5, WIDTH - 10, wording.review(result))


def _findings(page: Page, result: StudyResult) -> tuple[list[str], list[str]]:
    """Split the lines of the reasons and the note between the first page and the rest. Each moves whole."""
    bullets = [page.lines(f"•  {each}", WIDTH, POINTS) for each in _reasons(result)]
    note = page.lines(typed, WIDTH, POINTS) if (typed := wording.note(result)) else []
    if sum(map(len, bullets)) + len(note) <= LINES_ON_FIRST_PAGE:
        return [*chain(*bullets), *note], []
    fitting = sum(lines < LINES_ON_FIRST_PAGE for lines in accumulate(map(len, bullets)))
    first, more = [*chain(*bullets[:fitting])], [*chain(*bullets[fitting:])]
    moved = " and ".join(["more findings"] * bool(more) + ["the reader's note"] * bool(note))
    return [*first, f"See the next page for {moved}."], more + [""] * bool(more and note) + note


def _reasons(result: StudyResult) -> Sequence[str]:
    """Give each reason a bullet or, if there are many, each eye."""
    if len(reasons := wording.reasons(result)) <= MOST_BULLETS:
        return reasons
    paragraphs = (each for each in wording.by_eye(result.verdict) if str(each[0]) in reasons)
    return [" ".join([str(first), *(each.text for each in rest)]) for first, *rest in paragraphs]


def _print(page: Page, top: float, lines: list[str]) -> float:
    for index, line in enumerate(lines):
        page.label(LEFT, top + index * POINTS * LEADING, WIDTH, line, POINTS)
    return top + len(lines) * POINTS * LEADING


def _key(page: Page, result: StudyResult) -> None:
    eyes = [eye for eye in result.verdict.eyes if (shown := result.photograph_of(eye)) and shown.assessment.corrected]
    notes = [f"A reader corrected the {eye.label.lower()}'s outlines." for eye in eyes]
    if result.verdict.asymmetry is not None:
        notes.append(f"The eyes' vertical ratios differ by {result.verdict.asymmetry:.2f}.")
    if any(eye.grade.graded for eye in result.verdict.eyes):
        notes += [*wording.assumptions(result), KEY, about_the_limits()]
    page.rule(LEFT, FOOTER_TOP - 1, WIDTH)
    page.paragraphs(LEFT, FOOTER_TOP, WIDTH, 14, " ".join(notes), 7, MUTED)
