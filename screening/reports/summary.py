"""The summary picture: a Secondary Capture for viewers that show neither SEG nor SR. It names no one."""

import textwrap
from functools import cache, lru_cache

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import uid

from screening.eye.rim import Mark, Sector
from screening.eye.study import EyeVerdict
from screening.eye.terms import NOT_A_DEVICE, Grade
from screening.reports import fonts, measures, wording
from screening.reports.pictures import CLOSE_UP_PIXELS, CUP_COLOUR, DISC_COLOUR, Colour, outlined
from screening.reports.references import sop_reference, source_image, study_uid
from screening.reports.result import StudyResult
from screening.reports.rim_plot import about_the_limits, rim_plot
from screening.reports.series import placement
from screening.settings import ResultKind

MARGIN = 24
COLUMN = CLOSE_UP_PIXELS + MARGIN
HEADLINE_TOP = 136  # Viewers write along the top of a picture.
PICTURES_TOP = HEADLINE_TOP + 114
FIGURES_TOP = PICTURES_TOP + CLOSE_UP_PIXELS + 12
LINE = 24
FIGURES = (measures.VERTICAL_CDR, measures.NARROWEST_RIM, measures.DDLS, measures.RISK)
SECTORS_TOP = FIGURES_TOP + len(FIGURES) * LINE
REASONS_TOP = SECTORS_TOP + 3 * LINE + 28
CHARACTERS_A_COLUMN = 56

BACKGROUND, PANEL, INK, MUTED = (16, 18, 22), (34, 38, 45), (240, 242, 245), (165, 172, 184)
GRADE_COLOURS = {Grade.HIGH: (255, 110, 100), Grade.SUSPECT: (255, 193, 70), Grade.LOW: (110, 215, 150)}
MARK_COLOURS = dict(zip(Mark, GRADE_COLOURS.values(), strict=True))


def summary(result: StudyResult) -> hd.sc.SCImage:
    picture = hd.sc.SCImage(
        np.asarray(draw_summary(result)),
        hd.PhotometricInterpretationValues.YBR_FULL_422,
        bits_allocated=8,
        coordinate_system=hd.CoordinateSystemNames.PATIENT,
        patient_orientation=("L", "F"),
        transfer_syntax_uid=uid.JPEGBaseline8Bit,
        study_instance_uid=study_uid(result.header),
        **placement(result.header, ResultKind.SUMMARY, result.fingerprint, result.revision),
    )
    picture.BodyPartExamined, picture.ImageLaterality = "EYE", "B"
    picture.BurnedInAnnotation = "NO"
    picture.LossyImageCompression, picture.LossyImageCompressionMethod = "01", "ISO_10918_1"
    picture.ImageComments = f"{wording.revision(result)}. {NOT_A_DEVICE}"
    picture.SourceImageSequence = [sop_reference(source_image(each)) for each in result.sources]
    # These hold the present time, and Content Date and Time say when it was made.
    del picture.DateOfSecondaryCapture, picture.TimeOfSecondaryCapture
    return picture


def draw_summary(result: StudyResult) -> Image.Image:
    verdict = result.verdict
    wrap = CHARACTERS_A_COLUMN * len(verdict.eyes)
    reasons = [line for reason in wording.reasons(result) for line in textwrap.wrap(reason, wrap)]
    graded = any(eye.grade.graded for eye in verdict.eyes)
    notes = textwrap.wrap(" ".join([*wording.assumptions(result), about_the_limits()]), wrap + 16) if graded else []
    notes_top = REASONS_TOP + len(reasons) * LINE + 16
    footer = notes_top + len(notes) * LINE
    canvas = Image.new("RGB", (MARGIN + len(verdict.eyes) * COLUMN, footer + 3 * LINE), BACKGROUND)

    headline = wording.headline(verdict.grade, result.signature, result.urgency)
    signed = f"Signed {wording.moment(result.signature.signed_at)}" if result.signature else wording.UNVERIFIED
    _write(canvas, MARGIN, HEADLINE_TOP, headline, GRADE_COLOURS.get(result.tone, INK), 28, bold=True)
    _write(canvas, MARGIN, HEADLINE_TOP + 42, f"{wording.TITLE}  ·  {wording.revision(result)}  ·  {signed}", MUTED)
    for index, eye in enumerate(verdict.eyes):
        _draw_eye(canvas, MARGIN + index * COLUMN, result, eye)
    for index, line in enumerate(reasons):
        _write(canvas, MARGIN, REASONS_TOP + index * LINE, line, INK)
    for index, line in enumerate(notes):
        _write(canvas, MARGIN, notes_top + index * LINE, line, MUTED, 14)
    _write(canvas, MARGIN, footer, f"{NOT_A_DEVICE}  Model {result.model_version}.", MUTED, 14)
    for left, name, colour in ((canvas.width - 160, "Disc", DISC_COLOUR), (canvas.width - 80, "Cup", CUP_COLOUR)):
        canvas.paste(colour, (left, footer + 9, left + 22, footer + 12))
        _write(canvas, left + 28, footer, name, MUTED, 14)
    return canvas


def _draw_eye(canvas: Image.Image, left: int, result: StudyResult, eye: EyeVerdict) -> None:
    photograph, heading = result.photograph_of(eye), f"{wording.eye_heading(eye)}: {wording.eye_grade(eye)}"
    _write(canvas, left, PICTURES_TOP - 34, heading, GRADE_COLOURS.get(eye.grade, INK), 20, bold=True)
    if photograph and photograph.close_up:
        pixels = outlined(photograph.close_up, photograph.assessment.nerve_head)
        canvas.paste(Image.fromarray(pixels), (left, PICTURES_TOP))
    else:
        canvas.paste(PANEL, (left, PICTURES_TOP, left + CLOSE_UP_PIXELS, PICTURES_TOP + CLOSE_UP_PIXELS))
    if figures := measures.figures(photograph.assessment) if photograph else {}:
        for index, name in enumerate(FIGURES):
            _write(canvas, left, FIGURES_TOP + index * LINE, name, MUTED)
            _write(canvas, left + 220, FIGURES_TOP + index * LINE, figures[name], INK, bold=True)
    if photograph and (plot := rim_plot(photograph.assessment)) and plot.marks:
        _draw_sectors(canvas, left, plot.marks)


def _draw_sectors(canvas: Image.Image, left: int, marks: dict[Sector, Mark]) -> None:
    """Draw a cell for each sector, with its mark both in colour and in words."""
    _write(canvas, left, SECTORS_TOP, "Rim against normal limits", MUTED)
    width, top = (CLOSE_UP_PIXELS + 2) // len(marks), SECTORS_TOP + LINE + 4
    for index, (sector, mark) in enumerate(marks.items()):
        x, colour = left + index * width, MARK_COLOURS[mark]
        fill, ink = (PANEL, colour) if mark is Mark.WITHIN else (colour, BACKGROUND)
        canvas.paste(fill, (x, top, x + width - 2, top + 2 * LINE - 2))
        _write(canvas, x + 5, top + 2, sector, ink, bold=True)
        _write(canvas, x + 5, top + LINE, mark.capitalize(), ink, 12)


def _write(canvas: Image.Image, x: int, y: int, line: str, colour: Colour, size: int = 16, bold: bool = False) -> None:
    for word in line.split(" "):
        stencil = _stencil(f"{word} ", size, bold)
        canvas.paste(colour, (x, y), stencil)
        x += stencil.width


@lru_cache(maxsize=4096)
def _stencil(word: str, size: int, bold: bool) -> Image.Image:
    """Draw one word, and cache it. Setting type is the summary's largest cost, and it has few different words."""
    font = _font(size, bold)
    stencil = Image.new("L", (round(font.getlength(word)), size * 3 // 2))
    ImageDraw.Draw(stencil).text((0, 0), word, 255, font)
    return stencil


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(fonts.BOLD if bold else fonts.REGULAR, size, layout_engine=ImageFont.Layout.BASIC)
