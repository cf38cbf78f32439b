"""A set's figures, each with a 95% interval from resampling its patients."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from screening.programme.estimates import Estimate
from screening.training.comparison import OVERLAPS
from screening.training.scoring import Score

RESAMPLES = 500
LARGE_CUP = 0.6

Values = NDArray[np.float64]
Columns = defaultdict[str, Values]
"""A value for each photograph, and NaN where it is unknown."""


@dataclass(frozen=True)
class Figure:
    """A figure and its interval. The interval's ends are None if the cases say nothing of how far it may be out."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> str:
        return "no interval" if self.low is None else f"{self.low:.3f} to {self.high:.3f}"


def _mean(values: Values, where: NDArray[np.bool_] | bool = True) -> float:
    chosen = values[where & ~np.isnan(values)]
    return float(chosen.mean()) if len(chosen) else np.nan


def _auc(scores: Values, glaucoma: Values) -> float:
    """Return the chance that a sick eye scores above a healthy one. A tie counts as a half."""
    sick, well = scores[glaucoma == 1], np.sort(scores[glaucoma == 0])
    return _mean((well.searchsorted(sick, "left") + well.searchsorted(sick, "right")) / 2) / (len(well) or np.nan)


def _correlation(first: Values, second: Values, where: NDArray[np.bool_]) -> float:
    first, second = first[where & ~np.isnan(second)], second[where & ~np.isnan(second)]
    return float(np.corrcoef(first, second)[0, 1]) if len(first) > 2 and first.std() and second.std() else np.nan


def _average(column: str) -> Callable[[Columns], float]:
    return lambda c: _mean(c[column])


def _rule(
    suffix: str, label: str, refers: Callable[[Columns], Values]
) -> dict[str, tuple[str, Callable[[Columns], float]]]:
    """Define a referral rule's sensitivity and specificity, among graded eyes."""

    def referred(columns: Columns, glaucoma: int) -> float:
        return _mean(refers(columns), _graded(columns) & (columns["glaucoma"] == glaucoma))

    return {
        f"sensitivity{suffix}": (f"Sensitivity, {label}", lambda c: referred(c, 1)),
        f"specificity{suffix}": (f"Specificity, {label}", lambda c: 1 - referred(c, 0)),
    }


def _predictive_values(
    prefix: str, label: str, sensitivity: str, specificity: str
) -> dict[str, tuple[str, Callable[[Columns], float]]]:
    """Define the predictive values by Bayes' rule, at the stated prevalence and not the set's own."""

    def value(columns: Columns, positive: bool) -> float:
        prevalence = _mean(columns["prevalence"])
        caught, cleared = FIGURES[sensitivity][1](columns), FIGURES[specificity][1](columns)
        right = prevalence * caught if positive else (1 - prevalence) * cleared
        wrong = (1 - prevalence) * (1 - cleared) if positive else prevalence * (1 - caught)
        return right / (right + wrong or np.nan)

    return {
        f"{prefix}ppv": (f"Positive predictive value{label}", lambda c: value(c, True)),
        f"{prefix}npv": (f"Negative predictive value{label}", lambda c: value(c, False)),
    }


def _patients(column: str, glaucoma: int) -> Callable[[Columns], float]:
    return lambda c: _mean(c[column], c["patient_glaucoma"] == glaucoma)


def _graded(columns: Columns) -> NDArray[np.bool_]:
    return np.equal(columns["graded"], 1)


def _large(columns: Columns) -> NDArray[np.bool_]:
    return _graded(columns) & (columns["true_cdr"] >= LARGE_CUP)


FIGURES: dict[str, tuple[str, Callable[[Columns], float]]] = {
    "not_graded": ("Share not graded", lambda c: 1 - _mean(c["graded"])),
    "flagged": ("Share flagged, of those graded", lambda c: _mean(c["referred"], _graded(c))),
    "auc": ("AUC of the risk", lambda c: _auc(c["risk"], c["glaucoma"])),
    "auc_cdr": ("AUC of the vertical CDR", lambda c: _auc(c["cdr"], c["glaucoma"])),
    **_rule("", "not low", lambda c: c["referred"]),
    **_predictive_values("", "", "sensitivity", "specificity"),
    "patients_caught": ("Patients with glaucoma, not cleared", lambda c: 1 - _patients("patient_cleared", 1)(c)),
    "patients_flagged": ("Patients with glaucoma, flagged", _patients("patient_flagged", 1)),
    "patients_cleared": ("Healthy patients, cleared", _patients("patient_cleared", 0)),
    "patients_flagged_wrongly": ("Healthy patients, flagged", _patients("patient_flagged", 0)),
    **_predictive_values("patients_", ", by patient", "patients_caught", "patients_cleared"),
    **_rule("_cdr_0.5", "CDR above 0.5", lambda c: (c["cdr"] > 0.5).astype(float)),
    **_rule("_cdr_0.6", "CDR above 0.6", lambda c: (c["cdr"] > 0.6).astype(float)),
    "eye_right": ("Correct eye named", _average("eye_right")),
    **{
        f"{shape}_{name}": (f"{shape.capitalize()} {name.capitalize()}", _average(f"{shape}_{name}"))
        for shape in ("disc", "cup")
        for name in OVERLAPS
    },
    "cdr_error": ("Vertical CDR error", _average("cdr_error")),
    "cdr_correlation": ("Vertical CDR correlation", lambda c: _correlation(c["cdr"], c["true_cdr"], _graded(c))),
    "cdr_bias": ("Vertical CDR bias", lambda c: _mean(c["cdr"] - c["true_cdr"], _graded(c))),
    "cdr_bias_large": (f"CDR bias, cups from {LARGE_CUP}", lambda c: _mean(c["cdr"] - c["true_cdr"], _large(c))),
    "coverage": ("Interval covers the experts", _average("covered")),
    "coverage_large": (f"The same, cups from {LARGE_CUP}", lambda c: _mean(c["covered"], _large(c))),
    "interval_width": ("Interval width", _average("interval_width")),
    "width_error_correlation": (
        "Width's correlation with error",
        lambda c: _correlation(c["cdr_error"], c["interval_width"], _graded(c)),
    ),
    "area_ratio_error": ("Cup, and so rim, area ratio error", _average("area_ratio_error")),
    **{
        f"{shape}_radius_error": (f"{shape.capitalize()} radius ratio error", _average(f"{shape}_radius_error"))
        for shape in ("disc", "cup", "rim")
    },
}


def columns_of(scores: Sequence[Score], prevalence: float) -> Columns:
    columns: Columns = defaultdict(lambda: np.full(len(scores), np.nan))
    columns["prevalence"][:] = prevalence
    for index, score in enumerate(scores):
        for name, value in score.values.items():
            columns[name][index] = value
    return columns


def values_of(scores: Sequence[Score], prevalence: float, names: Iterable[str]) -> dict[str, float]:
    """Compute those of the named figures that the rows' labels allow, without intervals."""
    columns = columns_of(scores, prevalence)
    return {name: round(value, 4) for name in names if not np.isnan(value := FIGURES[name][1](columns))}


def figures_of(scores: Sequence[Score], prevalence: float) -> dict[str, Figure]:
    """Compute every figure that the rows' labels allow, with its interval."""
    columns, values = columns_of(scores, prevalence), values_of(scores, prevalence, FIGURES)
    by_patient = defaultdict(list)
    for index, score in enumerate(scores):
        by_patient[score.row.patient or index].append(index)
    patients, rng = list(by_patient.values()), np.random.default_rng(0)
    resampled = [list(values.values())]
    for _ in range(RESAMPLES):
        rows = [row for drawn in rng.integers(len(patients), size=len(patients)) for row in patients[drawn]]
        sample = _of_rows(columns, rows)
        resampled.append([FIGURES[name][1](sample) for name in values])
    lows, highs = np.nanpercentile(resampled, (2.5, 97.5), axis=0).round(4).tolist()
    alone = [_of_rows(columns, rows) for rows in patients]
    return {
        name: Figure(value, low, high) if low < high else _without_spread(name, value, alone)
        for (name, value), low, high in zip(values.items(), lows, highs, strict=True)
    }


def _of_rows(columns: Columns, rows: list[int]) -> Columns:
    index = np.array(rows)
    chosen = {name: column[index] for name, column in columns.items()}
    return defaultdict(lambda: np.full(len(rows), np.nan), chosen)


def _without_spread(name: str, value: float, patients: list[Columns]) -> Figure:
    """Bound a figure that every resample agrees on, since eight hits out of eight do not prove a sensitivity of 1.

    A share of 0 or 1 gets Wilson's interval, over the patients whom it counts. Any other figure gets none.
    """
    counted = sum(not np.isnan(FIGURES[name][1](patient)) for patient in patients)
    if value not in (0, 1) or not counted:
        return Figure(value)
    share = Estimate.share(int(value) * counted, counted)
    return Figure(value, *(round(end or 0, 4) for end in (share.low, share.high)))


def aligned(rows: list[list[str]]) -> str:
    """Lay cells out as a table of plain text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
