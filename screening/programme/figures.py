"""The programme's figures with their 95% intervals, and what other thresholds would do on one camera."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.eye.thresholds import ON_OFFER
from screening.store.patient_tables import Camera
from screening.store.programme_tables import AMOUNTS, ProgrammeCount, StudyCount

Z = 1.96
# With fewer, a sensitivity's interval is wider than any difference between two thresholds.
FEWEST_DISEASED, FEWEST_HEALTHY = 30, 100

Grouping = Literal["month", "site", "camera", "reader"]


@dataclass(frozen=True)
class Estimate:
    """A share or a mean over `of` cases, with its 95% interval. `count` is a share's numerator."""

    of: int
    count: int | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def share(cls, count: int, of: int) -> "Estimate":
        """Estimate a share, with Wilson's interval."""
        if not of:
            return cls(0, 0)
        middle = (count + Z**2 / 2) / (of + Z**2)
        half = Z * math.sqrt(count * (of - count) / of + Z**2 / 4) / (of + Z**2)
        return cls(of, count, count / of, max(middle - half, 0), min(middle + half, 1))

    @classmethod
    def mean(cls, total: int, squares: int, of: int, unit: float = 1) -> "Estimate":
        if of < 2:
            return cls(of, None, total / unit if of else None)
        half = Z * math.sqrt(max(squares - total**2 / of, 0) / (of - 1) / of)
        return cls(of, None, total / of / unit, max(total / of - half, 0) / unit, (total / of + half) / unit)


@dataclass(frozen=True)
class Figures:
    """How one group of studies fared."""

    patients: int
    studies: int
    ungradable: Estimate
    unusable_photographs: Estimate
    referred: Estimate
    hours_to_read: Estimate
    days_to_be_seen: Estimate
    agreed_with_machine: Estimate
    agreed_with_second_reader: Estimate
    predictive_value: Estimate

    @classmethod
    def of(cls, sums: Counter[str]) -> "Figures":
        return cls(
            patients=sums["patients"],
            studies=sums["studies"],
            ungradable=Estimate.share(sums["ungradable"], sums["studies"]),
            unusable_photographs=Estimate.share(sums["unusable_photographs"], sums["photographs"]),
            referred=Estimate.share(sums["referred"], sums["signed"]),
            hours_to_read=Estimate.mean(sums["minutes_to_read"], sums["minutes_to_read_squared"], sums["signed"], 60),
            days_to_be_seen=Estimate.mean(sums["days_to_be_seen"], sums["days_to_be_seen_squared"], sums["seen"]),
            agreed_with_machine=Estimate.share(sums["agreed"], sums["signed"]),
            agreed_with_second_reader=Estimate.share(sums["agreed_twice"], sums["read_twice"]),
            predictive_value=Estimate.share(sums["glaucoma"], sums["seen"]),
        )


@dataclass(frozen=True)
class Group:
    """The figures of one month, site, camera or reader. A camera is one site's."""

    figures: Figures
    month: date | None = None
    site: str | None = None
    camera: str | None = None
    reader: str | None = None


@dataclass(frozen=True)
class Trial:
    """What one threshold would have done, over a camera's signed studies."""

    threshold: float
    flagged: Estimate
    missed: Estimate
    false_alarms: Estimate


@dataclass(frozen=True)
class Trials:
    model_version: str
    diseased: int
    healthy: int
    enough: bool
    trials: list[Trial]


def figures(session: Session, *conditions: ColumnElement[bool]) -> tuple[Figures, dict[Grouping, list[Group]]]:
    """Give the figures over the counts that meet the conditions: in all, and by each grouping."""
    keys: dict[Grouping, tuple[str, ...]] = {
        "month": ("month",),
        "site": ("site",),
        "camera": ("site", "camera"),
        "reader": ("reader",),
    }
    sums = {by: {} if by == "site" else _sums(session, names, conditions) for by, names in keys.items()}
    for (site, _), amounts in sums["camera"].items():
        sums["site"].setdefault((site,), Counter()).update(amounts)
    groups = {
        by: [Group(Figures.of(amounts), **dict(zip(names, key, strict=True))) for key, amounts in sums[by].items()]
        for by, names in keys.items()
    }
    return Figures.of(sum(sums["site"].values(), Counter())), groups


def uncounted(session: Session) -> bool:
    """Whether studies from before the counts were kept still await housekeeping."""
    return session.connection().scalar(select(StudyCount.study_id).filter_by(pending=True).limit(1)) is not None


def try_thresholds(session: Session, camera: Camera) -> Trials:
    """Try each threshold on offer, on the camera's studies that its latest weights graded."""
    own = (StudyCount.site == camera.site, StudyCount.camera == camera.name)
    latest = session.scalar(select(func.max(StudyCount.study_id)).where(*own, StudyCount.model_version > ""))
    version = session.get_one(StudyCount, latest).model_version if latest else ""
    cases = session.execute(
        select(StudyCount.diseased, StudyCount.flagged_up_to, func.count())
        .where(*own, StudyCount.model_version == version)
        .where(StudyCount.diseased.is_not(None), StudyCount.flagged_up_to.is_not(None))
        .group_by(StudyCount.diseased, StudyCount.flagged_up_to)
    ).all()

    def flagged(diseased: bool, index: int) -> int:
        return sum(count for truth, up_to, count in cases if truth == diseased and (up_to or 0) > index)

    diseased, healthy = flagged(True, -1), flagged(False, -1)
    trials = [
        Trial(
            threshold,
            flagged=Estimate.share(flagged(True, index) + flagged(False, index), diseased + healthy),
            missed=Estimate.share(diseased - flagged(True, index), diseased),
            false_alarms=Estimate.share(flagged(False, index), healthy),
        )
        for index, threshold in enumerate(ON_OFFER)
    ]
    return Trials(version, diseased, healthy, diseased >= FEWEST_DISEASED and healthy >= FEWEST_HEALTHY, trials)


def set_threshold(session: Session, camera: Camera, threshold: float | None) -> None:
    """Give a camera its own threshold for new photographs or, with None, take it away."""
    tried = try_thresholds(session, camera)
    if threshold is not None and threshold not in ON_OFFER:
        raise ScreeningError(f"A camera's threshold is one of {', '.join(map(str, ON_OFFER))}.")
    if threshold is not None and not tried.enough:
        raise ScreeningError(
            f"Too few cases: this camera has {tried.diseased} signed studies with disease and {tried.healthy} without, "
            f"and a threshold needs {FEWEST_DISEASED} and {FEWEST_HEALTHY}."
        )
    camera.suspect_probability, camera.model_version = threshold, None if threshold is None else tried.model_version


def _sums(
    session: Session, names: tuple[str, ...], conditions: tuple[ColumnElement[bool], ...]
) -> dict[tuple[Any, ...], Counter[str]]:
    keys = [getattr(ProgrammeCount, name) for name in names]
    totals = (func.sum(getattr(ProgrammeCount, name)) for name in AMOUNTS)
    rows = session.execute(select(*keys, *totals).where(*conditions).group_by(*keys).order_by(*keys))
    sums = {
        tuple(row[: len(keys)]): Counter(dict(zip(AMOUNTS, map(int, row[len(keys) :]), strict=True))) for row in rows
    }
    return {key: amounts for key, amounts in sums.items() if amounts["studies"]}
