"""Results as a table for a terminal, a row at a time."""

import os
import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from screening.batch.assessing import Assessed
from screening.eye.grades import as_risk
from screening.eye.reasons import Code
from screening.eye.terms import LOW_CAVEAT, NOT_A_DEVICE, Grade
from screening.reports.wording import assumption

MAX_NAME_WIDTH = 48
MIN_REASONS_WIDTH = 40


class TerminalTable:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._name_width = min(max(len("File"), *(len(printable(path)) for path in paths)), MAX_NAME_WIDTH)
        self._assumptions: set[str] = set()

    @property
    def heading(self) -> str:
        return self._line("File", "Eye", "Grade", "CDR", "Risk", "Reasons")

    def row(self, assessed: Assessed) -> str:
        found = assessed.assessment
        if (probability := found.glaucoma_probability) is not None:
            self._assumptions.add(assumption(found.prevalence))
        return self._line(
            printable(assessed.path),
            (found.eye or "-") + "?" * found.eye_in_doubt,
            found.grade,
            f"{found.measures.vertical_cdr:.2f}" if found.measures else "-",
            "-" if probability is None else as_risk(probability).replace("under ", "<"),
            " ".join(map(str, found.reasons_except(Code.LOW_CAVEAT))),
        )

    def footnotes(self, grades: Counter[Grade]) -> str:
        return "\n".join(["", *sorted(self._assumptions), *[LOW_CAVEAT] * bool(grades[Grade.LOW]), NOT_A_DEVICE])

    def _line(self, name: str, eye: str, grade: str, cdr: str, risk: str, reasons: str) -> str:
        """Format one row. In a terminal the reasons wrap, and a long name gets a line of its own."""
        above = f"{name}\n" if len(name) > self._name_width and os.isatty(1) else ""
        start = f"{'' if above else name:{self._name_width}}  {eye:3}  {grade:10}  {cdr:>4}  {risk:>4}  "
        if os.isatty(1):
            width = max(shutil.get_terminal_size().columns - len(start), MIN_REASONS_WIDTH)
            reasons = f"\n{' ' * len(start)}".join(textwrap.wrap(reasons, width))
        return (above + start + reasons).rstrip()


def summary(grades: Counter[Grade], others: Sequence[Path]) -> str:
    counts = ", ".join(f"{grades[grade]} {grade}" for grade in Grade if grades[grade])
    return f"{counted(grades.total(), 'file')}: {counts}. {left_alone(others)}".rstrip()


def left_alone(others: Sequence[Path]) -> str:
    suffixes = Counter(printable(path.suffix.lower()) or "no suffix" for path in others)
    kinds = ", ".join(suffix for suffix, _ in suffixes.most_common(5))
    return f"{counted(len(others), 'other file')} left alone ({kinds})." if others else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(path: Path | str) -> str:
    """Make a file's name safe to print. It may hold a terminal's control codes, or bytes that are not text."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(path))
