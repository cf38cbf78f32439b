from dataclasses import replace
from datetime import date

import hl7
import pytest
from pydicom import Dataset, uid
from sqlalchemy import event

from screening.dicom.header import Demographics
from screening.errors import ScreeningError, StaleError
from screening.patients.correcting import correct, keep_apart, merge, unmerge
from screening.patients.withdrawal import accept, withdraw
from screening.settings import Destination, Site
from tests.support.assessments import assess_as
from tests.support.care import ANN, BEN, arrange, decide, follow_ups, newest_report, refiled, standing, under_new_uids
from tests.support.dicom import two_eyes
from tests.support.service import screening

SIDE = 128


def left_eye(**attributes):
    return two_eyes(SIDE, **attributes)[1]


def outcomes(receipts):
    return [receipt.outcome for receipt in receipts]


@pytest.mark.parametrize("patient_id", ["1", ""])
def test_another_person_under_one_study_uid_and_id_is_held(either_clinic, pacs, patient_id):
    clinic, shared = either_clinic, {"StudyInstanceUID": uid.generate_uid(), "PatientID": patient_id}
    ann = clinic.screen(*two_eyes(SIDE, **ANN | shared))
    clinic.assess = assess_as("high")
    held = clinic.send(*two_eyes(SIDE, **BEN | shared))
    clinic.drain()
    assert outcomes(held) == ["held", "held"]
    assert (clinic.study(ann).grade, clinic.study(held[0].study_id).state) == ("ungradable", "held")
    clinic.act(accept, held[0].photograph_id, keep_both=True)
    clinic.drain()
    assert [clinic.study(each).grade for each in (ann, held[0].study_id)] == ["low", "high"]
    assert clinic.study(ann).person_id != clinic.study(held[0].study_id).person_id


@pytest.mark.parametrize(
    "change", [{"PatientName": "Abarra^Anne"}, {"PatientBirthDate": ""}, {"PatientName": "ABARA^ANN^^"}]
)
def test_a_respelt_name_or_a_missing_birth_date_holds_nothing(clinic, change):
    right, left = two_eyes(SIDE, **ANN)
    first = clinic.screen(right, *refiled([left], **change))
    later = clinic.study(clinic.screen(*two_eyes(SIDE, **ANN | change)))
    assert (clinic.study(first).grade, later.person_id, later.patient.in_doubt) == ("low", 1, False)


def test_a_blank_that_a_resend_fills_is_filled_without_a_hold_and_can_change_the_grade(clinic, pacs):
    datasets = two_eyes(SIDE, PatientBirthDate="")
    study_id = clinic.screen(*datasets)
    assert outcomes(clinic.send(*refiled(datasets, PatientBirthDate="20210101"), *datasets)) == ["duplicate"] * 4
    clinic.drain()
    assert (clinic.study(study_id).grade, newest_report(pacs).PatientBirthDate) == ("ungradable", "20210101")


def test_a_new_surname_is_the_same_patient_and_the_history_says_so(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    later = clinic.screen(*two_eyes(SIDE, **ANN | {"PatientName": "Nkemelu^Ann"}))
    assert (clinic.study(later).person_id, clinic.study(later).patient.patient_name) == (1, "Nkemelu^Ann")
    assert "surname differs" in clinic.history(later)


def test_two_people_under_one_id_share_nothing_until_merged_and_nothing_once_that_is_undone(either_clinic):
    clinic = either_clinic
    ann = clinic.screen(left_eye(**ANN))
    decide(clinic, ann, eyes="L")
    ben = clinic.screen(left_eye(**BEN))

    def seen():
        clinic.drain()
        first, second = clinic.study(ann), clinic.study(ben)
        return second.grade, first.follow_ups[0].state, first.patient.in_doubt, second.patient.in_doubt

    assert seen() == ("ungradable", "open", True, True)
    clinic.act(merge, 2, 1)
    assert seen() == ("low", "closed", False, False)
    with pytest.raises(StaleError, match="already"):
        clinic.act(merge, 2, 1)
    meanwhile = clinic.screen(left_eye(**BEN))
    clinic.act(unmerge, 2)
    assert seen() == ("ungradable", "open", True, True)
    assert (clinic.study(meanwhile).person_id, clinic.study(meanwhile).grade) == (2, "ungradable")
    clinic.act(keep_apart, 1, 2)
    assert seen() == ("ungradable", "open", False, False)
    assert not clinic.study(clinic.screen(left_eye(**BEN))).patient.in_doubt
    assert (
        clinic.study(
            clinic.screen(left_eye(PatientID="1", PatientName="", PatientBirthDate="", PatientSex=""))
        ).person_id
        == 3
    )


@pytest.mark.parametrize("how", ["taken back", "withdrawn"])
def test_what_rested_on_a_one_eye_record_is_graded_again_when_it_goes(clinic, how):
    first = clinic.screen(left_eye())
    decide(clinic, first, eyes="L")
    unread, signed = clinic.screen(left_eye()), clinic.screen(left_eye())
    decide(clinic, signed)
    assert clinic.study(clinic.screen(left_eye(StudyDate="20190101"))).grade == "ungradable"
    if how == "withdrawn":
        assert "has one eye" in clinic.act(withdraw, 1)
    else:
        decide(clinic, first, eyes="both", grade="ungradable", note="She has both.")
    clinic.drain()
    assert [(each.state, each.grade) for each in map(clinic.study, (unread, signed))] == [("unread", "ungradable")] * 2
    assert clinic.study(clinic.screen(left_eye())).grade == "ungradable"


def test_a_child_is_left_to_a_reader(clinic):
    study = clinic.study(clinic.screen(*two_eyes(SIDE, PatientBirthDate="20210101")))
    assert (study.grade, study.revisions[-1].verdict.reason_codes[0].values) == ("ungradable", {"age": 5})
    decide(clinic, study.id, grade="low", note="Examined in person.")
    clinic.drain()
    assert (clinic.study(study.id).state, clinic.study(study.id).grade) == ("signed", "low")


@pytest.mark.parametrize(
    "change", [{"PatientName": "Abarra^Ann"}, {"PatientBirthDate": "19600103"}, {"AccessionNumber": "ACC-2"}], ids=str
)
def test_a_correction_is_held_and_accepting_it_corrects_every_destination(either_clinic, pacs, health_record, change):
    clinic, datasets = either_clinic, two_eyes(SIDE, **ANN)
    clinic.configure(hl7=health_record.url)
    clinic.assess = assess_as("high")
    study_id = clinic.screen(*datasets)
    decide(clinic, study_id)
    arrange(clinic, 1)
    clinic.drain()
    ((keyword, value),) = change.items()

    for copies, wanted in ((refiled(datasets, **change), value), (datasets, datasets[0][keyword].value)):
        held = clinic.send(*copies)
        assert outcomes(held) == ["held", "held"]
        assert "is a correction" in clinic.study(study_id).photographs[-1].reason
        clinic.act(accept, held[0].photograph_id)
        clinic.drain()
        assert sorted((each.Modality, each[keyword].value) for each in standing(pacs)) == [
            (modality, wanted) for modality in ("OT", "SEG", "SEG", "SR")
        ]
        assert newest_report(pacs).VerificationFlag == "VERIFIED"
        message = hl7.parse(health_record.messages[-1])
        assert (str(wanted) in str(message), message["OBR.F25"]) == (True, "C")
        assert (clinic.study(study_id).state, follow_ups(clinic, study_id)) == ("signed", [("refer", "booked", None)])
        assert outcomes(clinic.send(*copies)) == ["duplicate", "duplicate"]


def test_correcting_a_mistyped_birth_date_gives_the_visit_to_its_patient(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    mistyped = two_eyes(SIDE, **ANN | {"PatientBirthDate": "19600103"})
    study_id = clinic.screen(*mistyped)
    assert clinic.study(study_id).patient.in_doubt
    clinic.act(accept, clinic.send(*refiled(mistyped, **ANN))[0].photograph_id)
    assert (clinic.study(study_id).person_id, clinic.study(study_id).patient.in_doubt) == (1, False)


def test_an_administrator_corrects_a_patient_in_every_study_and_destination(either_clinic, pacs, health_record):
    clinic, datasets = either_clinic, two_eyes(SIDE, **ANN)
    clinic.configure(hl7=health_record.url)
    first, _ = clinic.screen(*datasets), clinic.screen(*two_eyes(SIDE, **ANN))
    clinic.act(correct, 1, Demographics("0001", "", "Àbárá^Ann", clinic.study(first).birth_date, "F"))
    clinic.drain()
    assert {(each.PatientID, str(each.PatientName)) for each in standing(pacs)} == {("0001", "Àbárá^Ann")}
    assert len(standing(pacs)) == 8
    withdrawn = {hl7.parse(each)["PID.F3"] for each in health_record.messages if "withdrawn" in str(hl7.parse(each))}
    assert withdrawn == {"1"}
    assert outcomes(clinic.send(*datasets)) == ["duplicate", "duplicate"]
    with pytest.raises(ScreeningError, match="backslash"):
        clinic.act(correct, 1, Demographics("0001\\2"))


def test_sites_share_patients_only_under_one_issuer_and_get_only_their_own_results(clinic, pacs):
    sites = [
        Site(name=name, senders=(name,), issuer=issuer) for name, issuer in (("a", "NHS"), ("b", "NHS"), ("c", ""))
    ]
    sites.append(Site(name="d", senders=("d",), sends_to=("own",), institution="Dale Practice"))
    clinic.configure(pacs=None, destinations=(Destination(name="own", url=pacs.url),), sites=tuple(sites))
    ids = [clinic.send(*two_eyes(SIDE, **ANN), sender=name)[0].study_id for name in "abcd"]
    ids.append(clinic.screen(*two_eyes(SIDE, IssuerOfPatientID="NHS", **ANN)))
    studies = [clinic.study(each) for each in ids]
    assert [(each.site, each.person_id) for each in studies] == [("a", 1), ("b", 1), ("c", 2), ("d", 3), ("main", 1)]
    assert not any(each.patient.in_doubt for each in studies)
    assert {each.StudyInstanceUID for each in pacs.datasets} == {studies[3].uid}


def test_the_commands_say_what_they_will_touch_and_erasing_always_asks(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    clinic.screen(*two_eyes(SIDE, **BEN))

    def run(*arguments):
        return screening("patient", *arguments, data_dir=clinic.settings.data_dir)

    assert "Record 2: Brandt, Ben (ID 1, born 1947-11-20, M); studies 2; in doubt" in run("find").stdout
    assert "Done:\n  Corrected: the record of Brandt, Ben (ID 1," in run("correct", 2, "--id", "2").stdout
    clinic.drain()
    unconfirmed = run("erase", 1)
    assert (unconfirmed.returncode, "Erased: study 1 of Abara, Ann" in unconfirmed.stdout) == (1, True)
    assert (clinic.study(1).patient.in_doubt, clinic.study(2).patient_id) == (False, "2")


def test_undoing_a_merge_takes_the_other_persons_corrected_details_off_a_study(clinic, pacs):
    clinic.screen(*two_eyes(SIDE, **ANN))
    ben = clinic.screen(*two_eyes(SIDE, **BEN))
    own = clinic.study(ben).demographics
    clinic.act(merge, 2, 1)
    clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_id="7", patient_name="Abarra^Ann"))
    clinic.act(unmerge, 2)
    clinic.drain()
    shown = {(each.PatientID, str(each.PatientName)) for each in standing(pacs) if each.PatientSex == "M"}
    assert (clinic.study(ben).demographics, shown) == (own, {("1", "Brandt^Ben")})


@pytest.mark.parametrize(("right", "outcome"), [(BEN, "held"), (ANN | {"PatientID": "7"}, "stored")])
def test_details_that_were_corrected_still_find_their_study_unless_they_were_someone_elses(clinic, right, outcome):
    first, later = two_eyes(SIDE, **ANN)
    clinic.screen(first)
    born = date.fromisoformat(right["PatientBirthDate"])
    clinic.act(correct, 1, Demographics(right["PatientID"], "", right["PatientName"], born, right["PatientSex"]))
    assert outcomes(clinic.send(later)) == [outcome]


def test_a_correction_neither_blanks_the_other_details_nor_dates_a_birth_in_the_future(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    with pytest.raises(ScreeningError, match="blank"):
        clinic.act(correct, 1, Demographics(sex="M"))
    with pytest.raises(ScreeningError, match="future"):
        clinic.act(correct, 1, replace(clinic.study(1).demographics, birth_date=date(2960, 3, 1)))


def test_results_under_a_corrected_id_carry_none_of_the_wrong_persons_other_ids(clinic, pacs):
    other_id = Dataset()
    other_id.PatientID, other_id.TypeOfPatientID = "NHS-ANN", "TEXT"
    clinic.screen(*two_eyes(SIDE, OtherPatientIDsSequence=[other_id], **ANN))
    assert "OtherPatientIDsSequence" in newest_report(pacs)
    clinic.act(correct, 1, Demographics("2", "", "Brandt^Ben"))
    clinic.drain()
    assert not any("NHS-ANN" in str(each) for each in standing(pacs))


def test_a_pasted_id_loses_its_spaces_and_a_correction_names_the_record_that_has_it_too(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    mistyped = clinic.study(clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": "7"}))).demographics
    assert "record 1 has that ID too" in clinic.act(correct, 2, replace(mistyped, patient_id=" 1 "))
    assert clinic.study(2).patient_id == "1"


@pytest.mark.parametrize("resent", ["under its UIDs", "after the withdrawal", "before the withdrawal"])
def test_what_a_reader_saw_under_the_wrong_patient_keeps_the_right_one_from_being_low(either_clinic, resent):
    clinic, datasets, ben = either_clinic, two_eyes(SIDE, **ANN), BEN | {"PatientID": "2"}
    decide(clinic, clinic.screen(*datasets), grade="high", note="A haemorrhage.")
    if resent == "under its UIDs":
        clinic.act(accept, clinic.send(*refiled(datasets, **ben))[0].photograph_id)
    else:
        steps = [lambda: clinic.act(withdraw, 1), lambda: clinic.screen(*under_new_uids(datasets, **ben))]
        for step in steps[:: 1 if resent.startswith("after") else -1]:
            step()
        for held in [each for each in clinic.study(2).photographs if each.state == "held"][:1]:
            clinic.act(accept, held.id)
    clinic.drain()
    assert clinic.study(2).grade == "suspect"
    assert "which a reader had signed as high risk" in clinic.study(2).revisions[-1].verdict.reasons[0]


def test_a_photograph_that_comes_back_to_its_patient_in_another_study_repeats_no_rejected_uid(clinic, pacs):
    datasets = two_eyes(SIDE, **ANN)
    clinic.screen(*datasets)
    clinic.act(correct, 1, Demographics("2", "", "Brandt^Ben", date(1947, 11, 20), "M"))
    clinic.act(withdraw, 1)
    clinic.act(withdraw, 2)
    clinic.drain()
    assert clinic.screen(*datasets) == 2
    assert sorted((each.Modality, each.PatientID) for each in standing(pacs)) == [
        (modality, "1") for modality in ("OT", "SEG", "SEG", "SR")
    ]


def test_accepting_a_held_photograph_keeps_a_correction_that_was_made_meanwhile(clinic, pacs):
    datasets = two_eyes(SIDE, **ANN)
    clinic.screen(*datasets)
    held = clinic.send(*refiled(datasets, **BEN | {"PatientID": "mistyped"}))[0]
    clinic.act(correct, 2, replace(clinic.study(2).demographics, patient_id="2"))
    clinic.act(accept, held.photograph_id)
    clinic.drain()
    assert {each.PatientID for each in standing(pacs)} == {clinic.study(2).patient.patient_id} == {"2"}


@pytest.mark.parametrize("mistake", ["accepted under another patient", "withdrawn"])
def test_what_a_reader_saw_is_not_forgotten_when_a_picture_comes_back_to_its_own_study(clinic, mistake):
    datasets = two_eyes(SIDE, **ANN)
    decide(clinic, clinic.screen(*datasets), grade="high", note="A haemorrhage.")
    if mistake == "withdrawn":
        clinic.act(withdraw, 1)
    else:
        clinic.act(accept, clinic.send(*refiled(datasets, **BEN | {"PatientID": "2"}))[0].photograph_id)
    clinic.drain()
    clinic.act(accept, clinic.send(*datasets)[0].photograph_id)
    clinic.drain()
    assert (clinic.study(1).state, clinic.study(1).grade) == ("unread", "suspect")
    decide(clinic, 1, grade="low", note="It is a vessel.")
    clinic.drain()
    assert (clinic.study(1).state, clinic.study(1).grade) == ("signed", "low")


def test_a_resend_does_not_bring_back_a_detail_that_an_administrator_removed(clinic):
    datasets = two_eyes(SIDE, **ANN)
    clinic.screen(*datasets)
    clinic.act(correct, 1, replace(clinic.study(1).demographics, birth_date=None))
    assert outcomes(clinic.send(*datasets)) == ["duplicate", "duplicate"]
    assert (clinic.study(1).birth_date, clinic.study(1).patient.birth_date) == (None, None)


def test_filling_a_blank_leaves_a_visit_without_an_id_with_the_patient_it_was_merged_into(clinic):
    clinic.screen(*two_eyes(SIDE, **ANN))
    datasets = two_eyes(SIDE, **ANN | {"PatientID": "", "AccessionNumber": ""})
    study_id = clinic.screen(*datasets)
    clinic.act(merge, 2, 1)
    clinic.send(*refiled(datasets, AccessionNumber="ACC-2"))
    assert (clinic.study(study_id).accession_number, clinic.study(study_id).person_id) == ("ACC-2", 1)


def test_a_correction_keeps_the_machines_grade_of_a_reopened_study(clinic):
    right, left = two_eyes(SIDE, **ANN)
    decide(clinic, clinic.screen(right))
    clinic.assess = assess_as("high")
    clinic.screen(left)
    clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_name="Abarra^Ann"))
    clinic.drain()
    assert (clinic.study(1).state, clinic.study(1).machine_grade) == ("unread", "high")


def test_an_arrival_makes_no_more_queries_when_many_people_share_its_id(either_clinic):
    clinic, queries = either_clinic, []
    event.listen(clinic.store.engine, "before_cursor_execute", lambda *_: queries.append(1))
    costs = []
    for number in range(12):
        queries.clear()
        clinic.send(left_eye(PatientID="0", PatientBirthDate=f"{1940 + number}0101"))
        costs.append(len(queries))
    assert costs[-1] == costs[2]
    assert all(clinic.study(each).patient.in_doubt for each in (1, 12))
