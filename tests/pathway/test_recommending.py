"""The step that each finding calls for, and which camera times are believed. No database is used."""

from datetime import UTC, date, datetime

import pytest

from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.dates import is_impossible
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Floors
from screening.pathway.history import History, Visit
from screening.pathway.recommending import usual_step
from screening.pathway.triage import in_brief
from screening.store.terms import StudyState
from tests.support.assessments import assessment

ARRIVAL = datetime.fromisoformat("2027-03-01 10:00")


def pressure(value, method="applanation"):
    return EyeExamination(value, Tonometry(method))


def verdict_of(grade, **known):
    return grade_study([assessment(grade, eye) for eye in "RL"], Floors(), Circumstances(**known))


@pytest.mark.parametrize(
    ("grade", "right", "step"),
    [
        ("low", pressure(23), "rescreen"),
        ("low", pressure(24), "referral"),
        ("low", pressure(29, "air-puff"), "retake"),
        ("low", pressure(30, "air-puff"), "urgent retake"),
        ("low", pressure(30, "rebound"), "urgent referral"),
        ("low", pressure(39), "urgent referral"),
        ("low", pressure(40, "air-puff"), "emergency referral"),
        ("ungradable", pressure(48), "emergency referral"),
        ("suspect", pressure(26, "air-puff"), "referral"),
        ("suspect", pressure(35, "air-puff"), "urgent referral"),
        ("high", pressure(15), "urgent referral"),
        ("ungradable", pressure(15), "retake"),
        ("low", EyeExamination(other_findings=(OtherFinding.MACULAR_DISEASE,)), "referral"),
        ("low", EyeExamination(other_findings=(OtherFinding.CATARACT,)), "rescreen"),
    ],
)
def test_each_ground_has_its_step(grade, right, step):
    verdict = verdict_of(grade, examination=Examination(right))
    visit = Visit(1, ARRIVAL, ARRIVAL.replace(tzinfo=UTC), StudyState.UNREAD, examination=Examination(right))
    assert usual_step(History((visit,)), visit, verdict.grade, verdict).label == step


def test_a_child_is_referred_because_a_retake_cannot_help():
    verdict, visit = verdict_of("low", age=9), Visit(1, ARRIVAL, ARRIVAL.replace(tzinfo=UTC), StudyState.UNREAD)
    assert usual_step(History((visit,)), visit, verdict.grade, verdict).label == "referral"


@pytest.mark.parametrize(
    ("grade", "known", "words"),
    [
        ("high", {}, "Disc looks glaucomatous, large cup"),
        ("low", {"examination": Examination(pressure(27))}, "Pressure 27 mmHg"),
        ("ungradable", {}, "Blurred"),
        ("low", {"held": True}, "A photograph is held"),
        ("low", {}, "No cupping found"),
    ],
)
def test_a_grade_is_explained_in_a_few_words(grade, known, words):
    assert in_brief(verdict_of(grade, **known)) == words


@pytest.mark.parametrize(
    ("camera_time", "born", "impossible"),
    [
        ("1970-01-01", None, True),
        ("2000-07-14", None, True),
        ("2035-01-01", None, True),
        ("2004-01-01", date(2005, 6, 1), True),
        ("2004-01-01", date(1950, 6, 1), False),
        ("2027-03-01 23:00", None, False),
        ("2027-03-01", date(2071, 1, 1), False),
    ],
)
def test_only_an_impossible_camera_time_is_distrusted(camera_time, born, impossible):
    assert is_impossible(datetime.fromisoformat(camera_time), ARRIVAL, born) is impossible
