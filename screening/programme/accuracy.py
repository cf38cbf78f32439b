"""The service's sensitivity and specificity on a programme's own patients, weighted for who was checked.

Nearly every flagged patient is read, but only a sample of the cleared ones is read masked. So each patient of the
sample stands for the cleared patients of their site whom no one checked.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import and_, func, select
from sqlalchemy.orm import Session

from screening.programme.estimates import Estimate
from screening.programme.figures import Breakdown, Conditions, Key, columns_of, in_order
from screening.store.quality_tables import FOR_ACCURACY, ProgrammeStudy, Stratum

# With fewer, an interval covers most of what is possible, and a sample with no miss in it says little.
FEWEST_DISEASED, FEWEST_SAMPLED = 30, 100
DRAWS = 2000

Patients = Mapping[tuple[str, Stratum, bool | None], int]
"""How many patients there are of each site and stratum, with the disease, without it, or not yet known."""


@dataclass(frozen=True)
class Accuracy:
    """The counts of graded patients and, if there are `enough`, what they imply.

    `misses_in_sample` and `misses_found_otherwise` were really found. `missed` estimates how many there are in all.
    """

    patients: int
    flagged: int
    diseased: int
    sampled: int
    misses_in_sample: int
    misses_found_otherwise: int
    enough: bool
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    missed: Estimate | None = None


def accuracy(session: Session, by: Breakdown, conditions: Conditions) -> tuple[Accuracy, dict[Key, Accuracy]]:
    """Return the estimates over the patients who meet the conditions: in all, and for each group."""
    indexed = [getattr(ProgrammeStudy, name) for name in dict.fromkeys((*FOR_ACCURACY, by))]
    # Studies are first counted in the order of an index. IS TRUE keeps SQLite off those that begin with the month.
    kept = and_(*conditions, ProgrammeStudy.stratum.is_not(None)).is_(True)
    cells = select(*indexed, func.count().label("patients")).where(kept).group_by(*indexed).subquery().c
    names, cell = [cells[name] for name in columns_of(by)], (cells.site, cells.stratum, cells.diseased)
    counts = select(*cell, func.sum(cells.patients), *names)
    groups: dict[Key, Counter[Any]] = defaultdict(Counter)
    for site, stratum, diseased, count, *key in session.execute(counts.group_by(*dict.fromkeys([*names, *cell]))):
        groups[tuple(key)][site, stratum, diseased] = int(count)
    return estimate(sum(groups.values(), Counter())), {key: estimate(groups[key]) for key in in_order(groups)}


def estimate(patients: Patients) -> Accuracy:
    """Estimate the accuracy. The intervals come from seeded draws of each share and size, under Jeffreys' priors."""
    counts: Counter[tuple[Stratum, bool | None]] = Counter()
    for (_, stratum, status), count in patients.items():
        counts[stratum, status] += count
    size = {stratum: sum(counts[stratum, each] for each in (True, False, None)) for stratum in Stratum}
    caught, false_alarms = counts[Stratum.FLAGGED, True], counts[Stratum.FLAGGED, False]
    in_sample, otherwise = counts[Stratum.SAMPLED, True], counts[Stratum.FOUND, True]
    total, diseased, sampled = sum(size.values()), caught + in_sample + otherwise, size[Stratum.SAMPLED]
    seen = total, size[Stratum.FLAGGED], diseased, sampled, in_sample, otherwise
    if diseased < FEWEST_DISEASED or sampled < FEWEST_SAMPLED or not caught + false_alarms:
        return Accuracy(*seen, enough=False)

    rng = np.random.default_rng(0)

    def share(value: float, of: float) -> Any:
        """Return the share that was observed, followed by random draws of what it might be."""
        return np.append(value, rng.beta(value * of + 0.5, (1 - value) * of + 0.5, DRAWS))

    def number(count: int) -> Any:
        return np.append(count, rng.gamma(count, size=DRAWS))

    flagged, cleared = number(size[Stratum.FLAGGED]), number(sampled + size[Stratum.UNCHECKED])
    rightly = share(caught / (caught + false_alarms), caught + false_alarms)
    wrongly = share(*_missed_share(patients))
    missed = cleared * wrongly + number(otherwise)
    rightly_cleared = cleared * (1 - wrongly) + number(counts[Stratum.FOUND, False])
    sensitivity = flagged * rightly / (flagged * rightly + missed)
    specificity = rightly_cleared / (rightly_cleared + flagged * (1 - rightly))
    return Accuracy(*seen, True, *(_with_interval(each, total) for each in (sensitivity, specificity, missed)))


def _missed_share(patients: Patients) -> tuple[float, float]:
    """Return the weighted share of the sample that has the disease, and the sample's effective size (Kish's)."""
    cleared: Counter[str] = Counter()
    sampled: Counter[str] = Counter()
    for (site, stratum, _), count in patients.items():
        cleared[site] += count * (stratum in (Stratum.SAMPLED, Stratum.UNCHECKED))
        sampled[site] += count * (stratum is Stratum.SAMPLED)
    weights = {site: cleared[site] / count for site, count in sampled.items() if count}
    missed = sum(weight * patients.get((site, Stratum.SAMPLED, True), 0) for site, weight in weights.items())
    whole = sum(cleared[site] for site in weights)
    return min(missed / whole, 1), whole**2 / sum(weight**2 * sampled[site] for site, weight in weights.items())


def _with_interval(values: Any, of: int) -> Estimate:
    value, (low, high) = float(values[0]), np.quantile(values[1:], (0.025, 0.975)).tolist()
    return Estimate(of, None, value, min(low, value), max(high, value))
