"""An evaluation as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from PIL import Image
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from screening.eye.terms import NOT_A_DEVICE
from screening.photographs import DeclinedError, read_photograph
from screening.photographs.window import Window, lit_field
from screening.reports.pictures import draw
from screening.training.evaluation import Evaluation, threshold_cells
from screening.training.figures import FIGURES, Columns, columns_of
from screening.training.scoring import Score

WORST = 6
SIDE = 320
OURS, EXPERTS = (0, 230, 255), (20, 20, 20)


def page(evaluations: Mapping[str, Evaluation], version: str, assumed: float, prevalence: float, by: str | None) -> str:
    """Render the page. The risk assumes the prevalence `assumed`, and the predictive values assume `prevalence`."""
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
    sets = [
        {
            "name": name,
            "groups": one.groups,
            "thresholds": threshold_cells(one),
            "plots": list(_plots(columns_of(one.scores, prevalence), assumed)),
            "worst": [(_picture(score), score) for score in _worst(one.scores)],
        }
        for name, one in evaluations.items()
    ]
    shown = {name for one in evaluations.values() for name in one.figures}
    labels = {name: label for name, (label, _) in FIGURES.items() if name in shown}
    facts = {"version": version, "notice": NOT_A_DEVICE, "prevalence": prevalence, "by": by}
    return str(template.render(facts, evaluations=evaluations, sets=sets, labels=labels))


def _plots(columns: Columns, prevalence: float) -> Iterator[tuple[str, str]]:
    known = ~np.isnan(columns["glaucoma"])
    graded = columns["graded"] == 1
    if len(set(columns["glaucoma"][known & graded])) == 2:
        yield "ROC curves", _svg(_roc(columns, known))
        yield "Calibration", _svg(_calibration(columns, known & graded, prevalence))
    if (outlined := graded & ~np.isnan(columns["true_cdr"])).sum() > 1:
        yield "Bland-Altman plot", _svg(_bland_altman(columns["cdr"][outlined], columns["true_cdr"][outlined]))


def _axes(title: str, x: str, y: str) -> Axes:
    axes = Canvas((3.9, 3.6), layout="constrained").add_subplot(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _roc(columns: Columns, known: np.ndarray) -> Axes:
    axes = _axes("ROC", "1 − specificity", "Sensitivity")
    for column, label, style in (("risk", "Risk", "-"), ("cdr", "Vertical CDR alone", "--")):
        axes.plot(*roc_curve(columns["glaucoma"][known], columns[column][known])[:2], style, label=label)
    axes.legend(loc="lower right", frameon=False)
    return axes


def _calibration(columns: Columns, known: np.ndarray, prevalence: float) -> Axes:
    """Plot the calibration, after adjusting the risk from the prevalence that it assumes to this set's."""
    sick, risk = columns["glaucoma"][known], columns["risk"][known]
    shift = sick.mean() / (1 - sick.mean()) / (prevalence / (1 - prevalence))
    seen, said = calibration_curve(sick, risk * shift / (risk * shift + 1 - risk), n_bins=5)
    axes = _axes("Calibration", f"Risk, at this set's prevalence of {sick.mean():.0%}", "Share with glaucoma")
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.plot(said, seen, "o-")
    return axes


def _bland_altman(ours: np.ndarray, experts: np.ndarray) -> Axes:
    axes = _axes("Bland-Altman", "Vertical CDR, mean of both", "Ours less the experts'")
    difference = ours - experts
    axes.scatter((ours + experts) / 2, difference, s=8, alpha=0.6)
    for deviations in (-1.96, 0, 1.96):
        axes.axhline(difference.mean() + deviations * difference.std(), color="grey", ls=":" if deviations else "-")
    return axes


def _svg(axes: Axes) -> str:
    file = io.BytesIO()
    axes.figure.savefig(file, format="svg")  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _worst(scores: Sequence[Score]) -> list[Score]:
    """Pick the worst cases: missed glaucoma, then the poorest outlines, then the risks furthest from the truth."""

    def badness(score: Score) -> tuple[bool, float, float]:
        values = score.values
        overlap = min(values.get("disc_dice", 1), values.get("cup_dice", 1))
        missed = bool(score.row.glaucoma) and not values["referred"]
        return missed, -overlap, abs(values.get("glaucoma", values["risk"]) - values["risk"])

    return sorted(scores, key=badness, reverse=True)[:WORST]


def _picture(score: Score) -> str | None:
    try:
        photograph = read_photograph(score.row.image, reduce=False)
    except DeclinedError:
        return None
    head = score.experts or score.assessment.nerve_head
    window = Window.around(head.disc.bounds) if head else Window.around(lit_field(photograph.pixels), 1)
    picture = window.cut(photograph.pixels, SIDE)
    draw(picture, window, score.experts, EXPERTS, EXPERTS)
    draw(picture, window, score.assessment.nerve_head, OURS, OURS)
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
