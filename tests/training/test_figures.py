from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from screening.analysis.calibration import read_calibration
from screening.analysis.examination import Evidence
from screening.errors import ScreeningError
from screening.eye.grades import grade_photograph
from screening.eye.measures import measure
from screening.eye.outline import CUP_LEVEL, NerveHead, Outline
from screening.eye.terms import Eye, Floors, Grade
from screening.training.calibrating import Target, calibrate, changes
from screening.training.comparison import overlaps, radius_errors, ratios
from screening.training.evaluation import evaluate_set
from screening.training.figures import figures_of
from screening.training.held_out import Case
from screening.training.manifest import Row
from screening.training.scoring import Score
from screening.training.truth import majority, median_outlines, read_masks
from tests.support.assessments import assessment


def circles(cup, disc=200):
    return NerveHead(Outline.ellipse((150, 150), disc, disc), Outline.ellipse((150, 150), cup, cup))


def test_concentric_circles_have_their_closed_form_figures():
    found, truth = circles(80), circles(100)
    assert ratios(truth.mask(300, 300)) == pytest.approx((0.5, 0.5, 0.25), abs=0.003)
    figures = overlaps(found.mask(300, 300), truth.mask(300, 300), CUP_LEVEL)
    wanted = {"dice": 2 * 64 / 164, "jaccard": 0.64, "sensitivity": 0.64, "specificity": 1, "precision": 1}
    assert figures == pytest.approx(wanted | {"accuracy": 1 - np.pi * 900 / 90000}, abs=0.003)
    assert list(radius_errors(found, truth).values()) == pytest.approx([0, 0.2, 0.2], abs=0.001)


def test_one_wild_expert_does_not_move_the_fused_outline():
    masks = [circles(cup).mask(300, 300) for cup in (90, 100, 190)]
    assert median_outlines(masks).cup.bounds == pytest.approx((100, 100, 200, 200), abs=0.5)
    assert np.array_equal(majority(masks), masks[1])


def test_auc_and_its_interval_match_scikit_learn():
    rng = np.random.default_rng(0)
    sick = rng.random(200) < 0.3
    risk = (sick + rng.normal(size=200)).round(1)
    row = Row(Path("a"), (), False, None, None, "", "val")
    scores = [
        Score(row, None, {"glaucoma": s, "risk": r, "cdr": r, "graded": 1}) for s, r in zip(sick, risk, strict=True)
    ]
    auc = figures_of(scores, 0.1)["auc"]
    assert auc.value == pytest.approx(roc_auc_score(sick, risk), abs=1e-4)
    assert auc.value - 0.1 < auc.low < auc.value < auc.high < auc.value + 0.1


def test_a_few_cases_with_no_miss_do_not_prove_a_perfect_figure():
    def eye(patient, sick):
        values = {"glaucoma": sick, "risk": sick, "cdr": sick, "referred": sick, "graded": 1}
        return Score(Row(Path("a"), (), False, None, None, str(patient), "val"), None, values)

    figures = figures_of([eye(patient, patient < 8) for patient in range(20) for _ in "RL"], 0.1)
    intervals = [figures[name].interval for name in ("sensitivity", "specificity", "not_graded", "auc", "npv")]
    assert intervals == ["0.676 to 1.000", "0.757 to 1.000", "0.000 to 0.161", "no interval", "no interval"]


def simulated(count, seed):
    """Two cameras with very different shares of glaucoma, and a classifier whose true log-odds are twice its logit."""
    rng = np.random.default_rng(seed)
    measures = measure(head := circles(90), None, None)
    for _ in range(count):
        camera = rng.integers(2)
        sick, doubt = rng.random() < (0.2, 0.7)[camera], rng.uniform(0.02, 0.2)
        evidence = Evidence(head, doubt, (0.1, 0.1), rng.normal(1 if sick else -1), 0)
        experts = np.add((0.45, 0.45, 0.2025), rng.normal(0, doubt / 2, 3))
        yield Case(str(camera), bool(sick), evidence, measures, tuple(experts))


def test_a_calibration_keeps_its_promises_on_new_cases():
    calibration, _ = calibrate(list(simulated(3000, 0)), 0.1, Floors(), Target())
    assert calibration.risk[1] == pytest.approx(2, abs=0.25)
    referred, covered = [], []
    for case in simulated(3000, 1):
        risk = calibration.probability(case.evidence, case.measures)
        grade = grade_photograph(case.measures, risk, calibration.thresholds, Floors()).grade
        referred += [grade is not Grade.LOW] if case.glaucoma else []
        interval = calibration.intervals(case.evidence, case.measures).vertical_cdr
        covered.append(interval.low <= case.experts[0] <= interval.high)
    assert [np.mean(referred), np.mean(covered)] == pytest.approx([0.9, 0.9], abs=0.03)
    undecided = Evidence(case.evidence.nerve_head, 0.1, (0.1, 0.1), 0, 0)
    assert calibration.probability(undecided, case.measures) == pytest.approx(0.1, abs=0.02)


def test_too_few_cases_are_not_calibrated_on():
    with pytest.raises(ScreeningError, match="needs 20 gradable held-out photographs"):
        calibrate(list(simulated(25, 0)), 0.1, Floors(), Target())


def cleanly_separated(count):
    measures = measure(head := circles(90), None, None)
    logits = np.random.default_rng(0).normal(np.resize([4, -4], 2 * count))
    return [Case("a", bool(each > 0), Evidence(head, 0.03, (0.1, 0.1), each, 0), measures, None) for each in logits]


def test_thresholds_that_the_cases_are_too_few_for_are_not_fitted_and_every_change_is_named():
    shipped = read_calibration(None)
    calibration, notes = calibrate(cleanly_separated(22), 0.03, Floors(), Target())
    assert calibration.thresholds.high_probability == shipped.thresholds.high_probability
    before, after = (each.thresholds.suspect_probability for each in (shipped, calibration))
    assert after / (1 - after) * 97 / 3 == pytest.approx(before / (1 - before) * (1 / shipped.prevalence - 1), rel=0.01)
    assert sum("not fitted" in note for note in notes) == 2
    named = [line.partition(":")[0] for line in changes(shipped, calibration)]
    assert named == ["suspect_probability", "prevalence", "weights of the risk"]


def test_a_small_risk_is_never_high_however_cleanly_the_cases_separate():
    calibration, notes = calibrate(cleanly_separated(200), 0.03, Floors(), Target("specificity", 0.9))
    assert calibration.thresholds.suspect_probability < 0.08 < 0.25 == calibration.thresholds.high_probability
    assert not any("not fitted" in note for note in notes)


def two_eyed(count, seed):
    """Patients whose eyes share a diagnosis, with the classifier's noise drawn for each eye."""
    rng = np.random.default_rng(seed)
    measures = measure(head := circles(90), None, None)
    for patient in range(count):
        for eye in Eye:
            evidence = Evidence(head, 0.03, (0.1, 0.1), rng.normal(1 if patient % 2 else -1), 0)
            yield Case("clinic", bool(patient % 2), evidence, measures, None, str(patient), eye)


@pytest.mark.parametrize("target", [Target("sensitivity", 0.95), Target("specificity", 0.85)])
def test_a_target_is_met_for_patients_and_not_for_eyes(target):
    calibration, _ = calibrate(list(two_eyed(1500, 0)), 0.1, Floors(), target)
    risks = [calibration.probability(case.evidence, case.measures) for case in two_eyed(3000, 1)]
    flagged = np.reshape(risks, (-1, 2)).max(1) >= calibration.thresholds.suspect_probability
    reached = flagged[1::2].mean() if target.figure == "sensitivity" else 1 - flagged[::2].mean()
    assert reached == pytest.approx(target.share, abs=0.03)


def test_a_specificity_that_the_floors_forbid_is_said_to_be_out_of_reach():
    _, notes = calibrate(list(two_eyed(60, 0)), 0.1, Floors(suspect_cdr=0.3), Target("specificity", 0.9))
    assert any("out of reach" in note for note in notes)


@pytest.mark.parametrize("target", [Target(), Target("specificity", 0.9)])
def test_the_risk_is_not_switched_off_where_the_measures_alone_refer_everyone(target):
    thresholds = calibrate(list(two_eyed(100, 0)), 0.1, Floors(suspect_cdr=0.3), target)[0].thresholds
    shipped = read_calibration(None).thresholds
    assert asdict(thresholds) == pytest.approx(asdict(shipped))


def scored(patient, glaucoma, eye, grade, probability=None, cdr=None):
    found = assessment(grade, eye, cdr)
    found = replace(found, glaucoma_probability=probability) if probability else found
    values = {"glaucoma": glaucoma, "graded": found.grade.graded, "referred": grade != "low", "risk": 0, "cdr": 0}
    return Score(Row(Path("a"), (), False, glaucoma, Eye(eye), patient, "val"), found, values)


def test_patient_figures_predictive_values_and_thresholds_are_those_counted_by_hand():
    scores = [
        *(scored("cleared", False, eye, "low") for eye in "LR"),
        *(scored("one blurred", False, *each) for each in (("L", "low"), ("R", "ungradable"))),
        *(scored("asymmetric", False, eye, "low", cdr=cdr) for eye, cdr in (("L", 0.3), ("R", 0.55))),
        *(scored("false alarm", False, *each) for each in (("L", "low"), ("R", "suspect", 0.25, 0.4))),
        *(scored("caught", *each) for each in ((True, "L", "high"), (False, "R", "low"))),
        scored("missed", True, "L", "low", 0.12),
    ]
    evaluation = evaluate_set(scores, 0.2, Floors(), 0.2)
    figures = {name: figure.value for name, figure in evaluation.figures.items()}
    assert [figures[f"patients_{name}"] for name in ("caught", "cleared", "flagged_wrongly")] == [0.5, 0.25, 0.5]
    assert (figures["sensitivity"], figures["specificity"]) == (0.5, 0.875)
    assert (figures["ppv"], figures["npv"]) == (0.5, 0.875)
    rows = {row["suspect_probability"]: row for row in evaluation.thresholds}
    assert [rows[at]["patients_caught"] for at in (0.1, 0.2)] == [1, 0.5]
    assert [rows[at]["patients_cleared"] for at in (0.01, 0.2, 0.3)] == [0, 0.25, 0.5]


@pytest.mark.parametrize("levels", [(0, 128, 255), (255, 128, 0), (0, 1, 2)])
@pytest.mark.parametrize("form", ["L", "RGB", "P"])
def test_a_mask_reads_the_same_in_each_convention(levels, form, tmp_path):
    mask = circles(100).mask(300, 300)
    picture = Image.fromarray(np.uint8(levels)[(mask > 0).astype(int) + (mask == 255)]).convert(form)
    if form == "P" and levels == (0, 1, 2):
        picture.putpalette([0, 0, 0, 0, 255, 0, 255, 0, 0])
    picture.save(tmp_path / "mask.png")
    row = Row(Path("a"), (tmp_path / "mask.png",), True, None, None, "", "val")
    assert np.array_equal(read_masks(row, 300, 300)[0], mask)


def test_a_later_visit_that_was_flagged_does_not_hide_a_miss():
    visits = [scored("1", True, "L", grade) for grade in ("low", "high")]
    scores = [replace(each, row=replace(each.row, cells={"visit": str(n)})) for n, each in enumerate(visits)]
    assert evaluate_set(scores, 0.2, Floors(), 0.1).figures["patients_caught"].value == 0.5
