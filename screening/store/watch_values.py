"""The values that watching the cameras stores as JSON."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

Against = Literal["past", "others"]


@dataclass(frozen=True)
class CameraObservation:
    """What the machine found in one photograph, as far as it says how the camera is doing.

    `refusal` is the code of the reason why it was not graded. `haze` is the outlines' expected error, and `disc` the
    disc's height as a share of the picture's. The last three are its `Appearance`.
    """

    width: int | None = None
    refusal: str | None = None
    flagged: bool | None = None
    cdr: float | None = None
    risk: float | None = None
    haze: float | None = None
    disc: float | None = None
    brightness: float | None = None
    contrast: float | None = None
    pallor: float | None = None


@dataclass(frozen=True)
class Alert:
    """A signal on which a camera differs from its own past, or from the other cameras.

    `since` is the number of the first study that was found to differ. `text` says what differs and what to check.
    """

    signal: str
    against: Against
    since: int
    text: str


@dataclass(frozen=True)
class WeekPoint:
    """One week of a control chart, which begins on `monday`. `low` and `high` are its control limits."""

    monday: date
    studies: int
    value: float
    low: float
    high: float

    @property
    def outside(self) -> bool:
        return not self.low <= self.value <= self.high


@dataclass(frozen=True)
class ControlChart:
    centre: float
    weeks: tuple[WeekPoint, ...]
