"""What the study page and the reports show of an eye's rim beside the normal limits that ship with the service."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from screening.eye.assessment import Assessment
from screening.eye.outline import Point
from screening.eye.rim import CURVE_DEGREES, SPANS, Mark, RimLimits, Sector, clock_angles, rim_widths

LIMITS_FILE = Path(__file__).with_name("rim_limits.json")
WIDEST = 0.5
"""The top of the plot: the rim of a disc with no cup."""


@dataclass(frozen=True)
class RimPlot:
    """Points are degrees along the plot, and the rim's width over the disc's diameter.

    `hours` are the clock hours at each 30 degrees, and `bands` the polygon of each mark's range. There are no bands or
    marks when the eye is unknown or in doubt.
    """

    curve: list[Point]
    hours: list[int]
    bands: dict[Mark, list[Point]]
    marks: dict[Sector, Mark]

    @property
    def strip(self) -> list[tuple[Sector, Mark, int, int]]:
        """Each sector with its mark, start and end along the plot. The temporal one is split between the two ends."""
        spans = [*SPANS.items(), (Sector.TEMPORAL, (315, 360))] if self.marks else []
        return [(sector, self.marks[sector], max(start, 0), end) for sector, (start, end) in spans]

    @property
    def in_words(self) -> str:
        """The marks, for a reader who cannot rely on their colours."""
        if not self.marks:
            return "The rim is not compared with healthy eyes, as it is not certain which eye this is."
        sentences = []
        for mark in (Mark.OUTSIDE, Mark.BORDERLINE):
            if sectors := [sector.label for sector, given in self.marks.items() if given is mark]:
                where = "every sector" if len(sectors) == len(Sector) else ", ".join(sectors)
                sentences.append(f"{mark.label}: {where}.")
        return " ".join(sentences) or "Within normal limits in every sector."


@cache
def limits() -> RimLimits:
    return msgspec.json.decode(LIMITS_FILE.read_bytes(), type=RimLimits)


def about_the_limits() -> str:
    return (
        f"Normal limits are from {limits().eyes:,} {limits().whose}. A borderline rim is thinner than 95% of theirs, "
        "and one outside the limits thinner than 99%. Many eyes with glaucoma are within the limits, and the marks "
        "never change a grade."
    )


def rim_plot(assessment: Assessment) -> RimPlot | None:
    """Give the plot of a photograph that was measured."""
    if assessment.measures is None:
        return None
    widths, rim = rim_widths(assessment), assessment.measures.profile.rim_to_disc
    angles = clock_angles(None if widths is None else assessment.eye)
    return RimPlot(
        curve=[(along, min(float(rim[angles[along] % 360]), WIDEST)) for along in range(0, 361, 3)],
        hours=[degrees // 30 % 12 or 12 for degrees in angles[::30]],
        bands={} if widths is None else _bands(),
        marks={} if widths is None else limits().marks(widths),
    )


def _bands() -> dict[Mark, list[Point]]:
    edges = zip(*((0, each.first, each.fifth, each.ninety_fifth) for each in limits().curve), strict=True)
    lines: list[list[Point]] = [list(zip(CURVE_DEGREES, edge, strict=True)) for edge in edges]
    return {mark: lower + upper[::-1] for mark, lower, upper in zip(Mark, lines, lines[1:], strict=False)}
