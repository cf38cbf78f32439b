from dataclasses import replace

import pytest

from screening.eye.terms import Floors
from screening.eye.thresholds import at_threshold
from screening.programme import figures as programme
from screening.programme.figures import Estimate
from screening.programme.training_set import signed_cases
from screening.reading.withdrawal import withdraw
from tests.support.assessments import assess_as, assessment
from tests.support.care import api, arrange, decide, visit
from tests.support.web import audited


def with_risk(risk, model_version="test-1"):
    return lambda picture: replace(assess_as("low")(picture), glaucoma_probability=risk, model_version=model_version)


def test_intervals_are_wilsons_and_the_normal_one():
    share, mean = Estimate.share(1, 10), Estimate.mean(2 + 4 + 6, 4 + 16 + 36, 3)
    assert (share.low, share.high) == pytest.approx((0.0179, 0.4042), abs=1e-4)
    assert (mean.value, mean.high) == pytest.approx((4, 4 + 1.96 * 2 / 3**0.5))


def test_the_figures_follow_signatures_outcomes_and_withdrawals(either_clinic, either_site):
    clinic, reader = either_clinic, api(either_site)

    def counts(query=""):
        total = reader.get(f"/api/programme{query}").json()["total"]
        shares = ("ungradable", "unusable_photographs", "referred", "agreed_with_machine", "predictive_value")
        return total["patients"], *((total[name]["count"], total[name]["of"]) for name in shares)

    def damaged(picture):
        return assessment("declined", picture.eye, unreadable=True)

    decide(clinic, visit(clinic, damaged, PatientID="1", ManufacturerModelName="Old"))
    decide(clinic, visit(clinic, "high", PatientID="1"))
    decide(clinic, visit(clinic, "suspect", PatientID="2"), grade="low", note="Large discs.")
    visit(clinic, "low", PatientID="3", StudyDate="20100101")
    assert counts() == (2, (1, 3), (2, 6), (1, 3), (2, 3), (0, 0))
    assert counts("?camera=Sample+Optics+Old") == (1, (1, 1), (2, 2), (0, 1), (1, 1), (0, 0))
    arrange(clinic, 2, outcome="glaucoma")
    assert counts()[-1] == (1, 1)
    arrange(clinic, 2, outcome="no-glaucoma")
    assert counts()[-1] == (0, 1)
    for photograph in (5, 6):
        clinic.act(withdraw, photograph)
    assert counts() == (1, (1, 2), (2, 4), (1, 2), (2, 2), (0, 1))


@pytest.mark.parametrize(
    ("grade", "threshold", "becomes"),
    [("low", 0.02, "suspect"), ("low", 0.03, "low"), ("suspect", 0.4, "suspect"), ("high", 0.4, "high")],
)
def test_a_cameras_threshold_moves_no_floor_and_is_named(grade, threshold, becomes):
    found = at_threshold(assessment(grade, in_doubt=True), threshold, Floors())
    assert (found.grade, [reason.code for reason in found.reason_codes[-2:]]) == (
        becomes,
        ["eye_in_doubt", "camera_threshold"],
    )
    assert len(set(found.reasons)) == len(found.reasons)


def test_a_threshold_is_tried_on_a_cameras_cases_and_applied_to_it_alone(either_clinic, either_site, monkeypatch):
    clinic, boss = either_clinic, api(either_site, "boss", "administrator")
    for number, (risk, grade) in enumerate([(0.015, "low"), (0.06, "low"), (0.12, "suspect"), (0.04, "suspect")]):
        decide(clinic, visit(clinic, with_risk(risk), PatientID=f"P{number}"), grade=grade, note="Seen.")
    arrange(clinic, 4, outcome="no-glaucoma")
    trials = {each["threshold"]: each for each in boss.get("/api/cameras/1/thresholds").json()["trials"]}
    assert [(trials[t]["missed"]["count"], trials[t]["false_alarms"]["count"]) for t in (0.01, 0.05, 0.1, 0.15)] == [
        (0, 3),
        (0, 1),
        (0, 0),
        (1, 0),
    ]

    def apply(threshold, client=boss):
        return client.put("/api/cameras/1/threshold", json={"suspect_probability": threshold})

    assert "Too few cases: this camera has 1 signed studies with disease and 3 without" in apply(0.1).json()["detail"]
    monkeypatch.setattr(programme, "FEWEST_DISEASED", 1)
    monkeypatch.setattr(programme, "FEWEST_HEALTHY", 3)
    assert [apply(0.11).status_code, apply(0.1, api(either_site)).status_code] == [422, 403]
    assert [apply(0.1).status_code, apply(0.1).status_code] == [200, 200]
    assert [action for _, action, _ in audited(clinic.store)].count("set a camera's threshold") == 1

    study = clinic.study(visit(clinic, with_risk(0.12), PatientID="A"))
    assert (study.grade, "suspect from a risk of 10%" in " ".join(study.revisions[-1].verdict.reasons)) == (
        "suspect",
        True,
    )
    assert clinic.study(visit(clinic, with_risk(0.12), PatientID="B", StationName="Other")).grade == "low"
    assert clinic.study(visit(clinic, with_risk(0.12, "test-2"), PatientID="C")).grade == "low"
    apply(None).raise_for_status()
    assert clinic.study(visit(clinic, with_risk(0.12), PatientID="D")).grade == "low"


@pytest.mark.parametrize(
    ("outcome", "labels"), [(None, [None, None]), ("glaucoma", [True, None]), ("no-glaucoma", [False, False])]
)
def test_an_outcome_becomes_the_diagnosis_in_the_manifest(clinic, outcome, labels):
    decide(clinic, visit(clinic, {"R": "suspect", "L": "low"}))
    arrange(clinic, 1, outcome=outcome)
    assert {case.eye: case.glaucoma for case in signed_cases(clinic.store)} == dict(zip("RL", labels, strict=True))
