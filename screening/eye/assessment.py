"""What was found in one photograph."""

from dataclasses import dataclass, field, fields
from typing import Self

from screening.eye.measures import Measures
from screening.eye.outline import NerveHead
from screening.eye.reasons import Code, Explained, Reason, because
from screening.eye.terms import Eye, Grade


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True)
class Intervals:
    """An interval for each ratio. It contains the experts' value about nine times in ten."""

    vertical_cdr: Interval
    horizontal_cdr: Interval
    cup_area_ratio: Interval


RATIOS = tuple(ratio.name for ratio in fields(Intervals))


@dataclass(frozen=True)
class Assessment(Explained):
    """A photograph's grade and reasons and, only if it was graded, its outlines, measures and risk.

    `eye` is the file's or, where it names none, the picture's. It is in doubt when the two disagree.
    `intervals` is absent for a single network and for a reader's outlines.
    `unreadable` marks a declined file that was meant as a colour fundus photograph, so its eye went unexamined.
    `corrected` marks outlines that a reader drew. `frame` counts from 1, and is the gravest of a file with several.
    `expected_error` is how far haze and the like may have moved the outlines, as a share of the disc's radius.
    `prevalence` is the share of screened eyes with glaucoma that the risk assumes. Releases before 0.3.0 stored none.
    `inverted` marks an upside-down picture. Its outlines lie on it as it is, and its measures are of the eye upright.
    """

    grade: Grade
    reasons: tuple[str, ...] = field(init=False, default=())
    reason_codes: tuple[Reason, ...] = ()
    model_version: str = ""
    eye: Eye | None = None
    eye_in_doubt: bool = False
    nerve_head: NerveHead | None = None
    measures: Measures | None = None
    intervals: Intervals | None = None
    glaucoma_probability: float | None = None
    unreadable: bool = False
    corrected: bool = False
    frame: int = 1
    expected_error: float | None = None
    prevalence: float | None = None
    inverted: bool = False

    @classmethod
    def declined(cls, cause: str, eye: Eye | None = None, *, unreadable: bool = False, model_version: str = "") -> Self:
        """Assess a file that is no colour fundus photograph or, if `unreadable`, one that cannot be decoded."""
        return cls(
            Grade.DECLINED, (because(Code.FILE_DECLINED, cause=cause),), model_version, eye, unreadable=unreadable
        )

    @property
    def rejected(self) -> bool:
        return any(reason.code is Code.REJECTED for reason in self.reason_codes)

    @property
    def meant_as_photograph(self) -> bool:
        """Whether the file was meant as a fundus photograph.

        An angiogram was not, and does not affect its study's grade.
        """
        return self.grade is not Grade.DECLINED or self.unreadable
