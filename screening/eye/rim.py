"""Comparing the rim with healthy eyes' rims, sector by sector. The marks explain a grade, and never change it.

A width here is the rim's over the disc's diameter on the same meridian. Angles run the usual way for a rim plot:
from temporal at 0 degrees, through superior, nasal and inferior, in either eye.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from screening.eye.assessment import Assessment
from screening.eye.outline import Floats
from screening.eye.terms import Eye

PERCENTILES = (1, 5, 95)
CURVE_DEGREES = range(0, 361, 10)


class Sector(StrEnum):
    """The six sectors that HRT and OCT reports use."""

    TEMPORAL = "T"
    SUPEROTEMPORAL = "TS"
    SUPERONASAL = "NS"
    NASAL = "N"
    INFERONASAL = "NI"
    INFEROTEMPORAL = "TI"

    @property
    def label(self) -> str:
        return self.name.lower()


SPANS = dict(zip(Sector, ((-45, 45), (45, 90), (90, 135), (135, 225), (225, 270), (270, 315)), strict=True))


class Mark(StrEnum):
    OUTSIDE = "outside"
    BORDERLINE = "borderline"
    WITHIN = "within"

    @property
    def label(self) -> str:
        return "Borderline" if self is Mark.BORDERLINE else f"{self.capitalize()} normal limits"


@dataclass(frozen=True)
class NormalRange:
    """The 1st, 5th and 95th percentiles of a width among healthy eyes."""

    first: float
    fifth: float
    ninety_fifth: float

    @classmethod
    def of(cls, widths: Sequence[float]) -> Self:
        return cls(*np.percentile(widths, PERCENTILES).round(4).tolist())

    def mark(self, width: float) -> Mark:
        return Mark.WITHIN if width >= self.fifth else Mark.BORDERLINE if width >= self.first else Mark.OUTSIDE


@dataclass(frozen=True)
class RimLimits:
    """The normal range of each sector's mean width, and of the width at each of `CURVE_DEGREES`.

    `whose` describes the healthy eyes, and `model_version` names the weights that outlined them.
    """

    whose: str
    eyes: int
    model_version: str
    sectors: dict[Sector, NormalRange]
    curve: tuple[NormalRange, ...]

    @classmethod
    def fit(cls, healthy: Sequence[Floats], whose: str, model_version: str) -> Self:
        """Fit the limits to the `rim_widths` of healthy eyes."""
        means = [sector_widths(each) for each in healthy]
        sectors = {sector: NormalRange.of([each[sector] for each in means]) for sector in Sector}
        curve = tuple(NormalRange.of([each[degrees % 360] for each in healthy]) for degrees in CURVE_DEGREES)
        return cls(whose, len(healthy), model_version, sectors, curve)

    def marks(self, widths: Floats) -> dict[Sector, Mark]:
        return {sector: self.sectors[sector].mark(width) for sector, width in sector_widths(widths).items()}


def clock_angles(eye: Eye | None) -> range:
    """For each degree from 0 to 360 along a rim plot, the angle clockwise from twelve o'clock."""
    return range(90, -271, -1) if eye is Eye.LEFT else range(270, 631)


def rim_widths(assessment: Assessment) -> Floats | None:
    """Give the width at each of 360 degrees. There is none unless it is certain which side is temporal."""
    if assessment.measures is None or assessment.eye is None or assessment.eye_in_doubt:
        return None
    return assessment.measures.profile.rim_to_disc.take(clock_angles(assessment.eye)[:360], mode="wrap")


def sector_widths(widths: Floats) -> dict[Sector, float]:
    return {
        sector: float(widths.take(range(start, end + 1), mode="wrap").mean()) for sector, (start, end) in SPANS.items()
    }
