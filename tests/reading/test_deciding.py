from dataclasses import replace
from itertools import product

import pytest

from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.terms import Grade
from screening.pathway.recommending import POSSIBLE, RESCREEN, RETAKE, ROUTINE_REFERRAL, URGENT_REFERRAL, for_grade
from screening.reading import changes
from screening.reading.deciding import Choices, LastSignature

HIGH, SUSPECT, UNGRADABLE, LOW = GRADES = list(Grade)[:4]
DEFAULTS = {grade: for_grade(grade) for grade in GRADES}


def signed(grade, offered, **more):
    return LastSignature("Sample First", grade, for_grade(grade), "The old note", offered, **more)


def choices(offered, last=None, **more):
    return Choices(offered, DEFAULTS, POSSIBLE, last, **more)


@pytest.mark.parametrize(
    ("last", "offered", "start"),
    [
        (None, SUSPECT, SUSPECT),
        (signed(SUSPECT, LOW), LOW, SUSPECT),
        (signed(SUSPECT, LOW), HIGH, HIGH),
        (signed(SUSPECT, SUSPECT), LOW, SUSPECT),
        (signed(LOW, HIGH), HIGH, LOW),
        (signed(LOW, HIGH, is_outdated=True), HIGH, HIGH),
        (signed(HIGH, LOW, is_outdated=True), LOW, HIGH),
        (signed(UNGRADABLE, UNGRADABLE), LOW, LOW),
        (signed(UNGRADABLE, UNGRADABLE, is_outdated=True), LOW, LOW),
    ],
)
def test_the_form_starts_from_what_was_signed_and_rises_with_the_measures(last, offered, start):
    assert choices(offered, last).starting_grade is start


def test_an_old_note_does_not_explain_keeping_a_grade_that_the_measures_have_passed():
    assert choices(HIGH, signed(SUSPECT, HIGH)).missing_note(SUSPECT, ROUTINE_REFERRAL, "The old note") is None
    passed = choices(HIGH, signed(SUSPECT, LOW))
    assert "new note that says why the grade is not high" in passed.missing_note(SUSPECT, ROUTINE_REFERRAL, " ").request
    assert passed.missing_note(SUSPECT, ROUTINE_REFERRAL, "The old note ")
    assert not passed.missing_note(SUSPECT, ROUTINE_REFERRAL, "A large disc")


def test_any_change_to_a_colleagues_signature_needs_a_new_note_and_signing_it_unchanged_needs_none():
    theirs = choices(SUSPECT, signed(SUSPECT, SUSPECT, is_own=False))
    assert theirs.note_needed(SUSPECT, ROUTINE_REFERRAL) is None
    assert "what Sample First signed" in theirs.missing_note(SUSPECT, URGENT_REFERRAL, "The old note").why
    assert replace(theirs, changes_findings=True).missing_note(SUSPECT, ROUTINE_REFERRAL, "The old note")
    own = choices(SUSPECT, signed(SUSPECT, SUSPECT), changes_findings=True)
    assert own.note_needed(SUSPECT, URGENT_REFERRAL) is None


def test_settling_against_a_graver_second_reading_needs_a_new_note():
    disputed = choices(LOW, signed(LOW, LOW, disputed_as=HIGH))
    assert "second reader" in disputed.missing_note(LOW, RESCREEN, "The old note").why
    assert choices(HIGH, signed(HIGH, HIGH, disputed_as=LOW)).note_needed(HIGH, URGENT_REFERRAL) is None


def test_nothing_becomes_less_urgent_or_changes_grade_without_a_new_note():
    for before, was_offered, offered, grade, step in product(GRADES, GRADES, GRADES, GRADES, POSSIBLE):
        last = signed(before, was_offered)
        if grade is not before or step.weight < max(last.step.weight, DEFAULTS[grade].weight):
            assert all(choices(offered, last).missing_note(grade, step, note) for note in ("", last.note))
        assert choices(offered, last).missing_note(grade, step, "New words") is None


def test_agreeing_needs_no_note_and_a_lower_step_does():
    assert [choices(grade).note_needed(grade, DEFAULTS[grade]) for grade in GRADES] == [None] * 4
    assert choices(HIGH).note_needed(HIGH, RESCREEN).why == "why a high-risk patient is not referred"
    assert choices(SUSPECT).note_needed(SUSPECT, RETAKE).why == "why you chose retake in place of referral"


def test_the_history_lists_each_changed_finding():
    bleed, cataract = OtherFinding.DISC_HAEMORRHAGE, OtherFinding.CATARACT
    before = Examination(EyeExamination(28, Tonometry.AIR_PUFF, None, (bleed,)))
    after = Examination(
        EyeExamination(19, Tonometry.APPLANATION, False), EyeExamination(other_findings=(cataract,)), True
    )
    assert list(changes.of_examination(before, after)) == [
        "Right eye: the pressure was changed from 28 mmHg by air-puff to 19 mmHg by applanation.",
        "Right eye: the visual field was changed from not known to no defect.",
        "Right eye: disc haemorrhage was removed.",
        "Left eye: cataract was added.",
        "Glaucoma in the family was changed from not known to yes.",
    ]
    assert list(changes.of_examination(after, after)) == []
