"""One A4 page that prints any script, and fits text to the room that it has. Lengths are millimetres."""

import unicodedata
from pathlib import Path

from fpdf import FPDF, Align
from fpdf.enums import MethodReturnValue

from screening.eye.terms import Grade
from screening.reports import fonts, wording
from screening.reports.pictures import Colour

INK, MUTED, RULE, WASH = (24, 28, 36), (92, 100, 114), (205, 210, 218), (244, 246, 249)
GRADE_COLOURS = {Grade.HIGH: (176, 32, 32), Grade.SUSPECT: (150, 92, 0), Grade.LOW: (22, 110, 66)}
SMALLEST_POINTS = 5.5
LEADING = 0.49
"""Millimetres from one line to the next, for each point of type."""


class Page(FPDF):
    def __init__(self) -> None:
        super().__init__(format="A4")
        self.fallbacks: list[Path] = []
        self.add_font("text", "", fonts.REGULAR)
        self.add_font("text", "B", fonts.BOLD)
        self.set_font("text")
        self.set_auto_page_break(False)
        self.alias_nb_pages("")
        self.c_margin = 0
        self.add_page()

    def label(
        self,
        x: float,
        y: float,
        width: float,
        line: str,
        points: float = 9,
        colour: Colour = INK,
        *,
        bold: bool = False,
        align: Align = Align.L,
    ) -> None:
        """Draw one line of text, in smaller type if it is too wide."""
        line = self._with_fonts(wording.printable(line))
        self.set_font(style="B" if bold else "", size=points)
        if (needed := self.get_string_width(line)) > width:
            self.set_font(style="B" if bold else "", size=points * width / needed)
        self.set_text_color(*colour)
        self.set_xy(x, y)
        self.cell(width, points * LEADING, line, align=align)

    def paragraphs(
        self, x: float, y: float, width: float, height: float, body: str, points: float = 9, colour: Colour = INK
    ) -> float:
        """Draw wrapped text, and return where it ends. Text that is too long is made smaller and, if need be, cut."""
        body = self._with_fonts(wording.printable(body, "\n"))
        while len(lines := self._wrapped(body, width, points)) * points * LEADING > height and points > SMALLEST_POINTS:
            points = max(points - 0.75, SMALLEST_POINTS)
        if len(lines) > (room := int(height / (points * LEADING))):
            body = "\n".join([*lines[: room - 1], "…"])
        self.set_text_color(*colour)
        self.set_xy(x, y)
        self.multi_cell(width, points * LEADING, body, align=Align.L)
        return self.y

    def lines(self, body: str, width: float, points: float) -> list[str]:
        """Break text into the lines that it takes at this width."""
        return self._wrapped(self._with_fonts(wording.printable(body, "\n")), width, points)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.set_fill_color(*colour)
        self.rect(x, y, width, height, "F")

    def rule(self, x: float, y: float, width: float) -> None:
        self.pen(RULE, 0.15)
        self.line(x, y, x + width, y)

    def pen(self, colour: Colour, width: float) -> None:
        self.set_draw_color(*colour)
        self.set_line_width(width)

    def as_much_as_fits(self, x: float, y: float, width: float, height: float, body: str, points: float = 9) -> str:
        """Draw wrapped text at its full size, and return what is left for the next page."""
        lines = self.lines(body, width, points)
        room = int(height / (points * LEADING))
        self.paragraphs(x, y, width, height, body if len(lines) <= room else "\n".join(lines[:room]), points)
        return "\n".join(lines[room:]).strip()

    def _wrapped(self, body: str, width: float, points: float) -> list[str]:
        self.set_font(style="", size=points)
        lines = self.multi_cell(width, text=body, align=Align.L, dry_run=True, output=MethodReturnValue.LINES)
        assert isinstance(lines, list)
        return lines

    def _with_fonts(self, line: str) -> str:
        """Load the fonts that the text needs, and mark any character that none of them has."""
        line = unicodedata.normalize("NFC", line)
        needed = {character: fonts.font_for(character) for character in set(line) if not character.isascii()}
        others = set(needed.values()) - {None, fonts.REGULAR}
        for font in sorted(font for font in others if font and font not in self.fallbacks):
            self.add_font(font.stem, "", font)
            self.fallbacks.append(font)
            self.set_fallback_fonts([each.stem for each in sorted(self.fallbacks)], exact_match=False)
        self.set_text_shaping(bool(others))
        return line.translate({ord(character): "\ufffd" for character, font in needed.items() if font is None})
