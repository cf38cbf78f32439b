"""The clinic's small vocabulary. It imports nothing heavy, so settings and tables can use it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, get_args

NOT_A_DEVICE = "An aid to screening, not a cleared medical device."
LOW_CAVEAT = "Low risk does not exclude glaucoma. Pressure, visual fields and other eye disease were not assessed."


class Eye(StrEnum):
    RIGHT = "R"
    LEFT = "L"

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def other(self) -> "Eye":
        return Eye.LEFT if self is Eye.RIGHT else Eye.RIGHT


class Grade(StrEnum):
    """In the worklist's order."""

    HIGH = "high"
    SUSPECT = "suspect"
    UNGRADABLE = "ungradable"
    LOW = "low"
    DECLINED = "declined"

    @property
    def rank(self) -> int:
        """0 is the most urgent."""
        return list(Grade).index(self)

    @property
    def graded(self) -> bool:
        """Whether the nerve head could be judged."""
        return self in (Grade.HIGH, Grade.SUSPECT, Grade.LOW)

    @property
    def flagged(self) -> bool:
        """Whether it says that the patient may have glaucoma."""
        return self in (Grade.HIGH, Grade.SUSPECT)

    @property
    def label(self) -> str:
        return f"{self.capitalize()} risk" if self in (Grade.HIGH, Grade.LOW) else self.capitalize()

    @property
    def meaning(self) -> str:
        return {
            Grade.HIGH: "Refer",
            Grade.SUSPECT: "A clinician should look",
            Grade.UNGRADABLE: "Retake, or examine in person",
            Grade.LOW: "No glaucomatous cupping found",
            Grade.DECLINED: "Not a readable colour fundus photograph",
        }[self]


ReadersGrade = Literal["high", "suspect", "ungradable", "low"]
"""The grades that a reader may give, as a type for requests and settings."""
READERS_GRADES = tuple(Grade(each) for each in get_args(ReadersGrade))


class Action(StrEnum):
    """What a reader asks the front desk to arrange."""

    REFER = "refer"
    RETAKE = "retake"
    RESCREEN = "rescreen"
    HOSPITAL_CARE = "hospital-care"  # The hospital follows the patient already, so nothing is arranged.

    @property
    def noun(self) -> str:
        return "referral" if self is Action.REFER else self.replace("-", " ")

    @property
    def label(self) -> str:
        return "Stay under hospital care" if self is Action.HOSPITAL_CARE else self.capitalize()


class Urgency(StrEnum):
    """How soon a patient should be seen."""

    EMERGENCY = "emergency"
    URGENT = "urgent"
    ROUTINE = "routine"

    @property
    def rank(self) -> int:
        """0 is the most urgent."""
        return list(Urgency).index(self)


class WithdrawalCause(StrEnum):
    """Why results were taken back."""

    WRONG_PATIENT = "wrong patient"
    CORRECTED = "corrected"  # the patient's details were corrected
    REJECTED = "rejected"  # a reader rejected the photograph that they were measured from
    WRONG_EYE = "wrong eye"  # a photograph turned out to show the other eye
    NOTHING_LEFT = "nothing left"  # the study turned out to have neither a fundus photograph nor an examination


@dataclass(frozen=True)
class Spacing:
    """Millimetres from one pixel to the next. Nominal unless the site has calibrated the camera."""

    x: float
    y: float
    calibrated: bool = False


@dataclass(frozen=True)
class Floors:
    """The rule thresholds of the `floors` setting. A measure that passes one raises the grade, whatever the risk."""

    high_cdr: float = 0.8
    suspect_cdr: float = 0.6
    polar_rim: float = 0.1
    asymmetry: float = 0.2
    cdr_rise: float = 0.12


@dataclass(frozen=True)
class Thresholds:
    """The thresholds on the networks' own outputs. They are fitted together with the weights."""

    suspect_probability: float
    high_probability: float
    disagreement: float
