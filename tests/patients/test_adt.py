"""The hospital's corrections and merges, over a real socket."""

import logging
from datetime import date

import pytest

from tests.support.care import ANN, BEN, newest_report
from tests.support.dicom import two_eyes
from tests.support.hl7_feed import adt, pid

SIDE = 128


def test_a_correction_reaches_the_record_and_the_pacs_once(clinic, pacs, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    message = adt("A08", pid(name="Müller\\T\\Abara^Ann^^Jr^Dr", born="196003021200"), character_set="8859/1")
    assert tell(message.encode("latin-1")) == ["AA"]
    patient, stores = clinic.study(study_id).patient, pacs.stores
    assert (patient.patient_name, patient.birth_date) == ("Müller&Abara^Ann^^Dr^Jr", date(1960, 3, 2))
    assert (newest_report(pacs).PatientName, newest_report(pacs).PatientBirthDate) == (patient.patient_name, "19600302")
    assert (tell(message.encode("latin-1")), pacs.stores) == (["AA"], stores)


def test_what_corrects_nothing_of_ours_changes_nothing(clinic, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    issued = clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": "5", "IssuerOfPatientID": "COUNTY"}))
    messages = [
        adt("A08", pid(name="ABARA^ANN^MARY^^MS", born="", sex="U")),
        adt("A08", pid(name='""', born='""')).replace("\r", "\r\n"),
        adt("A08", pid("2", "Other^Olga")),
        adt("A08", pid("1^^^STATE^SS~2^^^HOSPITAL^MR", born="19990101")),
        adt("A08", pid("5^^^HOSPITAL", born="19990101")),
        adt("A01", pid(born="19990101")),
        adt("A40", pid(), "MRG|2^^^HOSPITAL"),
    ]
    assert tell(*messages) == ["AA"] * len(messages)
    assert [clinic.study(each).revision for each in (study_id, issued)] == [1, 1]


def test_a_study_is_never_given_to_another_person_who_has_its_id(clinic, tell, caplog):
    caplog.set_level(logging.DEBUG, "screening")
    study_id = clinic.screen(*two_eyes(SIDE, **BEN))
    assert tell(adt("A08", pid())) == ["AE"]
    assert clinic.study(study_id).patient.patient_name == "Brandt^Ben"
    assert "was not applied" in clinic.history(study_id)
    assert "Abara" not in caplog.text + clinic.history(study_id)
    assert "Record 1: The record under that ID differs" in caplog.text


def test_an_impossible_birth_date_replaces_no_real_one(clinic, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    assert tell(adt("A08", pid(born="18000101")), adt("A08", pid(born="29600301"))) == ["AE", "AE"]
    assert clinic.study(study_id).patient.birth_date.year == 1960


@pytest.mark.parametrize("known", [True, False], ids=["both known", "the new ID is new to us"])
def test_a_merge_gives_one_history_however_often_it_is_told(clinic, tell, known):
    studies = [clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": each})) for each in ["TEMP", "1"][: 1 + known]]
    assert tell(*[adt("A40", pid(), "MRG|TEMP^^^HOSPITAL")] * 2) == ["AA", "AA"]
    studies.append(clinic.screen(*two_eyes(SIDE, **ANN)))
    assert {(each.id, each.patient_id) for each in (clinic.study(each).patient for each in studies)} == {(2, "1")}


def test_a_merge_into_an_id_that_is_someone_elses_here_is_left_to_a_person(clinic, tell):
    first, second = (clinic.screen(*two_eyes(SIDE, **who)) for who in (ANN | {"PatientID": "TEMP"}, BEN))
    assert tell(adt("A40", pid(), "MRG|TEMP")) == ["AE"]
    assert clinic.study(first).person_id != clinic.study(second).person_id


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (adt("A40", pid(), "MRG|5^^^OTHERHOSP"), "AA"),
        (adt("A40", pid("9^^^OTHERHOSP"), "MRG|5^^^OTHERHOSP"), "AE"),
        (adt("A47", pid(), "MRG|5"), "AE"),
        (adt("A08", pid("5", "Other^Ben", "19990101", "M")), "AE"),
    ],
    ids=["another hospital's ID", "another hospital's merge", "a new ID", "only the given name is shared"],
)
def test_an_unrelated_patient_with_the_same_id_is_left_alone(clinic, tell, sent, code):
    study_id = clinic.screen(*two_eyes(SIDE, **BEN | {"PatientID": "5"}))
    before = clinic.study(study_id).patient
    assert tell(sent) == [code]
    after = clinic.study(study_id).patient
    assert (after.id, after.demographics) == (before.id, before.demographics)


@pytest.mark.parametrize(
    ("event", "identifiers", "issuer"),
    [
        ("A31", "1^^^HOSPITAL^MR", ""),
        ("A08", "999^^^NHS^NH~1^^^HOSPITAL^MRN", ""),
        ("A08", "999^^^NHS^NH~1^^^HOSPITAL^PI", ""),
        ("A08", "999^^^NHS~1^^^HOSPITAL", ""),
        ("A08", "1^^^&2.999.1&ISO^MR", "HOSPITAL"),
        ("A08", "1^^^HOSPITAL&2.999.1&ISO^MR", "2.999.1"),
        ("A08", "1", "HOSPITAL"),
    ],
)
def test_our_id_is_found_however_the_feed_writes_it(clinic, tell, event, identifiers, issuer):
    (receipt,) = clinic.send(two_eyes(SIDE, **ANN, IssuerOfPatientID=issuer)[0])
    assert tell(adt(event, pid(identifiers, born="19600302"))) == ["AA"]
    assert clinic.study(receipt.study_id).patient.birth_date == date(1960, 3, 2)


def test_an_oid_that_is_known_to_be_another_issuers_names_no_patient(clinic, tell):
    clinic.configure(fhir_patient_systems=("HOSPITAL=urn:oid:2.999.1",))
    study_id = clinic.screen(*two_eyes(SIDE, **ANN, IssuerOfPatientID="HOSPITAL"))
    assert tell(adt("A08", pid("1^^^&2.999.2&ISO^MR", born="19600302"))) == ["AA"]
    assert clinic.study(study_id).patient.birth_date == date(1960, 3, 1)


@pytest.mark.parametrize(
    "sent",
    [
        adt("A47", pid("2^^^HOSPITAL"), "MRG|1^^^HOSPITAL"),
        adt("A34", pid("2"), "MRG|1"),
        adt("A39", "PID|1|2|||Abara^Ann", "MRG||||1"),
        adt("A40", pid("999^^^NHS^NH~2^^^HOSPITAL^MR"), "MRG|999^^^NHS^NH~1^^^HOSPITAL^MR"),
    ],
    ids=["A47", "A34", "A39", "with a national ID"],
)
def test_each_kind_of_merge_gives_the_patient_the_new_id(clinic, tell, sent):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    assert tell(sent, sent) == ["AA", "AA"]
    assert clinic.study(study_id).patient.patient_id == "2"


def test_a_merge_that_is_reversed_leaves_the_patient_under_the_id_in_use(clinic, tell):
    studies = [clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": each})) for each in "AB"]
    for retired, kept in ("AB", "BA", "BA", "AC", "CB"):
        assert tell(adt("A40", pid(kept), f"MRG|{retired}")) == ["AA"]
        assert [clinic.study(each).patient.patient_id for each in studies] == [kept, kept]


def test_bad_input_is_refused_and_changes_nothing(clinic, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    before = clinic.study(study_id).patient.demographics
    bad = [b"", b"MSH", b"hello", adt("A08"), adt("A08", "PID"), adt("A40", pid()), adt("A40", pid(), "MRG|")]
    bad += [adt("A40", pid("9" * 302), "MRG|1"), adt("A08", pid(name="Абара^Анна")).encode("cp1251")]
    assert tell(*bad, adt("A08", pid())) == ["AE"] * len(bad) + ["AA"]
    assert clinic.study(study_id).patient.demographics == before
