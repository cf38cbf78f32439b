"""The programme's figures with their 95% intervals, by query from its one row for each study."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from sqlalchemy import ColumnElement, Double, cast, func, select
from sqlalchemy.orm import Session

from screening.programme.counting import AGE_BANDS
from screening.programme.estimates import Estimate
from screening.store.quality_tables import BY_CAMERA, BY_PATIENT, BY_READER, ProgrammeStudy

Breakdown = Literal["camera", "reader", "age", "sex", "ethnic_group"]
Grouping = Literal["month", "site"] | Breakdown
Conditions = Sequence[ColumnElement[bool]]
Key = tuple[Any, ...]

INDEX_OF: dict[Breakdown, tuple[str, ...]] = {
    "camera": BY_CAMERA,
    "reader": BY_READER,
    "age": BY_PATIENT,
    "sex": BY_PATIENT,
    "ethnic_group": BY_PATIENT,
}
_row = ProgrammeStudy
_SUMS: dict[str, ColumnElement[Any]] = {
    "studies": func.count(),
    "patients": func.sum(_row.patients),
    "ungradable": func.sum(_row.ungradable),
    "photographs": func.sum(_row.photographs),
    "unusable_photographs": func.sum(_row.unusable_photographs),
    "signed": func.count(_row.minutes_to_read),
    "agreed": func.sum(_row.agreed),
    "referred": func.sum(_row.referred),
    "first_referred": func.sum(_row.first_referred),
    "minutes": func.sum(_row.minutes_to_read),
    "minutes_squared": func.sum(cast(_row.minutes_to_read, Double) * _row.minutes_to_read),
    "seen": func.count(_row.days_to_be_seen),
    "days": func.sum(_row.days_to_be_seen),
    "days_squared": func.sum(cast(_row.days_to_be_seen, Double) * _row.days_to_be_seen),
    "glaucoma": func.sum(_row.glaucoma),
    "read_twice": func.count(_row.agreed_twice),
    "agreed_twice": func.sum(_row.agreed_twice),
}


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
    def of(cls, sums: Counter[str], one_readers: bool) -> "Figures":
        """Work out the figures.

        A reader's own count the referrals that they first signed, and others the current ones.
        """
        return cls(
            patients=sums["patients"],
            studies=sums["studies"],
            ungradable=Estimate.share(sums["ungradable"], sums["studies"]),
            unusable_photographs=Estimate.share(sums["unusable_photographs"], sums["photographs"]),
            referred=Estimate.share(sums["first_referred" if one_readers else "referred"], sums["signed"]),
            hours_to_read=Estimate.mean(sums["minutes"], sums["minutes_squared"], sums["signed"], 60),
            days_to_be_seen=Estimate.mean(sums["days"], sums["days_squared"], sums["seen"]),
            agreed_with_machine=Estimate.share(sums["agreed"], sums["signed"]),
            agreed_with_second_reader=Estimate.share(sums["agreed_twice"], sums["read_twice"]),
            predictive_value=Estimate.share(sums["glaucoma"], sums["seen"]),
        )


@dataclass(frozen=True)
class Group:
    """The figures of one month, site, camera, reader or kind of patient. A camera is one site's."""

    figures: Figures
    month: date | None = None
    site: str | None = None
    camera: str | None = None
    reader: str | None = None
    age: str | None = None
    sex: str | None = None
    ethnic_group: str | None = None


def columns_of(grouping: Grouping) -> tuple[str, ...]:
    return ("site", "camera") if grouping == "camera" else (grouping,)


def in_order(keys: Mapping[Key, object]) -> list[Key]:
    """Sort groups by name, with age bands from the youngest, and what is not recorded last."""
    bands = {(band,): age for age, band in AGE_BANDS.items()}
    return sorted(keys, key=lambda key: (key == ("",), bands.get(key, 0), key))


def figures(
    session: Session, by: Breakdown, conditions: Conditions, one_readers: bool = False
) -> tuple[Figures, dict[Grouping, list[Group]]]:
    """Return the figures of the studies that meet the conditions: in all, by month and by the breakdown.

    A breakdown by camera gives the sites too. `one_readers` says that the conditions name a reader.
    """
    groupings: tuple[Grouping, ...] = ("month", "site", by) if by == "camera" else ("month", by)
    sums: dict[Grouping, dict[Key, Counter[str]]] = {grouping: defaultdict(Counter) for grouping in groupings}
    for row in _sums_by_month(session, by, conditions):
        amounts = {name: int(row[name] or 0) for name in _SUMS}
        for grouping, groups in sums.items():
            groups[tuple(row[name] for name in columns_of(grouping))].update(amounts)

    def group(grouping: Grouping, key: Key) -> Group:
        names = dict(zip(columns_of(grouping), key, strict=True))
        return Group(Figures.of(sums[grouping][key], one_readers or grouping == "reader"), **names)

    total = Figures.of(sum(sums["month"].values(), Counter()), one_readers)
    return total, {grouping: [group(grouping, key) for key in in_order(sums[grouping])] for grouping in groupings}


def uncounted(session: Session) -> bool:
    """Whether studies from before an upgrade still await housekeeping."""
    return session.connection().scalar(select(_row.study_id).where(_row.month.is_(None)).limit(1)) is not None


def _sums_by_month(session: Session, by: Breakdown, conditions: Conditions) -> Sequence[Mapping[Any, Any]]:
    """Sum the figures by month and group. Summing first in an index's order is three times as quick as sorting."""
    indexed = [getattr(_row, name) for name in INDEX_OF[by]]
    totals = (total.label(name) for name, total in _SUMS.items())
    cells = select(*indexed, *totals).where(*conditions).group_by(*indexed).subquery()
    keys = [cells.c[name] for name in ("month", *columns_of(by))]
    query = select(*keys, *(func.sum(cells.c[name]).label(name) for name in _SUMS)).group_by(*keys)
    return session.execute(query).mappings().all()
