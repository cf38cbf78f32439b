"""The clinic's small vocabulary. It imports nothing heavy, so settings and tables can use it."""

from dataclasses import dataclass
from enum import StrEnum


class Eye(StrEnum):
    RIGHT = "R"
    LEFT = "L"


class Grade(StrEnum):
    """In the worklist's order."""

    HIGH = "high"
    SUSPECT = "suspect"
    UNGRADABLE = "ungradable"
    LOW = "low"
    DECLINED = "declined"


@dataclass(frozen=True)
class Spacing:
    """Millimetres from one pixel to the next. Nominal unless the site has calibrated the camera."""

    x: float
    y: float
    calibrated: bool = False


@dataclass(frozen=True)
class Floors:
    """Measures that raise a grade whatever the risk."""

    high_cdr: float = 0.8
    suspect_cdr: float = 0.6
    polar_rim: float = 0.1
    asymmetry: float = 0.2


@dataclass(frozen=True)
class Thresholds:
    """Where the networks' own figures raise a grade. They are fitted with the weights."""

    suspect_probability: float
    high_probability: float
    disagreement: float
