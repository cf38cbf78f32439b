from datetime import date, timedelta

import pytest

from screening.eye.terms import Grade
from screening.programme.diagnosis import Opinions, references
from screening.store.terms import FollowUpOutcome


def said(*visits):
    """Each visit is its day, its readers' grades and perhaps its outcome."""
    opinions = [
        Opinions(date(2020, 1, 1) + timedelta(day), tuple(map(Grade, grades.split())), *map(FollowUpOutcome, outcome))
        for day, grades, *outcome in visits
    ]
    return [each and f"{each.diagnosis} by {each.by}" for each in references(opinions)]


@pytest.mark.parametrize(
    ("visit", "reference"),
    [
        ((0, ""), None),
        ((0, "ungradable"), None),
        ((0, "low"), "no-glaucoma by reader"),
        ((0, "low suspect"), "suspect by reader"),
        ((0, "ungradable low"), "no-glaucoma by reader"),
        ((0, "high", "did-not-attend"), "glaucoma by reader"),
        ((0, "high", "other-disease"), "no-glaucoma by hospital"),
        ((0, "low", "glaucoma"), "glaucoma by hospital"),
    ],
)
def test_a_hospitals_finding_outranks_the_gravest_readers_grade(visit, reference):
    assert said(visit) == [reference]


def test_glaucoma_holds_from_the_year_before_it_was_found_and_no_earlier_visit_is_called_healthy():
    visits = (0, "low"), (500, "low"), (800, "low", "glaucoma"), (900, ""), (3000, "low")
    assert said(*visits) == [None, *["glaucoma by hospital"] * 4]


def test_a_discharge_holds_for_a_year_and_overrules_an_earlier_suspicion():
    visits = (0, "suspect", "suspect"), (700, "high", "no-glaucoma"), (900, "suspect"), (1500, "high")
    assert said(*visits) == ["suspect by hospital", *["no-glaucoma by hospital"] * 2, "glaucoma by reader"]


def test_finding_another_disease_does_not_undo_glaucoma():
    visits = (0, "high", "glaucoma"), (700, "high", "other-disease"), (900, "low")
    assert said(*visits) == ["glaucoma by hospital"] * 3
