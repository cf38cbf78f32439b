import re

import pytest

from screening.eye.terms import Grade
from screening.operations.retention import tidy
from screening.patients.withdrawal import withdraw
from screening.reading.second_reading import is_sampled
from screening.settings import Settings
from tests.support.care import api, follow_ups, visit
from tests.support.web import signed_in


def sign(client, study_id, **decision):
    revision = client.get(f"/api/studies/{study_id}").json()["revision"]
    client.post(f"/api/studies/{study_id}/review", json={"revision": revision} | decision).raise_for_status()


def read_again(client, grade, masked=None):
    masked = masked or client.get("/api/second-readings/next").json()
    return client.post(f"/api/second-readings/{masked['id']}", json={"revision": masked["revision"], "grade": grade})


def disagreements(client):
    return [each["study_id"] for each in client.get("/api/second-readings/disagreements").json()]


def test_the_share_of_low_studies_and_every_one_of_the_chosen_grades_is_sampled():
    settings = Settings(second_read_share=0.1, second_read_grades=("suspect",))
    counts = {grade: sum(is_sampled(f"1.{n}", grade, settings) for n in range(2000)) for grade in Grade}
    assert (counts["low"], counts["suspect"], counts["high"]) == (pytest.approx(200, abs=40), 2000, 0)
    assert not any(is_sampled(f"1.{n}", grade, Settings()) for n in range(200) for grade in Grade)


def test_a_second_reader_sees_no_grade_and_a_third_settles_a_disagreement(either_clinic, either_site):
    clinic, site = either_clinic, either_site
    clinic.configure(second_read_share=1)
    first, second, third = (api(site, name) for name in ("first", "second", "third"))
    study_id = visit(clinic, "low")
    sign(first, study_id, note="Healthy.", examination={"left": {"other_findings": ["cataract"]}})
    assert first.get("/api/second-readings/next").json() is None
    masked = second.get("/api/second-readings/next").json()
    page = re.sub(r"(?s)<fieldset.*</fieldset>|<footer.*", "", signed_in(site, "second").get("/second-reading").text)
    assert "/close-up" in page
    assert not re.search(r"(?i)\blow\b|healthy|cataract|0\.38|SAMPLE-1|/studies/", page + str(masked))

    assert [read_again(second, "high", masked).status_code for _ in range(2)] == [204, 204]
    assert [read_again(client, "low", masked).status_code for client in (second, third)] == [409, 409]
    assert [disagreements(each) for each in (first, second, third)] == [[study_id]] * 3
    assert "disagree" in api(site, "desk", "front-desk").post("/api/letters", json={"follow_ups": [1]}).json()["detail"]
    sign(first, study_id, note="I stand by it.")
    assert disagreements(third) == [study_id]
    sign(third, study_id, grade="high", note="The second reader is right.")
    assert (disagreements(third), follow_ups(clinic, study_id)[-1]) == ([], ("refer", "open", None))
    (reader,) = third.get("/api/programme").json()["by"]["reader"]
    assert (reader["reader"], reader["figures"]["agreed_with_second_reader"]["value"]) == ("Sample First", 0)


def test_a_study_that_closes_unread_is_sampled_and_keeps_its_pixels_until_it_is_read(clinic, site):
    clinic.configure(second_read_share=1, close_low_after_days=0, retention_days=0)
    study_id = visit(clinic, "low")
    tidy(clinic.store)
    assert (clinic.study(study_id).state, clinic.study(study_id).photographs[0].has_pixels) == ("closed", True)
    read_again(api(site), "low").raise_for_status()
    tidy(clinic.store)
    assert not clinic.study(study_id).photographs[0].has_pixels


def test_a_withdrawn_result_is_not_read_again(clinic, site):
    clinic.configure(second_read_grades=("high",))
    sign(api(site, "first"), visit(clinic, "high"))
    masked = api(site).get("/api/second-readings/next").json()
    clinic.act(withdraw, 1)
    clinic.drain()
    assert (api(site).get("/api/second-readings/next").json(), read_again(api(site), "low", masked).status_code) == (
        None,
        404,
    )


def test_the_second_reader_cannot_settle_a_disagreement_in_their_own_favour(clinic, site):
    clinic.configure(second_read_grades=("high",))
    first, second, third = (api(site, name) for name in ("first", "second", "third"))
    sign(first, visit(clinic, "high"))
    read_again(second, "low")
    sign(second, 1, grade="low", note="As I said.")
    assert disagreements(third) == [1]
    sign(second, 1, grade="high", note="I was wrong.")
    assert disagreements(third) == []
