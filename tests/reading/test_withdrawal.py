from dataclasses import replace

import hl7
import pytest
from pydicom import uid

from screening.errors import ScreeningError
from screening.eye.terms import Action, Grade
from screening.operations.retry import retry
from screening.patients.correcting import correct
from screening.patients.removals import objects_to_remove
from screening.patients.withdrawal import accept, withdraw
from screening.pipeline.receive import Outcome
from tests.support.assessments import assess_as
from tests.support.care import ANN, BEN, decide, newest_report, refiled, rejected_uids, standing
from tests.support.dicom import two_eyes

SIDE = 320


def to_remove(clinic):
    with clinic.store.read() as session:
        return {removal.uid for removal in objects_to_remove(session)}


def test_withdrawing_takes_back_what_rests_on_the_photograph_and_reports_the_rest(either_clinic, pacs, health_record):
    clinic = either_clinic
    clinic.configure(hl7=health_record.url)
    clinic.assess = assess_as({"R": "high", "L": "low"})
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    right_seg, _left_seg, report, summary = (dataset.SOPInstanceUID for dataset in pacs.datasets)

    clinic.act(withdraw, study.right_photograph_id, "Wrong patient.")
    clinic.drain()

    assert rejected_uids(pacs) == to_remove(clinic) == {right_seg, report, summary}
    assert [dataset.Modality for dataset in pacs.datasets[4:]] == ["KO", "SR", "OT"]
    assert "PredecessorDocumentsSequence" not in pacs.datasets[5]
    assert len(health_record.messages) >= 2
    assert "withdrawn" in str(hl7.parse(health_record.messages[1])).lower()
    study = clinic.study(study.id)
    assert (study.state, study.grade, study.right_cdr) == ("unread", "ungradable", None)


@pytest.mark.usefixtures("pacs")
def test_a_signature_and_its_action_go_with_the_photograph(clinic):
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    decide(clinic, study.id, grade=Grade.HIGH, action=Action.REFER, note="Seen at the slit lamp.")
    clinic.act(withdraw, study.right_photograph_id)
    clinic.drain()
    study = clinic.study(study.id)
    assert (study.grade, study.signed_grade, study.action, study.reopened) == ("ungradable", None, None, False)


def test_what_never_left_is_neither_sent_nor_rejected(clinic, pacs):
    receipts = clinic.send(*two_eyes(SIDE))
    clinic.run("analyse")
    clinic.pass_time(days=1)
    clinic.run("report")
    for receipt in receipts:
        clinic.act(withdraw, receipt.photograph_id)
    clinic.drain()
    assert (pacs.stores, to_remove(clinic), clinic.study(receipts[0].study_id).state) == (0, set(), "withdrawn")


def test_a_withdrawal_during_a_send_follows_it_with_the_note(clinic, pacs):
    receipts = clinic.send(*two_eyes(SIDE))

    def withdraw_once(_):
        pacs.on_store = lambda event: None
        clinic.act(withdraw, receipts[0].photograph_id)

    pacs.on_store = withdraw_once
    clinic.drain()
    clinic.drain()
    assert [dataset.Modality for dataset in pacs.datasets] == ["SEG", "SEG", "SR", "OT", "KO", "SR", "OT"]


def test_a_withdrawn_photograph_that_is_sent_again_is_held_and_can_be_accepted(either_clinic, pacs):
    clinic, (right, left) = either_clinic, two_eyes(SIDE)
    study = clinic.study(clinic.screen(right, left))
    clinic.act(withdraw, study.right_photograph_id)
    clinic.drain()
    held, again = clinic.send(right, right)
    assert (held.outcome, again.outcome) == (Outcome.HELD, Outcome.DUPLICATE)
    clinic.act(accept, held.photograph_id)
    clinic.drain()
    assert clinic.study(study.id).grade == "low"
    assert [each.Modality for each in standing(pacs)].count("SEG") == 2


def test_accepting_a_corrected_copy_moves_the_result_to_the_right_patient(either_clinic, pacs):
    clinic = either_clinic
    wrong = two_eyes(SIDE, PatientID="WRONG")
    wrong_id = clinic.screen(*wrong)
    first = {dataset.SOPInstanceUID for dataset in pacs.datasets}
    held = clinic.send(*refiled(wrong, PatientID="RIGHT"))

    assert f"Withdrawn: photograph 1 (right eye) in study {wrong_id}" in clinic.act(accept, held[0].photograph_id)
    clinic.drain()

    assert (clinic.study(wrong_id).state, clinic.study(held[0].study_id).grade) == ("withdrawn", "low")
    assert rejected_uids(pacs) == to_remove(clinic) == first
    later = [(dataset.Modality, dataset.PatientID) for dataset in pacs.datasets[4:]]
    assert sorted(later) == [("KO", "WRONG"), *((modality, "RIGHT") for modality in ("OT", "SEG", "SEG", "SR"))]


@pytest.mark.usefixtures("pacs")
def test_a_corrected_copy_that_comes_after_the_withdrawal_needs_no_accepting(clinic):
    wrong = two_eyes(SIDE, PatientID="WRONG")
    for receipt in clinic.send(*wrong):
        clinic.act(withdraw, receipt.photograph_id)
    assert clinic.study(clinic.screen(*refiled(wrong, PatientID="RIGHT"))).grade == "low"


def test_two_real_patients_under_one_study_uid_can_both_be_kept(clinic, pacs):
    study_uid = uid.generate_uid()
    first_id = clinic.screen(*two_eyes(SIDE, StudyInstanceUID=study_uid, PatientID="FIRST"))
    held = clinic.send(*two_eyes(SIDE, StudyInstanceUID=study_uid, PatientID="SECOND"))
    assert "Withdrawn" not in clinic.act(accept, held[0].photograph_id, keep_both=True)
    clinic.drain()
    assert [clinic.study(each).grade for each in (first_id, held[0].study_id)] == ["low", "low"]
    assert (pacs.stores, rejected_uids(pacs)) == (8, set())


@pytest.mark.parametrize("signed", [False, True])
def test_a_study_is_not_low_while_a_photograph_is_held_against_it_and_is_as_it_was_afterwards(clinic, pacs, signed):
    datasets = two_eyes(SIDE)
    study_id = clinic.screen(*datasets)
    if signed:
        decide(clinic, study_id)
    (held,) = clinic.send(refiled(datasets, PatientID="OTHER")[0])
    clinic.drain()
    study = clinic.study(study_id)
    assert (study.state, study.grade, study.revisions[-1].verdict.incomplete) == ("unread", "ungradable", True)
    assert "is held" in study.revisions[-1].verdict.reasons[0]
    with pytest.raises(ScreeningError, match="is held, so the study cannot be low"):
        decide(clinic, study_id, grade="low", note="It looks fine.")

    clinic.act(withdraw, held.photograph_id)
    clinic.drain()
    study = clinic.study(study_id)
    assert (study.state, study.grade) == ("signed" if signed else "unread", "low")
    assert (clinic.study(held.study_id).state, rejected_uids(pacs)) == ("withdrawn", set())
    assert newest_report(pacs).VerificationFlag == ("VERIFIED" if signed else "UNVERIFIED")


def test_an_id_corrected_and_corrected_back_leaves_one_result_standing(either_clinic, pacs):
    clinic, datasets = either_clinic, two_eyes(SIDE, PatientID="1")
    clinic.screen(*datasets)
    for patient_id in "21":
        held = clinic.send(*refiled(datasets, PatientID=patient_id))
        assert [receipt.outcome for receipt in held] == [Outcome.HELD] * 2
        clinic.act(accept, held[0].photograph_id)
        clinic.drain()
    assert sorted((each.PatientID, each.Modality) for each in standing(pacs)) == [
        ("1", modality) for modality in ("OT", "SEG", "SEG", "SR")
    ]


@pytest.mark.usefixtures("pacs")
def test_accepting_a_stray_photograph_under_its_own_patient_leaves_the_other_patients_referral(clinic):
    clinic.assess = assess_as("high")
    own = two_eyes(SIDE, **ANN)
    stray = two_eyes(SIDE, StudyInstanceUID=own[0].StudyInstanceUID, **ANN)[:1]
    study_id = clinic.screen(*own, *stray)
    clinic.act(withdraw, 3)
    clinic.drain()
    decide(clinic, study_id)
    (held,) = clinic.send(*refiled(stray, **BEN | {"PatientID": "2"}))

    effects = clinic.act(accept, held.photograph_id)
    clinic.drain()
    study = clinic.study(study_id)
    assert ("Withdrawn" in effects, effects.count("Kept as it is")) == (False, 2)
    assert (study.state, [(each.action, each.state) for each in study.follow_ups]) == ("signed", [("refer", "open")])
    assert clinic.study(held.study_id).grade == "high"


def test_both_patients_are_kept_where_a_camera_reused_instance_uids(either_clinic, pacs):
    clinic, first = either_clinic, two_eyes(SIDE, PatientID="FIRST")
    first_id = clinic.screen(*first)
    decide(clinic, first_id)
    second = two_eyes(SIDE + 8, PatientID="SECOND")
    for earlier, later in zip(first, second, strict=True):
        later.SOPInstanceUID = earlier.SOPInstanceUID
    held = clinic.send(*second)
    clinic.drain()
    clinic.act(accept, held[0].photograph_id, keep_both=True)
    clinic.drain()
    studies = [clinic.study(each) for each in (first_id, held[0].study_id)]
    assert [(study.state, study.grade) for study in studies] == [("signed", "low"), ("unread", "low")]
    assert rejected_uids(pacs) == set()
    assert [receipt.outcome for receipt in clinic.send(*first, *second)] == [Outcome.DUPLICATE] * 4


@pytest.mark.usefixtures("pacs")
def test_a_dry_run_names_the_patient_the_photograph_and_the_signature_and_changes_nothing(either_clinic):
    clinic = either_clinic
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    decide(clinic, study_id, grade=Grade.HIGH, note="Seen at the slit lamp.")
    history = clinic.history(study_id)
    effects = clinic.act(withdraw, 1, dry_run=True)
    assert all(words in effects for words in ("Abara, Ann", "photograph 1", "Sample Reader's signature", "referral"))
    assert (clinic.history(study_id), clinic.study(study_id).state) == (history, "signed")
    assert clinic.act(withdraw, 1) == effects


def test_mistaken_requests_say_what_is_wrong(clinic):
    (receipt,) = clinic.send(two_eyes(SIDE)[0])
    with pytest.raises(ScreeningError, match="is not held"):
        clinic.act(accept, receipt.photograph_id)
    with pytest.raises(ScreeningError, match="no photograph 99"):
        clinic.act(withdraw, 99)


def test_what_a_correction_takes_back_during_a_refused_send_is_never_tried_again(clinic, pacs):
    decide(clinic, clinic.screen(*two_eyes(SIDE, **ANN)))

    def correct_once(_):
        pacs.on_store = lambda event: None
        clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_id="2"))
        return 0xC000

    pacs.on_store = correct_once
    clinic.drain()
    retry(clinic.store, 1, "Sample Administrator")
    clinic.drain()
    assert {each.PatientID for each in standing(pacs)} == {"2"}


def test_a_study_is_no_longer_held_once_only_an_angiogram_is_left_in_it(clinic):
    shared = {"StudyInstanceUID": uid.generate_uid()}
    clinic.screen(*two_eyes(SIDE, **ANN | shared))
    right, left = two_eyes(SIDE, **BEN | shared)
    held, _ = clinic.send(right, *refiled([left], ImageType=["ORIGINAL", "PRIMARY", "", "FA"]))
    clinic.act(withdraw, held.photograph_id)
    clinic.drain()
    assert clinic.study(held.study_id).state == "declined"
