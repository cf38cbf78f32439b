"""The coefficients that turn the networks' evidence into a risk and intervals. `screening calibrate` fits them."""

import math
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from screening.analysis.examination import Evidence
from screening.errors import ScreeningError
from screening.eye.assessment import RATIOS, Interval, Intervals
from screening.eye.measures import Measures
from screening.eye.terms import Thresholds
from screening.models.weights import CALIBRATION, find


def risk_terms(evidence: Evidence, measures: Measures) -> tuple[float, ...]:
    return 1, evidence.glaucoma, measures.vertical_cdr, -measures.polar_rim


def uncertainty_terms(evidence: Evidence, measures: Measures) -> tuple[float, ...]:
    """Return the terms that widen an interval. A calibration from release 0.1.0 weighs only the first four."""
    return 1, evidence.disagreement, *evidence.softness, evidence.error, measures.vertical_cdr


@dataclass(frozen=True)
class Calibration:
    """`risk` holds the coefficients of `risk_terms`, which give the logit of glaucoma at `prevalence`.

    `margins` holds the coefficients of `uncertainty_terms` for each ratio, which give half of its interval's width.
    """

    prevalence: float
    risk: tuple[float, ...]
    thresholds: Thresholds
    margins: dict[str, tuple[float, ...]]

    def probability(self, evidence: Evidence, measures: Measures) -> float:
        logit = float(np.dot(self.risk, risk_terms(evidence, measures)))
        return round(0.5 + 0.5 * math.tanh(logit / 2), 5)

    def intervals(self, evidence: Evidence, measures: Measures) -> Intervals:
        def around(ratio: str) -> Interval:
            value, weights = getattr(measures, ratio), self.margins[ratio]
            margin = float(np.dot(weights, uncertainty_terms(evidence, measures)[: len(weights)]))
            return Interval(round(max(value - margin, 0), 3), round(min(value + margin, 1), 3))

        return Intervals(*map(around, RATIOS))


def read_calibration(folder: Path | None) -> Calibration:
    path = find(folder, CALIBRATION)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Calibration)
    except msgspec.DecodeError as error:
        raise ScreeningError(f"{path} is damaged: {error}. Run `screening calibrate` again.") from error
