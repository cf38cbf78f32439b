"""What each pressure, outcome and later visit leads to, as a reader and the front desk meet it."""

from datetime import timedelta

import pytest

from screening.errors import ScreeningError
from screening.pathway.follow_ups import record_absence
from screening.pathway.letters.wording import long_date
from screening.patients.correcting import merge, unmerge
from screening.patients.withdrawal import withdraw
from screening.store.tables import Study
from screening.store.terms import today
from tests.support.care import ANN, BEN, api, arrange, decide, follow_ups, pages_of, refiled, visit
from tests.support.dicom import two_eyes
from tests.support.web import signed_in


@pytest.fixture
def desk(site):
    return api(site, "desk", "front-desk")


def listed(desk, listing):
    return desk.get("/api/follow-ups", params={"listing": listing}).json()["follow_ups"]


def steps(desk):
    """Every follow-up that is still to happen."""
    found = desk.get("/api/patients/1").json()["follow_ups"]
    return [(each["action"], each["urgency"]) for each in found if each["state"] in ("open", "booked")]


def status(desk):
    return desk.get("/api/patients/1").json()["status"]


def letters(desk, *follow_up_ids, **batch):
    answer = desk.post("/api/letters", json={"follow_ups": follow_up_ids, **batch})
    return pages_of(answer.content) if answer.is_success else answer.json()["detail"]


def referred(clinic, outcome=None):
    """A patient who was signed as high risk a year ago and booked, with what came of that."""
    study_id = visit(clinic, "high", StudyDate=f"{today() - timedelta(365):%Y%m%d}")
    decide(clinic, study_id)
    arrange(clinic, 1, appointment_on=today(), outcome=outcome)
    return study_id


def test_a_pressure_of_48_heads_the_worklist_alerts_the_photographer_and_is_an_emergency(clinic, site, desk):
    visit(clinic, "high", PatientID="2")
    study_id, camera = visit(clinic, "low"), signed_in(site, "camera", "photographer")
    recorded = {"right": {"pressure": 48, "tonometry": "air-puff"}}
    api(site, "camera", "photographer").put(f"/api/visits/{study_id}/examination", json=recorded).raise_for_status()
    assert "Fetch a clinician now" in camera.get("/camera").text
    first = api(site).get("/api/studies").json()["studies"][0]
    assert (first["id"], first["alert"]) == (study_id, "Emergency: pressure 48 mmHg")

    clinic.drain()
    decide(clinic, study_id)
    (referral,) = listed(desk, "refer")
    assert (referral["urgency"], referral["due_on"]) == ("emergency", str(today() + timedelta(1)))
    hospital, *_, patient = letters(desk, referral["id"])
    assert all(words in hospital for words in ("Emergency referral", "48 mmHg"))
    assert all(words in patient for words in ("within a day", "pressure inside your eye was raised"))
    assert not any(words in patient for words in ("healthy", "photographs show"))


def test_an_emergency_does_not_wait_for_its_study_to_have_a_result(clinic, site):
    photographs = two_eyes(128, **ANN)
    clinic.screen(*photographs)
    held = clinic.screen(*refiled(photographs, **BEN | {"PatientID": "2"}))
    recorded = {"right": {"pressure": 52, "tonometry": "rebound"}}
    api(site, "camera", "photographer").put(f"/api/visits/{held}/examination", json=recorded).raise_for_status()
    first = api(site).get("/api/studies").json()["studies"][0]
    assert (first["state"], first["alert"]) == ("held", "Emergency: pressure 52 mmHg. It has no result yet")
    reader = signed_in(site)
    assert "pressure 52 mmHg" in reader.get("/").text
    assert reader.post("/next", headers={"X-CSRF-Token": reader.csrf}).status_code == 204
    assert reader.get("/next", follow_redirects=True).url.path == f"/studies/{held}"


def test_a_step_below_the_default_needs_a_note_and_an_amendment_keeps_the_step(clinic, desk):
    study_id = visit(clinic, "high")
    with pytest.raises(ScreeningError, match="note"):
        decide(clinic, study_id, urgency="routine")
    decide(clinic, study_id, urgency="emergency")
    decide(clinic, study_id, note="And a notch.")
    assert steps(desk) == [("refer", "emergency")]
    with pytest.raises(ScreeningError, match="new note"):
        decide(clinic, study_id, urgency="urgent", note="And a notch.")
    decide(clinic, study_id, urgency="routine", note="Unchanged since last year's clinic letter.")
    assert steps(desk) == [("refer", "routine")]


def test_a_referral_for_pressure_does_not_blame_the_photographs(clinic, desk):
    raised = {"left": {"pressure": 34, "tonometry": "applanation"}}
    decide(clinic, visit(clinic, "low"), examination=raised, grade="high", note="For the pressure.")
    (patient,) = letters(desk, 1, recipient="patient")
    assert ("pressure inside your eye was raised" in patient, "photographs show" in patient) == (True, False)


def test_a_missed_referral_is_chased_and_counted_and_no_later_visit_ends_it(clinic, desk):
    referred(clinic, "did-not-attend")
    assert [(each["state"], each["missed"]) for each in listed(desk, "chase")] == [("open", 1)]
    arrange(clinic, 1, appointment_on=today())
    assert (listed(desk, "chase"), listed(desk, "booked")[0]["missed"]) == ([], 1)
    arrange(clinic, 1, appointment_on=today(), outcome="did-not-attend")

    decide(clinic, visit(clinic, "low"), grade="low", note="It looks well today.")
    assert ([each["missed"] for each in listed(desk, "chase")], steps(desk)) == ([2], [("refer", "urgent")])
    assert "no sign of glaucoma" not in " ".join(letters(desk, 1))


def test_undoing_a_missed_appointment_takes_back_its_count(clinic, site):
    referred(clinic)
    desk, form = signed_in(site, "desk", "front-desk"), {"booked": True, "appointment_on": str(today())}
    missed = form | {"csrf": desk.csrf, "version": 2, "outcome": "did-not-attend"}
    page = desk.post("/follow-ups/1", data=missed, follow_redirects=True).text
    assert all(words in page for words in ("Appointments missed: 1", 'name="missed" value="0"'))
    desk.post("/follow-ups/1", data=form | {"csrf": desk.csrf, "version": 4, "missed": 0})
    assert [(each.state, each.missed) for each in clinic.study(1).follow_ups] == [("booked", 0)]


@pytest.mark.parametrize("outcome", ["did-not-attend", "declined", "cancelled"])
def test_only_a_clinician_closes_a_referral_unseen_and_both_are_told(clinic, site, desk, outcome):
    referred(clinic, outcome)
    decide(clinic, visit(clinic, "ungradable"))
    assert steps(desk) == [("refer", "urgent")]
    (referral,) = listed(desk, "refer")
    closing = {"version": referral["version"], "booked": False, "outcome": outcome, "reason": "Will not travel."}
    path = f"/api/follow-ups/{referral['id']}"
    assert "Only a clinician" in desk.put(path, json=closing).json()["detail"]
    assert api(site).put(path, json=closing).json()["state"] == "closed"
    assert steps(desk) == [("rescreen", "routine")]
    doctor, patient = letters(desk, referral["id"])
    assert ("Will not travel." in doctor, "closed that referral" in patient) == (True, True)


@pytest.mark.parametrize("outcome", ["no-glaucoma", "other-disease"])
def test_a_discharged_patient_is_recalled_and_referred_again_only_if_something_has_changed(clinic, desk, outcome):
    referred(clinic, outcome)
    assert [each["due_on"] for each in listed(desk, "later")] == [str(today() + timedelta(730))]
    later = visit(clinic, "high")
    assert "was referred before" in " ".join(clinic.study(later).revisions[-1].verdict.reasons)
    decide(clinic, later)
    assert steps(desk) == [("rescreen", "routine")]
    decide(clinic, later, examination={"right": {"field_defect": True}})
    assert steps(desk) == [("refer", "urgent")]


def test_a_patient_under_hospital_care_is_not_recalled_and_a_new_referral_names_the_diagnosis(clinic, desk):
    referred(clinic, "glaucoma")
    later = visit(clinic, "high")
    decide(clinic, later)
    assert (status(desk), steps(desk), clinic.study(later).action) == ("hospital-care", [], "hospital-care")
    decide(clinic, later, action="refer", note="It has progressed.")
    hospital, report, *_ = letters(desk, listed(desk, "refer")[0]["id"])
    assert all("the hospital's finding was glaucoma" in each for each in (hospital, report))


def test_taking_back_a_diagnosis_brings_back_the_referral_and_the_visit_that_relied_on_it(clinic, desk):
    referred(clinic, "glaucoma")
    later = visit(clinic, "high")
    decide(clinic, later)
    arrange(clinic, 1)
    clinic.drain()
    assert (steps(desk), clinic.study(later).reopened) == ([("refer", "urgent")], True)


def test_three_visits_share_one_referral_whose_letter_has_them_all(either_clinic, either_site):
    desk = api(either_site, "desk", "front-desk")
    for year, grade in ((2020, "suspect"), (2021, "high"), (2022, "high")):
        decide(either_clinic, visit(either_clinic, grade, StudyDate=f"{year}0101"))
    assert [(each["urgency"], each["serves"]) for each in listed(desk, "refer")] == [("urgent", [1, 2, 3])]
    assert {either_clinic.study(each).follow_up_id for each in (1, 2, 3)} == {1}
    hospital = " ".join(letters(desk, 1, recipient="doctor"))
    assert all(f"1 January {year}" in hospital for year in (2020, 2021, 2022))


def test_a_merge_leaves_one_referral_and_undoing_it_gives_each_their_own(clinic, desk):
    for person in (ANN, ANN | {"PatientID": "2"}):
        decide(clinic, visit(clinic, "high", **person))
    arrange(clinic, 2, appointment_on=today())
    clinic.act(merge, 2, 1)
    assert [follow_ups(clinic, each) for each in (1, 2)] == [
        [("refer", "closed", "superseded")],
        [("refer", "booked", None)],
    ]
    clinic.act(unmerge, 2)
    assert [follow_ups(clinic, each)[-1][1] for each in (1, 2)] == ["open", "booked"]


def test_opting_out_cancels_the_booking_stops_letters_and_can_be_undone(clinic, site, desk):
    decide(clinic, visit(clinic, "low", StudyDate="20200101"))
    day = today() + timedelta(9)
    arrange(clinic, 1, appointment_on=day)
    for _ in range(2):
        desk.put("/api/patients/1/absence", json={"absence": "opted-out"}).raise_for_status()
    assert (status(desk), steps(desk), letters(desk, 1)) == (
        "opted-out",
        [],
        "The rescreen of study 1 no longer stands.",
    )
    to_cancel = signed_in(site, "desk", "front-desk").get("/actions?action=cancel").text
    assert f"The appointment is on {day.day} {day:%b %Y}" in to_cancel
    assert clinic.history(1).count("has opted out") == 1
    desk.put("/api/patients/1/absence", json={"absence": None}).raise_for_status()
    assert (status(desk), long_date(day) in letters(desk, 1)[0]) == ("rescreen", True)


def test_a_patient_who_moved_away_and_comes_back_is_referred(clinic, desk):
    decide(clinic, visit(clinic, "high", StudyDate="20200101"), action="rescreen", note="A large healthy disc.")
    desk.put("/api/patients/1/absence", json={"absence": "moved-away"}).raise_for_status()
    decide(clinic, visit(clinic, "high"))
    assert (status(desk), steps(desk)) == ("referred", [("refer", "urgent")])


def test_other_eye_disease_is_referred_and_the_patient_is_told_of_it(clinic, desk):
    seen = {"right": {"other_findings": ["diabetic-retinopathy", "macular-disease"]}}
    decide(clinic, visit(clinic, "low"), examination=seen)
    hospital, *_, patient = letters(desk, 1)
    assert steps(desk) == [("refer", "routine")]
    assert all(words in each for words in ("diabetic retinopathy", "macular disease") for each in (hospital, patient))
    assert ("does not exclude" in hospital, "no sign of glaucoma" in patient) == (False, False)


def test_the_front_desk_is_warned_while_a_referrals_photographs_may_be_another_patients(clinic, desk):
    photographs = two_eyes(128, **ANN)
    decide(clinic, clinic.screen(*photographs), grade="high", note="A notch.")
    clinic.screen(*refiled(photographs, **BEN | {"PatientID": "2"}))
    assert "another patient's" in listed(desk, "refer")[0]["alert"]
    assert "Check who this patient is" in letters(desk, 1)[0]
    assert "may be another patient's" in letters(desk, 1, recipient="patient")


def test_the_two_letters_of_a_referral_are_owed_apart_and_a_long_note_runs_on(clinic, desk):
    decide(clinic, visit(clinic, "high"), note="A line of the note.\n" * 90 + "Its end.")
    first, second, *_ = hospital = letters(desk, listing="refer", recipient="doctor")
    assert (second.startswith("Continued"), " ".join(hospital[:3]).count("A line of the note") >= 90) == (True, True)
    assert "Urgent referral" in first
    (patient,) = letters(desk, listing="refer")
    assert "referred you urgently" in patient
    assert "has had their letter" in letters(desk, listing="refer")


@pytest.mark.parametrize("outcome", ["no-glaucoma", "glaucoma"])
def test_an_outcome_that_is_recorded_late_does_not_answer_a_visit_since(clinic, desk, outcome):
    first = referred(clinic)
    with clinic.store.write() as session:
        session.get_one(Study, first).received_at -= timedelta(365)
    decide(clinic, visit(clinic, "high"), examination={"right": {"pressure": 48, "tonometry": "applanation"}})
    assert steps(desk) == [("refer", "emergency")]
    arrange(clinic, 1, outcome=outcome, outcome_on=today() - timedelta(300))
    clinic.drain()
    assert (steps(desk), status(desk)) == ([("refer", "emergency")], "referred")
    assert [(each["id"], each["serves"]) for each in listed(desk, "refer")] == [(2, [2])]


def test_an_appointment_cannot_be_missed_before_its_day(clinic, desk):
    decide(clinic, visit(clinic, "high"))
    arrange(clinic, 1, appointment_on=today() + timedelta(5))
    with pytest.raises(ScreeningError, match="cannot have missed it"):
        arrange(clinic, 1, appointment_on=today() + timedelta(5), outcome="did-not-attend")
    arrange(clinic, 1, appointment_on=today() + timedelta(5), outcome="declined")
    assert [each["missed"] for each in listed(desk, "chase")] == [0]


def test_closing_letters_are_printed_under_hospital_care_but_not_after_opting_out(clinic, desk):
    referred(clinic, "glaucoma")
    decide(clinic, visit(clinic, "high"), action="refer", note="It has progressed.")
    arrange(clinic, 2, outcome="declined", reason="Will not travel.", by_clinician=True)
    doctor, patient = letters(desk, 2)
    assert all(words in doctor for words in ("Will not travel.", "will not invite them"))
    assert ("keep your appointments" in patient, "invite you" in patient) == (True, False)
    assert (status(desk), clinic.history(2).count("Letter printed")) == ("hospital-care", 2)
    desk.put("/api/patients/1/absence", json={"absence": "opted-out"}).raise_for_status()
    assert letters(desk, 2) == "The patient has opted out, so no letter is printed."


def test_closing_letters_are_printed_until_the_patient_is_referred_again(clinic, desk):
    referred(clinic)
    arrange(clinic, 1, outcome="declined", reason="Will not travel.", by_clinician=True)
    later = visit(clinic, "low")
    decide(clinic, later, grade="low", note="It looks well today.")
    assert "invite them to be screened again by" in letters(desk, 1)[0]
    decide(clinic, later, grade="high", note="A notch after all.")
    assert "referred again" in letters(desk, 1)


def test_closing_letters_do_not_tell_of_photographs_that_may_be_or_were_another_patients(clinic, desk):
    photographs = two_eyes(128, **ANN)
    decide(clinic, clinic.screen(*photographs), grade="high", note="A notch.")
    arrange(clinic, 1, outcome="declined", reason="Will not travel.", by_clinician=True)
    clinic.screen(*refiled(photographs, **BEN | {"PatientID": "2"}))
    assert "may be another patient's" in letters(desk, 1)
    for photograph_id in (1, 2):
        clinic.act(withdraw, photograph_id)
    assert "was withdrawn" in letters(desk, 1)


@pytest.mark.parametrize(
    ("grade", "setting"), [("high", "urgent_referral_days"), ("ungradable", "retake_days"), ("low", "rescreen_days")]
)
def test_a_longer_time_in_the_settings_postpones_nothing_and_a_shorter_one_applies(clinic, grade, setting):
    study_id = visit(clinic, grade)
    decide(clinic, study_id)
    (before,) = clinic.study(study_id).follow_ups
    clinic.configure(**{setting: 1000})
    arrange(clinic, 1)
    decide(clinic, study_id, note="Only the note is new.")
    assert [each.due_on for each in clinic.study(study_id).follow_ups] == [before.due_on]
    clinic.configure(**{setting: 3})
    arrange(clinic, 1, booked=False)
    assert [each.due_on for each in clinic.study(study_id).follow_ups] == [today() + timedelta(3)]


def test_a_reader_can_still_postpone_a_referral(clinic, desk):
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    decide(clinic, study_id, urgency="routine", note="Unchanged since last year's clinic letter.")
    assert [each["due_on"] for each in listed(desk, "refer")] == [str(today() + timedelta(91))]


def test_leaving_the_programme_by_mistake_does_not_postpone_a_rescreen_that_is_due(clinic, desk):
    decide(clinic, visit(clinic, "low", StudyDate="20200101"))
    (before,) = clinic.study(1).follow_ups
    desk.put("/api/patients/1/absence", json={"absence": "opted-out"}).raise_for_status()
    clinic.configure(rescreen_days=1000)
    with clinic.store.write() as session:
        record_absence(session, 1, None, "Sample Desk")
    assert [(each.state, each.due_on) for each in clinic.study(1).follow_ups] == [("open", before.due_on)]


def test_the_front_desk_sees_the_gravest_grade_of_a_referral_for_several_visits(clinic, site):
    for grade in ("high", "suspect"):
        decide(clinic, visit(clinic, grade))
    desk = signed_in(site, "desk", "front-desk")
    assert 'class="grade high"' in desk.get("/actions").text
    decide(clinic, 1, grade="suspect", note="A large healthy disc.")
    assert 'class="grade high"' not in desk.get("/actions").text
