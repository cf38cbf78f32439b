"""A revision as the list of observations that a health record files, by HL7 or by FHIR."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from screening.eye.assessment import Assessment
from screening.eye.study import StudyVerdict
from screening.eye.terms import Action, Grade, Urgency
from screening.reports import codes
from screening.reports.codes import Concept
from screening.reports.quantities import Quantity, quantities

UNKNOWN_EYE = "U"


@dataclass(frozen=True)
class Observation:
    """One grade, choice or number. `eye` is R, L or U, or empty for the whole study."""

    concept: Concept
    value: Grade | Concept | Quantity
    eye: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """The key by which a health record matches it from one revision to the next."""
        return self.concept.value, self.eye


def observations(
    verdict: StudyVerdict, assessments: Sequence[Assessment], action: Action | None, urgency: Urgency | None
) -> Iterator[Observation]:
    """List a revision's observations. The verdict's indexes point into `assessments`."""
    yield Observation(codes.STUDY_GRADE, verdict.grade)
    if action:
        yield Observation(codes.ACTION, codes.ACTIONS[action])
    if urgency:
        yield Observation(codes.URGENCY, codes.URGENCIES[urgency])
    for eye in verdict.eyes:
        grade = codes.NOT_PHOTOGRAPHED if eye.index is None else eye.grade
        yield Observation(codes.EYE_GRADE, grade, eye.eye or UNKNOWN_EYE)
        for quantity in () if eye.index is None else quantities(assessments[eye.index]):
            yield Observation(quantity.concept, quantity, eye.eye or UNKNOWN_EYE)
    for reason in verdict.reason_codes:
        if "pressure" in reason.values:
            pressure = Quantity(codes.PRESSURE, float(reason.values["pressure"]), codes.MILLIMETRES_OF_MERCURY)
            yield Observation(codes.PRESSURE, pressure, str(reason.eye))
    if verdict.asymmetry is not None:
        yield Observation(codes.ASYMMETRY, Quantity(codes.ASYMMETRY, verdict.asymmetry))


def outdated(earlier: Iterable[Observation], current: Iterable[Observation] = ()) -> list[Observation]:
    """List the earlier observations that no current one replaces.

    A health record keeps them unless it is told not to.
    """
    replaced = {each.key for each in current}
    return list({each.key: each for each in earlier if each.key not in replaced}.values())
