"""The grade of one photograph, with its reasons."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from screening.eye.reasons import Code, Explained, Reason, because
from screening.eye.terms import Floors, Grade, Thresholds

if TYPE_CHECKING:
    from screening.eye.measures import Measures

Criterion = tuple[Grade, Reason]
"""A criterion that a photograph or a study meets: the least grade that it calls for, and the reason."""


@dataclass(frozen=True)
class Verdict(Explained):
    grade: Grade
    reasons: tuple[str, ...] = field(init=False, default=())
    reason_codes: tuple[Reason, ...] = ()


def as_risk(probability: float) -> str:
    """Write a probability for people. An estimate is never certain, so it never reads 0% or 100%."""
    return "under 1%" if probability < 0.005 else f"{min(probability, 0.99):.0%}"


def as_shown(ratio: float) -> float:
    """Round a ratio as every page and report prints it. The rules use this figure, so they agree with what is shown."""
    return round(float(ratio), 2)


def grade_photograph(
    measures: "Measures", probability: float, thresholds: Thresholds, floors: Floors, myopic: bool = False
) -> Verdict:
    """Grade by the risk. The measures can only raise that grade, and an eye with pathological myopia is never low."""
    myopia = [(Grade.SUSPECT, because(Code.MYOPIC))] if myopic else []
    return judge([*myopia, *_risk_criteria(probability, thresholds)], measures, floors)


def judge(criteria: Iterable[Criterion], measures: "Measures", floors: Floors) -> Verdict:
    """Grade by these criteria and those that the measures meet. The gravest reason comes first."""
    raising = sorted([*criteria, *_measure_criteria(measures, floors)], key=lambda criterion: criterion[0].rank)
    notches = [because(Code.NOTCH, sector=notch.sector, clock_hour=notch.clock_hour) for notch in measures.notches]
    if raising:
        return Verdict(raising[0][0], (*(reason for _, reason in raising), *notches))
    normal = because(Code.NO_CUPPING, cdr=as_shown(measures.vertical_cdr))
    return Verdict(Grade.LOW, (normal, *notches, because(Code.LOW_CAVEAT)))


def _risk_criteria(probability: float, thresholds: Thresholds) -> Iterator[Criterion]:
    if probability >= thresholds.high_probability:
        yield Grade.HIGH, because(Code.RISK_HIGH, risk=as_risk(probability))
    elif not probability < thresholds.suspect_probability:  # Written so that NaN is never low.
        yield Grade.SUSPECT, because(Code.RISK_RAISED, risk=as_risk(probability))


def _measure_criteria(measures: "Measures", floors: Floors) -> Iterator[Criterion]:
    cdr, rim = as_shown(measures.vertical_cdr), as_shown(measures.polar_rim)
    if cdr >= floors.high_cdr:
        yield Grade.HIGH, because(Code.CDR_HIGH, cdr=cdr, floor=floors.high_cdr)
    elif cdr > floors.suspect_cdr:
        yield Grade.SUSPECT, because(Code.CDR_RAISED, cdr=cdr, floor=floors.suspect_cdr)
    if rim == 0:
        yield Grade.HIGH, because(Code.NO_RIM, pole=measures.thinner_pole)
    elif rim <= floors.polar_rim:
        yield Grade.SUSPECT, because(Code.THIN_RIM, pole=measures.thinner_pole, rim=rim)
