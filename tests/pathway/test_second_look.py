"""News about a signed study goes to a reader, and never undoes the signature."""

import pytest

from screening.errors import StaleError
from screening.operations.retention import tidy
from screening.operations.retry import rerun
from tests.support.assessments import assess_as, assessment
from tests.support.care import api, decide, follow_ups, visit


def worklist(site):
    return [(each["id"], each["alert"]) for each in api(site).get("/api/studies").json()["studies"]]


def run_again(clinic, study_id, assess):
    clinic.assess = assess
    rerun(clinic.store, study_id, "administrator")
    clinic.drain()
    return clinic.study(study_id)


def measuring(cdr):
    return lambda picture: assessment("low", picture.eye, cdr, (128, 128))


def test_a_graver_rerun_is_shown_to_a_reader_sends_nothing_and_goes_with_the_old_weights(clinic, site, pacs):
    study_id = visit(clinic, "suspect")
    decide(clinic, study_id, grade="low", note="A large healthy disc.")
    clinic.drain()
    sent = len(pacs.datasets)
    study = run_again(clinic, study_id, assess_as("high"))
    assert (study.state, study.grade, worklist(site)) == ("signed", "low", [(study_id, "Now looks high risk")])
    assert "must be read again" in api(site).post("/api/letters", json={"follow_ups": [1]}).json()["detail"]
    study = run_again(clinic, study_id, assess_as("suspect"))
    assert (study.state, study.revision, worklist(site), len(pacs.datasets)) == ("signed", 2, [], sent)


def test_the_reader_signs_the_graver_result_that_they_were_shown(clinic, site):
    study_id = visit(clinic, "low")
    decide(clinic, study_id)
    run_again(clinic, study_id, assess_as("high"))
    with pytest.raises(StaleError, match="graded again"):
        decide(clinic, study_id, grade="low", second_look=False)
    decide(clinic, study_id, grade="high", note="The new outlines are right.", second_look=True)
    clinic.drain()
    study = clinic.study(study_id)
    assert (round(study.right_cdr, 2), study.machine_grade, worklist(site)) == (0.82, "high", [])
    assert follow_ups(clinic, study_id)[-1] == ("refer", "open", None)


@pytest.mark.parametrize("grade", ["low", "high"])
def test_a_rerun_that_is_no_graver_changes_nothing(clinic, site, grade):
    study_id = visit(clinic, grade)
    decide(clinic, study_id)
    study = run_again(clinic, study_id, measuring(0.35))
    assert (study.state, study.grade, study.revision, worklist(site)) == ("signed", grade, 2, [])


def test_an_earlier_visit_that_arrives_late_is_put_to_a_reader_and_the_signed_revision_never_changes(clinic, site):
    later = visit(clinic, measuring(0.5), StudyDate="20240101")
    decide(clinic, later)
    decide(clinic, visit(clinic, measuring(0.3), StudyDate="20200101"))
    clinic.drain()
    assert worklist(site) == [(later, "Now looks suspect")]
    assert run_again(clinic, later, measuring(0.5)).revisions[-1].circumstances.earlier == ()
    decide(clinic, later, grade="suspect", note="The cup has grown.")
    assert "has risen from 0.30" in clinic.study(later).revisions[-1].verdict.reasons[0]
    assert worklist(site) == []


def test_a_graver_second_reading_is_on_the_worklist_until_a_third_reader_signs(clinic, site):
    def sign(reader, **decision):
        decision["revision"] = clinic.study(study_id).revision
        reader.post(f"/api/studies/{study_id}/review", json=decision).raise_for_status()

    clinic.configure(second_read_share=1)
    other, study_id = visit(clinic, "suspect", PatientID="2"), visit(clinic, "low")
    first, second, third = (api(site, name) for name in ("first", "second", "third"))
    sign(first)
    masked = second.get("/api/second-readings/next").json()
    second.post(f"/api/second-readings/{masked['id']}", json={"revision": masked["revision"], "grade": "high"})
    assert worklist(site) == [(study_id, "Second reader: high risk"), (other, "")]
    sign(first, grade="suspect", note="On reflection.")
    assert third.get("/api/second-readings/disagreements").json()[0]["first_grade"] == "suspect"
    sign(third, grade="high", note="A notch.")
    assert worklist(site) == [(other, "")]


def test_a_study_keeps_its_pixels_until_a_reader_has_looked_again(clinic):
    study_id = visit(clinic, "low")
    decide(clinic, study_id)
    run_again(clinic, study_id, assess_as("high"))
    clinic.configure(retention_days=0)
    tidy(clinic.store)
    assert [each.has_pixels for each in clinic.study(study_id).photographs] == [True, True]
    decide(clinic, study_id, grade="high", note="The new outlines are right.")
    clinic.drain()
    tidy(clinic.store)
    assert [each.has_pixels for each in clinic.study(study_id).photographs] == [False, False]
