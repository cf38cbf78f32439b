import pytest

from screening.patients.correcting import merge, unmerge
from screening.patients.withdrawal import withdraw
from screening.store.terms import today
from tests.support.assessments import assessment, nerve_head
from tests.support.care import BEN, decide, follow_ups, visit
from tests.support.web import signed_in


def measured(clinic, cdr, year, **attributes):
    def assess(picture):
        return assessment("low", picture.eye, cdr, (128, 128))

    return visit(clinic, assess, StudyDate=f"{year}0101", **attributes)


@pytest.mark.parametrize(
    ("cdrs", "since"),
    [
        ((0.30, 0.48), 2020),
        ((0.30, 0.41), None),
        ((0.30, 0.37, 0.44), 2020),
        ((0.4, 0.3, 0.45), 2021),
    ],
)
def test_a_rise_beyond_measurement_error_is_a_reason_to_look(clinic, cdrs, since):
    study = clinic.study([measured(clinic, cdr, 2020 + years) for years, cdr in enumerate(cdrs)][-1])
    assert study.grade == ("suspect" if since else "low")
    if since:
        before = cdrs[since - 2020]
        said = (
            f"Right eye: The vertical cup-to-disc ratio has risen from {before:.2f} on 1 Jan {since} to {cdrs[-1]:.2f}."
        )
        verdict = study.revisions[-1].verdict
        assert (verdict.reasons[0], verdict.eyes[0].grade) == (said, "suspect")
        assert not any("No glaucomatous cupping" in reason for reason in verdict.reasons)


def test_a_cup_that_seems_to_have_shrunk_is_a_reason_to_look(clinic):
    measured(clinic, 0.87, 2020)
    study = clinic.study(measured(clinic, 0.40, 2021))
    assert (study.grade, study.brief_reason) == ("suspect", "Cup smaller than before")


def test_a_photograph_whose_eye_is_in_doubt_is_never_compared(clinic):
    visit(clinic, lambda picture: assessment("low", picture.eye, 0.45, (128, 128), in_doubt=True), StudyDate="20190101")
    studies = [measured(clinic, cdr, year) for year, cdr in enumerate((0.30, 0.38, 0.46), 2020)]
    assert [clinic.study(each).grade for each in studies] == ["low", "low", "suspect"]


@pytest.mark.parametrize("years", [(2020, 2000), (2099, 2099), (2099, today().year)])
def test_a_wrong_clock_hides_no_growth_closes_no_step_and_is_mentioned(clinic, years):
    born = {"PatientBirthDate": "19890101"}
    days = [f"{today():%Y%m%d}" if year == today().year else f"{year}0101" for year in years]
    first = visit(clinic, lambda picture: assessment("low", picture.eye, 0.29, (128, 128)), StudyDate=days[0], **born)
    decide(clinic, first)
    late = {"StudyDate": days[1], "StudyTime": "235959"} | born
    second = visit(clinic, lambda picture: assessment("low", picture.eye, 0.54, (128, 128)), **late)
    decide(clinic, second, action="retake", note="Photograph it again first.")
    said = " ".join(reason for each in (first, second) for reason in clinic.study(each).revisions[-1].verdict.reasons)
    assert ("has risen from 0.29" in said, "The camera's clock gave" in said, "age is" in said) == (True, True, False)
    assert [follow_ups(clinic, each) for each in (first, second)] == [
        [("rescreen", "closed", "visit")],
        [("retake", "open", None)],
    ]


def test_another_person_under_the_same_id_is_no_earlier_visit(clinic):
    measured(clinic, 0.3, 2020, **BEN)
    assert clinic.study(measured(clinic, 0.5, 2021, PatientID="1")).grade == "low"


def test_the_comparison_follows_earlier_visits_as_they_come_and_go(either_clinic):
    clinic = either_clinic
    later = measured(clinic, 0.48, 2022)
    earlier = measured(clinic, 0.3, 2020)
    clinic.drain()
    assert clinic.study(later).grade == "suspect"
    decide(clinic, later)
    for photograph in clinic.study(earlier).photographs:
        clinic.act(withdraw, photograph.id)
    clinic.drain()
    study = clinic.study(later)
    assert (study.reopened, study.machine_grade, study.due_at) == (True, "low", None)
    assert "risen" not in " ".join(study.revisions[-1].verdict.reasons)


def test_a_reader_is_given_the_patients_own_earlier_visits_after_a_merge_and_its_undoing(clinic, site):
    measured(clinic, 0.3, 2020, **BEN)
    later, reader = measured(clinic, 0.35, 2021, PatientID="2"), signed_in(site)
    for change, records, shown in ((merge, (2, 1), True), (unmerge, (2,), False)):
        clinic.act(change, *records)
        clinic.drain()
        assert ("/photographs/1/" in reader.get(f"/studies/{later}").text) == shown
    decide(clinic, later, corrections=[{"photograph": 3, "nerve_head": nerve_head(0.45, "R", (128, 128))}])
    assert clinic.study(later).grade == "low"
