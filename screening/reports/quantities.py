"""An eye's measures as coded numbers, for the SR and the HL7 message."""

from collections.abc import Iterator
from dataclasses import dataclass

from highdicom.sr import CodedConcept

from screening.eye.assessment import Assessment, Interval
from screening.eye.measures import Sizes
from screening.reports import codes


@dataclass(frozen=True)
class Quantity:
    """`scale` says where millimetres came from."""

    concept: CodedConcept
    value: float
    unit: CodedConcept = codes.RATIO
    interval: Interval | None = None
    scale: CodedConcept | None = None


def quantities(assessment: Assessment) -> Iterator[Quantity]:
    """Nothing for a photograph that was not graded, and nothing that is withheld."""
    measures, intervals = assessment.measures, assessment.intervals
    if measures is None:
        return
    for concept, name in (
        (codes.VERTICAL_CDR, "vertical_cdr"),
        (codes.HORIZONTAL_CDR, "horizontal_cdr"),
        (codes.AREA_RATIO, "cup_area_ratio"),
    ):
        yield Quantity(concept, getattr(measures, name), interval=getattr(intervals, name, None))
    yield Quantity(codes.RIM_AREA_RATIO, measures.rim_area_ratio)
    yield Quantity(codes.NARROWEST_RIM, measures.narrowest_rim)
    yield Quantity(codes.NARROWEST_HOUR, measures.narrowest_clock_hour, codes.NO_UNITS)
    yield Quantity(codes.DDLS, measures.ddls, codes.NO_UNITS)
    for concepts, quadrants in ((codes.RIM_WIDTH_IN, measures.rim_width), (codes.RIM_AREA_IN, measures.rim_area)):
        for name, concept in concepts.items():
            if (value := getattr(quadrants, name)) is not None:
                yield Quantity(concept, value)
    if measures.sizes:
        yield from _sizes(measures.sizes)
    if assessment.glaucoma_probability is not None:
        yield Quantity(codes.PROBABILITY, assessment.glaucoma_probability, codes.NO_UNITS)


def decimal(value: float) -> float:
    """Short enough for a decimal string (PS3.5 6.2), and as fine as any measure."""
    return round(float(value), 4)


def _sizes(sizes: Sizes) -> Iterator[Quantity]:
    scale = codes.CALIBRATED_SCALE if sizes.calibrated else codes.NOMINAL_SCALE
    yield Quantity(codes.DISC_DIAMETER, sizes.disc_diameter, codes.MILLIMETRE, scale=scale)
    yield Quantity(codes.DISC_AREA, sizes.disc_area, codes.SQUARE_MILLIMETRE, scale=scale)
    yield Quantity(codes.CUP_AREA, sizes.cup_area, codes.SQUARE_MILLIMETRE, scale=scale)
    yield Quantity(codes.RIM_AREA, sizes.rim_area, codes.SQUARE_MILLIMETRE, scale=scale)
