"""A photograph is checked against the order that it names."""

import pytest

from screening.patients.withdrawal import accept
from tests.support.care import newest_report
from tests.support.hl7_feed import pid
from tests.support.orders import all_orders, orm, photograph, worklist


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"PatientID": "2"}, "another ID"),
        ({"PatientID": "2", "StudyInstanceUID": "1.2.3"}, "another ID"),
        ({"PatientName": "Brandt^Ben", "PatientSex": "M", "AccessionNumber": ""}, "another name and sex"),
        ({"PatientBirthDate": "19600302"}, "another birth date"),
    ],
)
def test_photographs_that_contradict_their_orders_patient_are_held(clinic, pacs, tell, changes, said):
    tell(orm())
    study = clinic.study(photograph(clinic, worklist(clinic)[0], **changes))
    assert [(each.state, said in each.reason) for each in study.photographs] == [("held", True)] * 2
    assert (pacs.files, all_orders(clinic)[0].state) == ([], "booked")


def test_an_accepted_photograph_is_screened_and_does_not_name_the_other_patients_order(clinic, pacs, tell):
    tell(orm())
    study_id = photograph(clinic, worklist(clinic)[0], PatientID="2", PatientName="Brandt^Ben")
    clinic.act(accept, clinic.study(study_id).photographs[0].id)
    clinic.drain()
    assert (newest_report(pacs).PatientID, all_orders(clinic)[0].state) == ("2", "booked")
    assert "ReferencedRequestSequence" not in newest_report(pacs)


@pytest.mark.parametrize("issuer", ["", "HOSPITAL"])
def test_photographs_go_to_their_orders_patient_whether_or_not_the_camera_keeps_the_issuer(clinic, tell, issuer):
    tell(orm(patient=pid("1^^^HOSPITAL^MR")))
    study = clinic.study(photograph(clinic, worklist(clinic)[0], IssuerOfPatientID=issuer))
    (listed,) = all_orders(clinic)
    assert (study.person_id, study.grade, listed.state) == (listed.person_id, "low", "photographed")
