"""An eye's measures as coded numbers, for the SR, HL7 and FHIR."""

from collections.abc import Iterator
from dataclasses import dataclass

from screening.eye.assessment import Assessment, Interval
from screening.reports import codes
from screening.reports.codes import Concept
from screening.reports.measures import MEASURES, MILLIMETRE, SQUARE_MILLIMETRE


@dataclass(frozen=True)
class Quantity:
    """A number with its concept and unit. `scale` says where millimetres came from."""

    concept: Concept
    value: float
    unit: Concept = codes.RATIO
    interval: Interval | None = None
    scale: Concept | None = None


def quantities(assessment: Assessment) -> Iterator[Quantity]:
    """Give a photograph's measures: none if it was not graded, and none that is withheld."""
    if (measures := assessment.measures) is None:
        return
    scale = codes.CALIBRATED_SCALE if measures.sizes and measures.sizes.calibrated else codes.NOMINAL_SCALE
    for measure in MEASURES:
        if measure.code and (value := measure.of(assessment)) is not None:
            scaled = measure.unit in (MILLIMETRE, SQUARE_MILLIMETRE)
            concept, unit = codes.MEASURES[measure.name], codes.UNITS[measure.unit]
            yield Quantity(concept, value, unit, measure.interval(assessment), scale if scaled else None)


def decimal(value: float) -> float:
    """Round a value to fit a decimal string (PS3.5 6.2). That is as fine as any measure."""
    return round(float(value), 4)
