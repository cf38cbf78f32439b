"""Fitting the risk, the thresholds and the intervals to held-out cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from screening.analysis.calibration import Calibration, read_calibration, risk_terms, uncertainty_terms
from screening.errors import ScreeningError
from screening.eye.assessment import RATIOS, Assessment
from screening.eye.grades import judge
from screening.eye.study import grade_study
from screening.eye.terms import Floors, Grade, Thresholds
from screening.training.held_out import Case

HIGH_SPECIFICITY = 0.98
LOWEST_HIGH_PROBABILITY = 0.25
"""An eye is not called high risk for a smaller risk than this, however cleanly the cases separate."""

FEWEST_BEYOND_A_THRESHOLD = 3
"""A threshold is fitted only if this many cases are expected on its wrong side. With fewer, one odd eye sets it."""

COVERAGE = 0.9
DISAGREEING_SHARE = 0.01
DISAGREEMENT_RANGE = (0.18, 0.2)
"""The fitted limit stays in this range, because correct outlines can differ by as much as its lower end."""

LEAST_MEASURE_WEIGHT = 5
"""The CDR and the rim weigh at least this many times the classifier's logit. They hold up better on a new camera."""

FEWEST_OF_EACH_DIAGNOSIS = 20
FEWEST_OUTLINED = 50
LEAST_UNCERTAINTY_WEIGHTS = (1e-4, 0.25, 0, 0, 0.4, 0)
"""Clear photographs show too little disagreement or haze to fit, but an interval must widen with both."""

STEP = 1e-5
"""The smallest difference between two probabilities, which are rounded to five places."""


@dataclass(frozen=True)
class Target:
    """What `suspect_probability` is fitted for: a share of graded patients."""

    figure: Literal["sensitivity", "specificity"] = "sensitivity"
    share: float = 0.9

    @property
    def counts_glaucoma(self) -> bool:
        return self.figure == "sensitivity"


@dataclass(frozen=True)
class WorseEye:
    """A patient's worse eye. `risk` is 1 where the measures alone refer them."""

    source: str
    glaucoma: bool
    risk: float


def calibrate(cases: list[Case], prevalence: float, floors: Floors, target: Target) -> tuple[Calibration, list[str]]:
    """Return the calibration, and notes on what it was fitted on. What the cases are too few for stays as shipped."""
    shipped = read_calibration(None)
    limit = _disagreement_limit(cases, shipped)
    cases = [case for case in cases if case.evidence.disagreement < limit]
    calibration, notes = shipped, []
    outlined = [case for case in cases if case.experts]
    if len(outlined) >= FEWEST_OUTLINED:
        calibration = replace(calibration, margins={ratio: _margins(outlined, ratio) for ratio in RATIOS})
        notes.append(f"Intervals: fitted on {len(outlined)} outlined photographs.")
    else:
        notes.append(f"Intervals: as shipped. They need {FEWEST_OUTLINED} outlined 'val' rows, not {len(outlined)}.")
    diagnosed = [case for case in cases if case.glaucoma is not None]
    counts = Counter(case.glaucoma for case in diagnosed)
    if min(counts[True], counts[False]) < FEWEST_OF_EACH_DIAGNOSIS:
        raise ScreeningError(
            f"The risk needs {FEWEST_OF_EACH_DIAGNOSIS} gradable held-out photographs with glaucoma and as many "
            f"without. There are {counts[True]} and {counts[False]}. Put more rows in the 'val' split."
        )
    calibration = replace(calibration, prevalence=prevalence, risk=_risk(diagnosed, prevalence))
    notes.append(f"Risk: fitted on {counts[True]} photographs with glaucoma and {counts[False]} without.")

    risks = np.array([calibration.probability(case.evidence, case.measures) for case in diagnosed])
    patients = _patients(diagnosed, risks, floors)
    suspect, on_suspect = _suspect_probability(patients, target, _at_prevalence(shipped, prevalence))
    high, on_high = _high_probability(diagnosed, risks, shipped)
    if target.counts_glaucoma:  # A lower threshold keeps the sensitivity too, so `high` need not be raised to meet it.
        suspect = min(suspect, high)
    calibration = replace(calibration, thresholds=Thresholds(suspect, max(high, suspect), limit))
    notes += [on_suspect, on_high, *_outcome(patients, suspect, target), *_by_set(diagnosed, risks, patients, suspect)]
    return calibration, notes


def changes(before: Calibration, after: Calibration) -> list[str]:
    """Describe each value that differs between two calibrations."""

    def values(calibration: Calibration) -> dict[str, object]:
        margins = {f"margins of {ratio}": weights for ratio, weights in calibration.margins.items()}
        risk = {"prevalence": calibration.prevalence, "weights of the risk": calibration.risk}
        return asdict(calibration.thresholds) | risk | margins

    old, new = values(before), values(after)
    return [f"{name}: from {old.get(name)} to {value}" for name, value in new.items() if value != old.get(name)]


def _fewest_cases(share: float) -> int:
    """Return how many cases it takes to fit a threshold that is to get this share of them right."""
    return math.ceil(round(FEWEST_BEYOND_A_THRESHOLD / max(1 - share, 0.01), 6))


def _disagreement_limit(cases: list[Case], shipped: Calibration) -> float:
    if len(cases) < _fewest_cases(1 - DISAGREEING_SHARE):
        return shipped.thresholds.disagreement
    limit = np.quantile([case.evidence.disagreement for case in cases], 1 - DISAGREEING_SHARE)
    return round(float(np.clip(limit, *DISAGREEMENT_RANGE)), 4)


def _at_prevalence(shipped: Calibration, prevalence: float) -> float:
    """Return the shipped `suspect_probability` at another prevalence, so that it takes the same evidence to reach."""

    def odds(probability: float) -> float:
        return probability / (1 - probability)

    moved = odds(shipped.thresholds.suspect_probability) * odds(prevalence) / odds(shipped.prevalence)
    return round(moved / (1 + moved), 5)


def _patients(cases: list[Case], risks: np.ndarray, floors: Floors) -> list[WorseEye]:
    """Return each patient's worse eye. A row that does not name both a patient and an eye is a patient by itself."""
    groups = defaultdict(list)
    for index, case in enumerate(cases):
        groups[case.source, case.patient if case.patient and case.eye else index].append(index)
    patients = []
    for (source, _), indices in groups.items():
        own = [cases[index] for index in indices]
        referred = grade_study([_by_measures(case, floors) for case in own], floors).grade in (
            Grade.SUSPECT,
            Grade.HIGH,
        )
        patients.append(WorseEye(source, any(case.glaucoma for case in own), 1 if referred else risks[indices].max()))
    if len({patient.glaucoma for patient in patients}) < 2:
        raise ScreeningError("Every patient has glaucoma in one eye. Thresholds need patients without it too.")
    return patients


def _by_measures(case: Case, floors: Floors) -> Assessment:
    verdict = judge((), case.measures, floors)
    return Assessment(verdict.grade, verdict.reason_codes, eye=case.eye, measures=case.measures)


def _suspect_probability(patients: list[WorseEye], target: Target, unfitted: float) -> tuple[float, str]:
    """Return the highest threshold that keeps the sensitivity, or the lowest that gives the specificity, and a note."""
    count, needed = sum(each.glaucoma == target.counts_glaucoma for each in patients), _fewest_cases(target.share)
    goal, whom = f"{target.figure} of {target.share:g}", "with" if target.counts_glaucoma else "without"
    if count < needed:
        return unfitted, (
            f"suspect_probability: not fitted. A {goal} needs {needed} patients {whom} glaucoma, and there are "
            f"{count}. It is the shipped value, adjusted for the prevalence."
        )
    risks = np.array([patient.risk for patient in patients])
    if target.counts_glaucoma:
        fitted = _quantile(patients, risks, True, 1 - target.share)
    else:
        fitted = min(round(_quantile(patients, risks, False, target.share) + STEP, 5), 1)
    if fitted >= 1:
        return unfitted, (
            f"suspect_probability: not fitted. The measures alone refer so many patients {whom} glaucoma that a "
            f"{goal} would switch the risk off. It is the shipped value, adjusted for the prevalence."
        )
    return fitted, f"suspect_probability: fitted for a {goal}, on {count} patients {whom} glaucoma."


def _high_probability(cases: list[Case], risks: np.ndarray, shipped: Calibration) -> tuple[float, str]:
    count, needed = sum(not case.glaucoma for case in cases), _fewest_cases(HIGH_SPECIFICITY)
    if count < needed:
        note = f"high_probability: not fitted. It needs {needed} photographs without glaucoma, and there are {count}."
        return shipped.thresholds.high_probability, note
    fitted = _quantile(cases, risks, False, HIGH_SPECIFICITY)
    note = f"high_probability: fitted for a specificity of {HIGH_SPECIFICITY}, on {count} photographs without glaucoma."
    if fitted < LOWEST_HIGH_PROBABILITY:
        note += f" That gave {fitted:.3f}, so it is held at its lowest value, {LOWEST_HIGH_PROBABILITY}."
    return max(fitted, LOWEST_HIGH_PROBABILITY), note


def _outcome(patients: list[WorseEye], suspect: float, target: Target) -> Iterator[str]:
    sensitivity, specificity = _rates(patients, suspect)
    yield (
        f"With suspect_probability at {suspect:.3f}, the {len(patients)} graded patients have "
        f"sensitivity {sensitivity:.2f} and specificity {specificity:.2f}."
    )
    if not target.counts_glaucoma and _rates(patients, 1)[1] < target.share:
        yield f"A specificity of {target.share:g} is out of reach: the measures alone refer more healthy patients."


def _by_set(cases: list[Case], risks: np.ndarray, patients: list[WorseEye], suspect: float) -> Iterator[str]:
    """Say how each set fares, since the threshold is fitted over all of them together."""
    sources, sick = np.array([case.source for case in cases]), np.array([case.glaucoma for case in cases])
    for source in dict.fromkeys(sources.tolist()):
        own, among = [patient for patient in patients if patient.source == source], sources == source
        if len({patient.glaucoma for patient in own}) == 2:
            sensitivity, specificity = _rates(own, suspect)
            yield (
                f"  {source}: {among.sum()} photographs, AUC {roc_auc_score(sick[among], risks[among]):.3f}; "
                f"{len(own)} patients, sensitivity {sensitivity:.2f}, specificity {specificity:.2f}"
            )


def _rates(patients: list[WorseEye], suspect: float) -> tuple[float, float]:
    right = np.array([(patient.risk >= suspect) == patient.glaucoma for patient in patients])
    sick, weights = np.array([patient.glaucoma for patient in patients]), _balanced(patients)
    return np.average(right[sick], weights=weights[sick]), np.average(right[~sick], weights=weights[~sick])


def _quantile(cases: Sequence[Case | WorseEye], risks: np.ndarray, glaucoma: bool, share: float) -> float:
    among = np.array([case.glaucoma == glaucoma for case in cases])
    return float(np.quantile(risks[among], share, weights=_balanced(cases)[among], method="inverted_cdf"))


def _balanced(cases: Sequence[Case | WorseEye]) -> np.ndarray:
    """Weigh the cases so that both diagnoses count equally in each set. The camera then says nothing of the risk.

    A set's weight is the square root of the count of its rarer diagnosis, since that count limits what it can tell.
    """
    counts = Counter((case.source, case.glaucoma) for case in cases)
    rarer = {source: max(min(counts[source, True], counts[source, False]), 1) for source, _ in counts}
    weights = np.array([rarer[case.source] ** 0.5 / counts[case.source, case.glaucoma] for case in cases])
    return np.asarray(weights / weights.mean())


def _risk(cases: list[Case], prevalence: float) -> tuple[float, ...]:
    terms = np.array([risk_terms(case.evidence, case.measures)[1:] for case in cases])
    intercept, weights = _logistic(terms, cases)
    if weights[1:].mean() < LEAST_MEASURE_WEIGHT * weights[0]:
        blend = np.array([1, LEAST_MEASURE_WEIGHT, LEAST_MEASURE_WEIGHT])
        intercept, slope = _logistic(terms @ blend[:, None], cases)
        weights = slope * blend
    return tuple(np.round([intercept + np.log(prevalence / (1 - prevalence)), *weights], 4).tolist())


def _logistic(terms: np.ndarray, cases: list[Case]) -> tuple[float, np.ndarray]:
    """Fit the log-odds of glaucoma at a prevalence of a half, and return the intercept and the weights."""
    mean, scale = terms.mean(0), terms.std(0) + 1e-6
    fit = LogisticRegression(C=0.1).fit((terms - mean) / scale, [case.glaucoma for case in cases], _balanced(cases))
    weights = fit.coef_[0] / scale
    return fit.intercept_[0] - weights @ mean, weights


def _margins(cases: list[Case], ratio: str) -> tuple[float, ...]:
    """Fit a ratio's error to the uncertainty terms, and scale the fit to COVERAGE by split conformal prediction."""
    terms = np.array([uncertainty_terms(case.evidence, case.measures) for case in cases])
    errors = np.array([abs(getattr(c.measures, ratio) - c.experts[RATIOS.index(ratio)]) for c in cases if c.experts])
    least = np.array(LEAST_UNCERTAINTY_WEIGHTS)
    weights = least + LinearRegression(fit_intercept=False, positive=True).fit(terms, errors - terms @ least).coef_
    level = min(COVERAGE * (1 + 1 / len(cases)), 1)
    return tuple((weights * np.quantile(errors / (terms @ weights), level)).round(4).tolist())
