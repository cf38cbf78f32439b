"""A retake that a camera sends as a study of its own, and the same pixels under two patients."""

import pytest

from screening.patients.erasure import erase
from screening.patients.withdrawal import accept, withdraw
from tests.support.assessments import assess_as
from tests.support.care import ANN, BEN, api, newest_report, refiled, standing, under_new_uids
from tests.support.dicom import encode, two_eyes
from tests.support.reports import conformance_errors

SIDE = 128
OTHER = BEN | {"PatientID": "2"}


def screen_then_retake(clinic, first=ANN, **changes):
    """Photograph both eyes, the right one badly, and the right one again seven minutes later."""
    clinic.assess = assess_as({"R": "ungradable", "L": "low"})
    clinic.screen(*two_eyes(SIDE, **first))
    clinic.assess = assess_as("low")
    retake = two_eyes(SIDE, **first | {"StudyTime": "093700"} | changes)[0]
    return retake, clinic.screen(retake)


def test_a_retake_sent_as_a_new_study_completes_the_visit(either_clinic, either_site, pacs):
    clinic = either_clinic
    retake, study_id = screen_then_retake(clinic)
    study, report = clinic.study(1), newest_report(pacs)
    assert (study_id, study.grade, report.StudyInstanceUID) == (1, "low", study.uid)
    assert conformance_errors(encode(report)) == []
    cited = [*report.CurrentRequestedProcedureEvidenceSequence, *report.get("PertinentOtherEvidenceSequence", [])]
    assert {each.StudyInstanceUID for each in cited} == {study.uid, retake.StudyInstanceUID}
    assert [each.Modality for each in standing(pacs) if each.StudyInstanceUID == retake.StudyInstanceUID] == ["SEG"]

    later = two_eyes(SIDE, **ANN, StudyInstanceUID=retake.StudyInstanceUID)[1]
    assert [(each.outcome, each.study_id) for each in clinic.send(retake, later)] == [("duplicate", 1), ("stored", 1)]
    found = api(either_site).get(f"/api/studies?study_uid={retake.StudyInstanceUID}").json()["studies"]
    assert [each["id"] for each in found] == [1]


@pytest.mark.parametrize(
    ("first", "changes"),
    [
        (ANN, {"StudyTime": "120000"}),
        (ANN, {"StudyDate": "20260311"}),
        (ANN, {"AccessionNumber": "ACC-2"}),
        (ANN, {"PatientName": "Nkemelu^Ann"}),
        (ANN, {"PatientBirthDate": "19600103"}),
        ({"PatientID": "0", "PatientName": "", "PatientBirthDate": ""}, {}),
    ],
    ids=str,
)
def test_a_study_that_may_be_another_visit_or_another_persons_stays_apart(clinic, first, changes):
    assert screen_then_retake(clinic, first, **changes)[1] == 2


def test_a_withdrawal_rejects_each_object_in_the_study_that_has_it(clinic, pacs):
    retake, _ = screen_then_retake(clinic)
    assert clinic.send(*refiled([retake], **OTHER))[0].outcome == "held"
    clinic.act(accept, 4)
    clinic.drain()
    places = {each.SOPInstanceUID: (each.StudyInstanceUID, each.SeriesInstanceUID) for each in pacs.datasets}
    notes = [each for each in pacs.datasets if each.Modality == "KO"]
    cited = {
        instance.ReferencedSOPInstanceUID: (note.StudyInstanceUID, series.SeriesInstanceUID)
        for note in notes
        for series in note.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }
    assert (len(notes), cited.items() <= places.items()) == (2, True)
    assert clinic.study(1).grade == "ungradable"


def test_erasure_names_both_studies(clinic):
    retake, _ = screen_then_retake(clinic)
    assert retake.StudyInstanceUID in clinic.act(erase, 1)


@pytest.mark.parametrize(
    ("decision", "states"), [(accept, ["withdrawn", "unread"]), (withdraw, ["unread", "withdrawn"])]
)
def test_the_same_pixels_under_another_patient_are_held_and_neither_is_low(either_clinic, decision, states):
    clinic, datasets = either_clinic, two_eyes(SIDE, **ANN)
    clinic.screen(*datasets)
    copies = under_new_uids(datasets, **OTHER)
    held = clinic.send(*copies)
    clinic.drain()
    assert [each.outcome for each in (*held, *clinic.send(*copies))] == ["held", "held", "duplicate", "duplicate"]
    assert (clinic.study(1).grade, clinic.study(2).grade) == ("ungradable", None)
    assert "same picture" in clinic.study(2).photographs[0].reason

    for receipt in held if decision is withdraw else held[:1]:
        clinic.act(decision, receipt.photograph_id)
    clinic.drain()
    assert [(each.state, each.grade) for each in map(clinic.study, (1, 2))] == [
        (state, "low" if state == "unread" else None) for state in states
    ]


def test_the_same_pixels_under_their_own_patient_are_not_held(clinic):
    datasets = two_eyes(SIDE, **ANN)
    clinic.screen(*datasets)
    assert clinic.send(*under_new_uids(datasets, IssuerOfPatientID="PACS"))[0].outcome == "stored"
