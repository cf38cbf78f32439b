"""What a photograph cannot show or the networks do not look for: pressure, fields, family and other disease."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ClassVar

from screening.errors import ScreeningError
from screening.eye.grades import Criterion
from screening.eye.reasons import Code, Reason, because
from screening.eye.terms import Eye, Grade

RAISED_PRESSURE = 24
"""mmHg. From here NICE NG81 (1.1.4) refers, but never on air-puff tonometry alone (1.1.2)."""
URGENT_PRESSURE, EMERGENCY_PRESSURE = 30, 40
"""mmHg. The College of Optometrists (C205) asks for 40 or more, however it was measured, to be seen within a day."""
HIGHEST_PRESSURE = 90
# These types are request bodies too, where a misspelt key must not pass for something that was not examined.
NO_OTHER_KEYS = {"extra": "forbid"}


class Tonometry(StrEnum):
    APPLANATION = "applanation"
    AIR_PUFF = "air-puff"
    REBOUND = "rebound"


class OtherFinding(StrEnum):
    DISC_HAEMORRHAGE = "disc-haemorrhage"
    NERVE_FIBRE_DEFECT = "nerve-fibre-defect"
    DIABETIC_RETINOPATHY = "diabetic-retinopathy"
    MACULAR_DISEASE = "macular-disease"
    CATARACT = "cataract"
    OTHER = "other"

    @property
    def label(self) -> str:
        return "another finding" if self is OtherFinding.OTHER else self.replace("-", " ")

    @property
    def suggests_glaucoma(self) -> bool:
        return self in (OtherFinding.DISC_HAEMORRHAGE, OtherFinding.NERVE_FIBRE_DEFECT)


@dataclass(frozen=True)
class EyeExamination:
    """What is known of one eye. None means that it was not examined. `pressure` is in mmHg."""

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    pressure: float | None = None
    tonometry: Tonometry | None = None
    field_defect: bool | None = None
    other_findings: tuple[OtherFinding, ...] = ()

    def __post_init__(self) -> None:
        if self.pressure is not None and not 1 <= self.pressure <= HIGHEST_PRESSURE:
            raise ScreeningError(f"A pressure is from 1 to {HIGHEST_PRESSURE} mmHg.")
        if self.pressure is not None and self.tonometry is None:
            raise ScreeningError("Say how the pressure was measured.")
        object.__setattr__(self, "tonometry", self.tonometry if self.pressure else None)
        object.__setattr__(self, "other_findings", tuple(each for each in OtherFinding if each in self.other_findings))


@dataclass(frozen=True)
class Examination:
    """What the photographer or a reader recorded at a visit."""

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    right: EyeExamination = field(default_factory=EyeExamination)
    left: EyeExamination = field(default_factory=EyeExamination)
    family_history: bool | None = None

    @property
    def eyes(self) -> dict[Eye, EyeExamination]:
        return {Eye.RIGHT: self.right, Eye.LEFT: self.left}

    def with_findings_of(self, other: "Examination") -> "Examination":
        """Return this examination with the `other_findings` of another. Only a reader may change those."""
        right = replace(self.right, other_findings=other.right.other_findings)
        return replace(self, right=right, left=replace(self.left, other_findings=other.left.other_findings))

    def criteria(self) -> Iterator[Criterion]:
        """List a criterion for each thing that was recorded. A possible sign of glaucoma makes the study suspect."""
        for eye, found in self.eyes.items():
            yield from ((grade, replace(reason, eye=eye.value)) for grade, reason in _eye_criteria(found))
        if self.family_history is not None:
            yield Grade.LOW, because(Code.FAMILY_HISTORY if self.family_history else Code.NO_FAMILY_HISTORY)

    def repeats_raised_pressures(self, earlier: "Examination") -> bool:
        """Whether it has a pressure for every eye whose pressure was raised at an earlier visit."""
        raised = (eye for eye, found in earlier.eyes.items() if (found.pressure or 0) >= RAISED_PRESSURE)
        return all(self.eyes[eye].pressure for eye in raised)

    def caveat(self) -> Reason:
        """Say that low risk does not exclude glaucoma, and what was not assessed."""
        assessed = {
            "pressure": any(each.pressure for each in self.eyes.values()),
            "visual fields": any(each.field_defect is not None for each in self.eyes.values()),
            "other eye disease": any(each.other_findings for each in self.eyes.values()),
        }
        if not any(assessed.values()):
            return because(Code.LOW_CAVEAT)
        left_out = " and ".join(name for name, done in assessed.items() if not done)
        return because(Code.PARTLY_ASSESSED, left_out=left_out) if left_out else because(Code.FULLY_ASSESSED)


def _eye_criteria(found: EyeExamination) -> Iterator[Criterion]:
    if found.pressure and found.pressure < RAISED_PRESSURE:
        yield Grade.LOW, because(Code.PRESSURE, pressure=found.pressure, tonometry=str(found.tonometry))
    elif found.pressure:
        to_repeat = found.tonometry is Tonometry.AIR_PUFF and found.pressure < EMERGENCY_PRESSURE
        code = Code.AIR_PUFF_RAISED if to_repeat else Code.PRESSURE_RAISED
        floor = max(each for each in (RAISED_PRESSURE, URGENT_PRESSURE, EMERGENCY_PRESSURE) if each <= found.pressure)
        yield Grade.SUSPECT, because(code, pressure=found.pressure, tonometry=str(found.tonometry), floor=floor)
    if found.field_defect is not None:
        yield (
            (Grade.SUSPECT, because(Code.FIELD_DEFECT)) if found.field_defect else (Grade.LOW, because(Code.FULL_FIELD))
        )
    for each in found.other_findings:
        grade, code = (
            (Grade.SUSPECT, Code.GLAUCOMATOUS_SIGN) if each.suggests_glaucoma else (Grade.LOW, Code.OTHER_FINDING)
        )
        yield grade, because(code, finding=each.label)
