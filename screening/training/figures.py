"""A set's figures, each with a 95% interval from resampling its patients."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from screening.training.comparison import OVERLAPS
from screening.training.scoring import Score

RESAMPLES = 500
LARGE_CUP = 0.6

Values = NDArray[np.float64]
Columns = defaultdict[str, Values]
"""A value for each photograph, and NaN where it is unknown."""


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float


def _mean(values: Values, where: NDArray[np.bool_] | bool = True) -> float:
    chosen = values[where & ~np.isnan(values)]
    return float(chosen.mean()) if len(chosen) else np.nan


def _auc(scores: Values, glaucoma: Values) -> float:
    """The chance that a sick eye scores above a well one, a tie counting half."""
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
    """Sensitivity and specificity among graded eyes."""

    def referred(columns: Columns, glaucoma: int) -> float:
        return _mean(refers(columns), _graded(columns) & (columns["glaucoma"] == glaucoma))

    return {
        f"sensitivity{suffix}": (f"Sensitivity, {label}", lambda c: referred(c, 1)),
        f"specificity{suffix}": (f"Specificity, {label}", lambda c: 1 - referred(c, 0)),
    }


def _graded(columns: Columns) -> NDArray[np.bool_]:
    return np.equal(columns["graded"], 1)


def _large(columns: Columns) -> NDArray[np.bool_]:
    return _graded(columns) & (columns["true_cdr"] >= LARGE_CUP)


FIGURES: dict[str, tuple[str, Callable[[Columns], float]]] = {
    "not_graded": ("Share not graded", lambda c: 1 - _mean(c["graded"])),
    "auc": ("AUC of the risk", lambda c: _auc(c["risk"], c["glaucoma"])),
    "auc_cdr": ("AUC of the vertical CDR", lambda c: _auc(c["cdr"], c["glaucoma"])),
    **_rule("", "not low", lambda c: c["referred"]),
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


def columns_of(scores: Sequence[Score]) -> Columns:
    columns: Columns = defaultdict(lambda: np.full(len(scores), np.nan))
    for index, score in enumerate(scores):
        for name, value in score.values.items():
            columns[name][index] = value
    return columns


def figures_of(scores: Sequence[Score]) -> dict[str, Figure]:
    """Only those that the rows' labels allow."""
    columns = columns_of(scores)
    values = {name: value for name, (_, figure) in FIGURES.items() if not np.isnan(value := figure(columns))}
    by_patient = defaultdict(list)
    for index, score in enumerate(scores):
        by_patient[score.row.patient or index].append(index)
    patients, rng = list(by_patient.values()), np.random.default_rng(0)
    resampled = [list(values.values())]
    for _ in range(RESAMPLES):
        rows = np.array([row for drawn in rng.integers(len(patients), size=len(patients)) for row in patients[drawn]])
        sample = defaultdict(columns.default_factory, {name: column[rows] for name, column in columns.items()})
        resampled.append([FIGURES[name][1](sample) for name in values])
    lows, highs = np.nanpercentile(resampled, (2.5, 97.5), axis=0).round(4).tolist()
    return {name: Figure(round(values[name], 4), *bounds) for name, *bounds in zip(values, lows, highs, strict=True)}


def table(sets: dict[str, dict[str, Figure]]) -> str:
    def cell(figure: Figure | None) -> str:
        return f"{figure.value:6.3f} ({figure.low:.3f} to {figure.high:.3f})" if figure else ""

    rows = [["Figure (95% interval)", *(f" {name}" for name in sets)]]
    for name, (label, _) in FIGURES.items():
        if any(cells := [cell(figures.get(name)) for figures in sets.values()]):
            rows.append([label, *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
