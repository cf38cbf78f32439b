"""One set's evaluation, and the table of thresholds and the CSV file that show it."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from screening.batch.assessing import Assessed
from screening.batch.records import COLUMNS, as_row
from screening.errors import ScreeningError
from screening.eye.terms import Floors
from screening.training.figures import FIGURES, Figure, aligned, figures_of, values_of
from screening.training.manifest import Row, column_key
from screening.training.patients import THRESHOLDS, regraded, with_patients
from screening.training.scoring import Score

BY_THRESHOLD = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "patients_caught": "Patients caught",
    "patients_cleared": "Patients cleared",
}
AGAINST_EXPERTS = ("true_cdr", "cdr_error", "disc_dice", "cup_dice")
MOST_GROUPS = 30


@dataclass(frozen=True)
class Evaluation:
    """`thresholds` has a row of figures for each of several values of `suspect_probability`.

    `groups` has the same evaluation for the rows that share each value of one column.
    """

    scores: list[Score]
    figures: dict[str, Figure]
    thresholds: list[dict[str, float]]
    groups: dict[str, "Evaluation"] = field(default_factory=dict)

    @property
    def diseased(self) -> int:
        return sum(bool(score.row.glaucoma) for score in self.scores)

    def as_json(self) -> dict[str, object]:
        whole = {"photographs": len(self.scores), "figures": self.figures, "thresholds": self.thresholds}
        return whole | ({"groups": {name: one.as_json() for name, one in self.groups.items()}} if self.groups else {})


def groups_of(rows: Sequence[Row], column: str) -> dict[str, list[int]]:
    """Return the positions of the rows that share each value of a column. Case makes no difference."""
    groups, spelt = defaultdict(list), {"": "(empty)"}
    for index, row in enumerate(rows):
        value = row.cells.get(column_key(column), "")
        groups[spelt.setdefault(value.casefold(), value)].append(index)
    if len(groups) > MOST_GROUPS:
        raise ScreeningError(
            f"The column '{column}' has {len(groups)} different values, and the limit is {MOST_GROUPS}. "
            "Add a column that puts them into bands."
        )
    return dict(sorted(groups.items()))


def evaluate_set(
    scores: Sequence[Score], in_use: float, floors: Floors, prevalence: float, by: str | None = None
) -> Evaluation:
    """Evaluate scores that were graded with a `suspect_probability` of `in_use`. `by` is a column to group them by."""
    members = groups_of([score.row for score in scores], by) if by else {}
    groups = {
        name: evaluate_set([scores[index] for index in indices], in_use, floors, prevalence)
        for name, indices in members.items()
    }
    rows = []
    for threshold in sorted({*THRESHOLDS, in_use}):
        values = values_of(regraded(scores, threshold, floors), prevalence, BY_THRESHOLD)
        rows += [{"suspect_probability": threshold, "in_use": threshold == in_use, **values}] if values else []
    scores = with_patients(scores, floors)
    return Evaluation(scores, figures_of(scores, prevalence), rows, groups)


def threshold_cells(evaluation: Evaluation) -> list[list[str]]:
    """Return the table of thresholds as text, headings first. It is empty for a set without diagnoses."""
    names = [name for name in BY_THRESHOLD if any(name in row for row in evaluation.thresholds)]
    rows = [
        [f"{row['suspect_probability']:g}" + " (in use)" * bool(row["in_use"])]
        + [f"{row[name]:.3f}" if name in row else "" for name in names]
        for row in evaluation.thresholds
    ]
    return [["suspect_probability", *(BY_THRESHOLD[name] for name in names)], *rows] if rows else []


def as_text(sets: Mapping[str, Evaluation], prevalence: float, by: str | None = None) -> str:
    groups = [f"{name}, by {by}\n{_figure_table(one.groups)}" for name, one in sets.items() if one.groups]
    tables = [f"{name}, by threshold\n{aligned(threshold_cells(one))}" for name, one in sets.items() if one.thresholds]
    notes = [f"Predictive values assume a prevalence of {100 * prevalence:g}%."] if tables else []
    if unscored := sum(score.row.model_labelled for one in sets.values() for score in one.scores):
        notes.append(f"Photographs whose masks are model-labelled, and so give no Dice or CDR error: {unscored}.")
    return "\n\n".join([_figure_table(sets), *groups, *tables, *notes])


def _figure_table(columns: Mapping[str, Evaluation]) -> str:
    def cell(figure: Figure | None) -> str:
        return f"{figure.value:6.3f} ({figure.interval})" if figure else ""

    rows = [["Figure (95% interval)", *(f" {name}" for name in columns)]]
    rows.append(["Photographs (with glaucoma)", *(f" {len(one.scores)} ({one.diseased})" for one in columns.values())])
    for name, (label, _) in FIGURES.items():
        if any(cells := [cell(one.figures.get(name)) for one in columns.values()]):
            rows.append([label, *cells])
    return aligned(rows)


def write_photographs(sets: Mapping[str, Evaluation], path: Path) -> None:
    """Write a row for each photograph: what the manifest says, how far the outlines agree, and the result."""
    with path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        table = csv.DictWriter(file, ("set", "patient", "glaucoma", "true_eye", *AGAINST_EXPERTS, *COLUMNS))
        table.writeheader()
        for name, evaluation in sets.items():
            for score in evaluation.scores:
                row, values = score.row, score.values
                known = {"set": _inert(name), "patient": _inert(row.patient), "true_eye": row.eye}
                figures = {key: round(1 * values[key], 4) for key in ("glaucoma", *AGAINST_EXPERTS) if key in values}
                table.writerow(known | figures | as_row(Assessed(row.image, score.assessment)))


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(tuple("=+-@")) else text
