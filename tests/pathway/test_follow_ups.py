from datetime import timedelta

import hl7
import pytest

from screening.errors import ScreeningError, StaleError
from screening.operations.retention import tidy
from screening.patients.withdrawal import withdraw
from screening.settings import Site
from screening.store.terms import today
from tests.support.assessments import assess_as, assessment, nerve_head
from tests.support.care import arrange, decide, follow_ups, newest_report, standing, visit
from tests.support.dicom import two_eyes
from tests.support.reports import vertical_cdrs

SIDE = 128
OPEN_REFERRAL = ("refer", "open", None)


def late_photograph(clinic, study_id, grade):
    clinic.assess = assess_as(grade)
    clinic.screen(two_eyes(SIDE, StudyInstanceUID=clinic.study(study_id).uid)[1])


@pytest.mark.parametrize(
    ("grade", "action", "urgent", "days"),
    [
        ("high", "refer", True, 14),
        ("suspect", "refer", False, 91),
        ("ungradable", "retake", False, 14),
        ("low", "rescreen", False, 365),
    ],
)
def test_a_signature_that_names_no_action_takes_its_grades_and_its_sites_due_time(clinic, grade, action, urgent, days):
    clinic.configure(sites=(Site(name="main", rescreen_days=365),))
    study_id = visit(clinic, grade)
    decide(clinic, study_id)
    (follow_up,) = clinic.study(study_id).follow_ups
    assert (follow_up.action, follow_up.urgent, follow_up.due_on) == (action, urgent, today() + timedelta(days))
    assert clinic.study(study_id).revisions[-1].review.action == action


def test_an_amendment_with_only_a_note_keeps_the_standing_action(either_clinic):
    study_id = visit(either_clinic, "low")
    decide(either_clinic, study_id, action="refer", note="A haemorrhage.")
    decide(either_clinic, study_id, note="A haemorrhage, inferiorly.")
    assert follow_ups(either_clinic, study_id) == [OPEN_REFERRAL]


def test_a_changed_grade_needs_a_new_note_takes_its_own_action_and_says_what_it_replaces(clinic):
    study_id = visit(clinic, "low")
    decide(clinic, study_id, note="No referral needed")
    for note in ("", "No referral needed"):
        with pytest.raises(ScreeningError, match="new note"):
            decide(clinic, study_id, grade="high", note=note)
    decide(clinic, study_id, grade="high", note="A notch, on a second look.")
    assert follow_ups(clinic, study_id) == [("rescreen", "closed", "superseded"), OPEN_REFERRAL]
    replaced = f"This replaces the result that was signed on {today().day} {today():%b %Y} as low risk (rescreen)."
    assert replaced in clinic.study(study_id).revisions[-1].verdict.reasons


def test_high_risk_without_a_referral_needs_a_note(clinic):
    with pytest.raises(ScreeningError, match="not referred"):
        decide(clinic, visit(clinic, "high"), action="rescreen")


def test_a_later_visit_closes_a_retake_or_rescreen_but_no_referral_and_only_while_it_stands(either_clinic):
    clinic = either_clinic
    earlier = []
    for year, grade in enumerate(["low", "ungradable", "high"], 2020):
        earlier.append(visit(clinic, grade, StudyDate=f"{year}0101"))
        decide(clinic, earlier[-1])
    closed = [[("rescreen", "closed", "visit")], [("retake", "closed", "visit")], [OPEN_REFERRAL]]
    assert [follow_ups(clinic, each) for each in earlier] == closed
    for photograph in clinic.study(earlier[2]).photographs:
        clinic.act(withdraw, photograph.id)
    assert follow_ups(clinic, earlier[1]) == [("retake", "open", None)]
    visit(clinic, "low", StudyDate="20190101")
    assert follow_ups(clinic, earlier[1]) == [("retake", "open", None)]
    visit(clinic, "low")
    assert follow_ups(clinic, earlier[1]) == closed[1]


def test_a_second_ungradable_visit_is_referred(clinic):
    decide(clinic, visit(clinic, "ungradable", StudyDate="20260101"))
    second = visit(clinic, "ungradable")
    decide(clinic, second)
    assert follow_ups(clinic, second) == [OPEN_REFERRAL]


@pytest.mark.parametrize(
    ("outcome", "end"), [(None, ("refer", "booked", None)), ("glaucoma", ("refer", "closed", "outcome"))]
)
def test_signing_again_neither_repeats_nor_reopens_a_referral(clinic, outcome, end):
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    arrange(clinic, 1, outcome=outcome)
    late_photograph(clinic, study_id, "high")
    assert clinic.study(study_id).reopened
    decide(clinic, study_id)
    assert (follow_ups(clinic, study_id), bool(clinic.study(study_id).action_done_at)) == ([end], True)


def test_a_routine_booking_goes_back_on_the_list_when_its_referral_becomes_urgent(clinic):
    study_id = visit(clinic, "suspect")
    decide(clinic, study_id)
    arrange(clinic, 1, appointment_on=today() + timedelta(60))
    decide(clinic, study_id, grade="high", note="Worse than I thought.")
    (referral,) = clinic.study(study_id).follow_ups
    assert (referral.state, referral.urgency, referral.due_on) == ("open", "urgent", today() + timedelta(14))
    assert "Bring the appointment forward" in referral.alert
    arrange(clinic, 1, appointment_on=today() + timedelta(10))
    assert follow_ups(clinic, study_id) == [("refer", "booked", None)]


def test_a_booked_referral_whose_result_is_withdrawn_is_to_be_cancelled_unless_it_is_signed_again(either_clinic):
    clinic = either_clinic
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    arrange(clinic, 1)
    assert "it must be cancelled" in clinic.act(withdraw, 1)
    assert follow_ups(clinic, study_id) == [("refer", "to-cancel", "withdrawn")]
    clinic.drain()
    decide(clinic, study_id)
    assert follow_ups(clinic, study_id) == [("refer", "booked", None)]
    clinic.act(withdraw, 2)
    arrange(clinic, 1, booked=False)
    assert follow_ups(clinic, study_id) == [("refer", "closed", "withdrawn")]


def test_progress_recorded_twice_is_recorded_once_and_a_stale_list_changes_nothing(clinic):
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    for _ in range(2):
        arrange(clinic, 1, version=0)
    assert clinic.history(study_id).count("marked booked") == 1
    with pytest.raises(StaleError, match="Urgent referral: booked"):
        arrange(clinic, 1, version=0, outcome="declined")
    with pytest.raises(ScreeningError, match="between the study's arrival and today"):
        arrange(clinic, 1, outcome="glaucoma", outcome_on=today() + timedelta(1))


def test_a_low_study_that_closes_unread_is_still_recalled(clinic):
    study_id = visit(clinic, "low")
    clinic.configure(close_low_after_days=0)
    tidy(clinic.store)
    assert follow_ups(clinic, study_id) == [("rescreen", "open", None)]
    late_photograph(clinic, study_id, "high")
    assert follow_ups(clinic, study_id) == [("rescreen", "closed", "withdrawn")]


def test_the_health_record_hears_at_once_when_a_signed_low_no_longer_holds(clinic, health_record):
    clinic.configure(hl7=health_record.url)
    study_id = visit(clinic, "low")
    decide(clinic, study_id)
    late_photograph(clinic, study_id, "low")
    late_photograph(clinic, study_id, "high")
    messages = [hl7.parse(each) for each in health_record.messages]
    assert [each["OBR.F25"] for each in messages] == ["R", "F", "C"]
    assert all(words in str(messages[-1]) for words in ("High risk", "Unverified"))


@pytest.mark.parametrize(
    ("decision", "published"),
    [
        ({"corrections": [{"photograph": 1, "rejected": True}]}, [0.38]),
        ({"grade": "ungradable", "note": "Nonsense."}, []),
    ],
    ids=["named", "unnamed"],
)
def test_no_figure_of_a_rejected_photograph_stays_anywhere_and_rejecting_can_be_undone(
    clinic, pacs, decision, published
):
    study_id = visit(clinic, {"R": "high", "L": "low"})
    decide(clinic, study_id, **decision)
    clinic.drain()
    assert (clinic.study(study_id).grade, clinic.study(study_id).right_cdr) == ("ungradable", None)
    assert sorted(each.Modality for each in standing(pacs)) == ["OT", *["SEG"] * len(published), "SR"]
    assert vertical_cdrs(newest_report(pacs)) == pytest.approx(published, abs=0.01)

    decide(clinic, study_id, corrections=[{"photograph": 1, "rejected": False}], grade="high", note="It is real.")
    clinic.drain()
    assert vertical_cdrs(newest_report(pacs)) == pytest.approx([0.82, *published], abs=0.01)
    assert [each.Modality for each in standing(pacs)].count("SEG") == 1 + len(published)


def test_a_reader_can_outline_a_photograph_that_the_machine_refused(clinic, pacs):
    study_id = visit(clinic, {"R": "ungradable", "L": "low"})
    decide(clinic, study_id, corrections=[{"photograph": 1, "nerve_head": nerve_head(0.85, "R", (SIDE, SIDE))}])
    clinic.drain()
    assert clinic.study(study_id).grade == "high"
    assert vertical_cdrs(newest_report(pacs)) == pytest.approx([0.85, 0.38], abs=0.01)


def test_a_referral_that_was_cancelled_for_a_signature_comes_back_when_that_is_withdrawn(clinic):
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    arrange(clinic, 1)
    late_photograph(clinic, study_id, "low")
    decide(clinic, study_id, grade="low", note="The new picture is clearer.")
    arrange(clinic, 1, outcome="cancelled")
    clinic.act(withdraw, 3)
    clinic.drain()
    assert (clinic.study(study_id).grade, follow_ups(clinic, study_id)[-1]) == ("high", OPEN_REFERRAL)


def test_a_study_whose_referral_was_withdrawn_with_a_stray_photograph_does_not_close_unread(clinic):
    clinic.configure(close_low_after_days=0)
    study_id = visit(clinic, "low")
    late_photograph(clinic, study_id, "low")
    decide(clinic, study_id, grade="high", note="A notch in the right eye.")
    clinic.act(withdraw, 3)
    clinic.drain()
    tidy(clinic.store)
    assert clinic.study(study_id).state == "unread"


def test_an_eye_whose_file_cannot_be_read_is_not_signed_as_low(clinic):
    def assess(picture):
        return assessment("declined", "R", unreadable=True) if picture.eye == "R" else assess_as("low")(picture)

    with pytest.raises(ScreeningError, match="Right eye: no photograph could be read"):
        decide(clinic, visit(clinic, assess), grade="low", note="Looks well.")
