"""Each eye's column of the printed report: its disc, figures, rim plot and whole photograph, and an earlier disc.

Lengths are millimetres.
"""

import io
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from fpdf import Align

from screening.eye.grades import as_shown
from screening.eye.outline import NerveHead, Point
from screening.eye.rim import Mark
from screening.eye.study import EyeVerdict
from screening.reports import wording
from screening.reports.measures import VERTICAL_CDR, leading_figures
from screening.reports.page import GRADE_COLOURS, INK, MUTED, RULE, WASH, Page
from screening.reports.pictures import CUP_COLOUR, DISC_COLOUR, window_of
from screening.reports.result import EarlierDisc, PhotographResult, StudyResult
from screening.reports.rim_plot import WIDEST, RimPlot, rim_plot

GUTTER, GAP = 8, 2
HEADING, CAPTION, ROW, WORDS = 7, 5, 4.2, 8.5
AXIS, PLOT, HOURS, STRIP = 5, 19, 3.5, 4
RIM_HEIGHT = GAP + WORDS + PLOT + HOURS + STRIP + GAP

BANDS = {Mark.OUTSIDE: (250, 219, 216), Mark.BORDERLINE: (255, 234, 170), Mark.WITHIN: (211, 236, 219)}
# The fill and the lettering of a sector. They differ in lightness too, for a printer without colour.
SECTORS = {
    Mark.OUTSIDE: ((176, 32, 32), (255, 255, 255)),
    Mark.BORDERLINE: ((245, 190, 60), INK),
    Mark.WITHIN: (BANDS[Mark.WITHIN], INK),
}


class Column(NamedTuple):
    """Where an eye is drawn. `side` is each picture's, and `rows` the most figures that any eye has."""

    left: float
    top: float
    width: float
    side: float
    rows: int


def draw_eyes(page: Page, result: StudyResult, left: float, top: float, width: float, height: float) -> None:
    """Draw the eyes side by side. The pictures shrink to the height that the figures leave."""
    eyes = result.verdict.eyes
    figures = [_figures(result, eye) for eye in eyes]
    rows, each = max(map(len, figures)), (width - GUTTER * (len(eyes) - 1)) / len(eyes)
    side = min((each - GAP) / 2, (height - HEADING - 2 * CAPTION - rows * ROW - RIM_HEIGHT) / 2)
    for index, eye in enumerate(eyes):
        _draw_eye(page, Column(left + index * (each + GUTTER), top, each, side, rows), result, eye, figures[index])


def _figures(result: StudyResult, eye: EyeVerdict) -> list[tuple[str, str]]:
    """Give an eye's leading figures, with its vertical CDR at earlier visits under the present one."""
    if (photograph := result.photograph_of(eye)) is None or (measures := photograph.assessment.measures) is None:
        return []
    now, first, *others = as_shown(measures.vertical_cdr), *leading_figures(photograph.assessment).items()
    trend = [
        (f"Vertical ratio, {each.day:%d %b %Y}", f"{each.cdr:.2f}, {_change(now - as_shown(each.cdr))}")
        for each in result.earlier_discs_of(eye)
    ]
    return [first, *trend, *others]


def _change(rise: float) -> str:
    return f"{'up' if rise > 0 else 'down'} {abs(rise):.2f} since then" if as_shown(rise) else "unchanged since then"


def _draw_eye(page: Page, column: Column, result: StudyResult, eye: EyeVerdict, figures: list[tuple[str, str]]) -> None:
    x, y, width, side, rows = column
    colour, photograph = GRADE_COLOURS.get(eye.grade, MUTED), result.photograph_of(eye)
    page.label(x, y, width * 0.55, wording.eye_heading(eye), 11, bold=True)
    page.label(x + width * 0.6, y, width * 0.4, wording.eye_grade(eye), 11, colour, bold=True, align=Align.R)
    y, beside = y + HEADING, x + side + GAP
    if photograph is None or photograph.close_up is None:
        page.box(x, y, width, side, WASH)
    elif nerve_head := photograph.assessment.nerve_head:
        _picture(page, x, y, side, photograph.close_up, "Disc")
        _picture(page, beside, y, side, photograph.close_up, "With outlines", nerve_head)
    else:
        _picture(page, x, y, side, photograph.close_up, "Not measured")
    if photograph is None or (plot := rim_plot(photograph.assessment)) is None:
        return
    y += side + CAPTION
    _table(page, x, y, width, figures)
    y += rows * ROW
    _rim(page, x, y + GAP, width, plot)
    y += RIM_HEIGHT
    if photograph.whole:
        _picture(page, x, y, side, photograph.whole, "Whole photograph")
    if (earlier := _most_different(result.earlier_discs_of(eye), photograph)) and earlier.close_up:
        _picture(page, beside, y, side, earlier.close_up, f"Earlier disc, {earlier.day:%d %b %Y}")


def _most_different(discs: list[EarlierDisc], photograph: PhotographResult) -> EarlierDisc | None:
    now = photograph.assessment.measures.vertical_cdr if photograph.assessment.measures else 0
    return max((each for each in discs if each.close_up), key=lambda each: abs(each.cdr - now), default=None)


def _picture(
    page: Page, x: float, y: float, side: float, jpeg: bytes, caption: str, outlines: NerveHead | None = None
) -> None:
    page.image(io.BytesIO(jpeg), x, y, side, side, alt_text=caption)
    page.label(x, y + side + 0.3, side, caption, 7, MUTED)
    if outlines:
        with page.rect_clip(x, y, side, side):
            for outline, ink in ((outlines.disc, DISC_COLOUR), (outlines.cup, CUP_COLOUR)):
                if outline:
                    page.pen(ink, 0.2)
                    page.polygon(np.add(window_of(jpeg).place(outline, side), (x, y)).tolist())


def _table(page: Page, x: float, top: float, width: float, figures: list[tuple[str, str]]) -> None:
    for index, (name, value) in enumerate(figures):
        y = top + index * ROW
        page.rule(x, y - 0.1, width)
        page.label(x, y, width * 0.46, name, 8, MUTED)
        page.label(x + width * 0.48, y, width * 0.52, value, 8, bold=name == VERTICAL_CDR)


def _rim(page: Page, x: float, y: float, width: float, plot: RimPlot) -> None:
    """Draw the rim's width around the clock over its normal range, as the study page does."""
    page.paragraphs(x, y, width, WORDS, f"Rim width. {plot.in_words}" if plot.marks else plot.in_words, 7.5)
    left, scale, bottom = x + AXIS, (width - AXIS) / 360, y + WORDS + PLOT

    def placed(points: Iterable[Point]) -> list[Point]:
        return [(left + along * scale, bottom - rim / WIDEST * PLOT) for along, rim in points]

    for mark, band in plot.bands.items():
        page.set_fill_color(*BANDS[mark])
        page.polygon(placed(band), style="F")
    page.pen(RULE, 0.1)
    for tenth in range(6):
        page.polyline(line := placed([(0, tenth / 10), (360, tenth / 10)]))
        page.label(x, line[0][1] - 1.4, AXIS - 1, f"{tenth / 10:g}", 5.5, MUTED, align=Align.R)
    page.pen(INK, 0.35)
    page.polyline(placed(plot.curve))
    for index, hour in enumerate(plot.hours):
        page.label(left + 30 * index * scale - 3, bottom + 0.3, 6, str(hour), 6, MUTED, align=Align.C)
    for sector, mark, start, end in plot.strip:
        (fill, ink), begins, length = SECTORS[mark], left + start * scale + 0.2, (end - start) * scale - 0.4
        page.box(begins, bottom + HOURS, length, STRIP, fill)
        page.label(begins, bottom + HOURS + 0.3, length, sector, 7, ink, bold=True, align=Align.C)
