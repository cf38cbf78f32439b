"""The one-page report. Lengths are millimetres."""

import io
from collections.abc import Sequence

import numpy as np
from fpdf import Align
from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.instance import parse_date, sex
from screening.eye.measures import Measures
from screening.eye.study import EyeVerdict
from screening.eye.terms import NOT_A_DEVICE, Eye, Grade
from screening.reports import wording
from screening.reports.measures import ABSENT, VERTICAL_CDR, around_the_clock, figures, rim_profile
from screening.reports.page import INK, MUTED, Page
from screening.reports.pictures import CUP_COLOUR, DISC_COLOUR, Colour, window_of
from screening.reports.result import PhotographResult, StudyResult

LEFT, WIDTH, GUTTER = 15, 180, 8
NAMES_WIDTH = 44
FINDINGS_TOP, FINDINGS_HEIGHT, TABLE_TOP_AT_MOST, FOOTER_TOP = 68, 60, 208, 274
MOST_LINES = 8
PROFILE_HEIGHT, ROW, TABLE_ROW = 20, 5, 4.3
AROUND_PICTURE = PROFILE_HEIGHT + 20

RULE, WASH, RIM_FILL = (205, 210, 218), (244, 246, 249), (208, 226, 240)
GRADE_COLOURS = {Grade.HIGH: (176, 32, 32), Grade.SUSPECT: (150, 92, 0), Grade.LOW: (22, 110, 66)}
SEXES = {"F": "Female", "M": "Male", "O": "Other"}
KEY = (
    "Brackets give 90% intervals. Rim widths are fractions of the disc's diameter, and rim areas of its area. "
    "I, S, N, T: inferior, superior, nasal, temporal. Many healthy eyes fail the ISNT rule."
)


def draw_report(result: StudyResult) -> bytes:
    page = Page()
    page.set_title(f"{wording.TITLE} report")
    page.set_lang("en")
    page.set_creation_date(result.created_at)
    draw_result(page, result)
    return bytes(page.output())


def draw_result(page: Page, result: StudyResult) -> None:
    _heading(page, result)
    _patient(page, result.header)
    top = _findings(page, result) + 5
    eyes = result.verdict.eyes
    width = (WIDTH - NAMES_WIDTH - GUTTER * (len(eyes) - 1)) / len(eyes)
    lefts = [LEFT + NAMES_WIDTH + index * (width + GUTTER) for index in range(len(eyes))]
    side = min(width, TABLE_TOP_AT_MOST - top - AROUND_PICTURE)
    for left, eye in zip(lefts, eyes, strict=True):
        _eye(page, left, top, side, eye, result.photograph_of(eye))
    if any(eye.grade.graded for eye in eyes):
        _legend(page, top + 7, side)
    _table(page, lefts, top + side + AROUND_PICTURE, width, result)
    _footer(page, result)


def _heading(page: Page, result: StudyResult) -> None:
    page.label(LEFT, 13, 100, f"{wording.TITLE} report", 17, bold=True)
    page.label(LEFT + 100, 13, 80, result.institution or text(result.header, "InstitutionName"), align=Align.R)
    page.label(LEFT + 100, 17.5, 80, wording.revision(result), 9, MUTED, align=Align.R)
    _rule(page, 24)


def _patient(page: Page, header: Dataset) -> None:
    page.paragraphs(LEFT, 27, WIDTH, 9, wording.person(text(header, "PatientName")), 13)
    issuer = text(header, "IssuerOfPatientID")
    born, taken = parse_date(text(header, "PatientBirthDate")), parse_date(text(header, "StudyDate"))
    left: float = LEFT
    for name, value, width in (
        ("Patient ID", text(header, "PatientID") + (f" ({issuer})" if issuer else ""), NAMES_WIDTH + 14),
        ("Born", born and f"{born:%d %b %Y}", 31),
        ("Sex", SEXES.get(sex(header)), 22),
        ("Photographed", taken and f"{taken:%d %b %Y}", 33),
        ("Accession number", text(header, "AccessionNumber"), 36),
    ):
        page.label(left, 36.5, width, name, 7.5, MUTED)
        page.label(left, 40.3, width - 2, value or ABSENT, 10)
        left += width


def _findings(page: Page, result: StudyResult) -> float:
    grade, signature = result.verdict.grade, result.signature
    colour = GRADE_COLOURS.get(result.tone, INK)
    page.set_fill_color(*WASH)
    page.rect(LEFT, 49, WIDTH, 16, "F")
    page.set_fill_color(*colour)
    page.rect(LEFT, 49, 1.8, 16, "F")
    page.label(LEFT + 5, 50.8, WIDTH - 10, wording.headline(grade, signature), 15, colour, bold=True)
    page.label(LEFT + 5, 58.5, WIDTH - 10, wording.review(result))
    lines = [f"•  {line}" for line in _reasons(result)]
    if note := wording.note(result):
        lines += ["", wording.printable(note)]
    return page.paragraphs(LEFT, FINDINGS_TOP, WIDTH, FINDINGS_HEIGHT, "\n".join(lines))


def _reasons(result: StudyResult) -> Sequence[str]:
    """Give each reason a line or, if there are many, each eye."""
    if len(reasons := wording.reasons(result)) <= MOST_LINES:
        return reasons
    paragraphs = (each for each in wording.by_eye(result.verdict) if str(each[0]) in reasons)
    return [" ".join([str(first), *(each.text for each in rest)]) for first, *rest in paragraphs]


def _eye(page: Page, x: float, y: float, side: float, eye: EyeVerdict, photograph: PhotographResult | None) -> None:
    colour = GRADE_COLOURS.get(eye.grade, MUTED)
    page.label(x, y, side * 0.55, wording.eye_heading(eye), 11, bold=True)
    page.label(x + side * 0.6, y, side * 0.4, wording.eye_grade(eye), 11, colour, bold=True, align=Align.R)
    y += 7
    if photograph is None or photograph.close_up is None:
        page.set_fill_color(*WASH)
        page.rect(x, y, side, side, "F")
        return
    assessment = photograph.assessment
    page.image(io.BytesIO(photograph.close_up), x, y, side, side, alt_text=f"{eye.label}'s optic disc")
    if nerve_head := assessment.nerve_head:
        window = window_of(photograph.close_up)
        with page.rect_clip(x, y, side, side):
            for outline, ink in ((nerve_head.disc, DISC_COLOUR), (nerve_head.cup, CUP_COLOUR)):
                if outline:
                    _pen(page, ink, 0.25)
                    page.polygon(np.add(window.place(outline, side), (x, y)).tolist())
    if assessment.measures:
        _profile(page, x, y + side + 5, side, assessment.measures, None if assessment.eye_in_doubt else eye.eye)


def _profile(page: Page, x: float, y: float, width: float, measures: Measures, eye: Eye | None) -> None:
    """Chart the rim's width over the disc's diameter, from 0 to a half, as the study page does."""
    bottom = y + PROFILE_HEIGHT
    points = rim_profile(measures, eye)
    curve = [(x + along / 360 * width, bottom - min(rim, 0.5) * 2 * PROFILE_HEIGHT) for along, rim in points]
    page.set_fill_color(*RIM_FILL)
    page.polygon([(x, bottom), *curve, (x + width, bottom)], style="F")
    _pen(page, RULE, 0.12)
    for tenth in range(6):
        level = bottom - tenth * PROFILE_HEIGHT / 5
        page.line(x, level, x + width, level)
        page.label(x - 4.6, level - 1.4, 4, f"{tenth / 10:g}", 5.5, MUTED, align=Align.R)
    _pen(page, INK, 0.3)
    page.polyline(curve)
    for index, (degrees, side) in enumerate(zip(around_the_clock(eye)[::30], "TSNIT" if eye else " S I ", strict=True)):
        mark = f"{degrees // 30 % 12 or 12} {side}"
        page.label(x + index * width / 4 - 5, bottom + 0.8, 10, mark, 6.5, MUTED, align=Align.C)


def _legend(page: Page, top: float, side: float) -> None:
    for index, (name, colour) in enumerate((("Disc", DISC_COLOUR), ("Cup", CUP_COLOUR))):
        _pen(page, colour, 0.6)
        page.line(LEFT, top + index * ROW + 2.2, LEFT + 6, top + index * ROW + 2.2)
        page.label(LEFT + 8, top + index * ROW, 20, name, 8.5, MUTED)
    page.paragraphs(LEFT, top + side + 4, 32, PROFILE_HEIGHT, "Rim width\naround the clock", 8.5, MUTED)


def _table(page: Page, lefts: list[float], top: float, width: float, result: StudyResult) -> None:
    photographs = [result.photograph_of(eye) for eye in result.verdict.eyes]
    columns = [figures(photograph.assessment) if photograph else {} for photograph in photographs]
    fullest: dict[str, str] = max(columns, key=len)
    for index, name in enumerate(fullest):
        y = top + index * TABLE_ROW
        _rule(page, y - 0.2)
        page.label(LEFT, y, NAMES_WIDTH - 2, name, 8, MUTED)
        for left, column in zip(lefts, columns, strict=True):
            page.label(left, y, width, column.get(name, ABSENT), 8, bold=name == VERTICAL_CDR)


def _footer(page: Page, result: StudyResult) -> None:
    eyes = [eye for eye in result.verdict.eyes if (shown := result.photograph_of(eye)) and shown.assessment.corrected]
    notes = [f"A reader corrected the {eye.label.lower()}'s outlines." for eye in eyes]
    if result.verdict.asymmetry is not None:
        notes.append(f"The eyes' vertical ratios differ by {result.verdict.asymmetry:.2f}.")
    if any(eye.grade.graded for eye in result.verdict.eyes):
        notes.append(KEY)
    _rule(page, FOOTER_TOP - 1)
    page.paragraphs(LEFT, FOOTER_TOP, WIDTH, 8, " ".join(notes), 7, MUTED)
    page.label(LEFT, FOOTER_TOP + 8, 80, NOT_A_DEVICE, 7.5, bold=True)
    made = f"Model {result.model_version}  ·  {wording.moment(result.created_at)}"
    page.label(LEFT + 80, FOOTER_TOP + 8, 100, made, 7.5, MUTED, align=Align.R)


def _rule(page: Page, y: float) -> None:
    _pen(page, RULE, 0.15)
    page.line(LEFT, y, LEFT + WIDTH, y)


def _pen(page: Page, colour: Colour, width: float) -> None:
    page.set_draw_color(*colour)
    page.set_line_width(width)
