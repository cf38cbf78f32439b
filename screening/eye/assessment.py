"""What was found in one photograph."""

from dataclasses import dataclass, fields

from screening.eye.measures import Measures
from screening.eye.outline import NerveHead
from screening.eye.terms import Eye, Grade


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True)
class Intervals:
    """Each covers the experts' value about nine times in ten."""

    vertical_cdr: Interval
    horizontal_cdr: Interval
    cup_area_ratio: Interval


RATIOS = tuple(ratio.name for ratio in fields(Intervals))


@dataclass(frozen=True)
class Assessment:
    """Outlines, measures and probability are there only when the photograph was graded.

    `eye` is the file's or, where it names none, the picture's. It is in doubt when the two disagree.
    `intervals` is absent for a single network and for a reader's outlines.
    `unreadable` marks a declined file that was meant as a colour fundus photograph, so its eye went unexamined.
    `corrected` marks outlines that a reader drew.
    """

    grade: Grade
    reasons: tuple[str, ...]
    model_version: str
    eye: Eye | None = None
    eye_in_doubt: bool = False
    nerve_head: NerveHead | None = None
    measures: Measures | None = None
    intervals: Intervals | None = None
    glaucoma_probability: float | None = None
    unreadable: bool = False
    corrected: bool = False

    @property
    def meant_as_photograph(self) -> bool:
        """False for an angiogram, say, which has no bearing on its study's grade."""
        return self.grade is not Grade.DECLINED or self.unreadable
