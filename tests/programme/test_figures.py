import re
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import delete

from screening.eye.terms import Floors, Grade
from screening.eye.thresholds import at_threshold
from screening.network.hl7.message import Message
from screening.operations.retention import tidy
from screening.operations.retry import rerun
from screening.orders import feed
from screening.patients.withdrawal import withdraw
from screening.programme import thresholds
from screening.programme.training_set import signed_cases
from screening.programme.weights import note_weights
from screening.reading.second_reading import read_again
from screening.reading.signing import Decision, Signer, sign
from screening.store.quality_tables import ProgrammeStudy, WeightsInUse
from screening.store.terms import today
from tests.support.assessments import assess_as, assessment
from tests.support.care import ANN, api, arrange, decide, visit
from tests.support.hl7_feed import pid
from tests.support.orders import orm
from tests.support.web import audited, signed_in, token_for


def with_risk(risk, model_version="test-1"):
    return lambda picture: replace(assess_as("low")(picture), glaucoma_probability=risk, model_version=model_version)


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

    assert "Too few cases: this camera has 1 patients with disease and 3 without" in apply(0.1).json()["detail"]
    monkeypatch.setattr(thresholds, "FEWEST_DISEASED", 1)
    monkeypatch.setattr(thresholds, "FEWEST_HEALTHY", 3)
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


def test_the_threshold_in_force_is_shown_and_each_change_of_weights_is_audited(clinic, site, monkeypatch):
    monkeypatch.setattr(thresholds, "FEWEST_DISEASED", 0)
    monkeypatch.setattr(thresholds, "FEWEST_HEALTHY", 0)
    visit(clinic, "low")
    boss = signed_in(site, "boss", "administrator")

    def shown_with(version, suspect):
        note_weights(clinic.store, WeightsInUse(model_version=version, suspect_probability=suspect, high_probability=1))
        return boss.get("/programme/cameras/1").text

    page = shown_with("first", 0.0542)
    assert "service’s threshold: suspect from a risk of <b>5.42%" in page
    form = {"csrf": boss.csrf, "version": re.search(r'name="version" value="(\w+)"', page)[1]}
    posts = [boss.post("/programme/cameras/1", data=form | {"suspect_probability": each}) for each in (0.1, 0.2)]
    assert [each.status_code for each in posts] == [303, 409]
    assert "own threshold: suspect from a risk of <b>10%" in shown_with("first", 0.0542)
    assert "service’s threshold: suspect from a risk of <b>3%" in shown_with("second", 0.03)
    assert "own threshold: suspect from a risk of <b>10%" in shown_with("first", 0.0542)
    changes = [detail for _, action, detail in audited(clinic.store) if action == "changed the weights in use"]
    assert [re.findall(r"model (\w+)", each) for each in changes] == [
        ["first"],
        ["first", "second"],
        ["second", "first"],
    ]


def days_ago(days):
    return f"{today() - timedelta(days):%Y%m%d}"


def test_a_miss_counts_as_a_miss_in_the_export_the_estimates_and_the_threshold_page(either_clinic, either_site):
    clinic, reader = either_clinic, api(either_site)
    decide(clinic, visit(clinic, "low", StudyDate=days_ago(250)), action="refer", note="The rim looks thin.")
    arrange(clinic, 1, outcome="glaucoma")
    decide(clinic, visit(clinic, "low"))
    labels = [(case.study_id, case.reference.diagnosis) for case in signed_cases(clinic.store)]
    assert sorted(labels) == [(1, "glaucoma")] * 2 + [(2, "glaucoma")] * 2
    tried = reader.get("/api/cameras/1/thresholds").json()
    assert (tried["diseased"], tried["healthy"], tried["trials"][3]["missed"]["count"]) == (2, 0, 2)
    total = reader.get("/api/programme/accuracy").json()["total"]
    assert (total["misses_found_otherwise"], total["sensitivity"]) == (2, None)
    assert "too few cases to estimate" in signed_in(either_site).get("/programme/accuracy").text


def test_a_miss_that_the_sample_found_stays_in_the_sample_when_it_is_settled_and_analysed_again(clinic, site):
    clinic.configure(second_read_share=1)
    reader = api(site)
    token_for(clinic.store, "third")

    def counts():
        total = reader.get("/api/programme/accuracy").json()["total"]
        return [
            total[name] for name in ("patients", "flagged", "sampled", "misses_in_sample", "misses_found_otherwise")
        ]

    visit(clinic, "ungradable", StudyDate=days_ago(9))
    decide(clinic, visit(clinic, "low"))
    assert counts() == [1, 0, 0, 0, 0]
    with clinic.store.write() as session:
        read_again(session, 1, clinic.study(2).revisions[-1].id, Grade.SUSPECT, "", 1, "Second")
    assert counts() == [1, 0, 1, 1, 0]
    with clinic.store.write() as session:
        decision = Decision(clinic.study(2).revision, grade=Grade.SUSPECT, note="Agreed.")
        sign(session, clinic.settings, 2, decision, Signer("Third", 2))
    clinic.assess = assess_as("high")
    rerun(clinic.store, 2, "administrator")
    clinic.drain()
    assert (clinic.study(2).photographs[0].finding.grade, counts()) == ("high", [1, 0, 1, 1, 0])


def test_a_colleagues_amendment_changes_the_programmes_referrals_and_not_the_first_readers_figures(clinic, site):
    decide(clinic, visit(clinic, "low"))
    with clinic.store.write() as session:
        decision = Decision(clinic.study(1).revision, grade=Grade.HIGH, note="A notch.")
        sign(session, clinic.settings, 1, decision, Signer("Colleague"))
    found = api(site).get("/api/programme").json()
    (first,) = found["by"]["reader"]
    assert [first["figures"][name]["count"] for name in ("agreed_with_machine", "referred")] == [1, 0]
    assert (first["reader"], found["total"]["referred"]["count"]) == ("Sample Reader", 1)


def test_the_figures_are_broken_down_by_age_sex_and_ethnic_group(either_clinic, either_site):
    people = [
        (45, "F", "<B>LACK", "ungradable"),
        (49, "M", "<b>lack", "low"),
        (85, "F", "", "low"),
        (20, "", "", "low"),
    ]
    for number, (age, sex, group, grade) in enumerate(people):
        demographics = {"PatientBirthDate": days_ago(366 * age), "PatientSex": sex, "EthnicGroup": group}
        visit(either_clinic, grade, PatientID=f"P{number}", **demographics)
    found = api(either_site).get("/api/programme").json()["by"]

    def counts(by):
        return [(each[by], each["figures"]["patients"], each["figures"]["ungradable"]["count"]) for each in found[by]]

    assert counts("age") == [("Under 40", 1, 0), ("40 to 49", 2, 1), ("80 and over", 1, 0)]
    assert counts("sex") == [("F", 2, 1), ("M", 1, 0), ("", 1, 0)]
    assert counts("ethnic_group") == [("<b>lack", 2, 1), ("", 2, 0)]
    browser = signed_in(either_site)
    for path in ("/programme", "/programme/accuracy"):
        assert "&lt;b&gt;lack" in browser.get(f"{path}?by=ethnic_group").text


@pytest.mark.parametrize("order_first", [True, False])
def test_an_order_gives_the_ethnic_group_that_the_photographs_lack(clinic, site, order_first):
    def place_order():
        feed.apply(clinic.store, Message(orm(patient=pid() + "|" * 11 + "A^INDIAN").encode()), "127.0.0.1")

    steps = [place_order, lambda: visit(clinic, "low", **ANN)]
    for step in steps if order_first else reversed(steps):
        step()

    def groups():
        return [each["ethnic_group"] for each in api(site).get("/api/programme").json()["by"]["ethnic_group"]]

    assert groups() == ["Indian"]
    visit(clinic, "low", **ANN, EthnicGroup="Bengali")
    assert groups() == ["Bengali"]


def test_housekeeping_counts_the_studies_from_before_an_upgrade(clinic, site):
    decide(clinic, visit(clinic, "high"))
    reader = api(site)
    before = reader.get("/api/programme").json()
    with clinic.store.write() as session:
        session.execute(delete(ProgrammeStudy))
        session.add(ProgrammeStudy(study_id=1))
    assert not reader.get("/api/programme").json()["complete"]
    tidy(clinic.store)
    assert (reader.get("/api/programme").json(), before["total"]["referred"]["count"]) == (before, 1)
