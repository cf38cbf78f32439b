import json
import re
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import update

from screening.errors import ScreeningError, StaleError
from screening.operations.retention import tidy
from screening.pathway.letters.printing import Choice, Printing
from screening.pathway.letters.rules import Letter
from screening.pathway.letters.wording import checked, long_date, shipped_template
from screening.patients.correcting import correct
from screening.patients.withdrawal import withdraw
from screening.pipeline.building import study_result
from screening.settings import Site
from screening.store.audit import Actor
from screening.store.tables import FollowUp
from screening.store.terms import today
from tests.support.assessments import assess_as
from tests.support.care import api, arrange, decide, follow_ups, pages_of, visit
from tests.support.dicom import two_eyes
from tests.support.web import signed_in


@pytest.fixture
def desk(site):
    return api(site, "desk", "front-desk")


def letters(client, **batch):
    return pages_of(client.post("/api/letters", json=batch).raise_for_status().content)


def test_a_referral_has_the_letterhead_urgency_pressures_and_measures_and_the_patient_gets_plain_words(clinic, desk):
    clinic.configure(sites=(Site(name="main", institution="North Practice", letterhead=("1 Sample Street",)),))
    study_id = visit(clinic, "high", SpecificCharacterSet="ISO_IR 192", PatientName="山田^Zoë $note")
    decide(clinic, study_id, examination={"left": {"pressure": 31, "tonometry": "applanation"}}, note="Costs $5.")
    hospital, report, patient = letters(desk, follow_ups=[1])
    due = long_date(today() + timedelta(14))
    assert all(words in hospital for words in ("1 Sample Street", "Urgent referral", due, "31 mmHg", "Costs $5."))
    assert "assumes that 10% of screened eyes have glaucoma" in hospital
    assert "Vertical cup-to-disc ratio" in report
    assert all(words in patient for words in ("North Practice", "Dear Zoë $note 山田", "referred you urgently", due))
    assert not any(words in patient for words in ("cup-to-disc", "Costs"))
    assert "Letter printed. To the hospital: referral." in clinic.history(study_id)


@pytest.mark.parametrize(
    ("grade", "decision", "words"),
    [
        ("low", {}, "no sign of glaucoma. A clinician has looked"),
        ("low", {"action": "refer"}, "found something else"),
        ("ungradable", {}, "see you again"),
        ("suspect", {"action": "rescreen", "note": "Known to us."}, "contact us about this result"),
    ],
)
def test_each_result_has_its_letter(clinic, desk, grade, decision, words):
    decide(clinic, visit(clinic, grade), **decision)
    assert words in letters(desk, follow_ups=[1])[-1]


def test_a_batch_shows_progress_and_writes_to_each_patient_once(either_clinic, either_site):
    for number in range(3):
        decide(either_clinic, visit(either_clinic, "low", PatientID=f"P{number}", StudyDate="20200101"))
    desk = signed_in(either_site, "desk", "front-desk")
    desk.headers["X-CSRF-Token"] = desk.csrf
    assert "next eye check is due" in letters(desk, follow_ups=[2])[0]
    batch = {"listing": "rescreen"}
    *progress, last = map(json.loads, desk.post("/letters", json=batch).text.splitlines())
    assert (progress, "pdf" in last) == ([{"done": 1, "of": 2}, {"done": 2, "of": 2}], True)
    assert "has had their letter" in desk.post("/letters", json=batch).json()["detail"]


def test_no_letter_says_all_is_well_once_that_may_not_hold(clinic, desk):
    low, high = visit(clinic, "low"), visit(clinic, "high", PatientID="2")
    for study_id in (low, high):
        decide(clinic, study_id)
    clinic.assess = assess_as("high")
    for study_id in (low, high):
        study = clinic.study(study_id)
        clinic.screen(two_eyes(128, StudyInstanceUID=study.uid, PatientID=study.patient_id)[0])
    assert "must be read again" in desk.post("/api/letters", json={"follow_ups": [1, 2]}).json()["detail"]
    assert len(letters(desk, follow_ups=[2])) == 3
    arrange(clinic, 2)
    clinic.act(withdraw, 3)
    assert "no longer stands" in desk.post("/api/letters", json={"follow_ups": [2]}).json()["detail"]


def test_a_site_words_its_own_letters(clinic, site, desk):
    decide(clinic, visit(clinic, "low"))
    boss = api(site, "boss", "administrator")
    for text, words in [("Dear $nom", "no placeholder $nom"), ("Pay $ 5", "Write $$"), ("\0", "plain text")]:
        assert words in boss.put("/api/letters/templates/low", json={"text": text}).json()["detail"]
    assert desk.put("/api/letters/templates/low", json={"text": "Hello"}).status_code == 403
    boss.put("/api/letters/templates/low", json={"text": "Annwyl ${name},\r\n\r\n{0.__class__} $$5"}).raise_for_status()
    assert "Annwyl Patient Sample, {0.__class__} $5" in letters(desk, follow_ups=[1])[0]
    assert boss.put("/api/letters/templates/low", json={"text": None}).json()["low"] == shipped_template(Letter.LOW)
    assert all(checked(shipped_template(letter)) for letter in Letter)


def test_a_wording_may_be_pasted_from_a_word_processor(clinic, site, desk):
    decide(clinic, visit(clinic, "low"))
    pasted = "Bonjour\u00a0$name\u202f! \n \n$note\n\t\nAu re\u00advoir\u200b. می\u200cشود\u200f"
    saved = api(site, "boss", "administrator").put("/api/letters/templates/low", json={"text": pasted}).json()["low"]
    assert saved.count("\n\n") == 2
    (letter,) = letters(desk, follow_ups=[1])
    assert (bool(re.search(r"Bonjour\sPatient Sample", letter)), "\ufffd" in letter) == (True, False)
    with pytest.raises(ScreeningError, match=r"line 2 .*U\+F0B7"):
        checked("Bring:\n\uf0b7 your glasses")


def refusal(client, **batch):
    return client.post("/api/letters", json=batch).json()["detail"]


def test_a_referral_whose_letters_have_gone_is_to_be_cancelled_though_it_was_never_booked(clinic, desk):
    study_id = visit(clinic, "high")
    decide(clinic, study_id)
    letters(desk, follow_ups=[1])
    assert "Tell the patient" in clinic.act(withdraw, 1)
    assert follow_ups(clinic, study_id) == [("refer", "to-cancel", "withdrawn")]
    arrange(clinic, 1, booked=False, outcome="cancelled")
    assert follow_ups(clinic, study_id) == [("refer", "closed", "outcome")]


def test_letters_are_owed_again_after_an_amendment_or_a_correction(either_clinic, either_site):
    clinic, desk = either_clinic, api(either_site, "desk", "front-desk")
    study_id = visit(clinic, "low")
    decide(clinic, study_id, action="refer")
    hospital, _, patient = letters(desk, listing="refer")
    assert ("does not exclude" in hospital, "cannot rule out" in patient, "replaces" in patient) == (False, True, False)
    decide(clinic, study_id, grade="suspect", note="A thin rim after all.")
    assert re.search("replaces any earlier letter.*should be checked for glaucoma", letters(desk, listing="refer")[-1])
    clinic.act(correct, 1, replace(clinic.study(study_id).demographics, patient_name="Brandt^Ben"))
    assert "Dear Ben Brandt" in letters(desk, listing="refer")[-1]
    assert "has had their letter" in refusal(desk, listing="refer")


def test_no_letter_reassures_before_a_second_reading_or_beside_a_referral(clinic, desk):
    flagged = visit(clinic, "high", StudyDate="20200101")
    decide(clinic, visit(clinic, "low"), grade="low", note="The earlier photographs mislead.")
    assert "another visit" in refusal(desk, listing="later")
    decide(clinic, flagged)
    assert "no longer stands" in refusal(desk, follow_ups=[1])
    assert "no sign of glaucoma" not in " ".join(letters(desk, listing="refer"))
    clinic.configure(second_read_share=1)
    decide(clinic, visit(clinic, "low", PatientID="2"))
    assert "awaits its second reading" in refusal(desk, listing="later")


def test_a_letter_that_ceases_to_hold_while_its_batch_is_drawn_is_not_given_out(clinic):
    study_id = visit(clinic, "low")
    decide(clinic, study_id)
    printing = Printing(clinic.store, [1], Choice(), partial(study_result, clinic.store))
    assert list(printing) == [1]
    decide(clinic, study_id, grade="high", note="A notch.")
    with pytest.raises(StaleError, match="changed meanwhile"):
        printing.finish("Sample Desk", Actor("desk", ""))


def test_of_two_people_printing_one_list_only_one_gets_the_letters(clinic):
    decide(clinic, visit(clinic, "low"))
    first, second = (Printing(clinic.store, [1], Choice(), partial(study_result, clinic.store)) for _ in range(2))
    assert list(first) == list(second) == [1]
    first.finish("Sample Desk", Actor("desk", ""))
    with pytest.raises(StaleError, match="someone printed"):
        second.finish("Other Desk", Actor("other", ""))


def test_a_due_rescreen_is_recalled_from_any_list_and_not_asked_to_book_twice(either_clinic, either_site):
    desk, day = api(either_site, "desk", "front-desk"), today() + timedelta(9)
    decide(either_clinic, visit(either_clinic, "low", StudyDate="20200101"))
    arrange(either_clinic, 1, appointment_on=day)
    (letter,) = letters(desk, listing="booked")
    assert all(words in letter for words in ("next eye check is due", f"Your appointment is on {long_date(day)}"))
    assert "make an appointment" not in letter
    assert "has had their letter" in refusal(desk, listing="booked")


def test_no_letter_sets_a_deadline_that_has_passed(clinic, desk):
    for grade in ("high", "ungradable"):
        decide(clinic, visit(clinic, grade, PatientID=grade))
    with clinic.store.write() as session:
        session.execute(update(FollowUp).values(due_on=today() - timedelta(3)))
    hospital, _, referred, retake = letters(desk, follow_ups=[1, 2])
    assert all("as soon as possible" in each for each in (hospital, referred, retake))


def test_a_batch_says_whose_letters_were_held_back(clinic, site):
    decide(clinic, visit(clinic, "low"))
    clinic.configure(second_read_share=1)
    decide(clinic, visit(clinic, "low", PatientID="2"))
    desk = signed_in(site, "desk", "front-desk")
    answer = desk.post("/letters", json={"listing": "later"}, headers={"X-CSRF-Token": desk.csrf})
    assert json.loads(answer.text.splitlines()[-1])["detail"] == "Held back: 1. Study 2 awaits its second reading."


def test_a_letter_says_that_it_replaces_the_one_for_a_study_that_closed_unread(clinic, desk):
    clinic.configure(close_low_after_days=0)
    study_id = visit(clinic, "low")
    tidy(clinic.store)
    assert "replaces" not in letters(desk, listing="later")[0] + letters(desk, follow_ups=[1])[0]
    decide(clinic, study_id, grade="high", note="A haemorrhage.")
    assert "replaces any earlier letter" in letters(desk, listing="refer")[-1]
